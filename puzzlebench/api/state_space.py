"""Finds distances to a win by a bounded search. Past the bound one is unknown, and never wrong."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from puzzlebench.api.distance import Distance

Successors = Callable[[Hashable], Mapping[str, Hashable]]  # by the name of each legal move

_LATER_SHARE = 10  # any of a level's moves may need a search, so each gets a tenth of the bound


class StateSpace:
    """The positions that can be reached from a root: all of them, or about the nearest `limit`."""

    def __init__(
        self, root: Hashable, successors: Successors, is_won: Callable[[Hashable], bool], limit: int
    ) -> None:
        self.successors, self._is_won, self._limit = successors, is_won, limit
        self.move_names: set[str] = set()
        self._sources: dict[Hashable, list[Hashable]] = {root: []}  # the first is nearest the root
        self._root = root
        positions, expanded = [root], 0
        while expanded < len(positions) <= limit:
            position = positions[expanded]
            expanded += 1
            for name, after in successors(position).items():
                self.move_names.add(name)
                if after not in self._sources:
                    self._sources[after] = []
                    positions.append(after)
                self._sources[after].append(position)
        self.is_complete = expanded == len(positions)
        self._distances = self._settled(filter(is_won, positions), positions[expanded:])
        self._searched: dict[Hashable, Sequence[str] | Distance] = {}

    def __contains__(self, position: Hashable) -> bool:
        return position in self._sources

    def distance(self, position: Hashable) -> Distance:
        if position in self._distances:
            return self._distances[position]
        found = self._search(position)
        return len(found) if isinstance(found, Sequence) else found

    def solution(self, position: Hashable) -> Sequence[str] | None:
        """Return the moves of a shortest win, or None if none is known."""
        if position not in self._distances:
            found = self._search(position)
            return found if isinstance(found, Sequence) else None
        moves = []
        while 0 < (left := self._distances[position]) < math.inf:
            name, position = next(
                (name, after)
                for name, after in self.successors(position).items()
                if self._distances.get(after) == left - 1
            )
            moves.append(name)
        return None if left else moves

    def by_distance(self) -> Mapping[int, Sequence[Hashable]]:
        """Group the positions that are known to be winnable, but not yet won."""
        groups = defaultdict(list)
        for position, distance in self._distances.items():
            if 0 < distance < math.inf:
                groups[int(distance)].append(position)
        return dict(groups)

    def way_to(self, position: Hashable) -> list[str]:
        """Return the moves that lead from the root to a position."""
        moves = []
        while position != self._root:
            before = self._sources[position][0]
            onward = self.successors(before)
            moves.append(next(name for name in onward if onward[name] == position))
            position = before
        return moves[::-1]

    def _settled(
        self, won: Iterable[Hashable], unexpanded: Sequence[Hashable]
    ) -> dict[Hashable, float]:
        """Keep each distance that no way through an unexpanded position could shorten."""
        to_win, to_edge = self._steps_back(won), self._steps_back(unexpanded)
        return {
            position: distance
            for position in self._sources
            if (distance := to_win.get(position, math.inf)) <= to_edge.get(position, math.inf) + 1
        }

    def _steps_back(self, ends: Iterable[Hashable]) -> dict[Hashable, int]:
        steps = dict.fromkeys(ends, 0)
        queue = list(steps)
        for position in queue:  # breadth first: the list grows as it is read
            for before in self._sources[position]:
                if before not in steps:
                    steps[before] = steps[position] + 1
                    queue.append(before)
        return steps

    def _search(self, start: Hashable) -> Sequence[str] | Distance:
        if start not in self._searched:
            self._searched[start] = self._nearest_win(start)
        return self._searched[start]

    def _nearest_win(self, start: Hashable) -> Sequence[str] | Distance:
        """Return a shortest win, or `math.inf` if there is none, or None at the bound."""
        ways: dict[Hashable, tuple[str, ...]] = {start: ()}
        queue = [start]
        for position in queue:
            if self._is_won(position):
                return ways[position]
            if len(queue) > self._limit // _LATER_SHARE:
                return None
            for name, after in self.successors(position).items():
                if after not in ways:
                    ways[after] = (*ways[position], name)
                    queue.append(after)
        return math.inf
