"""The board, and how one move changes a position."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

MAX_SIDE = 50
LETTERS = "UDLR"
BOXES, PLAYERS, TARGETS = "$*", "@+", ".*+"
_EMPTIED = str.maketrans("$@*+", "  ..")


class Position(NamedTuple):
    """Cells count along the rows from the top left."""

    boxes: tuple[int, ...]  # sorted
    player: int


@dataclass(frozen=True)
class Board:
    """A level's rows, joined. They are of one width, and the rim is all wall."""

    cells: str
    width: int

    @classmethod
    def from_rows(cls, rows: Sequence[str]) -> "Board":
        return cls("".join(rows), len(rows[0]))

    def find(self, characters: str) -> tuple[int, ...]:
        return tuple([cell for cell, held in enumerate(self.cells) if held in characters])

    @cached_property
    def start(self) -> Position:
        return Position(self.find(BOXES), self.find(PLAYERS)[0])

    @cached_property
    def targets(self) -> tuple[int, ...]:
        return self.find(TARGETS)

    @cached_property
    def steps(self) -> dict[str, int]:
        """What each letter adds to a cell's number."""
        return dict(zip(LETTERS, (-self.width, self.width, -1, 1), strict=True))

    def move(self, position: Position, letter: str) -> Position | None:
        """Return the position after a move, or None if it is illegal."""
        boxes, player = position
        step = self.steps[letter]
        player += step
        if self.cells[player] == "#":
            return None
        if player in boxes:
            beyond = player + step
            if self.cells[beyond] == "#" or beyond in boxes:
                return None
            boxes = tuple(sorted([beyond if box == player else box for box in boxes]))
        return Position(boxes, player)

    def legal_moves(self, position: Position) -> list[str]:
        return [letter for letter in LETTERS if self.move(position, letter)]

    def draw(self, position: Position) -> list[str]:
        cells = list(self.cells.translate(_EMPTIED))
        for box in position.boxes:
            cells[box] = BOXES[cells[box] == "."]
        cells[position.player] = PLAYERS[cells[position.player] == "."]
        text = "".join(cells)
        return [text[start : start + self.width] for start in range(0, len(text), self.width)]


def other_orientations(rows: Sequence[str]) -> list[list[str]]:
    """Return the rotations and mirror images of a grid that differ from it: seven, or fewer."""
    grid, found = tuple(rows), []
    for _ in range(4):
        grid = tuple(map("".join, zip(*reversed(grid), strict=True)))
        found += [grid, grid[::-1]]
    return [list(grid) for grid in dict.fromkeys(found) if grid != tuple(rows)]
