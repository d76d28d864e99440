"""A level in replays: its clues, and the answer with its mistakes marked."""

from collections.abc import Sequence

from puzzlebench.api import Frame, Label, Picture, Tile
from puzzlebench_nonogram.puzzle import EMPTY, FILLED, UNKNOWN, Clue, clue_text
from puzzlebench_nonogram.rules import State

_WRONG = {FILLED: "X", EMPTY: "x"}
_TILES = {
    FILLED: Tile("filled", "dark"),
    EMPTY: Tile("empty", "light"),
    UNKNOWN: Tile("not worked out", "grey", text="?"),
    _WRONG[FILLED]: Tile("wrongly filled", "red", "cross", ink="light"),
    _WRONG[EMPTY]: Tile("wrongly empty", "light", "cross", ink="red"),
}


def picture_of(state: State) -> Picture:
    puzzle, grid = state.puzzle, state.grid
    if grid is None:
        return Picture(
            [EMPTY * puzzle.width] * puzzle.height,
            _TILES,
            _labels(puzzle.rows, [None] * puzzle.height),
            _labels(puzzle.columns, [None] * puzzle.width),
        )
    return Picture(
        ["".join(map(_tile, row, right)) for row, right in zip(grid, state.solution, strict=True)],
        _TILES,
        _labels(puzzle.rows, puzzle.rows_met(grid)),
        _labels(puzzle.columns, puzzle.columns_met(grid)),
    )


def frames_of(state: State) -> Sequence[Frame]:
    if state.grid is None:
        return [Frame(picture_of(state), "The clues")]
    caption = (
        f"The answer. Lines right: {state.lines_right} of {state.lines}. "
        f"Wrong cells: {state.wrong_cells}. Unknown cells: {state.unknown_cells}."
    )
    if state.confidence is not None:
        caption += f" Confidence: {state.confidence:g}."
    return [Frame(picture_of(state), caption)]


def _tile(stated: str, right: str) -> str:
    return stated if stated in (right, UNKNOWN) else _WRONG[stated]


def _labels(clues: Sequence[Clue], met: Sequence[bool | None]) -> list[Label]:
    return list(map(Label, map(clue_text, clues), met))
