"""The C solver, from Python. csrc/nonogram/nonogram.h states its contract."""

from typing import NamedTuple

from puzzlebench_nonogram._native import ffi, lib
from puzzlebench_nonogram.puzzle import Clue, Grid, Puzzle

MAX_SIDE: int = lib.NONOGRAM_MAX_SIDE
NODE_BUDGET = 20_000_000


class Analysis(NamedTuple):
    by_line_logic: Grid  # with `?` where it stalls
    rounds: int
    open_cells: int
    solutions: list[Grid]  # the search stops at two
    decided: bool  # False: the budget ran out, and there may be more solutions
    nodes: int

    @property
    def unique(self) -> bool | None:
        return len(self.solutions) == 1 if self.decided else None


def analyse(puzzle: Puzzle, node_budget: int = NODE_BUDGET) -> Analysis:
    """Solve a puzzle whose clues fit their lines, and find out whether it has other solutions."""
    height, width = puzzle.height, puzzle.width
    clues = b"\0".join(map(bytes, [*puzzle.rows, *puzzle.columns, ()]))
    report, grids = ffi.new("nonogram_report *"), ffi.new("char[]", 3 * height * (width + 1))
    status = lib.nonogram_solve(height, width, clues, len(clues), node_budget, report, grids)
    if status == lib.NONOGRAM_NO_MEMORY:
        raise MemoryError("the nonogram solver ran out of memory")
    if status == lib.NONOGRAM_BAD_INPUT:
        raise ValueError(f"clues must fit their lines, in a grid of 1 to {MAX_SIDE} cells a side")
    rows = ffi.string(grids).decode().splitlines()
    solutions: list[Grid] = [rows[top : top + height] for top in range(height, len(rows), height)]
    decided = status != lib.NONOGRAM_UNDECIDED
    return Analysis(
        rows[:height], report.rounds, report.open_cells, solutions, decided, report.nodes
    )


def settle_line(clue: Clue, line: str) -> str | None:
    """The line with every cell that its clue forces, or None if the clue cannot be placed."""
    cells, blocks = ffi.new("char[]", line.encode()), bytes([*clue, 0])
    if not lib.nonogram_settle_line(len(line), blocks, len(blocks), cells):
        return None
    return str(ffi.string(cells).decode())
