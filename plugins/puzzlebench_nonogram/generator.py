"""The generated tiers. Published results rest on them: change nothing that picks a puzzle."""

import hashlib
from typing import NamedTuple

from puzzlebench_nonogram._native import ffi, lib
from puzzlebench_nonogram.puzzle import Grid

DEFAULT_SET = "v1"
TIER_SIZE = 100


class Recipe(NamedTuple):
    """The fields of `nonogram_recipe`, in its order."""

    side: int
    density: int  # in 256ths
    min_rounds: int
    max_rounds: int
    min_open_cells: int = 0
    max_open_cells: int = 0


RECIPES = {
    "5x5": Recipe(5, 141, 1, 2),
    "10x10": Recipe(10, 141, 3, 3),
    "15x15": Recipe(15, 141, 5, 5),
    "20x20": Recipe(20, 138, 8, 8),
    "25x25": Recipe(25, 138, 11, 11),
    "beyond": Recipe(15, 123, 0, 225, min_open_cells=90, max_open_cells=225),
}


def describe(tier: str) -> str:
    """Say in a sentence what the tier's puzzles need, for the report."""
    side, _, fewest, most, open_cells, _ = RECIPES[tier]
    if open_cells:
        needs = f"on which line logic stalls with at least {open_cells / side**2:.0%} of cells open"
    else:
        rounds = f"{fewest} or {most}" if fewest != most else most
        needs = f"that line logic solves in {rounds} rounds over all rows and columns"
    return f"Random {side}x{side} grids {needs}."


def generate(set_name: str, tier: str, index: int) -> Grid:
    """Make the solution of a tier's puzzle `index`, without making any other.

    Each index has one family of grids in the default set, and another in all other sets. That
    rules out a duplicate in a tier, and a puzzle shared with the default set, even at 5x5.
    """
    recipe = RECIPES[tier]
    digest = hashlib.sha256(f"{tier}/{index}/{set_name}".encode()).digest()
    seed = int.from_bytes(digest[:8], "big")
    family = 2 * index + (set_name != DEFAULT_SET)
    grid = ffi.new("char[]", recipe.side * (recipe.side + 1))
    status = lib.nonogram_generate(
        ffi.new("nonogram_recipe *", recipe), seed, family, 2 * TIER_SIZE, grid
    )
    if status == lib.NONOGRAM_NO_MEMORY:
        raise MemoryError("the nonogram generator ran out of memory")
    if status != lib.NONOGRAM_UNIQUE:
        raise ValueError(f"set {set_name!r} has no puzzle {index} in tier {tier}")
    return str(ffi.string(grid).decode()).splitlines()
