"""All that is under examples/ runs."""

import re
import shlex
import shutil

import pytest

from puzzlebench.study.config import ConfigFile, load_config
from tests.support.examples import EXAMPLES, put_on_path
from tests.support.parts import load_registry

ONE_LEVEL = ("--bench-levels=1", "--bench-no-report")


@pytest.mark.parametrize("game", ["sudoku", "tetris"])
@pytest.mark.slow
def test_an_example_game_passes_its_own_tests(bench, game):
    put_on_path(bench, game)
    shutil.copytree(EXAMPLES / game / "tests", bench.folder / "tests")
    assert "2 passed" in bench.start("tests").wait().ok().stdout


@pytest.mark.slow
def test_tetris_is_ranked_between_its_anchors_with_nothing_to_solve(bench):
    put_on_path(bench, "tetris")
    bench.config('[models.mock]\nprovider = "mock"\nskill = 0.7\n')
    run = bench.cli("run", "-k", "tetris and mock", "--bench-levels=1").ok()
    assert "PP" in run.stdout
    assert "Solved" not in run.stdout
    played = {(one["tier"], one["model"]): one for one in bench.export()}
    pieces = [played["survival", name]["pieces"] for name in ("random", "mock", "heuristic")]
    assert pieces[0] < pieces[1] < pieces[2] == 250
    assert played["heights", "heuristic"]["height_error"] == 0
    assert played["heights", "random"]["height_error"] > 2


@pytest.mark.slow
def test_a_provider_in_a_conftest(bench):
    shutil.copytree(EXAMPLES / "provider", bench.folder, dirs_exist_ok=True)
    run = bench.cli("run", "-k", "always-up and fresh-short", *ONE_LEVEL).ok()
    assert "nearest settings: thinking model default, uncapped, default temperature" in run.stdout
    assert {one["plan"] for one in bench.export("turns") if one["model"] == "always-up"} == {"U"}


@pytest.mark.slow
def test_a_condition_in_a_conftest(bench):
    shutil.copy(EXAMPLES / "condition/conftest.py", bench.folder)
    choice = ("--bench-model=mock/a", "--bench-condition=bare", "-k", "bare and fresh-short")
    bench.cli("run", *choice, *ONE_LEVEL, "-n1").ok()
    [messages, *_] = bench.query("SELECT messages FROM calls")[0]
    assert "Solve this Sokoban level" in messages
    assert "##########" in messages


@pytest.mark.slow
def test_a_scorer_in_a_conftest(bench):
    shutil.copy(EXAMPLES / "scorer/conftest.py", bench.folder)
    bench.config(
        """[models.mock]\nprovider = "mock"\nreplies = ['{"moves": "UD"}', '{"moves": "UD"}']"""
    )
    assert "Repeated" in bench.cli("run", "-k", "mock and fresh-short", *ONE_LEVEL).ok().stdout
    assert [one["repeated_turns"] for one in bench.export() if one["model"] == "mock"] == [1]


@pytest.mark.slow
def test_the_workflows_command_runs(bench):
    [command] = re.findall(r"run: puzzlebench (.*)", (EXAMPLES / "github-smoke.yml").read_text())
    assert "14 passed" in bench.cli(*shlex.split(command), "--bench-no-report").ok().stdout


def test_the_study_config_is_valid():
    config = load_config(ConfigFile.read(EXAMPLES / "study.toml"), load_registry())
    assert [entry.kind for entry in config.models.values()] == ["local"] * 5 + ["paid"] * 2
