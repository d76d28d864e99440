"""The C solver: a task in its numbers, the whole space of states, and A*. See csrc/pddl/pddl.h."""

import math
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import count
from typing import Any, NamedTuple, cast

from puzzlebench.api import UserError, long_work
from puzzlebench_pddl._native import ffi, lib
from puzzlebench_pddl.task import EQUALS, Action, Atom, Literal, Task

Facts = frozenset[Atom]
Distance = float | None

_ALWAYS = ("",)  # an atom that holds, for an action that needs nothing
# Work on fewer states than this is over before a thread could be started for it.
_QUICK_ESTIMATES, _QUICK_STATES = 100, 50_000
_ONE_LARGE_SPACE = threading.Lock()  # so that levels which start together stay within memory


class Solution(NamedTuple):
    distance: Distance
    plan: Sequence[Atom] | None = None  # a shortest one


class Grounded:
    """A task's ground actions. Raises a UserError if there are too many to list."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self._objects = list(task.all_objects)
        self._object_numbers = {name: number for number, name in enumerate(self._objects)}
        # Types and equality are predicates to the C.
        self._predicates = dict(
            zip([*task.domain.predicates, EQUALS, *_ALWAYS, *task.members], count())
        )
        self.code = self._task_code()
        found = ffi.new("pddl_task **")
        if not _is_done(lib.pddl_ground(self.code, found)):
            raise self._too_large()
        self._native = ffi.gc(found[0], lib.pddl_free_task)
        self.actions: int = lib.pddl_actions(self._native)

    def _too_large(self) -> UserError:
        return UserError(
            f"the problem is too large to ground: the limits are {lib.PDDL_MAX_ACTIONS:,} actions, "
            f"{lib.PDDL_MAX_ATOMS:,} atoms and about a second's work; use fewer objects"
        )

    def _task_code(self) -> list[int]:
        task, actions = self.task, self.task.domain.actions.values()
        if sum(map(len, task.members.values())) > lib.PDDL_MAX_ATOMS:
            raise self._too_large()
        arities = [*map(len, task.domain.predicates.values()), 2, 0, *[1] * len(task.members)]
        code = [len(arities), *arities, len(actions)]
        for action in actions:
            code += self._schema_code(action)
        typed = [(types, name) for types, members in task.members.items() for name in members]
        equal = [(EQUALS, name, name) for name in self._objects]
        code += self._atoms_code([_ALWAYS, *typed, *equal, *task.init], self._object_numbers)
        for atoms in _by_sign(task.goal):
            code += self._atoms_code(atoms, self._object_numbers)
        return code

    def _schema_code(self, action: Action) -> list[int]:
        (needs, forbids), (adds, deletes) = _by_sign(action.conditions), _by_sign(action.effects)
        typed: list[Any] = [(types, name) for name, types in action.parameters.items()]
        terms = {name: ~number for number, name in enumerate(action.parameters)}
        for literal in (*action.conditions, *action.effects):
            terms |= {t: self._object_numbers[t] for t in literal.atom[1:] if t not in terms}
        code = [len(action.parameters)]
        for atoms in ([*needs, *(typed or [_ALWAYS])], forbids, adds, deletes):
            code += self._atoms_code(atoms, terms)
        return code

    def _atoms_code(self, atoms: Sequence[Sequence[Any]], terms: Mapping[str, int]) -> list[int]:
        code = [len(atoms)]
        for predicate, *arguments in atoms:
            code.append(self._predicates[predicate])
            code += map(terms.__getitem__, arguments)
        return code

    def state_code(self, state: Facts) -> list[int]:
        return self._atoms_code(list(state), self._object_numbers)

    def steps(self, actions: Iterable[int]) -> list[Atom]:
        names, steps = list(self.task.domain.actions), []
        for action in actions:
            instance = lib.pddl_action(self._native, action)
            name = names[instance[0]]
            objects = instance[1 : 1 + len(self.task.domain.actions[name].parameters)]
            steps.append((name, *[self._objects[number] for number in objects]))
        return steps

    def legal_steps(self, state: Facts) -> list[Atom]:
        """Return the legal steps that bear on the goal, in a fixed order."""
        found, actions = ffi.new("int32_t *"), ffi.new("int32_t[]", self.actions)
        _is_done(lib.pddl_legal(self._native, self.state_code(state), found, actions))
        return sorted(self.steps(actions[0 : found[0]]))

    def explore(self, most_states: int) -> "Space | None":
        """Find every reachable state's distance. Return None if there are too many."""
        found = ffi.new("pddl_space **")

        quick = most_states <= _QUICK_STATES

        def work(watch: Any) -> int:
            with nullcontext() if quick else _ONE_LARGE_SPACE:
                return cast(int, lib.pddl_explore(self._native, most_states, watch, found))

        if not self._watched(work, quick=quick):
            return None
        return Space(self, ffi.gc(found[0], lib.pddl_free_space))

    def solve(self, state: Facts, budget: int) -> Solution:
        """Find a shortest plan by A*, within a budget of states."""
        plan = ffi.new("int32_t[]", budget)
        [distance] = self._search([state], [None], budget, plan)
        if distance is None or distance == math.inf:
            return Solution(distance)
        return Solution(distance, self.steps(plan[0 : int(distance)]))

    def distances(
        self, states: Sequence[Facts], known: Sequence[Distance], budget: int
    ) -> list[Distance]:
        """Fill in the distances of states that follow one another, within one budget for all."""
        return self._search(states, known, budget, ffi.NULL)

    def _search(
        self, states: Sequence[Facts], known: Sequence[Distance], budget: int, plan: Any
    ) -> list[Distance]:
        code = [number for state in states for number in self.state_code(state)]
        codes = {None: lib.PDDL_UNKNOWN, math.inf: lib.PDDL_DEAD_END}
        found = ffi.new("int32_t[]", [codes.get(distance, distance) for distance in known])

        def work(watch: Any) -> int:
            search = partial(lib.pddl_search, self._native, code, len(states), budget)
            return cast(int, search(watch, found, plan))

        self._watched(work, quick=budget <= _QUICK_ESTIMATES)
        return list(map(_distance, found))

    def _watched(self, work: Callable[[Any], int], *, quick: bool) -> bool:
        """Run a search so that it can be interrupted. Return whether it ended within its limits."""
        watch: Any = ffi.new("pddl_watch *")
        if quick:
            return _is_done(work(watch))

        def describe() -> str:
            return f"searching {self.task.name}: {watch.states:,} states so far"

        stop = partial(setattr, watch, "stop", 1)
        return _is_done(
            long_work(partial(work, watch), stop=stop, describe=describe, overlaps=True)
        )


class Space:
    """The distance of every state that can be reached."""

    def __init__(self, grounded: Grounded, native: Any) -> None:
        self._grounded, self._native = grounded, native

    def distance(self, state: Facts, plan: Any = ffi.NULL) -> Distance:
        found = ffi.new("int32_t *")
        _is_done(lib.pddl_look_up(self._native, self._grounded.state_code(state), found, plan))
        return _distance(found[0])

    def solve(self, state: Facts) -> Solution:
        distance = self.distance(state)
        if distance is None or distance == math.inf:
            return Solution(distance)
        plan = ffi.new("int32_t[]", int(distance))
        self.distance(state, plan)
        return Solution(distance, self._grounded.steps(plan))


def _by_sign(literals: Sequence[Literal]) -> tuple[list[Atom], list[Atom]]:
    return [a for a, holds in literals if holds], [a for a, holds in literals if not holds]


def _distance(code: int) -> Distance:
    if code == lib.PDDL_UNKNOWN:
        return None
    return math.inf if code == lib.PDDL_DEAD_END else code


def _is_done(status: int) -> bool:
    if status == lib.PDDL_NO_MEMORY:
        raise MemoryError("the PDDL solver ran out of memory")
    return bool(status == lib.PDDL_DONE)
