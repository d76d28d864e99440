"""The rules, the grades and the replay of a plan, the generated tiers, and a user's files."""

import hashlib
import json

import pytest

import puzzlebench
from puzzlebench.api import UserError
from puzzlebench.play.loop import Opening, Play
from puzzlebench.testing import check_game
from puzzlebench_pddl import files, generator, prompts
from puzzlebench_pddl.rules import PddlOptions
from tests.plugins.pddl.tasks import BEST, BURGLARY, GAME, HOUSE, SCORER, episode, task
from tests.support.commands import cli

TO_CELLAR, BACK = "(walk hall cellar)", "(walk vault hall)"
DETOUR = [BEST[0], BEST[2]]
PROMPTS = {condition.name: condition.prompt for condition in prompts.conditions()}


def shown(state):
    return "\n".join(message.text for message in PROMPTS["standard"].messages(GAME.view(state)))


@pytest.mark.slow
def test_the_contract():
    check_game("pddl", levels=1)


@pytest.mark.parametrize(
    ("plan", "outcome", "reached_goal"),
    [
        (BEST, "solved", True),
        ([*BEST, BACK, BEST[-1]], "solved", True),
        ([*BEST, BACK], "goal_unmet", True),
        ([*BEST, BEST[-1]], "illegal_step", True),
        (BEST[:-1], "goal_unmet", False),
        ("()", "goal_unmet", False),
        ("I give up.", "no_answer", False),
    ],
)
def test_a_whole_plan_must_be_legal_and_end_at_the_goal(plan, outcome, reached_goal):
    played = episode(plan)
    assert (played.outcome, SCORER.metrics(played)["reached_goal"]) == (outcome, reached_goal)


def test_a_plan_past_the_limit_on_moves_is_not_a_win():
    assert episode([*BEST, BACK], max_moves=5).outcome == "out_of_budget"


@pytest.mark.parametrize(
    ("step", "kind", "reason"),
    [
        ("(walk hall vault)", "unmet_condition", "(not (locked vault)) does not hold"),
        ("(take brass vault)", "unmet_condition", "(in vault), (lies brass vault) do not hold"),
        ("(wlak hall study)", "unknown_action", "there is no action wlak"),
        ("(walk study)", "wrong_number_of_objects", "walk takes 2 objects, not 1"),
        ("(walk hall attic)", "unknown_object", "there is no object attic"),
        ("(walk hall brass)", "wrong_type", "brass is not of the type room"),
    ],
)
def test_an_illegal_step_says_what_failed(step, kind, reason):
    played = episode([*DETOUR, step, *BEST])
    expected = {"moves_before_illegal": 2, "illegal_kind": kind}
    assert SCORER.metrics(played).items() >= expected.items()
    expected = {"illegal_move": 3, "illegal_reason": reason}
    assert SCORER.turn_metrics(played.turns[0]).items() >= expected.items()
    assert GAME.cause_of_loss(played.outcome, {"turns": 1, "illegal_moves": 1}) == "illegal moves"


def test_every_metric_and_frame_of_a_plan_that_goes_wrong():
    played = episode([*DETOUR, TO_CELLAR, BEST[0]])
    assert SCORER.metrics(played) == {
        "optimal": 5,
        "moves": 3,
        "at_optimal": False,
        "length_ratio": None,
        "graded_moves": 3,
        "optimal_moves": 1,
        "optimal_share": 1 / 3,
        "wasted_moves": 2,
        "closest_approach": 4 / 5,
        "fatal_move": 3,
        "plans": 1,
        "tried_moves": 4,
        "illegal_moves": 1,
        "moves_before_illegal": 3,
        "first_wasted": 2,
        "optimum_known": True,
        "fully_graded": True,
        "reached_goal": False,
        "illegal_kind": "unmet_condition",
    }
    frames = GAME.frames(played.start, played.end)
    assert [(frame.caption, frame.value, frame.mark) for frame in frames] == [
        ("Step 1, (walk hall study): distance 4 (optimal)", 4, None),
        ("Step 2, (walk study hall): distance 5 (2 wasted)", 5, "wasted move"),
        ("Step 3, (walk hall cellar): no win is left", None, "fatal move"),
        ("Step 4, (walk hall study), is illegal: (in hall) does not hold", None, "illegal move"),
    ]
    assert frames[0].text == (
        "Goals not met:\n(in vault)\n\nState:\n(in study)\n(lies brass study)\n(locked vault)"
    )
    saved = GAME.episode_text(played.end).text
    assert saved.startswith("(define (domain house)")
    assert saved.endswith(f"; {DETOUR[0]}\n; {DETOUR[1]}\n; {TO_CELLAR}\n")


def test_turns_with_feedback():
    played = episode([*BEST[:2], BEST[3]], [BEST[3]], [*BEST[2:], BACK], max_turns=5)
    assert (played.outcome, played.end.moves, len(played.turns)) == ("solved", 5, 3)
    expected = {"at_optimal": True, "illegal_moves": 2, "plans": 3, "wasted_moves": 0}
    assert SCORER.metrics(played).items() >= expected.items()
    second = shown(played.turns[1].before)
    assert "(has brass)\n    (in study))" in second
    assert "Step 3 of your last plan, (unlock brass vault), was illegal: (in hall) does" in second
    assert episode([TO_CELLAR], BEST, max_turns=5).outcome == "dead_end"
    assert episode(DETOUR, DETOUR, BEST, max_turns=2).outcome == "out_of_budget"


