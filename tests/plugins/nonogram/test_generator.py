import hashlib
import json

import pytest

from puzzlebench_nonogram.generator import RECIPES, TIER_SIZE, generate
from puzzlebench_nonogram.puzzle import Puzzle
from puzzlebench_nonogram.solver import analyse
from tests.plugins.nonogram import sat


def tier_of(set_name, tier):
    return [generate(set_name, tier, index) for index in range(TIER_SIZE)]


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


@pytest.fixture(scope="module")
def v1():
    return {tier: tier_of("v1", tier) for tier in RECIPES}


def test_v1_never_changes(v1):
    assert digest(v1) == "700bcab36ca95a4b6e119d1948b764f389df79775fb9209baa710e7602260687"


def test_other_sets_never_change():
    other = {tier: generate("café 2", tier, 99) for tier in RECIPES}
    assert digest(other) == "e8beebc94a5ad974020992464288e2bb0670e3779640c5e77c0455cf67d5b61c"


@pytest.mark.parametrize("tier", RECIPES)
@pytest.mark.slow
def test_sat_finds_one_solution_for_each_puzzle(v1, tier):
    assert len(v1[tier]) == 100
    for grid in v1[tier]:
        puzzle = Puzzle.of(grid)
        assert sat.solve(puzzle.rows, puzzle.columns) == [grid]


@pytest.mark.parametrize(
    ("side", "rounds"), [(5, {1, 2}), (10, {3}), (15, {5}), (20, {8}), (25, {11})]
)
def test_line_logic_takes_the_rounds_of_the_tier(v1, side, rounds):
    puzzles = list(map(Puzzle.of, v1[f"{side}x{side}"]))
    assert {(puzzle.height, puzzle.width) for puzzle in puzzles} == {(side, side)}
    assert {(a.rounds, a.open_cells) for a in map(analyse, puzzles)} == {(n, 0) for n in rounds}


def test_line_logic_stalls_early_on_beyond(v1):
    for puzzle in map(Puzzle.of, v1["beyond"]):
        assert (puzzle.height, puzzle.width) == (15, 15)
        assert analyse(puzzle).open_cells >= 0.4 * 15 * 15


def test_another_set_shares_no_puzzle(v1):
    for tier, grids in v1.items():
        other = [generate("v2", tier, index) for index in range(10)]
        assert len(set(map(tuple, grids + other))) == 110


def test_even_5x5_grids_belong_to_one_index_and_never_to_v1_and_another_set(v1):
    """Among so many draws a grid does come up again, so one at the wrong index would too."""
    homes = {tuple(grid): ("v1", index) for index, grid in enumerate(v1["5x5"])}
    repeats = 0
    for name in range(200):
        for index, grid in enumerate(map(tuple, tier_of(f"set-{name}", "5x5"))):
            repeats += grid in homes
            assert homes.setdefault(grid, ("other", index)) == ("other", index)
    assert 0 < repeats < 200


@pytest.mark.parametrize("index", [100, 10**6])
def test_a_tier_ends(index):
    with pytest.raises(ValueError, match="has no puzzle"):
        generate("v1", "5x5", index)
