"""Solves positions on a board that is too large for the 8x8 table.

The search from both ends is much the faster in tight rooms, and A* in open ones. They give the same
moves, so they take turns with growing budgets until one has the answer. Whatever takes more than a
few hundredths of a second can be interrupted, reports its progress, and is cached.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from puzzlebench.api import long_work
from puzzlebench_sokoban.board import Board, Position
from puzzlebench_sokoban.native import UNKNOWN, Meter, NativeBoard, Solution, WideTable
from puzzlebench_sokoban.search_cache import SearchCache
from puzzlebench_sokoban.table_slot import TableSlot

MAX_BYTES = 1_000_000_000
TABLE_BYTES = 200_000_000

# Budgets in nodes. One of A*'s costs about ten times as much as one of the others.
QUICK_NODES, QUICK_A_STAR_NODES = 50_000, 2_000
MODEST_NODES, MODEST_A_STAR_NODES = 1_000_000, 100_000
LARGE_NODES, LARGE_A_STAR_NODES = 6_000_000, 1_000_000

_POLL_SECONDS = 0.05
_NO_ANSWER = Solution(UNKNOWN, None)
_one_large_search = threading.Lock()  # each may take MAX_BYTES


class Searches:
    def __init__(self, board: Board, native: NativeBoard) -> None:
        self._board = board
        self._native = native
        self._cache = SearchCache(board)
        self._tables: defaultdict[int, TableSlot[WideTable]] = defaultdict(TableSlot)  # by nodes

    def from_scratch(self, position: Position, nodes: int) -> Solution:
        """Solve one position, such as a level's start, without the cost of a table."""

        def both(meter: Meter, two_ended_nodes: int, a_star_nodes: int) -> Iterator[Solution]:
            yield self._two_ended(position, min(nodes, two_ended_nodes), meter)
            yield self._a_star(position, min(nodes, a_star_nodes), meter)

        def slow(meter: Meter) -> Iterator[Solution]:
            yield from both(meter, MODEST_NODES, MODEST_A_STAR_NODES)
            yield from both(meter, LARGE_NODES, LARGE_A_STAR_NODES)
            yield from both(meter, nodes, nodes)

        quick = both(Meter(), QUICK_NODES, QUICK_A_STAR_NODES)
        return self._answer(_question("start", position, nodes), quick, slow)

    def with_table(self, position: Position, nodes: int) -> Solution:
        """Solve one of many positions. They share one search from the goal."""

        def quick(meter: Meter) -> Iterator[Solution]:
            if self.look_up(position) != UNKNOWN:
                yield self._two_ended(position, QUICK_NODES, meter, self._table(QUICK_NODES))
            yield self._a_star(position, min(nodes, QUICK_A_STAR_NODES), meter)

        def slow(meter: Meter) -> Iterator[Solution]:
            if table := self._table(MODEST_NODES, meter):
                yield self._two_ended(position, nodes, meter, table)
            yield self._a_star(position, nodes, meter)

        return self._answer(_question("move", position, nodes), quick(Meter()), slow)

    def by_a_star(self, position: Position, nodes: int) -> Solution:
        """Solve a position by A* alone."""

        def attempt(meter: Meter, most: int = nodes) -> Iterator[Solution]:
            yield self._a_star(position, min(nodes, most), meter)

        quick = attempt(Meter(), QUICK_A_STAR_NODES)
        return self._answer(_question("a-star", position, nodes), quick, attempt)

    def look_up(self, position: Position) -> int:
        """Return the distance if a table that is quick to make has it, or else UNKNOWN."""
        table = self._table(QUICK_NODES)
        return UNKNOWN if table is None else table.distance(position)

    def _table(self, nodes: int, meter: Meter | None = None) -> WideTable | None:
        return self._tables[nodes].get(
            lambda: self._native.wide_table((meter or Meter()).allowing(nodes, TABLE_BYTES))
        )

    def _two_ended(
        self, position: Position, nodes: int, meter: Meter, table: WideTable | None = None
    ) -> Solution:
        with _memory_for(nodes, meter):
            return self._native.two_ended(position, meter.allowing(nodes, MAX_BYTES), table)

    def _a_star(self, position: Position, nodes: int, meter: Meter) -> Solution:
        with _memory_for(nodes, meter):
            return self._native.a_star(position, meter.allowing(nodes, MAX_BYTES))

    def _answer(
        self, question: str, quick: Iterable[Solution], slow: Callable[[Meter], Iterable[Solution]]
    ) -> Solution:
        """Return the cached answer, or else the first that a quick or a slow attempt gives."""
        if cached := self._cache.get(question):
            return cached
        if (answer := _first_known(quick)).distance != UNKNOWN:
            return answer
        meter = Meter()

        def search_once() -> Solution:
            with self._cache.locked(lambda: _pause(meter)):
                if (found := self._cache.get(question)) is None:
                    found = _first_known(slow(meter))
                    self._cache.put(question, found)
                return found

        return long_work(
            search_once, stop=meter.stop, describe=lambda: self._describe(meter), overlaps=True
        )

    def _describe(self, meter: Meter) -> str:
        width, boxes = self._board.width, len(self._board.targets)
        level = f"a {width}x{len(self._board.cells) // width} Sokoban level with {boxes} boxes"
        if not meter.nodes:
            return f"waiting for another search of {level}"
        return f"searching {level}: {meter.nodes:,} positions so far; the result will be cached"


def _question(kind: str, position: Position, nodes: int) -> str:
    return " ".join(map(str, [kind, nodes, MAX_BYTES, position.player, *position.boxes]))


def _first_known(attempts: Iterable[Solution]) -> Solution:
    return next((one for one in attempts if one.distance != UNKNOWN), _NO_ANSWER)


def _pause(meter: Meter) -> None:
    meter.raise_if_stopped()
    time.sleep(_POLL_SECONDS)


@contextmanager
def _memory_for(nodes: int, meter: Meter) -> Iterator[None]:
    """Let only one large search run at a time, however many threads start levels."""
    if nodes <= MODEST_NODES:
        yield
        return
    while not _one_large_search.acquire(blocking=False):
        _pause(meter)
    try:
        yield
    finally:
        _one_large_search.release()
