"""Generated tiers. Level k follows from the set's name, the tier and k alone, and never changes."""

import hashlib

from puzzlebench.api import Level, Levels
from puzzlebench_sokoban._native import ffi, lib
from puzzlebench_sokoban.native import checked
from puzzlebench_sokoban.options import DEFAULT_SET


def _spread(shortest: int, longest: int, stride: int) -> tuple[int, ...]:
    """List every length once. A stride near the golden section spreads any first few evenly."""
    span = longest - shortest + 1
    return tuple(shortest + (span // 2 + k * stride) % span for k in range(span))


# Thirty geometric steps from 4 to 128: the ends first, then the middle of the widest gap.
RUNGS: tuple[int, ...] = (0, 29, 14, 22, 7, 18, 3, 25, 11, 20, 5, 27, 9, 16, 1)
RUNGS += (23, 12, 28, 6, 17, 2, 24, 10, 19, 4, 26, 13, 21, 8, 15)

# Each tier's optimal lengths, which repeat.
LENGTHS = {
    "fresh-short": _spread(11, 30, 13),
    "fresh-long": _spread(33, 60, 17),
    "fresh-deep": _spread(61, 100, 23),
    "ladder": tuple(round(4 * 32 ** (rung / 29)) for rung in RUNGS),
}


def levels(tier: str, set_name: str) -> Levels:
    lengths = LENGTHS[tier]

    def load(index: int) -> Level:
        seed = seed_of(set_name, tier, index)
        return Level({"rows": generate(seed, lengths[index % len(lengths)])}, title(set_name))

    return Levels(load, default=len(lengths) if tier == "ladder" else 10)


def seed_of(set_name: str, tier: str, index: int) -> int:
    digest = hashlib.sha256(f"{set_name}\n{tier}\n{index}".encode()).digest()
    return int.from_bytes(digest[:8], "big")


def title(set_name: str) -> str:
    """Make a level's title. Titles are published, so they never name a private set."""
    return f"set {DEFAULT_SET}" if set_name == DEFAULT_SET else "private set"


def generate(seed: int, length: int) -> list[str]:
    """Make a 10x10 level of four boxes that takes exactly `length` moves."""
    side = lib.SOK_FRESH_SIDE
    cells = ffi.new("char[]", side * side)
    if checked(lib.sok_generate(seed, length, cells)):
        raise ValueError(f"no level is generated at a length of {length}")
    return rows_of(ffi.buffer(cells)[:], side)


def rows_of(cells: bytes, side: int) -> list[str]:
    """Split the square board that a C generator wrote into its rows."""
    text = cells.decode()
    return [text[start : start + side] for start in range(0, len(text), side)]
