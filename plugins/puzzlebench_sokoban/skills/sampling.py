"""Draws positions from the ladder's boards, the same on every machine and in every release.

Only distances are taken from the solver, never its choice among equally short solutions.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import count
from random import Random
from typing import NamedTuple, TypeVar

from puzzlebench_sokoban import fresh
from puzzlebench_sokoban.board import Board, Position
from puzzlebench_sokoban.pushes import Push, pushes_from
from puzzlebench_sokoban.solver import MOVE_NODES, Solver, solver_for

Item = TypeVar("Item")

_WALKS_A_BOARD = 20
_PUSHES_A_WALK = 12


class Dice:
    """Seeded draws that use only `random()`, which Python promises to keep the same."""

    def __init__(self, *seed: object) -> None:
        self.fraction = Random("\n".join(map(str, seed))).random

    def pick(self, items: Sequence[Item]) -> Item:
        return items[int(self.fraction() * len(items))]

    def shuffled(self, items: Iterable[Item]) -> list[Item]:
        return sorted(items, key=lambda _: self.fraction())


class Sample(NamedTuple):
    """A position that can be solved and is not yet, with the pushes open in it."""

    solver: Solver
    position: Position
    pushes: Sequence[Push]


_Visit = tuple[Sample, Sequence[Position]]  # with where its pushes lead that keep it solvable


def balanced(choices: Sequence[Item], index: int, *seed: object) -> Item:
    """Level `index`'s choice. Each run of len(choices) levels has every choice once."""
    block, place = divmod(index, len(choices))
    return Dice(*seed, block).shuffled(choices)[place]


def samples(set_name: str, index: int, dice: Dice) -> Iterator[Sample]:
    """Yield positions from ladder level `index`, and then from those after it, without end."""
    for rung in count(index):
        solver = solver_for(_ladder_board(set_name, rung), MOVE_NODES)
        visit = cache(partial(_visit, solver))  # the walks keep meeting the same positions
        for _ in range(_WALKS_A_BOARD):
            yield from dice.shuffled(_walk(solver.board.start, visit, dice))


def _visit(solver: Solver, position: Position) -> _Visit:
    pushes = pushes_from(solver.board, position)
    onward = [push.after for push in pushes if solver.distance(push.after) > 0]
    return Sample(solver, position, pushes), onward


def _walk(position: Position, visit: Callable[[Position], _Visit], dice: Dice) -> Iterator[Sample]:
    """Yield the positions met in making random pushes that keep the level solvable."""
    for _ in range(_PUSHES_A_WALK):
        sample, onward = visit(position)
        yield sample
        if not onward:
            return
        position = dice.pick(onward)


@lru_cache(maxsize=64)  # the four tiers share them, and the longest take a while to generate
def _ladder_board(set_name: str, rung: int) -> Board:
    return Board.from_rows(fresh.levels("ladder", set_name).load(rung).data["rows"])
