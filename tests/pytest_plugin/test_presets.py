"""`--preset`: fixed levels, and the lines that can be cited."""

import re
from collections import Counter

import pytest

from tests.pytest_plugin.test_options import listed  # noqa: F401
from tests.support.model_server import ModelServer, Say

MODEL = ["--model=mock/a", "-k", "mock"]
OWN_NATIVE = """
from puzzlebench import api

@api.hookimpl
def puzzlebench_conditions():
    prompt = api.Prompt(name="native", user="{{ board }}")
    return [api.Condition(game="sokoban", name="native", prompt=prompt, settings=api.Settings())]
"""


def tiers_of(cases):
    return Counter(case.rpartition("[")[0].rpartition("-")[0] for case in cases)


def test_version_1_of_quick_is_these_sixty_cases(listed):  # noqa: F811
    cases = listed("--preset=quick", *MODEL)
    assert all(case.endswith("[a/native]") for case in cases)
    assert tiers_of(cases) == {
        "ladder": 36,
        "5x5": 3,
        "10x10": 3,
        "15x15": 2,
        "mate-in-1": 3,
        "mate-in-2": 3,
        "mate-in-3": 2,
        "stacking": 4,
        "freight": 4,
    }


def test_the_published_studies_and_what_a_preset_refuses(listed, tmp_path):  # noqa: F811
    sokoban = listed("--preset=sokoban-study", *MODEL)
    assert tiers_of(sokoban) == {"micro": 60, "medium": 20, "hard": 20}
    assert set(tiers_of(listed("--preset=nonogram-study", *MODEL)).values()) == {6}
    assert "'quick'" in listed("--preset=quik", *MODEL, status=4)
    assert "add --model" in listed("--preset=quick", status=4)
    assert "leave out --levels" in listed("--preset=quick", "--levels=3", status=4)
    (tmp_path / "conftest.py").write_text(OWN_NATIVE)
    assert "conftest.py replaces" in listed("--preset=quick", "--noconftest", *MODEL, status=4)


@pytest.mark.slow
def test_the_lines_count_the_presets_levels_alone_and_only_whole_games(bench):
    bench.config('[models.m]\nprovider = "mock"\nskill = 0.5\n')
    quick = ["run", "--preset=quick", "--no-report", "--game=nonogram"]
    part = bench.cli(*quick, "--tier=5x5").ok().stdout
    assert "nonogram: no figure, as 3 of 8 cases are finished" in part
    [line] = re.findall(r"  nonogram: \d+% of 8 levels solved .*", bench.cli(*quick).ok().stdout)

    bench.cli("run", "--tier=5x5", "--condition=native", "--levels=20", "--no-report").ok()
    bench.config('set = "mine"\n[models.m]\nprovider = "mock"\nskill = 0.5\n')
    again = bench.cli(*quick).ok().stdout
    assert ": 0 to play" in again
    assert line in again
    assert "m/native (mock) on puzzlebench quick v1" in again


@pytest.mark.slow
def test_one_command_measures_a_server_from_an_empty_folder(bench):
    with ModelServer(["org/r1"], lambda call: Say('{"moves": "UDLR"}')) as server:
        model = ["--model", "openai-chat/org/r1", "--base-url", f"{server.url}/v1"]
        lines = bench.cli("run", "--preset", "quick", *model).ok().stdout.splitlines()
    [start] = [at for at, line in enumerate(lines) if line.startswith("org/r1/native")]
    horizon, sokoban, nonogram, unreadable, *rest = lines[start + 1 : -1]
    assert horizon.startswith("  planning horizon: < 4 moves")
    assert "100% were unreadable" in unreadable  # of the Nonograms alone
    games = [line.split()[0] for line in (sokoban, nonogram, *rest) if "levels solved" in line]
    assert games == ["sokoban:", "nonogram:", "chess:", "pddl:"]
    assert (bench.folder / "reports/index.html").exists()
