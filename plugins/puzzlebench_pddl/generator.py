"""Generated tiers. Level k follows from the set's name, the tier and k alone, and never changes.

So nothing here asks the solver, which a later release may improve.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from random import Random
from typing import NamedTuple, TypeVar

from puzzlebench.api import Level, Levels
from puzzlebench_pddl.files import as_level
from puzzlebench_pddl.reader import Source, read_task
from puzzlebench_pddl.rules import DEFAULT_SET
from puzzlebench_pddl.task import OBJECT, Atom, Domain, Literal, Task, write_atom

Item = TypeVar("Item")

STAIRS = "stairs"

_BLOCKSWORLD = """
(define (domain blocksworld)
  (:predicates (on ?upper ?lower) (on-table ?block) (clear ?block) (holding ?block) (hand-empty))
  (:action pick-up
    :parameters (?block)
    :precondition (and (hand-empty) (clear ?block) (on-table ?block))
    :effect (and (holding ?block) (not (hand-empty)) (not (clear ?block)) (not (on-table ?block))))
  (:action put-down
    :parameters (?block)
    :precondition (holding ?block)
    :effect (and (on-table ?block) (clear ?block) (hand-empty) (not (holding ?block))))
  (:action stack
    :parameters (?upper ?lower)
    :precondition (and (holding ?upper) (clear ?lower))
    :effect (and (on ?upper ?lower) (clear ?upper) (hand-empty)
                 (not (holding ?upper)) (not (clear ?lower))))
  (:action unstack
    :parameters (?upper ?lower)
    :precondition (and (hand-empty) (clear ?upper) (on ?upper ?lower))
    :effect (and (holding ?upper) (clear ?lower)
                 (not (hand-empty)) (not (clear ?upper)) (not (on ?upper ?lower)))))
"""
_LOGISTICS = """
(define (domain logistics)
  (:types package vehicle - thing truck plane - vehicle airport - place city)
  (:predicates (at ?thing - thing ?place - place) (in ?package - package ?vehicle - vehicle)
               (in-city ?place - place ?city - city))
  (:action load
    :parameters (?package - package ?vehicle - vehicle ?place - place)
    :precondition (and (at ?package ?place) (at ?vehicle ?place))
    :effect (and (in ?package ?vehicle) (not (at ?package ?place))))
  (:action unload
    :parameters (?package - package ?vehicle - vehicle ?place - place)
    :precondition (and (in ?package ?vehicle) (at ?vehicle ?place))
    :effect (and (at ?package ?place) (not (in ?package ?vehicle))))
  (:action drive
    :parameters (?truck - truck ?from ?to - place ?city - city)
    :precondition (and (at ?truck ?from) (in-city ?from ?city) (in-city ?to ?city))
    :effect (and (at ?truck ?to) (not (at ?truck ?from))))
  (:action fly
    :parameters (?plane - plane ?from ?to - airport)
    :precondition (at ?plane ?from)
    :effect (and (at ?plane ?to) (not (at ?plane ?from)))))
