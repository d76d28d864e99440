import pytest

from puzzlebench_sokoban.skills.losses import cause_of_loss

CAPPED = {"cap_hits": 9, "unreadable_calls": 9}
GARBLED = {"cap_hits": 1, "unreadable_calls": 9}
CORNER = {"turns": 10, "fatal_kind": "corner"}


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
        # As an older release scored them:
        ("deadlocked", {**CORNER, **CAPPED, "fallback_turns": 6}, "token cap"),
        ("deadlocked", {"turns": 3, "fatal_kind": "frozen"}, "fatal push: boxes frozen"),
        ("out_of_budget", {"turns": 20, "illegal_moves": 11}, "illegal moves"),
        ("out_of_budget", {"turns": 20, "illegal_moves": 10}, "out of budget"),
        ("out_of_budget", {"turns": 20, "fallback_turns": 20, **GARBLED}, "unreadable replies"),
    ],
)
def test_what_lost_a_level(outcome, metrics, cause):
    assert cause_of_loss(outcome, metrics) == cause
