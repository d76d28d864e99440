"""Checks a puzzle that was read from a file of any format, and says what is wrong with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from puzzlebench.api import UserError
from puzzlebench_nonogram.puzzle import EMPTY, FILLED, Clue, Grid, Puzzle, clue_text
from puzzlebench_nonogram.solver import MAX_SIDE, Analysis, analyse

COLOUR = "a colour puzzle; only black-and-white ones are supported"


class BadPuzzle(Exception):
    """Why a puzzle cannot be read. The caller adds the name of the file and of the puzzle."""


class Entry(Protocol):
    """One puzzle's part of a file. The title can be read even when the rest is malformed."""

    @property
    def title(self) -> str: ...

    def puzzle(self) -> Puzzle: ...

    def goal(self) -> str | None: ...


@dataclass(frozen=True)
class Listing:
    where: str  # the file and the puzzle, for messages
    title: str
    puzzle: Puzzle
    goal: str | None = None  # the stated solution's cells, row after row

    def __post_init__(self) -> None:
        puzzle = self.puzzle
        check_size(puzzle.height, puzzle.width)
        _check_fit("row", puzzle.rows, puzzle.width)
        _check_fit("column", puzzle.columns, puzzle.height)
        by_rows, by_columns = (sum(map(sum, clues)) for clues in (puzzle.rows, puzzle.columns))
        if by_rows != by_columns:
            raise BadPuzzle(
                f"no solution: the row clues fill {by_rows} cells and the column clues "
                f"{by_columns}; check the clues"
            )
        if self.goal is not None:
            _check_goal(self.goal, puzzle)

    def solve(self) -> Analysis:
        analysis = analyse(self.puzzle)
        if analysis.decided and not analysis.solutions:
            raise UserError(f"{self.where}: no solution: the clues contradict each other")
        return analysis

    def not_unique(self, analysis: Analysis) -> UserError | None:
        """Say why a solved puzzle cannot be a level, if it cannot."""
        if analysis.unique:
            return None
        if analysis.decided:
            row, column = _first_difference(*analysis.solutions)
            cause = f"several solutions, which differ at row {row}, column {column}"
        else:
            cause = f"too hard to prove that it has one solution in {analysis.nodes:,} nodes"
        return UserError(f"{self.where}: {cause}; only a puzzle with exactly one can be a level")


def check_size(height: int, width: int) -> None:
    if max(height, width) > MAX_SIDE:
        raise BadPuzzle(
            f"too large: {width} wide and {height} high, and the limit is {MAX_SIDE} cells a side"
        )
    if min(height, width) == 0:
        raise BadPuzzle("has no rows or no columns")


def number(text: str) -> int:
    """Read a size or a block length."""
    if not (text.isdecimal() and len(text) < 10):
        raise BadPuzzle(f"expected a whole number, not {text[:20]!r}")
    return int(text)


def _check_fit(kind: str, clues: Sequence[Clue], length: int) -> None:
    for position, clue in enumerate(clues, 1):
        if (needed := sum(clue) + len(clue) - 1) > length:
            raise BadPuzzle(
                f"the clue of {kind} {position} does not fit: it needs {needed} cells, "
                f"and a {kind} has {length}"
            )


def _check_goal(goal: str, puzzle: Puzzle) -> None:
    width, cells = puzzle.width, puzzle.height * puzzle.width
    if strange := set(goal) - {FILLED, EMPTY}:
        raise BadPuzzle(f"the goal has {min(strange)!r}, which is neither filled nor empty")
    if len(goal) != cells:
        raise BadPuzzle(f"the goal has {len(goal)} cells, and the grid {cells}; mend or remove it")
    drawn = Puzzle.of([goal[start : start + width] for start in range(0, cells, width)])
    lines = ("row", drawn.rows, puzzle.rows), ("column", drawn.columns, puzzle.columns)
    for kind, in_goal, stated in lines:
        for position, (blocks, clue) in enumerate(zip(in_goal, stated, strict=True), 1):
            if blocks != clue:
                raise BadPuzzle(
                    f"the goal contradicts the clues: its {kind} {position} has the blocks "
                    f"{clue_text(blocks)}, and the clue is {clue_text(clue)}"
                )


def _first_difference(one: Grid, other: Grid) -> tuple[int, int]:
    cells = zip("".join(one), "".join(other), strict=True)
    row, column = divmod([a == b for a, b in cells].index(False), len(one[0]))
    return row + 1, column + 1
