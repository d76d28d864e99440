"""Draws positions from the ladder's boards, the same on every machine and in every release.

Only distances are taken from the solver, never its choice among equally short solutions.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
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


def balanced(choices: Sequence[Item], index: int, *seed: object) -> Item:
    """Level `index`'s choice. Each run of len(choices) levels has every choice once."""
    block, place = divmod(index, len(choices))
    return Dice(*seed, block).shuffled(choices)[place]


def samples(set_name: str, index: int, dice: Dice) -> Iterator[Sample]:
    """Yield positions from ladder level `index`, and then from those after it, without end."""
    for rung in count(index):
        solver = solver_for(_ladder_board(set_name, rung), MOVE_NODES)
        for _ in range(_WALKS_A_BOARD):
            yield from dice.shuffled(_walk(solver, dice))


def _walk(solver: Solver, dice: Dice) -> Iterator[Sample]:
    """Yield the positions met in making random pushes that keep the level solvable."""
    position = solver.board.start
    for _ in range(_PUSHES_A_WALK):
        pushes = pushes_from(solver.board, position)
        yield Sample(solver, position, pushes)
        onward = [push for push in pushes if solver.distance(push.after) > 0]
        if not onward:
            return
        position = dice.pick(onward).after


@lru_cache(maxsize=64)  # the four tiers share them, and the longest take a while to generate
def _ladder_board(set_name: str, rung: int) -> Board:
    return Board.from_rows(fresh.levels("ladder", set_name).load(rung).data["rows"])
