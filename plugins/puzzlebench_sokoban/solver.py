"""Exact distances for one level: from a table where the board is small, and by search elsewhere.

An answer depends only on the board, the position and the budget, never on what is cached, so a
replay ends as the play did.
"""

from functools import lru_cache
from weakref import WeakValueDictionary

from puzzlebench_sokoban.board import Board, Position
from puzzlebench_sokoban.native import UNKNOWN as UNKNOWN
from puzzlebench_sokoban.native import UNSOLVABLE as UNSOLVABLE
from puzzlebench_sokoban.native import Deadlock as Deadlock
from puzzlebench_sokoban.native import NativeBoard, Table
from puzzlebench_sokoban.native import Solution as Solution
from puzzlebench_sokoban.searches import Searches
from puzzlebench_sokoban.table_slot import TableSlot

START_NODES = 20_000_000  # a level's start is searched once
MOVE_NODES = 200_000  # any of hundreds of moves may need a search


def status(distance: int) -> str:
    return {UNSOLVABLE: "unsolvable", UNKNOWN: "unknown"}.get(distance, "solvable")


def known(distance: int) -> int | None:
    return distance if distance >= 0 else None


class Solver:
    """Solves the level's start when it is made, as `best`, and other positions when asked."""

    def __init__(self, board: Board, move_nodes: int) -> None:
        self.board = board
        self._move_nodes = move_nodes
        self._start_nodes = max(START_NODES, move_nodes)
        self._native = NativeBoard(board)
        self._slot: TableSlot[Table] = TableSlot()
        self._moves_left: dict[Position, int] = {}
        self._refereed: dict[Position, bool] = {}
        if table := self._table():
            self.best = table.solve(board.start)
        else:
            self._searches = Searches(board, self._native)
            self.best = self._searches.from_scratch(board.start, self._start_nodes)
            self._remember_best()

    def distance(self, position: Position) -> int:
        """Return the fewest moves that solve the position, or UNSOLVABLE, or UNKNOWN."""
        if table := self._table():
            return table.distance(position)
        found = self._moves_left.get(position) or self._searches.look_up(position)
        return self.solve(position).distance if found == UNKNOWN else found

    def solve(self, position: Position) -> Solution:
        if table := self._table():
            return table.solve(position)
        if self.best.moves and (left := self._moves_left.get(position)):
            return Solution(left, self.best.moves[-left:])
        if position == self.board.start:
            return self.best
        return self._searches.with_table(position, self._move_nodes)

    def deadlock(self, position: Position) -> Deadlock | None:
        """Say why the position is lost, if that can be seen with no search."""
        return self._native.deadlock(position)

    def referee_knows(self, position: Position) -> bool:
        """Tell whether the 8x8 table, or A* within its budget, has an answer for the position.

        The rules ask this, and not what the strongest search knows, so that a better solver
        changes no episode. It can take much longer than `solve`.
        """
        if self._table():
            return True
        if position not in self._refereed:
            nodes = self._start_nodes if position == self.board.start else self._move_nodes
            found = self._searches.by_a_star(position, nodes)
            self._refereed[position] = found.distance != UNKNOWN
        return self._refereed[position]

    def _table(self) -> Table | None:
        """Return the 8x8 table. A board that cannot have one has `_searches` instead."""
        return self._slot.get(self._native.table)

    def _remember_best(self) -> None:
        """Remember the optimal path's distances, so they are known whatever a move's budget."""
        position = self.board.start
        for done, letter in enumerate(self.best.moves or ""):
            self._moves_left[position] = self.best.distance - done
            position = self.board.move(position, letter) or position


_in_use: WeakValueDictionary[tuple[Board, int], Solver] = WeakValueDictionary()


@lru_cache(maxsize=1)  # a level is loaded, and then started for each player in turn
def solver_for(board: Board, move_nodes: int) -> Solver:
    """Return the solver that all the episodes under way on this board share."""
    solver = _in_use.get((board, move_nodes))
    if solver is None:
        solver = _in_use[board, move_nodes] = Solver(board, move_nodes)
    return solver
