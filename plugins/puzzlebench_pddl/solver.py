"""Exact distances for one task: from its whole space where that is small, and otherwise by A*.

Every limit is a number of states, and an answer never depends on what was asked before. So a grade
is the same on every machine, and the answers of long searches can be kept on disk.
"""

import hashlib
import json
import math
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from puzzlebench_pddl.native import Distance, Facts, Grounded, Solution, Space
from puzzlebench_pddl.task import Atom, Task, write_domain, write_problem

SEARCH_STATES = 50_000

_SMALL_SPACE = 30_000  # states: listing them takes a few milliseconds
_SPACE_STATES_EACH = 20  # how many states of the whole space cost as much as one of A*
_USUAL_ACTIONS = 1000  # with more ground actions than this, a state counts for that much more
_LONGEST_EASY_PLAN = 30
_CACHE_VERSION = 1  # raise it when a search can give another answer to the same question
_WORTH_KEEPING_SECONDS = 0.1


class Solver:
    """Solves the task's start when it is made, as `best`, and other states when asked.

    `shortest` is a shortest plan from the start, if one is known.
    """

    def __init__(
        self, task: Task, budget: int = SEARCH_STATES, shortest: Sequence[Atom] | None = None
    ) -> None:
        self.task, self.grounded = task, Grounded(task)
        self._budget = max(1, budget * _USUAL_ACTIONS // max(_USUAL_ACTIONS, self.grounded.actions))
        self._has_large_space = True  # until an attempt shows otherwise
        self.best = Solution(len(shortest), shortest) if shortest else self._solve(task.start)
        # Few replies to a hard level can be graded throughout, so less is spent on trying.
        self._is_hard = self.best.distance is None or len(shortest or ()) > _LONGEST_EASY_PLAN

    def solve(self, state: Facts) -> Solution:
        return self.best if state == self.task.start else self._solve(state)

    def _solve(self, state: Facts) -> Solution:
        def search() -> Solution:
            if self._small_space:
                return self._small_space.solve(state)
            found = self.grounded.solve(state, self._budget)
            space = self._large_space() if found.distance is None else None
            return space.solve(state) if space else found

        distance, plan = self._kept("solve", [state], search)
        return Solution(distance, None if plan is None else [tuple(step) for step in plan])

    def distances(self, states: Sequence[Facts]) -> Sequence[Distance]:
        """Return the distances of states that follow one another. They share one budget."""
        known = [self.best.distance if state == self.task.start else None for state in states]
        is_hard = self._is_hard

        def search() -> Sequence[Distance]:
            if self._small_space:
                return [self._small_space.distance(state) for state in states]
            found = self.grounded.distances(states, known, self._budget // (10 if is_hard else 1))
            space = self._large_space() if None in found and not is_hard else None
            return [space.distance(state) for state in states] if space else found

        return list(self._kept(f"distances from {known[0]} {is_hard}", states, search))

    def is_plainly_lost(self, state: Facts) -> bool:
        """Tell whether the goal would be out of reach even if no action deleted anything.

        The rules ask this, and not for a distance, so that a better solver changes no episode.
        """
        return self.grounded.solve(state, 1).distance == math.inf

    @cached_property
    def _small_space(self) -> Space | None:
        return self.grounded.explore(min(_SMALL_SPACE, self._budget * _SPACE_STATES_EACH))

    def _large_space(self) -> Space | None:
        limit = self._budget * _SPACE_STATES_EACH
        space = _latest_space(self.grounded, limit) if self._has_large_space else None
        self._has_large_space = space is not None
        return space

    @cached_property
    def _name(self) -> str:
        return _digest(write_domain(self.task.domain) + write_problem(self.task))

    def _kept(self, question: str, states: Sequence[Facts], search: Callable[[], Any]) -> Any:
        """Return `search()`, or what it gave before. A cache that fails only costs a search."""
        asked = [_CACHE_VERSION, self._name, self._budget, question, *map(sorted, states)]
        path = _cache_folder() / f"{_digest(json.dumps(asked))}.json"
        with suppress(OSError, ValueError):
            return json.loads(path.read_bytes())
        started = time.monotonic()
        answer = search()
        if time.monotonic() - started > _WORTH_KEEPING_SECONDS:
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
                    json.dump(answer, file)
                Path(file.name).replace(path)
        return answer


@lru_cache(maxsize=1)
def _latest_space(grounded: Grounded, most_states: int) -> Space | None:
    _latest_space.cache_clear()  # the last one may hold hundreds of megabytes
    return grounded.explore(most_states)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _cache_folder() -> Path:
    import platformdirs  # slow to import, and most commands never need it

    return platformdirs.user_cache_path("puzzlebench") / "pddl"
