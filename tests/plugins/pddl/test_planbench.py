"""Real models' replies from PlanBench: every verdict, and the distances that are cheap to find."""

import json
import math
import runpy
from collections import Counter
from pathlib import Path

import pytest

from puzzlebench_pddl import files, rules
from puzzlebench_pddl.rules import PddlOptions
from tests.plugins.pddl.tasks import BEST, BURGLARY, GAME, HOUSE
from tests.support.commands import cli

EXAMPLE = Path(__file__).parents[3] / "examples" / "planbench" / "convert.py"


@pytest.fixture
def planbench(shared_data):
    return shared_data / "planbench"


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def played(planbench, replies, search_states):
    """Yield each reply with the state after it, or with None if it is unreadable."""
    tiers = {name: files.levels(planbench / name) for name in {one["tier"] for one in replies}}
    for one in replies:
        levels = tiers[one["tier"]]
        level = levels.load(levels.stems.index(one["level"]))
        start = rules.start(level, PddlOptions(search_states=search_states))
        answer = GAME.read(start, one["reply"])
        yield one, None if answer is None else GAME.play(start, answer)


@pytest.mark.slow
def test_every_verdict(planbench):
    solved, unreadable = Counter(), []
    for one, end in played(planbench, lines(planbench / "replies.jsonl"), 1):
        is_solved = end is not None and GAME.outcome(end) == "solved"
        solved[one["tier"], one["model"]] += is_solved
        if one["clear"]:
            first_illegal = end.played if end.illegal else None
            reaches_goal = any(map(end.task.is_goal, end.trail.states))
            assert (is_solved, first_illegal, reaches_goal) == (
                one["valid"], one["first_illegal"], one["reaches_goal"],
            ), one  # fmt: skip
        elif end is None:
            unreadable.append((one["tier"], one["level"]))
        assert is_solved or not one["published"]
    assert solved == {
        ("blocks", "gpt-4"): 67,
        ("blocks-long", "o1-preview"): 26,
        ("blocks-long", "deepseek-r1"): 59,
        ("logistics", "o1-preview"): 188,
        ("logistics-scrambled", "o1-preview"): 148,
        ("boxes", "o1-preview"): 4,
    }
    assert sorted(unreadable) == [("blocks-long", "p039"), ("boxes", "p019"), ("boxes", "p029")]


@pytest.mark.slow
def test_a_sample_of_distances(planbench):
    def key(one):
        return one["tier"], one["level"], one["model"]

    known = {key(one): one["distances"] for one in lines(planbench / "distances.jsonl")}
    lengths = {(o["tier"], o["level"]): o["length"] for o in lines(planbench / "optimal.jsonl")}
    checked = Counter()
    for one, end in played(planbench, lines(planbench / "replies.jsonl")[::9], 2000):
        if end and end.solver.best.distance is not None:
            assert end.solver.best.distance == lengths[key(one)[:2]], one
            checked[one["tier"], "length"] += 1
        if key(one) in known:
            for found, wanted in zip(end.trail.distances, known[key(one)], strict=True):
                assert found in (None, math.inf if wanted is None else wanted), one
                checked[one["tier"], "distance"] += found is not None
    assert len(+checked) == 8


def test_the_example_turns_a_clone_into_replies_that_can_be_graded(tmp_path):
    example = runpy.run_path(str(EXAMPLE))
    prompt = (
        f"Find a plan.\n[DOMAIN]\n; (a comment\n{HOUSE}\n[QUERY PROBLEM]\n{BURGLARY})\n\n[PLAN]"
    )
    said = [
        ("user", prompt),
        ("assistant", BEST[0]),
        ("user", "No."),
        ("assistant", "\n".join(BEST)),
    ]
    layouts = {
        "results": [
            {"instance_id": 7, "query": prompt, "llm_raw_response": "\n".join(BEST)},
            {"instance_id": 8, "query": prompt},
        ],
        "results_backprompting": [
            {"instance_id": 7, "messages": [{"role": r, "content": text} for r, text in said]}
        ],
    }
    for _, _, name in example["SOURCES"]:
        folder = tmp_path / "clone" / "llm_planning_analysis" / name
        folder.mkdir(parents=True)
        results = json.dumps({"instances": layouts[name.partition("/")[0]]})
        (folder / "task_1_plan_generation_zero_shot_pddl.json").write_text(results)
    out = tmp_path / "planbench"
    assert example["convert"](tmp_path / "clone", out) == 6
    suite, database = out / "planbench.suite.toml", tmp_path / "results.db"
    graded = cli(None, "grade", out / "replies.jsonl", suite, "--db", database).ok().stdout
    assert "gpt-4/imported on pddl blocks: 1 solved" in graded
    assert "deepseek-r1/imported on pddl blocks-long: 1 goal unmet" in graded
