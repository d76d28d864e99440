"""The grades, replays and causes of loss that a game gets for giving its distances."""

import math

import pytest

from puzzlebench import api
from puzzlebench_sokoban.game import Sokoban

CLIFF, FOG = 6, 5


class Walk(api.DistanceGame):
    """A state is the squares visited. Square 0 wins, and a step is one square long."""

    name = "walk"
    tiers = ("short",)
    levels = start = view = read = play = outcome = reference = random = None

    def distance_to_win(self, state):
        return {CLIFF: math.inf, FOG: None}.get(state[-1], state[-1])

    def moves_played(self, before, after):
        moves = []
        for count in range(len(before), len(after)):
            too_far = "too far" if after[count] == after[count - 1] else ""
            moves.append(api.Move(f"Step {count}", after[: count + 1], too_far))
        return moves

    def as_text(self, state):
        return f"on {state[-1]}"


GAME = Walk()
SCORER = api.DistanceScorer(GAME)


def episode(start, *plans, outcome):
    turns, state = [], (start,)
    for number, plan in enumerate(plans, 1):
        turns.append(api.Turn(number=number, before=state, answer=plan, after=state + plan))
        state += plan
    return api.Episode(
        tier="short", level=api.Level(start), options=None, start=(start,), turns=turns,
        outcome=outcome,
    )  # fmt: skip


def test_a_win_with_a_detour_and_an_illegal_move():
    assert SCORER.metrics(episode(2, (3, 2, 2), (1, 0), outcome="solved")) == {
        "optimal": 2,
        "moves": 4,
        "at_optimal": False,
        "length_ratio": 2,
        "graded_moves": 4,
        "optimal_moves": 3,
        "optimal_share": 3 / 4,
        "wasted_moves": 2,
        "closest_approach": 0,
        "fatal_move": None,
        "fatal_kind": None,
        "fatal_by_fallback": None,
        "plans": 2,
        "tried_moves": 5,
        "illegal_moves": 1,
        "moves_before_illegal": 2,
    }


def test_a_move_beside_an_unknown_distance_is_not_graded():
    played = episode(3, (4, FOG, CLIFF), outcome="fell")
    expected = {"graded_moves": 1, "wasted_moves": 2, "fatal_move": 3, "closest_approach": 1}
    assert SCORER.metrics(played).items() >= expected.items()
    assert SCORER.turn_metrics(played.turns[0]) == {
        "distance_before": 3,
        "distance_after": None,
        "distances": "4 unknown unsolvable",
    }


def test_a_replay_has_the_distance_line_and_its_marks():
    start = (3,)
    frames = [*GAME.frames(start, start), *GAME.frames(start, (3, 2, 2, 3, 4, FOG, CLIFF))]
    assert [(frame.caption, frame.value, frame.mark, frame.text) for frame in frames] == [
        ("Distance 3", 3, None, "on 3"),
        ("Step 1: distance 2 (optimal)", 2, None, "on 2"),
        ("Step 2 is illegal: too far", 2, "illegal move", "on 2"),
        ("Step 3: distance 3 (2 wasted)", 3, "wasted move", "on 3"),
        ("Step 4: distance 4 (2 wasted)", 4, "wasted move", "on 4"),
        ("Step 5: distance unknown", None, None, "on 5"),
        ("Step 6: no win is left", None, "fatal move", "on 6"),
    ]


CAPPED = {"cap_hits": 9, "unreadable_calls": 9}
GARBLED = {"cap_hits": 1, "unreadable_calls": 9}
CORNER = {"turns": 10, "fatal_move": 4, "fatal_kind": "corner"}


@pytest.mark.parametrize(
    ("outcome", "metrics", "cause"),
    [
        ("deadlocked", {**CORNER, "fatal_by_fallback": False}, "fatal push: into a corner"),
        (
            "deadlocked",
            {**CORNER, **CAPPED, "fallback_turns": 9, "fatal_by_fallback": False},
            "fatal push: into a corner",
        ),
        ("deadlocked", {**CORNER, **CAPPED, "fatal_by_fallback": True}, "token cap"),
        ("deadlocked", {**CORNER, **GARBLED, "fatal_by_fallback": True}, "unreadable replies"),
        ("deadlocked", {**CORNER, **CAPPED, "fallback_turns": 6}, "token cap"),
        ("blundered", {**CORNER, "fatal_kind": "piece_lost"}, "fatal move: piece lost"),
        ("blundered", {**CORNER, "fatal_kind": None}, "fatal move"),
        ("no_answer", {"turns": 3, **CAPPED}, "token cap"),
        ("out_of_budget", {"turns": 20, "illegal_moves": 11}, "illegal moves"),
        ("out_of_budget", {"turns": 20, "illegal_moves": 10}, "out of budget"),
        ("out_of_budget", {"turns": 20, "fallback_turns": 20, **GARBLED}, "unreadable replies"),
    ],
)
def test_what_lost_a_level(outcome, metrics, cause):
    assert Sokoban().cause_of_loss(outcome, metrics) == cause
