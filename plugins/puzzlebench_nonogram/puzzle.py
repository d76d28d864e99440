"""A puzzle's clues, and the check of which clues a grid satisfies."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

FILLED, EMPTY, UNKNOWN = "#", ".", "?"

Clue = Sequence[int]  # block lengths; none for an empty line
Grid = Sequence[str]  # a string a row

_BLOCK = re.compile(f"{FILLED}+")


@dataclass(frozen=True)
class Puzzle:
    rows: Sequence[Clue]
    columns: Sequence[Clue]

    @classmethod
    def of(cls, grid: Grid) -> "Puzzle":
        return cls([clue_of(row) for row in grid], [clue_of(line) for line in columns_of(grid)])

    @property
    def height(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return len(self.columns)

    def rows_met(self, grid: Grid) -> list[bool]:
        return list(map(_meets, grid, self.rows))

    def columns_met(self, grid: Grid) -> list[bool]:
        return list(map(_meets, columns_of(grid), self.columns))


def clue_of(line: str) -> list[int]:
    return list(map(len, _BLOCK.findall(line)))


def clue_text(clue: Clue, separator: str = " ") -> str:
    return separator.join(map(str, clue)) or "0"


def columns_of(grid: Grid) -> list[str]:
    return list(map("".join, zip(*grid, strict=True)))


def _meets(line: str, clue: Clue) -> bool:
    return UNKNOWN not in line and clue_of(line) == list(clue)
