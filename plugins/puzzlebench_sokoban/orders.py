"""Levels to order: a generated tier with a `length`, `size` or `boxes` of the user's own.

As with the tiers' own levels, no draw or constant here may change.
"""

import math
from collections.abc import Sequence
from functools import cache
from random import Random
from typing import NamedTuple

from puzzlebench.api import Level, Levels, UserError
from puzzlebench_sokoban import fresh
from puzzlebench_sokoban._native import ffi, lib
from puzzlebench_sokoban.board import Board
from puzzlebench_sokoban.native import checked
from puzzlebench_sokoban.options import SokobanOptions
from puzzlebench_sokoban.solver import MOVE_NODES, solver_for

# A length is offered if it is made within this much work, which takes a few hundredths of a second.
_PROBING_WORK = 1_500_000
_MOST_WORK = 2000 * _PROBING_WORK
_MOST_WIDENINGS = 10_000
_WIDEST_MADE = 10
_GOLDEN_SECTION = (math.sqrt(5) - 1) / 2
_EMPTIED = str.maketrans("$@*+.", "     ")


class Order(NamedTuple):
    size: int
    boxes: int
    shortest: int
    longest: int


def levels(tier: str, options: SokobanOptions) -> Levels:
    usual = fresh.LENGTHS[tier]
    order = Order(options.size, options.boxes, *options.length or (min(usual), max(usual)))
    lengths, title = _lengths(order), fresh.title(options.set)
    if not lengths:
        raise UserError(
            f"tier {tier}: no level of {order.shortest} moves is found with size = {order.size} "
            f"and boxes = {order.boxes}; ask for a shorter length, or a larger size or more boxes"
        )

    def load(index: int) -> Level:
        seed = fresh.seed_of(options.set, tier, index)
        return Level({"rows": _level(seed, order, lengths[index % len(lengths)])}, title)

    return Levels(load, default=fresh.levels(tier, options.set).default)


@cache
def _lengths(order: Order) -> Sequence[int]:
    """List the lengths of the order that can be made, so that any first few are spread out."""

    def can_make(length: int, work: int = _PROBING_WORK) -> bool:
        return _made(length, order, length, work) is not None

    if not can_make(order.shortest, 10 * _PROBING_WORK):
        return []
    longest = order.longest
    while longest > order.shortest and not can_make(longest):
        longest = max(order.shortest, longest * 3 // 4)
    lengths = range(order.shortest, longest + 1)
    return sorted(lengths, key=lambda length: (length - order.shortest + 1) * _GOLDEN_SECTION % 1)


def _level(seed: int, order: Order, length: int) -> list[str]:
    """Make a level. One wider than the generator goes is stretched, and then solved afresh."""
    rng = None
    for _ in range(_MOST_WIDENINGS):
        rows = _made(seed, order, length, _MOST_WORK)
        if rows is None:
            break
        if order.size <= _WIDEST_MADE:
            return rows
        rng = rng or Random(seed)
        for _ in range(2 * (order.size - _WIDEST_MADE)):
            rows = _turned_with_another_row(rows, rng)
        distance = solver_for(Board.from_rows(rows), MOVE_NODES).best.distance
        if order.shortest <= distance <= order.longest:
            return rows
        seed = int(rng.random() * 2**53)
        length = max(1, length - 1) if distance > order.longest else min(length + 1, order.longest)
    raise UserError(f"no level of {length} moves was found; ask for a wider range of lengths")


def _made(seed: int, order: Order, length: int, work: int) -> list[str] | None:
    size = min(order.size, _WIDEST_MADE)
    cells = ffi.new("char[]", size * size)
    if checked(lib.sok_generate_to_order(seed, size, order.boxes, length, work, cells)):
        return None
    return fresh.rows_of(ffi.buffer(cells)[:], size)


def _turned_with_another_row(rows: Sequence[str], rng: Random) -> list[str]:
    """Repeat the walls of a row that has floor, and swap rows with columns."""
    with_floor = [number for number, row in enumerate(rows) if row.strip("#")]
    at = with_floor[int(rng.random() * len(with_floor))]
    stretched = [*rows[:at], rows[at].translate(_EMPTIED), *rows[at:]]
    return ["".join(column) for column in zip(*stretched, strict=True)]
