"""Exact distances: from a table where the board is small, and from A* where it is not.

An answer depends only on the board, the position and the budget, never on what is cached, so a
replay ends as the play did.
"""

from functools import lru_cache
from typing import Any, Literal, NamedTuple

from puzzlebench_sokoban._native import ffi, lib
from puzzlebench_sokoban.board import Board, Position

# In place of a distance. UNKNOWN means that the budget ran out.
UNSOLVABLE: int = lib.SOK_UNSOLVABLE
UNKNOWN: int = lib.SOK_UNKNOWN

START_NODES = 20_000_000  # a level's start is searched once
MOVE_NODES = 200_000  # any of hundreds of moves may need a search
MAX_BYTES = 1_000_000_000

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


def status(distance: int) -> str:
    return {UNSOLVABLE: "unsolvable", UNKNOWN: "unknown"}.get(distance, "solvable")


def known(distance: int) -> int | None:
    return distance if distance >= 0 else None


class Solver:
    def __init__(self, board: Board, move_nodes: int) -> None:
        self.board = board
        self._move_nodes = move_nodes
        self._native = _native_board(board)
        self._table = _native_table(self._native)
        self._remaining: dict[Position, int] = {}
        if self._table is None:
            self.best = search(board, board.start, max(START_NODES, move_nodes))
            self._remember_best()
        else:
            self.best = self.solve(board.start)

    def distance(self, position: Position) -> int:
        """The fewest moves that solve the position, or UNSOLVABLE, or UNKNOWN."""
        if self._table is None:
            return self.solve(position).distance
        distance: int = lib.sok_table_distance(self._table, *position)
        return distance

    def solve(self, position: Position) -> Solution:
        if self._table is not None:
            return _solution(lib.sok_table_solve, self._table, *position)
        if self.best.moves and (left := self._remaining.get(position)):
            return Solution(left, self.best.moves[-left:])
        if position == self.board.start:
            return self.best
        return search(self.board, position, self._move_nodes)

    def deadlock(self, position: Position) -> Deadlock | None:
        """Why the position is lost, if that can be seen with no search."""
        return _DEADLOCKS.get(lib.sok_deadlock(self._native, position.boxes))

    def _remember_best(self) -> None:
        """Every position on the optimal path is known, however small the budget for a move."""
        position = self.board.start
        for done, letter in enumerate(self.best.moves or ""):
            self._remaining[position] = self.best.distance - done
            position = self.board.move(position, letter) or position


@lru_cache(maxsize=1)  # a table takes up to 70 MB; Boxoban's take about 1
def solver_for(board: Board, move_nodes: int) -> Solver:
    return Solver(board, move_nodes)


@lru_cache(maxsize=1024)
def search(board: Board, position: Position, nodes: int) -> Solution:
    """A*, whatever the size of the board."""
    return _solution(lib.sok_search, _native_board(board), *position, nodes, MAX_BYTES)


@lru_cache(maxsize=4)
def _native_board(board: Board) -> Any:
    height = len(board.cells) // board.width
    native = lib.sok_board_new(board.cells.encode(), board.width, height)
    if native == ffi.NULL or len(board.start.boxes) != len(board.targets):
        raise ValueError(f"the solver cannot take {board}")
    return ffi.gc(native, lib.sok_board_free)


def _native_table(native_board: Any) -> Any:
    table = ffi.new("sok_table **")
    if checked(lib.sok_table_new(native_board, table)) == UNKNOWN:
        return None
    return ffi.gc(table[0], lib.sok_table_free)


def _solution(function: Any, *arguments: Any) -> Solution:
    moves = _new_uncleared("char[]", lib.SOK_MAX_MOVES)
    distance = checked(function(*arguments, moves))
    return Solution(distance, ffi.buffer(moves, distance)[:].decode() if distance >= 0 else None)


def checked(result: int) -> int:
    """A full machine must not pass for a spent budget: results would differ by machine."""
    if result == lib.SOK_NO_MEMORY:
        raise MemoryError("the Sokoban solver ran out of memory; run fewer workers")
    return result
