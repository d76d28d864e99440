"""The C solvers of csrc/sokoban, as Python objects. `sokoban.h` states their contracts."""

from typing import Any, Literal, NamedTuple

from puzzlebench_sokoban._native import ffi, lib
from puzzlebench_sokoban.board import Board, Position

# In place of a distance. UNKNOWN means that the budget ran out.
UNSOLVABLE: int = lib.SOK_UNSOLVABLE
UNKNOWN: int = lib.SOK_UNKNOWN

Deadlock = Literal["corner", "dead_square", "frozen"]
_DEADLOCKS: dict[int, Deadlock] = {
    lib.SOK_CORNER: "corner",
    lib.SOK_DEAD_SQUARE: "dead_square",
    lib.SOK_FROZEN: "frozen",
}
_new_uncleared = ffi.new_allocator(should_clear_after_alloc=False)


class Solution(NamedTuple):
    distance: int
    moves: str | None  # None if unsolvable or unknown


class Stopped(Exception):
    """A search was told to stop, so it has no answer."""


class Meter:
    """Shared with a running search: any thread may read its progress or tell it to stop."""

    def __init__(self) -> None:
        self._budget: Any = ffi.new("sok_budget *")

    def allowing(self, nodes: int, max_bytes: int) -> Any:
        self._budget.max_nodes, self._budget.max_bytes = nodes, max_bytes
        return self._budget

    @property
    def nodes(self) -> int:
        return int(self._budget.nodes)

    def stop(self) -> None:
        self._budget.stop = True

    def raise_if_stopped(self) -> None:
        if self._budget.stop:
            raise Stopped


class Table:
    """The distance of every position, on a floor within 8x8."""

    def __init__(self, table: Any) -> None:
        self._table = ffi.gc(table, lib.sok_table_free)
        self.size: int = lib.sok_table_bytes(table)

    def distance(self, position: Position) -> int:
        distance: int = lib.sok_table_distance(self._table, *position)
        return distance

    def solve(self, position: Position) -> Solution:
        return _solution(lib.sok_table_solve, self._table, *position)


class WideTable:
    """The distances of the positions nearest the goal, on a floor of up to 128 squares."""

    def __init__(self, table: Any) -> None:
        self.pointer = ffi.gc(table, lib.sok_wide_table_free)
        self.size: int = lib.sok_wide_table_bytes(table)

    def distance(self, position: Position) -> int:
        distance: int = lib.sok_wide_table_distance(self.pointer, *position)
        return distance


class NativeBoard:
    """A board in C. Each `budget` below comes from `Meter.allowing`."""

    def __init__(self, board: Board) -> None:
        height = len(board.cells) // board.width
        pointer = lib.sok_board_new(board.cells.encode(), board.width, height)
        self._board = ffi.gc(pointer, lib.sok_board_free)
        if pointer == ffi.NULL or len(board.start.boxes) != len(board.targets):
            raise ValueError(f"the solver cannot take {board}")

    def deadlock(self, position: Position) -> Deadlock | None:
        return _DEADLOCKS.get(lib.sok_deadlock(self._board, position.boxes))

    def table(self) -> Table | None:
        made = ffi.new("sok_table **")
        return None if checked(lib.sok_table_new(self._board, made)) else Table(made[0])

    def wide_table(self, budget: Any) -> WideTable | None:
        made = ffi.new("sok_wide_table **")
        failed = checked(lib.sok_wide_table_new(self._board, budget, made))
        return None if failed else WideTable(made[0])

    def a_star(self, position: Position, budget: Any) -> Solution:
        return _solution(lib.sok_a_star, self._board, *position, budget)

    def two_ended(
        self, position: Position, budget: Any, table: WideTable | None = None
    ) -> Solution:
        pointer = ffi.NULL if table is None else table.pointer
        return _solution(lib.sok_two_ended, self._board, pointer, *position, budget)


def _solution(function: Any, *arguments: Any) -> Solution:
    moves = _new_uncleared("char[]", lib.SOK_MAX_MOVES)
    distance = checked(function(*arguments, moves))
    return Solution(distance, ffi.buffer(moves, distance)[:].decode() if distance >= 0 else None)


def checked(result: int) -> int:
    """Raise for the results that must not pass for a spent budget, as they differ between runs."""
    if result == lib.SOK_NO_MEMORY:
        raise MemoryError("the Sokoban solver ran out of memory; run fewer workers")
    if result == lib.SOK_STOPPED:
        raise Stopped
    return result