def test_past_the_budget_a_level_is_played_and_no_grade_is_a_guess():
    level = generator.levels("stacking", "v1").load(3)
    plan = json.loads(GAME.reference(GAME.start(level, PddlOptions())))["plan"]
    played = episode(plan, level=level, search_states=1)
    metrics = SCORER.metrics(played)
    assert (played.outcome, metrics["moves"], metrics["closest_approach"]) == (
        "solved", len(plan), None,
    )  # fmt: skip
    assert (metrics["optimum_known"], metrics["fully_graded"]) == (False, False)
    unknown = ("optimal", "at_optimal", "optimal_share", "wasted_moves", "first_wasted")
    assert [metrics[name] for name in unknown] == [None] * 5
    assert GAME.reference(played.start) is None


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def test_levels_and_prompts_never_change():
    def asked(tier, prompt):
        opening = Opening.of(GAME, tier, generator.levels(tier, "v1").load(2), PddlOptions())
        return [message.text for message in Play(opening, PROMPTS[prompt]).question.messages]

    levels = {t: [generator.levels(t, "v1").load(k).data for k in range(5)] for t in GAME.tiers}
    assert {tier: digest(data) for tier, data in levels.items()} == {
        "stacking": "9d4d688ce50d5779",
        "freight": "fc0b5c634afd90cb",
        "stairs": "82d01feb668125ca",
    }
    assert {name: digest(asked("freight", name)) for name in ("standard", "renamed")} == {
        "standard": "14b8c58eaa89172a",
        "renamed": "e33caf727bec3cf5",
    }
    assert "truck" not in "".join(asked("freight", "renamed"))
    assert digest(files.as_level(task(), "").data) == "17a49986e768d8e6"
    assert generator.levels("freight", "mine").load(0).data != levels["freight"][0]


@pytest.fixture
def folder(tmp_path):
    """Problems as people save them, one of them with a domain of its own."""
    (tmp_path / "domain.pddl").write_bytes(HOUSE.replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "p10.pddl").write_text(BURGLARY.replace("(locked vault)", ""))
    (tmp_path / "p2.PDDL").write_text(BURGLARY.upper().replace("\n", " ; note\r"))
    (tmp_path / "q.pddl").write_text(BURGLARY)
    costly = HOUSE.replace("(and (in hall) (has ?k))", "()")
    (tmp_path / "q-domain.pddl").write_text(
        costly.replace("(:pre", "(:functions (total-cost)) (:pre")
    )
    (tmp_path / "._p2.pddl").write_bytes(b"\0\5\26\7")
    return tmp_path


def test_a_folder_of_problems_is_a_tier(folder):
    levels = files.levels(folder)
    assert levels.stems == ["p2", "p10", "q"]
    assert levels.load(0).data == files.as_level(task(), "").data
    assert files.levels(folder / "p10.pddl").load(0) == levels.load(1)
    results = puzzlebench.run(
        {"burglar": lambda _: "\n".join(BEST)},
        suite={"game": "pddl", "tiers": {"own": {"file": str(folder)}}},
        db=folder / "results.db",
    )
    played = [one for one in results.episodes() if one["model"] == "burglar"]
    assert sorted((one["outcome"], one["optimal"], one["wasted_moves"]) for one in played) == [
        ("solved", 1, 4),
        ("solved", 2, 3),
        ("solved", 5, 0),
    ]


def test_solve(folder):
    def solved(name):
        return json.loads(cli(None, "solve", folder / name, "--json").ok().stdout)

    expected = {"index": 0, "title": "p2", "status": "solvable", "optimal": 5, "plan": BEST}
    assert solved("p2.PDDL") == {**expected, "note": None}
    assert solved("q.pddl")["note"] == "Action costs are left out, and every step counts as one."
    (folder / "none.pddl").write_text(BURGLARY.replace("(lies brass study)", ""))
    expected = {"status": "unsolvable", "optimal": None, "plan": None}
    assert solved("none.pddl").items() >= expected.items()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BURGLARY.replace("(lies brass study)", ""), "the problem bad has no plan"),
        (BURGLARY.replace("(in vault)", "(in hall)"), "bad.pddl: the goal holds at the start"),
        (BURGLARY + " " * 2_000_000, "bad.pddl: larger than the limit of 2 MB"),
    ],
    ids=["no plan", "no work", "huge"],
)
def test_a_problem_that_cannot_be_a_level(folder, text, message):
    (folder / "bad.pddl").write_text(text)
    with pytest.raises(UserError, match=message):
        GAME.start(files.levels(folder / "bad.pddl").load(0), PddlOptions())


def test_a_missing_domain_or_problem(tmp_path):
    with pytest.raises(UserError, match="the folder holds no problem"):
        files.levels(tmp_path)
    (tmp_path / "p.pddl").write_text(BURGLARY)
    with pytest.raises(UserError, match=r"beside it, as domain\.pddl or p-domain\.pddl"):
        files.levels(tmp_path).load(0)


def test_generated_files_are_the_same_levels(tmp_path):
    cli(None, "generate", "pddl", "freight", "--levels", 2, "--out", tmp_path).ok()
    written, made = files.levels(tmp_path / "freight"), generator.levels("freight", "v1")
    assert [written.load(k).data for k in range(2)] == [made.load(k).data for k in range(2)]
