"""The plain options of `puzzlebench run`, and what they select."""

from pathlib import Path

import pytest

from puzzlebench.cli.run import run
from tests.support.model_server import ModelServer, Say


@pytest.fixture
def listed(tmp_path, monkeypatch, capsys):
    """The ids of the cases that some words select, from a run in this process."""
    monkeypatch.chdir(tmp_path)

    def collect(*words, status=0):
        quiet = ["--co", "-q", "-s", "--disable-plugin-autoload", "-ppuzzlebench.pytest_plugin"]
        code = run([*words, *quiet])
        out, err = capsys.readouterr()
        assert code == status, out + err
        return [line.partition("::")[2] for line in out.splitlines() if "::" in line] or err

    return collect


def test_games_and_tiers_are_chosen_by_their_exact_names(listed):
    one = ["--model=mock/a", "--levels=1", "-k", "mock"]
    assert listed(*one, "--tier", "5x5", "--tier=kqk") == [
        "kqk-000[a/standard]",
        "5x5-000[a/standard]",
    ]
    assert len(listed(*one, "--game", "skills")) == 4
    assert "--tier: " in listed(*one, "--game=chess", "--tier=5x5", status=4)
    assert "'sokoban'" in listed(*one, "--game=sokobn", status=4)
    assert "puzzlebench run: error: unrecognized arguments: --modle" in listed("--modle", status=4)
    assert "--base-url needs the model" in listed("--base-url=http://127.0.0.1/v1", status=4)


def test_the_limit_on_a_run_counts_the_selected_cases(listed):
    huge = ["--model=mock/a", "--levels=1000", "--repeats=100"]
    assert len(listed(*huge, "-k", "micro and mock and not repeat")) == 50
    assert len(listed(*huge, "-m", "case(level='micro-007', model='a')")) == 100
    assert "more than 500,000 cases" in listed(*huge, status=4)


@pytest.mark.parametrize(
    "selection",
    [
        ("-k", "5x5 and not anchor"),
        ("-k", "X5-01 or 002[A/"),
        ("-k", "not 01 and repeat-2]"),
        ("-k", "1] or (study and solver)"),
        ("-k", "not inner"),
        ("-k", "003[a/standard/repeat-1"),
        ("-m", "case(repeat=11) and not case(level='5x5-003', model='a')"),
    ],
)
def test_early_selection_keeps_what_pytest_keeps(listed, selection):
    suite = Path("study/inner/n.suite.toml")
    suite.parent.mkdir(parents=True)
    suite.write_text('game = "nonogram"\n[tiers.5x5]\n[tiers.10x10]\n')
    words = ["--model=mock/a", "--levels=12", "--repeats=11", *selection]
    status = 5 if "not inner" in selection else 0
    # A case's id among the arguments leaves all the selecting to pytest.
    by_pytest = listed(str(suite), f"{suite}::5x5-000[a/standard]", *words, status=status)
    assert sorted(listed(str(suite), *words, status=status)) == sorted(by_pytest)


@pytest.mark.slow
def test_a_server_is_measured_with_no_config(bench):
    with ModelServer(["org/r1"], lambda call: Say('{"moves": "U"}')) as server:
        model = ["--model", "openai-chat/org/r1", "--base-url", f"{server.url}/v1"]
        played = bench.cli(
            "run", *model, "--tier=5x5", "--levels=2", "--concurrency=2", "--no-report"
        )
    assert "org/r1/standard" in played.ok().stdout
    assert len(server.calls) == 4


@pytest.mark.slow
def test_a_server_that_is_called_local_needs_no_cap_whatever_the_config_says(bench):
    with ModelServer(["big"], lambda call: Say("no")) as server:
        price = "price = { input = 1, output = 1 }"
        bench.config(f'[models.m]\nprovider = "openai-chat"\nid = "big"\n{price}\n')
        words = ["run", "--model=m", f"--base-url={server.url}/v1", "--tier=5x5", "--levels=1"]
        assert "it costs money" in bench.cli(*words, "--no-report").stdout
        assert not server.calls
        bench.cli(*words, "--no-report", "--local").ok()
        assert server.calls


def test_a_condition_that_the_game_lacks_is_named_and_nothing_is_played(bench):
    played = bench.cli("run", "--model=mock/a", "--condition=roomy", "-k", "chess", "--no-report")
    assert played.code == 5
    assert "chess is not played under 'roomy'; its conditions are " in played.stdout
    assert "nonogram" not in played.stdout
    assert "passed" not in played.stdout
