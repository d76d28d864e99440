"""The C solver, from Python. csrc/nonogram/nonogram.h states its contract."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from puzzlebench_nonogram._native import ffi, lib
from puzzlebench_nonogram.puzzle import UNKNOWN, Clue, Grid, Puzzle, clue_text

MAX_SIDE: int = lib.NONOGRAM_MAX_SIDE
NODE_BUDGET = 2_000_000


class Analysis(NamedTuple):
    solutions: list[Grid]  # the search stops at two
    decided: bool  # False: the budget ran out, and there may be more solutions
    rounds: int
    open_cells: int
    nodes: int

    @property
    def unique(self) -> bool | None:
        return len(self.solutions) == 1 if self.decided else None


def analyse(puzzle: Puzzle, node_budget: int = NODE_BUDGET) -> Analysis:
    """Solve a puzzle whose clues fit their lines, and find out whether it has other solutions."""
    status, report, rows = _solve(puzzle, node_budget)
    solutions: list[Grid] = [rows[: puzzle.height], rows[puzzle.height :]]
    decided = status != lib.NONOGRAM_UNDECIDED
    return Analysis(
        solutions[: report.solutions], decided, report.rounds, report.open_cells, report.nodes
    )


def line_logic(puzzle: Puzzle) -> Grid:
    """Solve a puzzle that has a solution by line logic alone, leaving `?` where it stalls."""
    return _solve(puzzle, node_budget=0)[2]


def settle_line(clue: Clue, line: str) -> str | None:
    """Fill in every cell that the clue forces. Return None if the clue cannot be placed."""
    cells, blocks = ffi.new("char[]", line.encode()), bytes([*clue, 0])
    if not lib.nonogram_settle_line(len(line), blocks, len(blocks), cells):
        return None
    return str(ffi.string(cells).decode())


def deductions(puzzle: Puzzle, solution: Grid) -> Iterator[str]:
    """Say what each line's clue forces, in turn, until the one solution is whole."""
    cells = {(r, c): UNKNOWN for r in range(puzzle.height) for c in range(puzzle.width)}
    lines = [
        (f"{kind} {number + 1}", clue, [cell for cell in cells if cell[axis] == number])
        for axis, (kind, clues) in enumerate((("Row", puzzle.rows), ("Column", puzzle.columns)))
        for number, clue in enumerate(clues)
    ]
    while UNKNOWN in cells.values():
        is_stalled = True
        for name, clue, places in lines:
            before = "".join([cells[place] for place in places])
            after = settle_line(clue, before)
            assert after is not None
            if after != before:
                is_stalled = False
                cells.update(zip(places, after, strict=True))
                yield f"{name} has the clue {clue_text(clue)}, so {before} becomes {after}"
        if is_stalled:
            row, column = place = next(cell for cell in cells if cells[cell] == UNKNOWN)
            cells[place] = solution[row][column]
            yield (
                f"No line gives more. At row {row + 1}, column {column + 1}, only {cells[place]} "
                "leads to a solution."
            )


def _solve(puzzle: Puzzle, node_budget: int) -> tuple[int, Any, list[str]]:
    height, width = puzzle.height, puzzle.width
    blocks: list[int] = []
    for clue in (*puzzle.rows, *puzzle.columns):
        blocks += clue
        blocks.append(0)
    clues = ffi.from_buffer("uint8_t[]", bytearray(blocks))  # twice as quick as a bytes a clue
    report, grids = ffi.new("nonogram_report *"), ffi.new("char[]", 2 * height * (width + 1))
    status = lib.nonogram_solve(height, width, clues, len(blocks), node_budget, report, grids)
    if status == lib.NONOGRAM_NO_MEMORY:
        raise MemoryError("the nonogram solver ran out of memory")
    if status == lib.NONOGRAM_BAD_INPUT:
        raise ValueError(f"clues must fit their lines, in a grid of 1 to {MAX_SIDE} cells a side")
    return status, report, ffi.string(grids).decode().split("\n")[:-1]
