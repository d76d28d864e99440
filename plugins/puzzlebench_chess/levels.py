"""Generated tiers. Level k follows from the set's name, the tier and k alone, and never changes.

A tier goes round a fixed list of pools. A pool is all wins of one ending and one depth, of which
mirror images count once. The set's name shuffles each pool, and no position is dealt twice.
"""

from collections.abc import Sequence
from functools import cache
from random import Random
from typing import NamedTuple

from puzzlebench.api import Level, Levels
from puzzlebench_chess.board import Position
from puzzlebench_chess.fen import write_fen
from puzzlebench_chess.rules import DEFAULT_SET
from puzzlebench_chess.solver import count_wins, nth_win
from puzzlebench_chess.tables import ENDINGS

DEPTHS = "depths"
_DEPTHS_ENDING = "KQKR"  # the only one that has every depth
_DEPTHS_ROUNDS = 10  # it has just ten mates in 35


class Pool(NamedTuple):
    ending: str
    mate_in: int


class Tier(NamedTuple):
    description: str
    pools: Sequence[Pool]
    rounds: int  # at most the size of its smallest pool


def _spread(ending: str, shortest: int, longest: int, stride: int) -> list[Pool]:
    """List every depth once. A stride near the golden section spreads any first few evenly."""
    span = longest - shortest + 1
    return [Pool(ending, shortest + k * stride % span) for k in range(span)]


def _mate_in(moves: int) -> Tier:
    pools = [Pool(ending, moves) for ending in ENDINGS]
    return Tier(f"Mate in {moves}, from each of the six endings in turn.", pools, 40)


def _ending(ending: str, men: str, shortest: int, longest: int, stride: int) -> Tier:
    description = f"{men}: mate in {shortest} to {longest}."
    return Tier(description, _spread(ending, shortest, longest, stride), 100)


TIERS = {
    **{f"mate-in-{moves}": _mate_in(moves) for moves in (1, 2, 3)},
    "kqk": _ending("KQK", "King and queen against king", 5, 9, 2),
    "krk": _ending("KRK", "King and rook against king", 7, 16, 3),
    "kpk": _ending("KPK", "King and pawn against king", 8, 23, 7),
    "kbbk": _ending("KBBK", "King and two bishops against king", 9, 18, 3),
    "kbnk": _ending("KBNK", "King, bishop and knight against king", 18, 33, 7),
    "kqkr": _ending("KQKR", "King and queen against king and rook", 16, 34, 7),
    DEPTHS: Tier(
        "King and queen against king and rook, at every depth from mate in 1 to mate in 35.",
        _spread(_DEPTHS_ENDING, 1, 35, 13),
        _DEPTHS_ROUNDS,
    ),
}


def generated(name: str, set_name: str) -> Levels:
    tier = TIERS[name]
    # Titles are published, and a private set's name would give away all of its positions.
    source = f"set {set_name}" if set_name == DEFAULT_SET else "private set"

    def load(index: int) -> Level:
        round_number, slot = divmod(index, len(tier.pools))
        pool = tier.pools[slot]
        position = _deal(pool, set_name, _first_place(pool, name) + round_number)
        position = _mirrored(position, Random(f"{set_name}\n{name}\n{index}"))
        if (round_number + slot) % 2:
            position = _with_colours_swapped(position)
        return Level({"fen": write_fen(position)}, f"{pool.ending}, {source}")

    default = len(tier.pools) if name == DEPTHS else 10
    return Levels(load, available=tier.rounds * len(tier.pools), default=default)


def pick(rng: Random, count: int) -> int:
    """Pick a number below `count`, by `Random.random`, which is the same in every Python."""
    return int(rng.random() * count)


def training_level(name: str, index: int) -> Level:
    """Deal a position that no tier of the default set holds, in any mirror image."""
    rng = Random(f"training\n{name}\n{index}")
    pools = TIERS[name].pools
    pool = pools[pick(rng, len(pools))]
    while len(taken := _benchmark_wins(pool)) == count_wins(*pool):
        pool = pools[pick(rng, len(pools))]
    while (number := pick(rng, count_wins(*pool))) in taken:
        pass
    position = _mirrored(nth_win(*pool, number), rng)
    if pick(rng, 2):
        position = _with_colours_swapped(position)
    return Level({"fen": write_fen(position)}, f"{pool.ending}, for training")


@cache
def _benchmark_wins(pool: Pool) -> frozenset[int]:
    ends = (_first_place(pool, n) + tier.rounds for n, tier in TIERS.items() if pool in tier.pools)
    return frozenset(_shuffled(pool, DEFAULT_SET, max(ends)))


def _first_place(pool: Pool, tier: str) -> int:
    """Return where a tier starts in its pool. The first places are kept for `depths`."""
    return _DEPTHS_ROUNDS if pool.ending == _DEPTHS_ENDING and tier != DEPTHS else 0


def _deal(pool: Pool, set_name: str, place: int) -> Position:
    """Return the position at this place in the shuffled pool."""
    return nth_win(*pool, _shuffled(pool, set_name, place + 1)[place])


def _shuffled(pool: Pool, set_name: str, length: int) -> list[int]:
    """Return the numbers of the first wins in the shuffled pool."""
    count, rng = count_wins(*pool), Random(f"{set_name}\n{pool.ending}\n{pool.mate_in}")
    if length > count:
        raise IndexError(f"{pool.ending} has only {count} mates in {pool.mate_in}")
    drawn: dict[int, None] = {}
    while len(drawn) < length:
        drawn[pick(rng, count)] = None
    return list(drawn)


def _mirrored(position: Position, rng: Random) -> Position:
    """Return one of the position's eight images, or of its two if it has a pawn."""
    symmetry = pick(rng, 2 if "P" in position.men.values() else 8)

    def image(square: int) -> int:
        rank, file = divmod(square, 8)
        file, rank = 7 - file if symmetry & 1 else file, 7 - rank if symmetry & 2 else rank
        return 8 * file + rank if symmetry & 4 else 8 * rank + file

    return Position({image(at): man for at, man in position.men.items()}, position.white_to_move)


def _with_colours_swapped(position: Position) -> Position:
    men = {square ^ 56: man.swapcase() for square, man in position.men.items()}
    return Position(men, not position.white_to_move)
