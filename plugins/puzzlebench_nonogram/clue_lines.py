"""Reads clues that are written one to a line, as in `.non` and `.nin` files."""

import re
from collections.abc import Sequence

from puzzlebench_nonogram.listing import COLOUR, BadPuzzle, number
from puzzlebench_nonogram.puzzle import Clue

Line = tuple[int, str]  # its number in the file, and its text without the surrounding spaces

COMMENT_MARKS = ("#", "//")
_SEPARATORS = re.compile(r'[\s,;"]+')
_COLOURED_BLOCK = re.compile(r"\d+[A-Za-z]")


def words(line: str) -> list[str]:
    return [word for word in _SEPARATORS.split(line.partition("#")[0]) if word]


def written(lines: Sequence[Line]) -> list[Line]:
    """Return the lines that are not blank. A spreadsheet saves a blank line as separators alone."""
    return [(position, line) for position, line in lines if line.strip(",; \t")]


def read_clues(lines: Sequence[Line], expected: int) -> list[Clue] | None:
    """Read `expected` clues, or return None. Blank lines count only if the rest are too few."""
    filled = written(lines)
    chosen = filled if len(filled) == expected else lines[:expected]
    if len(chosen) < expected or (filled and filled[-1] > chosen[-1]):
        return None
    return [_clue(position, line) for position, line in chosen]


def _clue(position: int, line: str) -> Clue:
    blocks = words(line)
    try:
        if any(map(_COLOURED_BLOCK.fullmatch, blocks)):
            raise BadPuzzle(COLOUR)
        return [size for size in map(number, blocks) if size]
    except BadPuzzle as cause:
        raise BadPuzzle(f"line {position}: {cause}") from None
