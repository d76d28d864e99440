"""Finds distances to a win by a bounded search. Past the bound one is unknown, and never wrong."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from puzzlebench.api.distance import Distance

Successors = Callable[[Hashable], Mapping[str, Hashable]]  # by the name of each legal move
_Edges = Sequence[Sequence[int]]  # for each position, the numbers of those one move away

_LATER_SHARE = 10  # any of a level's moves may need a search, so each gets a tenth of the bound


class Graph:
    """The positions that can be reached from a root: all of them, or about the nearest `limit`.

    They are numbered from the root, since a walk over numbers is many times quicker.
    """

    def __init__(
        self, root: Hashable, successors: Successors, is_won: Callable[[Hashable], bool], limit: int
    ) -> None:
        positions, numbers, names = [root], {root: 0}, set[str]()
        onward: list[Sequence[int]] = []
        while len(onward) < len(positions) <= limit:
            moves = successors(positions[len(onward)])
            names.update(moves)
            for after in moves.values():
                if after not in numbers:
                    numbers[after] = len(positions)
                    positions.append(after)
            onward.append(tuple([numbers[after] for after in moves.values()]))
        unexpanded = range(len(onward), len(positions))
        self.is_complete = not unexpanded
        self._positions, self._numbers = positions, numbers
        self._onward = onward + [()] * len(unexpanded)
        won = [number for number, position in enumerate(positions) if is_won(position)]
        self._distances = _settled(self._onward, won, unexpanded)
        known = {
            position: distance
            for position, distance in zip(positions, self._distances, strict=True)
            if distance is not None
        }
        self.space = StateSpace(known, names, successors, is_won, limit // _LATER_SHARE)

    def serves(self, root: Hashable) -> bool:
        """Tell whether a search from this root would find nothing new."""
        return root in self._numbers if self.is_complete else root == self._positions[0]

    def routes_from(self, root: Hashable) -> "Routes":
        """Walk breadth first from a root that this graph serves."""
        import numpy as np  # only a game that searches needs it

        positions, first = self._positions, self._numbers[root]
        starts, ends, distances = self._arrays
        sources, layers = np.full(len(positions), -1), [np.array([first])]
        sources[first] = first
        # A layer at a time, since each level of a game with random starts takes a whole walk.
        while (layer := layers[-1]).size:
            counts = starts[layer + 1] - starts[layer]
            offsets = (starts[layer + 1] - counts.cumsum()).repeat(counts)
            here, there = layer.repeat(counts), ends[offsets + np.arange(offsets.size)]
            new = np.flatnonzero(sources[there] < 0)
            earliest = new[np.sort(np.unique(there[new], return_index=True)[1])]
            sources[there[earliest]] = here[earliest]
            layers.append(there[earliest])
        reached = np.concatenate(layers)
        reached = reached[np.argsort(distances[reached], kind="stable")]
        lengths, firsts = np.unique(distances[reached], return_index=True)
        groups = zip(lengths.tolist(), np.split(reached, firsts[1:]), strict=True)

        def way_to(here: int) -> tuple[Hashable, list[str]]:
            end, moves = positions[here], []
            while here != first:
                named = self.space.successors(positions[sources[here]])
                moves.append(next(name for name in named if named[name] == positions[here]))
                here = sources[here]
            return end, moves[::-1]

        winnable = {int(far): group.tolist() for far, group in groups if 0 < far < math.inf}
        return Routes(winnable, way_to, self.is_complete)

    @cached_property
    def _arrays(self) -> tuple[Any, Any, Any]:
        """Give where each position's moves begin, where they lead, and its distance or 0."""
        import numpy as np

        starts = np.cumsum([0, *map(len, self._onward)])
        ends = np.fromiter(chain.from_iterable(self._onward), int)
        return starts, ends, np.array([far or 0 for far in self._distances], float)


class Routes(NamedTuple):
    """What can be reached from one root. Positions are given by their numbers."""

    by_distance: Mapping[int, Sequence[int]]  # those known to be winnable, nearest the root first
    way_to: Callable[[int], tuple[Hashable, list[str]]]  # the position, and the fewest moves to it
    is_complete: bool


class StateSpace:
    """A graph's known distances. It keeps no more, since each level in play may have its own."""

    def __init__(
        self,
        distances: Mapping[Hashable, float],
        move_names: set[str],
        successors: Successors,
        is_won: Callable[[Hashable], bool],
        limit: int,
    ) -> None:
        self.move_names, self.successors = move_names, successors
        self._distances, self._is_won, self._limit = distances, is_won, limit
        self._searched: dict[Hashable, Sequence[str] | Distance] = {}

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

    def _search(self, start: Hashable) -> Sequence[str] | Distance:
        if start not in self._searched:
            self._searched[start] = self._nearest_win(start)
        return self._searched[start]

    def _nearest_win(self, start: Hashable) -> Sequence[str] | Distance:
        """Return a shortest win, or `math.inf` if there is none, or None at the limit."""
        reached_by: dict[Hashable, tuple[Hashable, str]] = {start: (start, "")}
        queue = [start]
        for position in queue:  # breadth first: the list grows as it is read
            if self._is_won(position):
                moves, before = [], position
                while before != start:
                    before, name = reached_by[before]
                    moves.append(name)
                return moves[::-1]
            if len(queue) > self._limit:
                return None
            for name, after in self.successors(position).items():
                if after not in reached_by:
                    reached_by[after] = position, name
                    queue.append(after)
        return math.inf


def _settled(onward: _Edges, won: Sequence[int], unexpanded: Sequence[int]) -> list[Distance]:
    """Give each distance that no way through an unexpanded position could shorten, or None."""
    sources: list[list[int]] = [[] for _ in onward]
    for here, ends in enumerate(onward):
        for there in ends:
            sources[there].append(here)
    pairs = zip(_steps_back(sources, won), _steps_back(sources, unexpanded), strict=True)
    return [to_win if to_win <= to_edge + 1 else None for to_win, to_edge in pairs]


def _steps_back(sources: _Edges, ends: Sequence[int]) -> list[float]:
    steps, queue = [math.inf] * len(sources), list(ends)
    for end in ends:
        steps[end] = 0
    for here in queue:
        for before in sources[here]:
            if steps[before] == math.inf:
                steps[before] = steps[here] + 1
                queue.append(before)
    return steps
