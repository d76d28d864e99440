import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from puzzlebench_nonogram.puzzle import Puzzle, columns_of
from puzzlebench_nonogram.solver import analyse, line_logic, settle_line
from tests.plugins.nonogram import sat
from tests.plugins.nonogram.strategies import grids, random_grid
from tests.support.reach import reached, reaches


def assert_agrees_with_sat(puzzle):
    analysis, expected = analyse(puzzle), sat.solve(puzzle.rows, puzzle.columns)
    reached("unique", len(expected) == 1)
    reached("several", len(expected) > 1)
    reached("searched", analysis.nodes > 0)
    assert analysis.decided
    assert len(set(map(tuple, analysis.solutions))) == len(analysis.solutions) == len(expected)
    assert all(Puzzle.of(grid) == puzzle for grid in [*analysis.solutions, *expected])


@reaches(unique=0.2, several=0.1, searched=0.1)
@settings(max_examples=200)
@given(grids())
def test_uniqueness_agrees_with_sat(grid):
    assert_agrees_with_sat(Puzzle.of(grid))


@reaches(unique=0.1, several=0.1)
@settings(max_examples=25)
@given(grids(st.integers(1, 4), st.sampled_from([62, 63, 64, 100])), st.booleans())
def test_long_grids_agree_with_sat(grid, upright):
    assert_agrees_with_sat(Puzzle.of(columns_of(grid) if upright else grid))


def test_spoilt_clues_agree_with_sat():
    """Two swapped clues keep the totals, so that often only the search finds the contradiction."""
    refuted_by_search = 0
    for seed in range(300):
        puzzle = Puzzle.of(random_grid(9, 9, 0.35, seed))
        puzzle = Puzzle([puzzle.rows[1], puzzle.rows[0], *puzzle.rows[2:]], puzzle.columns)
        assert_agrees_with_sat(puzzle)
        analysis = analyse(puzzle)
        refuted_by_search += analysis.nodes > 0 and not analysis.solutions
    assert refuted_by_search >= 10


@reaches(several_rounds=0.15, stalled=0.1)
@given(grids())
@example(["#.", ".#"])
def test_rounds_are_full_passes_over_rows_then_columns(grid):
    puzzle, rounds = Puzzle.of(grid), 0
    known = ["?" * puzzle.width] * puzzle.height
    while True:
        columns = columns_of(list(map(settle_line, puzzle.rows, known)))
        after = columns_of(list(map(settle_line, puzzle.columns, columns)))
        if after == known:
            break
        known, rounds = after, rounds + 1
    analysis = analyse(puzzle)
    reached("several_rounds", rounds > 1)
    reached("stalled", "?" in "".join(known))
    assert (analysis.rounds, analysis.open_cells) == (rounds, "".join(known).count("?"))
    assert line_logic(puzzle) == known


def test_a_spent_budget_is_undecided_and_never_a_verdict():
    puzzle = Puzzle.of(random_grid(15, 15, 0.4, seed=1))
    needed = analyse(puzzle).nodes
    assert needed > 50
    for budget in range(needed):
        analysis = analyse(puzzle, budget)
        assert (analysis.unique, analysis.nodes) == (None, budget)
    assert analyse(puzzle, needed) == analyse(puzzle)


def test_the_largest_grid():
    grid = random_grid(100, 100, 0.9, seed=0)
    assert analyse(Puzzle.of(grid)).solutions == [grid]
    assert analyse(Puzzle([[1]] * 100, [[1]] * 100)).unique is False


@pytest.mark.parametrize(
    "puzzle",
    [Puzzle([], []), Puzzle([[2]], [[1]]), Puzzle([[]] * 101, [[]]), Puzzle([[1, 0]], [[1]])],
)
def test_the_c_refuses_what_breaks_its_contract(puzzle):
    with pytest.raises(ValueError, match="clues must fit"):
        analyse(puzzle)


@pytest.mark.parametrize(("name", "count"), [("line-25x25", 200), ("stalled-15x15", 150)])
def test_reference_sets(shared_data, name, count):
    lines = (shared_data / "nonograms" / f"{name}.jsonl").read_text().splitlines()
    assert len(lines) == count
    for case in map(json.loads, lines):
        analysis = analyse(Puzzle(case["rows"], case["columns"]))
        assert (analysis.unique, analysis.solutions) == (True, [case["solution"]])
        assert (analysis.rounds, analysis.open_cells) == (case["rounds"], case["open_cells"])
