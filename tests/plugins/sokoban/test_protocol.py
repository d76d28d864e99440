"""The protocol's known values, on Boxoban."""

from statistics import mean

import pytest

from tests.plugins.sokoban.playing import GAME, SCORER, anchored, episode, load, start
from tests.plugins.sokoban.test_solver import lengths

pytestmark = pytest.mark.usefixtures("boxoban")


@pytest.mark.parametrize(
    ("tier", "optimal", "budget"),
    [
        ("micro", [14, 29, 27, 18, 30, 11, 30, 26, 21, 18], (20, 200)),
        ("medium", [47, 45, 33, 58, 50, 46, 49, 60, 50, 49], (25, 300)),
        ("hard", [50, 50, 58, 56, 35, 84, 61, 55, 48, 72], (25, 300)),
    ],
)
def test_the_first_ten_levels(tier, optimal, budget):
    states = [start(load(tier, index)) for index in range(10)]
    assert [state.distance for state in states] == optimal
    assert {(state.rules.max_turns, state.rules.max_moves) for state in states} == {budget}


def test_micro_is_the_first_fifty_short_levels_from_13(boxoban):
    optimal = lengths(boxoban / "unfiltered/train/000.optimal")
    short = [number for number, moves in optimal.items() if moves <= 30][:50]
    numbers = [int(load("micro", index).title.split("#")[1]) for index in range(50)]
    assert numbers == sorted(short, key=lambda number: number < 13)


@pytest.mark.parametrize(
    ("plan", "stop_when", "distances", "illegal", "outcome", "expected"),
    [
        (
            "RRRRLURRURDUUU",
            "unsolvable",
            " ".join(map(str, range(13, -1, -1))),
            None,
            "solved",
            {"one_shot": True, "at_optimal": True, "wasted_moves": 0, "closest_approach": 0},
        ),
        (
            "RRRRRRRR",
            "unsolvable",
            "13 12 11 10 unsolvable",
            None,
            "deadlocked",
            {"fatal_move": 5, "boxes_on_target": 0.25, "cornered": None, "one_shot": False},
        ),
        (
            "RRRRRRRR",
            "cornered",
            "13 12 11 10 unsolvable",
            6,
            None,
            {"fatal_move": 5, "cornered": False},
        ),
        ("RRU", "unsolvable", "13 12", 3, None, {"moves_before_illegal": 2}),
        ("RRRUR", "unsolvable", "13 12 11 12 11", None, None, {"optimal_share": 0.8}),
    ],
)
def test_known_plans_on_the_first_level(plan, stop_when, distances, illegal, outcome, expected):
    played = episode(load("micro", 0), plan, stop_when=stop_when)
    turn = SCORER.turn_metrics(played.turns[0])
    assert (turn["distances"], turn["illegal_move"]) == (distances, illegal)
    assert GAME.outcome(played.end) == outcome
    assert SCORER.metrics(played).items() >= expected.items()


@pytest.mark.parametrize(("tier", "count"), [("micro", 4), ("medium", 0)])
def test_the_solver_is_one_shot_on_the_levels_that_fit_a_plan(tier, count):
    scores = [SCORER.metrics(anchored(load(tier, index), "solver")) for index in range(10)]
    assert all(score["at_optimal"] for score in scores)
    assert [score["one_shot"] for score in scores if score["one_shot"] is not None] == [1] * count


@pytest.mark.parametrize(
    ("tier", "solved", "cornered", "on_target"),
    [("micro", 0.02, 0.83, 0.16), ("medium", 0, 0.84, 0.07), ("hard", 0, 0.93, 0.10)],
)
@pytest.mark.slow
def test_the_random_floor(tier, solved, cornered, on_target):
    """Of 400 runs. Each margin is three standard errors, plus the rounding of the figure."""
    runs = [
        anchored(load(tier, index), "random", f"{index}/{run}", stop_when="cornered")
        for index in range(10)
        for run in range(40)
    ]
    scores = [SCORER.metrics(run) for run in runs]
    assert mean(run.outcome == "solved" for run in runs) == pytest.approx(solved, abs=0.025)
    assert mean(score["cornered"] for score in scores) == pytest.approx(cornered, abs=0.06)
    assert mean(score["boxes_on_target"] for score in scores) == pytest.approx(on_target, abs=0.03)
