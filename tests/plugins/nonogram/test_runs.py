"""Real pytest and puzzlebench processes, with mock models."""

import json
import re
from collections import Counter

import pytest

from puzzlebench_nonogram.game import Nonogram
from puzzlebench_nonogram.generator import generate
from puzzlebench_nonogram.reader import write_reply
from tests.plugins.nonogram.samples import NON, TWO_SOLUTIONS, XML


@pytest.mark.slow
def test_a_deeper_run_goes_round_the_tiers_and_replays_nothing(bench):
    run = Nonogram.suite, "-k", "nonogram and perfect", "--bench-model", "mock/perfect"
    run += ("--bench-concurrency=1",)  # so that calls start in the order of their cases
    output = bench.pytest(*run).ok().output
    assert re.search(r"perfect/standard \(mock\) +36 +100\.0 +89\.9 to 100\.0", output)
    assert re.search(r"line-logic/anchor +36 +83\.3", output)
    first = bench.query("SELECT key FROM calls")
    assert len(first) == 36

    bench.pytest(*run, "--bench-levels", "8").ok()
    calls = bench.query(
        "SELECT calls.key, position FROM calls JOIN episodes ON episodes.key = episode_key "
        "JOIN levels ON levels.key = level_key ORDER BY started"
    )
    assert {key for key, _ in calls[:36]} == {key for (key,) in first}
    assert [position for _, position in calls] == [at for at in range(8) for _ in range(6)]


@pytest.mark.slow
def test_four_outcomes_and_one_retry_for_format_alone(bench):
    bench.write("tea.non", NON)
    bench.write("my.suite.toml", 'game = "nonogram"\n[tiers.mine]\nfile = "tea.non"')
    right = write_reply(["##.#", "....", "###."], 80)
    scripts = {
        "late": ["Hard to say.", right],
        "rash": [write_reply(["##.#", "....", ".###"], 95), right],
        "wary": ["##.#\n....\n???.", right],
        "mute": ["##.#\n....", "No.", right],
    }
    bench.config(
        "".join(
            f'[models.{name}]\nprovider = "mock"\nreplies = {json.dumps(replies)}\n'
            for name, replies in scripts.items()
        )
    )
    bench.pytest("my.suite.toml").ok()
    fields = "outcome", "calls", "lines_right", "wrong_cells", "confidence", "brier"
    episodes = {one["model"]: tuple(one[field] for field in fields) for one in bench.export()}
    assert {name: episodes[name] for name in scripts} == {
        "late": ("solved", 2, 7, 0, 80, pytest.approx(0.04)),
        "rash": ("wrong", 1, 5, 2, 95, pytest.approx(0.9025)),
        "wary": ("unknown", 1, 3, 0, None, None),
        "mute": ("no_grid", 2, 0, None, None, None),
    }


@pytest.mark.slow
def test_generated_files_are_solved_and_played_beside_a_users_own(bench):
    fresh = "generate", "nonogram", "beyond", "--set", "v2", "--levels", "2", "--out", "mine"
    bench.cli(*fresh).ok()
    solved = json.loads(bench.cli("solve", "mine/beyond-001.non", "--json").ok().stdout)
    assert (solved["solution"], solved["unique"]) == (generate("v2", "beyond", 1), True)

    bench.write("mine/tea.xml", XML)
    bench.write("mine/twins.non", TWO_SOLUTIONS)
    bench.write("my.suite.toml", 'game = "nonogram"\n[tiers.mine]\nfile = "mine"')
    finished = bench.pytest("my.suite.toml", "--bench-model", "mock/perfect")
    assert finished.code != 0
    assert "twins.non, puzzle 1: several solutions" in finished.output
    assert "Traceback" not in finished.output
    played = Counter(one["level"] for one in bench.export())
    assert played == {"mine-000": 4, "mine-001": 4, "mine-002": 4}
