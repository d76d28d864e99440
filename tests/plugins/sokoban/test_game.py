"""Rules, prompts, frames and metrics, on levels small enough to check by eye."""

from dataclasses import replace

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from puzzlebench.api import UserError
from puzzlebench.api.distance import SolverBug
from puzzlebench.testing import check_game
from puzzlebench_sokoban import solver
from puzzlebench_sokoban.prompts import COACHED, COORDS, STANDARD, conditions
from tests.plugins.sokoban import plain
from tests.plugins.sokoban.playing import GAME, SCORER, anchored, episode, hall, level, load, start
from tests.support.reach import reached, reaches

ROOM = level("#######|#     #|#@$ . #|#     #|#######")  # RR solves it


def shown(state, prompt=STANDARD, **how):
    return "\n".join(message.text for message in prompt.messages(GAME.view(state), **how))


def test_the_contract():
    check_game("sokoban", tiers=["fresh-short", "fresh-long"])


def test_a_plan_stops_at_the_end_of_the_level():
    played = episode(ROOM, "RRRL")
    assert (played.outcome, played.end.history, played.end.illegal) == ("solved", "RR", False)


def test_an_illegal_first_move_uses_up_the_turn():
    played = episode(ROOM, *["LRR"] * 30)
    assert (played.outcome, len(played.turns), played.end.history) == ("out_of_budget", 20, "")


def test_the_move_cap_stops_a_plan():
    played = episode(ROOM, "UDU", "DRR", max_moves=5)
    assert (played.outcome, played.end.history) == ("out_of_budget", "UDUDR")
    assert episode(ROOM, "UDRR", max_moves=4, max_turns=1).outcome == "solved"


def test_budgets_grow_with_the_optimum():
    rules = start(load("fresh-long", 0)).rules
    assert (rules.solver.best.distance, rules.max_turns, rules.max_moves) == (47, 24, 235)


def test_stop_rules():
    plan = "DRULURRRD"  # the box goes to the top wall, then into its corner
    assert episode(ROOM, plan).end.history == "DRU"
    cornered = episode(ROOM, plan, stop_when="cornered")
    assert (cornered.outcome, cornered.end.history) == ("deadlocked", "DRULURRR")
    assert SCORER.metrics(cornered).items() >= {"cornered": True, "fatal_move": 3}.items()
    spent = episode(ROOM, "DRU", stop_when="cornered", max_turns=1)
    assert (spent.outcome, SCORER.metrics(spent)["cornered"]) == ("deadlocked", False)


def test_every_metric_of_a_detour():
    played = episode(ROOM, "UDL", "UDUU", "DRR")
    assert SCORER.metrics(played) == {
        "optimal": 2,
        "moves": 8,
        "one_shot": False,
        "at_optimal": False,
        "length_ratio": 4,
        "deadlocked": False,
        "cornered": None,
        "boxes_on_target": 1,
        "final_status": "solvable",
        "graded_moves": 8,
        "optimal_moves": 5,
        "optimal_share": 5 / 8,
        "wasted_moves": 6,
        "closest_approach": 0,
        "fatal_move": None,
        "fatal_kind": None,
        "fatal_by_fallback": None,
        "plans": 3,
        "tried_moves": 10,
        "illegal_moves": 2,
        "moves_before_illegal": 2.5,
    }
    assert SCORER.turn_metrics(played.turns[1]) == {
        "plan": "UDUU",
        "played": "UDU",
        "illegal_move": 4,
        "distance_before": 2,
        "distance_after": 3,
        "status_before": "solvable",
        "status_after": "solvable",
        "distances": "3 2 3",
        "optimal_continuation": "RR",
    }


@pytest.mark.parametrize(
    ("drawing", "plan", "kind"),
    [
        ("######|#. $@#|#  # #|######", "DUL", None),
        ("######|#.@$ #|#    #|######", "R", "corner"),
        ("#######|#     #|# $ . #|# @   #|#######", "U", "dead_square"),
        ("########|#  $ ..#|#   $  #|#   @  #|########", "U", "frozen"),
        # The box in the doorway could only be pushed back from inside.
        ("########|#    ###|#.@$   #|#    ###|########", "R", "search"),
    ],
)
def test_kinds_of_fatal_move(drawing, plan, kind):
    played = episode(level(drawing), plan)
    assert played.start.distance > 0
    assert SCORER.metrics(played)["fatal_kind"] == kind


def test_fallback_moves_are_not_graded_as_the_models():
    played = episode(ROOM, "U", "DRR")
    played = replace(played, turns=[replace(played.turns[0], fallback=True), played.turns[1]])
    expected = {"optimal_share": 1, "tried_moves": 3, "plans": 1, "wasted_moves": 2, "moves": 4}
    assert SCORER.metrics(played).items() >= expected.items()


def test_a_solve_shorter_than_the_optimum_is_loud():
    played = episode(ROOM, "RR")
    with pytest.raises(SolverBug, match="in 2 moves, but the solver's optimum is 3"):
        SCORER.metrics(replace(played, start=played.start._replace(distance=3)))


