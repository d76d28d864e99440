"""A STRIPS task: what its steps do, how it is written as PDDL, and how its names are scrambled."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from random import Random
from typing import NamedTuple

OBJECT, EQUALS = "object", "="
COSTS_NOTE = "Action costs are left out, and every step counts as one."

# A predicate and its arguments. A step has the same form: an action and its objects.
Atom = tuple[str, ...]
Types = tuple[str, ...]  # any one of them will do
Typed = Mapping[str, Types]


class Literal(NamedTuple):
    atom: Atom
    holds: bool = True

    def __str__(self) -> str:
        return write_atom(self.atom) if self.holds else f"(not {write_atom(self.atom)})"


class Action(NamedTuple):
    parameters: Typed
    conditions: Sequence[Literal]
    effects: Sequence[Literal]


class Illegal(NamedTuple):
    """Why a step cannot be played."""

    kind: str
    reason: str


@dataclass(frozen=True, eq=False)
class Domain:
    name: str
    types: Typed  # each one's parents
    constants: Typed
    predicates: Mapping[str, Sequence[tuple[str, Types]]]  # real files repeat a variable's name
    actions: Mapping[str, Action]
    has_costs: bool = False

    @cached_property
    def changing(self) -> frozenset[str]:
        """The predicates that some action adds or deletes."""
        return frozenset(e.atom[0] for action in self.actions.values() for e in action.effects)

    @cached_property
    def subtypes(self) -> Mapping[str, Sequence[str]]:
        below = defaultdict(list)
        for name, parents in self.types.items():
            for parent in parents:
                below[parent].append(name)
        return dict(below)


@dataclass(frozen=True, eq=False)
class Task:
    """A problem with its domain. A state is the set of the atoms that hold and can change."""

    name: str
    domain: Domain
    objects: Typed  # without the domain's constants
    init: Sequence[Atom]
    goal: Sequence[Literal]

    @cached_property
    def start(self) -> frozenset[Atom]:
        return frozenset(atom for atom in self.init if atom[0] in self.domain.changing)

    @cached_property
    def fixed(self) -> frozenset[Atom]:
        return frozenset(self.init) - self.start

    @cached_property
    def all_objects(self) -> Typed:
        return {**self.domain.constants, **self.objects}

    @cached_property
    def members(self) -> Mapping[Types, Mapping[str, None]]:
        """The objects, in order, that may stand for a parameter of each type."""
        actions = self.domain.actions.values()
        wanted = dict.fromkeys(types for action in actions for types in action.parameters.values())
        return {types: self._members(types) for types in wanted}

    def _members(self, types: Types) -> Mapping[str, None]:
        fitting, queue = set(types), list(types)
        for name in queue:
            new = set(self.domain.subtypes.get(name, ())) - fitting
            fitting |= new
            queue += new
        return {
            name: None
            for name, own in self.all_objects.items()
            if OBJECT in fitting or not fitting.isdisjoint(own)
        }

    def unmet(self, literals: Iterable[Literal], state: frozenset[Atom]) -> list[Literal]:
        def holds(atom: Atom) -> bool:
            return atom[1] == atom[2] if atom[0] == EQUALS else atom in state or atom in self.fixed

        return [literal for literal in literals if holds(literal.atom) != literal.holds]

    def is_goal(self, state: frozenset[Atom]) -> bool:
        return not self.unmet(self.goal, state)

    def after(self, state: frozenset[Atom], step: Atom) -> frozenset[Atom] | Illegal:
        """Return the state that a step leads to, or why it is illegal."""
        if problem := self._misfit(step):
            return problem
        action = self.domain.actions[step[0]]
        objects = dict(zip(action.parameters, step[1:], strict=True))
        if unmet := self.unmet(_with_names(action.conditions, objects), state):
            verb = "does" if len(unmet) == 1 else "do"
            return Illegal("unmet_condition", f"{', '.join(map(str, unmet))} {verb} not hold")
        effects = _with_names(action.effects, objects)
        deleted = [effect.atom for effect in effects if not effect.holds]
        return state.difference(deleted).union(effect.atom for effect in effects if effect.holds)

    def _misfit(self, step: Atom) -> Illegal | None:
        name, *objects = step
        if name not in self.domain.actions:
            return Illegal("unknown_action", f"there is no action {name}")
        parameters = self.domain.actions[name].parameters
        if len(objects) != len(parameters):
            takes = f"{len(parameters)} object{'s' * (len(parameters) != 1)}"
            return Illegal("wrong_number_of_objects", f"{name} takes {takes}, not {len(objects)}")
        for one, types in zip(objects, parameters.values(), strict=True):
            if one not in self.all_objects:
                return Illegal("unknown_object", f"there is no object {one}")
            if one not in self.members[types]:
                return Illegal("wrong_type", f"{one} is not of the type {_write_types(types)}")
        return None


def _with_names(literals: Iterable[Literal], names: Mapping[str, str]) -> list[Literal]:
    return [Literal(renamed_atom(atom, names), holds) for atom, holds in literals]


# A level is stored, keyed and shown to the model as this text, so its layout must never change.


def write_domain(domain: Domain) -> str:
    used = [one for action in domain.actions.values() for one in action.conditions]
    requirements = {
        ":strips": True,
        ":typing": bool(domain.types),
        ":negative-preconditions": any(not one.holds for one in used),
        ":equality": any(one.atom[0] == EQUALS for one in used),
    }
    lines = [f"; {COSTS_NOTE}"] if domain.has_costs else []
    lines += [
        f"(define (domain {domain.name})",
        f"  (:requirements {' '.join(name for name, is_used in requirements.items() if is_used)})",
    ]
    if domain.types:
        pairs = [(name, (parent,)) for name, parents in domain.types.items() for parent in parents]
        lines.append(f"  (:types {_write_typed(pairs)})")
    if domain.constants:
        lines.append(f"  (:constants {_write_typed(domain.constants.items())})")
    lines.append("  (:predicates")
    for name, variables in domain.predicates.items():
        lines.append(f"    ({' '.join(filter(None, (name, _write_typed(variables))))})")
    lines[-1] += ")"
    for name, action in domain.actions.items():
        lines += [
            f"  (:action {name}",
            f"    :parameters ({_write_typed(action.parameters.items())})",
            f"    :precondition {_write_all(action.conditions)}",
            f"    :effect {_write_all(action.effects)})",
        ]
    return "\n".join(lines) + ")\n"


def write_problem(task: Task, state: frozenset[Atom] | None = None) -> str:
    """Write the problem, with `state` in place of its start if one is given."""
    init = task.init
    if state is not None:
        kept = [atom for atom in init if atom in state or atom in task.fixed]
        init = [*kept, *sorted(state - task.start)]
    facts = "".join(f"\n    {write_atom(atom)}" for atom in init)
    return (
        f"(define (problem {task.name})\n"
        f"  (:domain {task.domain.name})\n"
        f"  (:objects {_write_typed(task.objects.items())})\n"
        f"  (:init{facts})\n"
        f"  (:goal {_write_all(task.goal)}))\n"
    )


def write_atom(atom: Atom) -> str:
    return f"({' '.join(atom)})"


def _write_all(literals: Iterable[Literal]) -> str:
    return f"({' '.join(['and', *map(str, literals)])})"


def _write_types(types: Types) -> str:
    return types[0] if len(types) == 1 else write_atom(("either", *types))


def _write_typed(pairs: Iterable[tuple[str, Types]]) -> str:
    groups = [
        f"{' '.join(name for name, _ in group)} - {_write_types(types)}"
        for types, group in groupby(pairs, itemgetter(1))
    ]
    return " ".join(groups).removesuffix(f" - {OBJECT}")


class Scrambled(dict[str, str]):
    """Gives each name that is asked for a new one, of two or more syllables that mean nothing."""

    def __init__(self, rng: Random) -> None:
        super().__init__({OBJECT: OBJECT, EQUALS: EQUALS})
        self._rng, self._taken = rng, set[str]()

    def __missing__(self, name: str) -> str:
        word = ""
        while len(word) < 6 or word in self._taken:
            # Only `random` is promised to be the same in every Python.
            for letters in ("bdgkptvz", "aeiou", "jqxz"):
                word += letters[int(self._rng.random() * len(letters))]
        self._taken.add(word)
        self[name] = "?" * name.startswith("?") + word
        return self[name]

    def get(self, name: str, default: object = None) -> str:
        return self[name]


def renamed_atom(atom: Atom, names: Mapping[str, str]) -> Atom:
    return tuple([names.get(word, word) for word in atom])


def renamed(task: Task, names: Scrambled) -> Task:
    """Return the same task, in the same order, with every name changed."""

    def typed(pairs: Iterable[tuple[str, Types]]) -> list[tuple[str, Types]]:
        return [(names[name], renamed_atom(types, names)) for name, types in pairs]

    old = task.domain
    domain = replace(
        old,
        name=names[old.name],
        types=dict(typed(old.types.items())),
        constants=dict(typed(old.constants.items())),
        predicates={names[name]: typed(variables) for name, variables in old.predicates.items()},
        actions={
            names[name]: Action(
                dict(typed(action.parameters.items())),
                _with_names(action.conditions, names),
                _with_names(action.effects, names),
            )
            for name, action in old.actions.items()
        },
    )
    init = [renamed_atom(atom, names) for atom in task.init]
    objects = dict(typed(task.objects.items()))
    return Task(names[task.name], domain, objects, init, _with_names(task.goal, names))