"""

# Each rung's optimal length: 24 even numbers, in geometric steps from 4 to 96 where they can be.
_LENGTHS = [2 * max(2 + rung, round(2 * 24 ** (rung / 23))) for rung in range(24)]
# A stride near the golden section spreads any first few levels evenly.
RUNGS = tuple(_LENGTHS[(11 + 7 * k) % len(_LENGTHS)] for k in range(len(_LENGTHS)))

Towers = list[list[str]]  # each from the table up


class Made(NamedTuple):
    task: Task
    shortest: Sequence[Atom] = ()  # a plan, if one is proved to be a shortest


@cache
def _domain(text: str) -> Domain:
    empty = Source("", "(define (problem none) (:goal ()))")
    return read_task(Source("", text), empty).domain


def pick(rng: Random, items: Sequence[Item]) -> Item:
    """Choose an item. Only `Random.random` is promised to be the same in every Python."""
    return items[int(rng.random() * len(items))]


def _towers(rng: Random, blocks: Sequence[str]) -> Towers:
    """Put the blocks down in a random order, each on the table or on any tower."""
    towers: Towers = [[]]
    for block in sorted(blocks, key=lambda _: rng.random()):
        pick(rng, towers).append(block)
        if towers[-1]:
            towers.append([])
    return towers[:-1]


def _stands(towers: Towers) -> Iterator[Atom]:
    for tower in towers:
        yield "on-table", tower[0]
        yield from (("on", upper, lower) for lower, upper in pairwise(tower))


def _blocks_task(blocks: Sequence[str], start: Towers, goal: Towers) -> Task:
    init = [("hand-empty",), *_stands(start), *(("clear", tower[-1]) for tower in start)]
    objects = dict.fromkeys(blocks, (OBJECT,))
    return Task("blocks", _domain(_BLOCKSWORLD), objects, init, list(map(Literal, _stands(goal))))


def _block_names(count: int) -> list[str]:
    return [f"b{number}" for number in range(1, count + 1)]


def _stacking(rng: Random, index: int) -> Made | None:
    blocks = _block_names(5 + index % 4)
    return Made(_blocks_task(blocks, _towers(rng, blocks), _towers(rng, blocks)))


def _stairs(rng: Random, index: int) -> Made | None:
    length = RUNGS[index % len(RUNGS)]
    blocks = _block_names(max(5, length * 7 // 16))
    start, goal = _towers(rng, blocks), _towers(rng, blocks)
    plan = _proved_plan([list(tower) for tower in start], goal)
    return Made(_blocks_task(blocks, start, goal), plan) if len(plan) == length else None


def _proved_plan(towers: Towers, goal: Towers) -> list[Atom]:
    """Rebuild the towers in the fewest steps, or return no steps if that would take a search.

    A misplaced block must move once. It must move twice if some block is under it both now and in
    the goal. A plan that makes only such moves is a shortest one.
    """
    wanted = {block: tower[:height] for tower in goal for height, block in enumerate(tower)}
    plan: list[Atom] = []
    while misplaced := [tower for tower in towers if tower[:-1] != wanted[tower[-1]]]:
        homes = [(tower, wanted[tower[-1]]) for tower in misplaced]
        moves = [(tower, home) for tower, home in homes if not home or home in towers]
        moves += [(tower, []) for tower, home in homes if not set(home).isdisjoint(tower)]
        if not moves:
            return []
        tower, home = moves[0]
        block = tower.pop()
        plan.append(("unstack", block, tower[-1]) if tower else ("pick-up", block))
        plan.append(("stack", block, home[-1]) if home else ("put-down", block))
        towers = [other for other in towers if other and other != home] + [[*home, block]]
    return plan


def _freight(rng: Random, index: int) -> Made | None:
    cities, packages = range(1, 3 + index % 2), [f"p{n}" for n in range(1, 3 + index % 3)]
    places = {n: (f"airport{n}", f"depot{n}", f"shop{n}") for n in cities}
    everywhere = [place for own in places.values() for place in own]
    objects = {
        **{f"city{n}": ("city",) for n in cities},
        **{own[0]: ("airport",) for own in places.values()},
        **{place: ("place",) for own in places.values() for place in own[1:]},
        **{f"truck{n}": ("truck",) for n in cities},
        "plane1": ("plane",),
        **dict.fromkeys(packages, ("package",)),
    }
    origins = {package: pick(rng, everywhere) for package in packages}
    init: list[Atom] = [("in-city", place, f"city{n}") for n in cities for place in places[n]]
    init += [("at", f"truck{n}", pick(rng, places[n])) for n in cities]
    init.append(("at", "plane1", places[pick(rng, cities)][0]))
    init += [("at", package, origin) for package, origin in origins.items()]
    goal = [
        Literal(("at", package, pick(rng, [place for place in everywhere if place != origin])))
        for package, origin in origins.items()
    ]
    return Made(Task("deliveries", _domain(_LOGISTICS), objects, init, goal))


class Tier(NamedTuple):
    description: str
    attempt: Callable[[Random, int], Made | None]
    default: int = 10


TIERS: Mapping[str, Tier] = {
    "stacking": Tier("Blocksworld with 5 to 8 blocks, from random towers to others.", _stacking),
    "freight": Tier("Logistics with 2 to 4 packages, 2 or 3 cities and one plane.", _freight),
    STAIRS: Tier(
        "Blocksworld at 24 lengths from 4 to 96 steps, which show the length at which a model "
        "solves half of its levels.",
        _stairs,
        len(RUNGS),
    ),
}


def levels(name: str, set_name: str) -> Levels:
    tier = TIERS[name]
    # Titles are published, and a private set's name would give away all of its levels.
    title = f"set {set_name}" if set_name == DEFAULT_SET else "private set"

    def load(index: int) -> Level:
        rng, made = Random(f"{set_name}\n{name}\n{index}"), None
        while made is None or made.task.is_goal(made.task.start):
            made = tier.attempt(rng, index)
        proof = {"shortest": "\n".join(map(write_atom, made.shortest))} if made.shortest else {}
        return as_level(made.task, title, **proof)

    return Levels(load, default=tier.default)
