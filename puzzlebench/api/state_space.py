"""Finds distances to a win by a bounded search. Past the bound one is unknown, and never wrong."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial

from puzzlebench.api.distance import Distance

Successors = Callable[[Hashable], Mapping[str, Hashable]]  # by the name of each legal move
_Sources = dict[Hashable, list[Hashable]]  # the positions from which one move leads to each

_LATER_SHARE = 10  # any of a level's moves may need a search, so each gets a tenth of the bound


class StateSpace:
    """The positions that can be reached from a root: all of them, or about the nearest `limit`."""

    def __init__(
        self, root: Hashable, successors: Successors, is_won: Callable[[Hashable], bool], limit: int
    ) -> None:
        self.successors, self._is_won, self._limit = successors, is_won, limit
        self.move_names: set[str] = set()
        self._root = root
        sources: _Sources = {root: []}
        positions, expanded = [root], 0
        while expanded < len(positions) <= limit:
            position = positions[expanded]
            expanded += 1
            for name, after in successors(position).items():
                self.move_names.add(name)
                if after not in sources:
                    sources[after] = []
                    positions.append(after)
                sources[after].append(position)
        self.is_complete = expanded == len(positions)
        # Nothing more is kept, since each level in play may have a space of its own.
        self._distances = _settled(sources, filter(is_won, positions), positions[expanded:])
        self._searched: dict[Hashable, Sequence[str] | Distance] = {}

    def __contains__(self, position: Hashable) -> bool:
        """Tell whether the position's distance is known with no further search."""
        return position in self._distances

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

    def way_to(self, position: Hashable) -> Sequence[str]:
        """Return the fewest moves that lead from the root to a position of this space."""
        moves = self._shortest(self._root, partial(operator.eq, position), math.inf)
        assert isinstance(moves, Sequence)
        return moves

    def _search(self, start: Hashable) -> Sequence[str] | Distance:
        if start not in self._searched:
            self._searched[start] = self._shortest(start, self._is_won, self._limit // _LATER_SHARE)
        return self._searched[start]

    def _shortest(
        self, start: Hashable, is_goal: Callable[[Hashable], bool], limit: float
    ) -> Sequence[str] | Distance:
        """Return a shortest way to a goal, `math.inf` if there is none, or None at the limit."""
        reached_by: dict[Hashable, tuple[Hashable, str]] = {start: (start, "")}
        queue = [start]
        for position in queue:  # breadth first: the list grows as it is read
            if is_goal(position):
                moves, before = [], position
                while before != start:
                    before, name = reached_by[before]
                    moves.append(name)
                return moves[::-1]
            if len(queue) > limit:
                return None
            for name, after in self.successors(position).items():
                if after not in reached_by:
                    reached_by[after] = position, name
                    queue.append(after)
        return math.inf


def _settled(
    sources: _Sources, won: Iterable[Hashable], unexpanded: Sequence[Hashable]
) -> dict[Hashable, float]:
    """Keep each distance that no way through an unexpanded position could shorten."""
    to_win, to_edge = _steps_back(sources, won), _steps_back(sources, unexpanded)
    return {
        position: distance
        for position in sources
        if (distance := to_win.get(position, math.inf)) <= to_edge.get(position, math.inf) + 1
    }


def _steps_back(sources: _Sources, ends: Iterable[Hashable]) -> dict[Hashable, int]:
    steps = dict.fromkeys(ends, 0)
    queue = list(steps)
    for position in queue:
        for before in sources[position]:
            if before not in steps:
                steps[before] = steps[position] + 1
                queue.append(before)
    return steps
