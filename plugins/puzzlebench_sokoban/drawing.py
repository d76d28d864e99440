"""Checks a level as people draw it, and turns it into the rows that a Board takes."""

import re
from collections.abc import Iterable, Sequence

from puzzlebench_sokoban.board import BOXES, MAX_SIDE, PLAYERS, TARGETS

_SPELLINGS = str.maketrans("-_pPbB", "  @+$*")
_ROW = re.compile(r"\t*+[-_ #@+$*.pPbB0-9|()]*+(?<![0-9])")
_RUN = re.compile(r"([0-9]*+)(?:\(([^()]*+)\)|([^()]))")
_TOO_LARGE = f"it is larger than the limit of {MAX_SIDE}x{MAX_SIDE}"
_MAX_DRAWN = 4 * MAX_SIDE  # a side, with indentation and decoration

Cell = tuple[int, int]


class BadDrawing(Exception):
    """Says why a drawing is not a level. `line` counts from 0 at the drawing's top."""

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(cause)
        self.line = line


def is_row(line: str) -> bool:
    return "#" in line and _ROW.fullmatch(line) is not None


def is_stray_row(line: str) -> bool:
    """Tell whether a line between two rows was meant as one, with a wrong character or no wall."""
    line = line.strip(" \t-_")
    return bool(line) and (line[0] == line[-1] == "#" or not line.strip(" -_@+$*."))


def tidy(lines: Sequence[str]) -> list[str]:
    """Crop the drawing to its walls, and fill all that the player cannot reach with wall."""
    rows, numbers = _expand(lines)
    grid = {(r, c): held for r, row in enumerate(rows) for c, held in enumerate(row) if held != " "}
    walls = {cell for cell, held in grid.items() if held == "#"}
    if not walls:
        raise BadDrawing("it has no walls (#)")
    top, bottom = min(r for r, _ in walls), max(r for r, _ in walls)
    left, right = min(c for _, c in walls), max(c for _, c in walls)
    if max(bottom - top, right - left) >= MAX_SIDE:
        raise BadDrawing(_TOO_LARGE)

    area = [(r, c) for r in range(top, bottom + 1) for c in range(left, right + 1)]
    floor = set(area) - walls
    rim = [(r, c) for r, c in area if r in (top, bottom) or c in (left, right)]
    outside = _flood(floor.intersection(rim), floor)
    player = _player(grid, floor - outside, numbers)
    inside = _flood([player], floor)
    for cell in sorted(floor - outside - inside):
        if grid.get(cell) in ("$", "."):
            raise BadDrawing("a box or target is walled off from the player", numbers[cell[0]])
    tidied = [
        "".join(
            [grid.get((r, c), " ") if (r, c) in inside else "#" for c in range(left, right + 1)]
        )
        for r in range(top, bottom + 1)
    ]
    _check_counts("".join(tidied))
    return tidied


def _expand(lines: Sequence[str]) -> tuple[list[str], list[int]]:
    """Undo run-length encoding, and give each row the index of the line that it comes from."""
    rows: list[str] = []
    numbers: list[int] = []
    for number, line in enumerate(lines):
        if stray := re.search(r"[^-_ #@+$*.pPbB0-9|()]", line.lstrip("\t")):
            raise BadDrawing(f"{stray[0]!r} is none of # @ $ . * + or a space", number)
        plain = _unpack(line.expandtabs(), number).strip("|").translate(_SPELLINGS).split("|")
        rows += plain
        numbers += [number] * len(plain)
        if len(rows) > _MAX_DRAWN or max(map(len, plain)) > _MAX_DRAWN:
            raise BadDrawing(_TOO_LARGE, number)
    return rows, numbers


def _unpack(line: str, number: int) -> str:
    """Undo run-length encoding: `3#` is `###`, and `2(#-)` is `#-#-`."""
    text, position = "", 0
    while position < len(line):
        run = _RUN.match(line, position)
        if run is None:
            raise BadDrawing("a run-length count or bracket is out of place", number)
        part = run[3] or _unpack(run[2], number)
        if len(run[1]) > 3 or len(text) + len(part) * int(run[1] or 1) > _MAX_DRAWN**2:
            raise BadDrawing(_TOO_LARGE, number)
        text, position = text + part * int(run[1] or 1), run.end()
    return text


def _flood(starts: Iterable[Cell], floor: set[Cell]) -> set[Cell]:
    queue = list(starts)
    reached = set(queue)
    for row, column in queue:
        for cell in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
            if cell in floor and cell not in reached:
                reached.add(cell)
                queue.append(cell)
    return reached


def _player(grid: dict[Cell, str], enclosed: set[Cell], numbers: Sequence[int]) -> Cell:
    drawn = [cell for cell, held in grid.items() if held in PLAYERS]
    players = [cell for cell in drawn if cell in enclosed]
    if not drawn:
        raise BadDrawing("it has no player (@ or +); is a blank line splitting the board?")
    if not players:
        raise BadDrawing("the wall round the player is open; close it with #", numbers[drawn[0][0]])
    if len(players) > 1:
        cause = f"it has {len(players)} players; keep one, and put a blank line between levels"
        raise BadDrawing(cause, numbers[players[1][0]])
    return players[0]


def _check_counts(cells: str) -> None:
    boxes, targets = (sum(map(cells.count, kind)) for kind in (BOXES, TARGETS))
    if boxes != targets:
        raise BadDrawing(f"it has unequal numbers of boxes ({boxes}) and targets ({targets})")
    if not boxes:
        raise BadDrawing("it has no box ($) and no target (.)")