@reaches(wasted=0.15)
@given(plain.levels([(4, 4), (2, 10)], 2), st.lists(st.text("UDLR", min_size=1), max_size=4))
def test_wasted_moves_are_the_excess_over_the_optimum(rows, plans):
    board = level("|".join(rows))
    assume(start(board).distance > 0)
    wandered = episode(board, *plans, max_plan=500)
    assume(wandered.outcome is None)
    finish = GAME.read(wandered.end, GAME.reference(wandered.end))
    played = episode(board, *plans, finish, max_plan=500)
    score = SCORER.metrics(played)
    assert plain.solves(rows, played.end.history)
    reached("wasted", score["moves"] > score["optimal"])
    assert score["wasted_moves"] == score["moves"] - score["optimal"]


def test_a_move_past_the_budget_is_unknown_and_play_goes_on():
    big = hall(14, 3)
    played = episode(big, "RRRRRR", search_nodes=1)
    turn = SCORER.turn_metrics(played.turns[0])
    assert (played.outcome, turn["distance_after"], turn["status_after"]) == (None, None, "unknown")
    assert turn["distances"].endswith("unknown")
    assert SCORER.metrics(played)["deadlocked"] is None
    assert SCORER.metrics(anchored(big, "solver", search_nodes=1))["optimal_share"] == 1


def test_a_level_of_unknown_optimum_is_played_and_scored(monkeypatch):
    monkeypatch.setattr(solver, "START_NODES", 1)
    big, options = hall(15, 2), {"search_nodes": 2}
    first = start(big, **options)
    assert (first.rules.max_turns, first.rules.max_moves, GAME.reference(first)) == (25, 300, None)
    won, lost = episode(big, "RDDURRD", **options), episode(big, "RRDDL", **options)
    assert (won.outcome, lost.outcome) == ("solved", "deadlocked")
    unknown = dict.fromkeys(["optimal", "at_optimal", "one_shot", "closest_approach"])
    assert SCORER.metrics(won).items() >= (unknown | {"boxes_on_target": 1}).items()


def test_the_solver_anchor_takes_one_turn_and_the_random_one_is_bound_by_moves():
    assert len(anchored(load("fresh-long", 0), "solver").turns) == 1
    walk = anchored(hall(30, 1), "random", seed=3, stop_when="cornered", max_moves=40)
    assert (len(walk.turns), len(walk.end.history)) == (40, 40)


def test_the_standard_prompt():
    assert STANDARD.messages(GAME.view(episode(ROOM, "RUU").end))[1].text == (
        "Board:\n#######\n# @   #\n#  $. #\n#     #\n#######\n\n"
        "Legend: # wall, @ player, $ box, . target, * box on a target, + player on a target, "
        "space floor.\n\n"
        "Coordinates are (row, column), counted from 0 at the top left.\n"
        "Player: (1, 2)\nBoxes: (2, 3)\nTargets: (2, 4)\n"
        "Legal single moves: D, L, R\nRecent moves: RU\n"
        "Move 3 of your last plan (U) was illegal, so the plan stopped before it."
    )


def test_a_long_plan_is_cut_and_the_next_prompt_says_so():
    played = episode(ROOM, "UD" * 10 + "RR", "UD" * 10)
    assert played.turns[0].after.history == "UD" * 10
    assert "cut to the first 20" in shown(played.turns[0].after)
    assert "last plan" not in shown(played.end)


def test_the_other_prompts():
    state = start(ROOM)
    assert "#" not in shown(state, COORDS)
    assert "Walls: (0, 0), (0, 1)" in shown(state, COORDS)
    assert "Pair each box" in shown(state, COACHED)
    assert "Pair each box" not in shown(state)
    assert "could not be read" in shown(state, retry=True)
    assert GAME.read(state, shown(state, retry=True)) is None


def test_conditions():
    found = {
        c.name: (c.prompt.name, c.settings.thinking, c.settings.max_tokens) for c in conditions()
    }
    assert found == {
        "standard": ("standard", False, 400),
        "coords": ("coords", False, 400),
        "roomy": ("standard", False, 3000),
        "coached": ("coached", False, 3000),
        "native": ("native", None, 32768),
        "think-high": ("standard", True, 32768),
        **{f"think-{k}k": ("standard", True, k * 1024) for k in (2, 8, 24, 32, 64)},
    }


def test_frames_follow_the_distance_and_mark_what_went_wrong():
    played = episode(ROOM, "DD", "RULL", stop_when="cornered")
    frames = [*GAME.frames(played.start, played.start)]
    frames += [frame for turn in played.turns for frame in GAME.frames(turn.before, turn.after)]
    assert [(frame.value, frame.mark) for frame in frames] == [
        (2, None),
        (3, None),
        (3, "illegal move"),
        (4, None),
        (None, "fatal move"),
        (None, None),
        (None, "illegal move"),
    ]
    assert frames[4].picture.rows[1:3] == ["# $   #", "# @ . #"]
    assert frames[4].caption == "Move 3, U: unsolvable (a box can reach no target)"
    assert [GAME.progress(played.start), GAME.progress(played.end)] == ["distance 2", "unsolvable"]


def test_a_set_is_refused_where_it_would_change_nothing():
    with pytest.raises(UserError, match="only fresh-short"):
        load("micro", 0, set="mine")


def test_a_private_set_is_not_named_in_titles():
    assert load("ladder", 0, set="some-secret").title == "private set"


def test_every_tier_is_described():
    assert tuple(GAME.tier_descriptions) == GAME.tiers
