"""Collection, selection, outcomes and reruns, through real pytest runs."""

import re
from xml.etree import ElementTree

import pytest

from tests.support.model_server import Held, Say
from tests.support.runs import cloud, episodes, free_port, ollama, repeats

MOCK = '[models.mock]\nprovider = "mock"\n'


def collected(project, *arguments):
    run = project.start("--co", "-q", *arguments).wait()
    assert "collected" in run.stdout, run.output
    return re.findall(r"^\S+::\S+$", run.stdout, re.MULTILINE)


@pytest.mark.slow
def test_only_an_argument_that_names_a_suite_or_its_folder_starts_a_benchmark(project):
    project.config(MOCK)
    project.write("pytest.ini", "[pytest]\ntestpaths = suites\n")
    assert collected(project) == []
    assert collected(project, ".") == []
    assert collected(project, "suites", "-k", "mock", "--bench-repeats=2", "--bench-levels=1") == [
        "suites/count.suite.toml::easy-000[mock/standard]",
        "suites/count.suite.toml::easy-000[mock/standard/repeat-2]",
    ]
    assert not project.db.exists()
    assert "--bench-model needs a suite" in project.start("--bench-model", "mock/a").wait().stderr


@pytest.mark.slow
def test_a_case_is_selected_by_its_id_or_its_marker(project):
    project.config('[models."q3.8:27b"]\nprovider = "mock"\n')
    case = "suites/count.suite.toml::easy-001[q3.8:27b/standard]"
    assert collected(project, case) == [case]
    assert collected(project, "suites", "-m", 'case(level="easy-001", model="q3.8:27b")') == [case]


def test_a_loss_passes_and_a_rerun_calls_nothing(project, serve):
    server = serve()
    project.config(ollama(server))
    first = project.pytest("suites", "-k", "tiny", "--bench-levels=4").ok()
    assert "4 cases: 4 to play, 0 recorded" in first.stdout
    assert "WWWL" in first.stdout
    assert re.search(r"tiny/standard +4 +75%", first.stdout)
    assert "solver" in first.stdout  # though -k left it out
    assert len(server.calls) == 3 + 4 + 5 + 5

    again = project.pytest("suites", "-k", "tiny", "--bench-levels=5", "-n2").ok()
    assert "5 cases: 1 to play, 4 recorded" in again.stdout
    assert "2 workers share one endpoint" in again.stdout
    assert "--bench-gpus 0,1" in again.stdout
    assert len(server.calls) == 17 + 5
    assert not repeats(server)


def test_every_attempt_is_stored_and_the_fallback_follows_the_retries(project, serve):
    cut = Say("", thinking="Let me think. " * 9, stop="cap", input_tokens=7, output_tokens=100)
    server = serve(lambda call: cut if "turn 1" in call.prompt else Say('{"step": 2}'))
    project.config(ollama(server))
    project.pytest("suites", "-k", "tiny and 000").ok()

    calls = project.query(
        "SELECT turn, attempt, text, thinking, stop_reason, input_tokens, cost, messages, sent"
        " FROM calls ORDER BY started"
    )
    assert [call[:7] for call in calls] == [
        (1, 1, "", cut.thinking, "cap", 7, None),
        (1, 2, "", cut.thinking, "cap", 7, None),
        (2, 1, '{"step": 2}', "", "done", 100, None),
    ]
    assert ["could not be read" in call.messages for call in calls] == [False, True, False]
    assert '"num_predict":100' in calls[0].sent
    assert "0.0.0-loopback" in project.query("SELECT versions FROM runs")[0].versions
    _, outcome, metrics = episodes(project)["easy-000"]
    expected = {"turns": 2, "fallback_turns": 1, "cap_hits": 2, "output_tokens": 210, "cost": None}
    assert (outcome, {name: metrics[name] for name in expected}) == ("solved", expected)


@pytest.mark.slow
def test_other_weights_start_a_new_row_and_the_run_says_so(project, serve):
    server = serve()
    project.config(ollama(server))
    project.pytest("suites", "-k", "tiny and 000").ok()
    server.models["tiny"] = Held(digest="f" * 64)
    output = project.pytest("suites", "-k", "tiny and 000").ok().stdout
    assert "tiny/standard starts a new countdown row" in output
    assert "What differs: weights" in output
    assert len(server.calls) == 6


@pytest.mark.slow
def test_changed_levels_are_played_and_the_run_says_so(project):
    project.config(MOCK)
    project.pytest("suites", "-k", "mock").ok()
    game = project.folder / "conftest.py"
    game.write_text(game.read_text().replace("100) + k)", "100) + 9 * k)"))
    output = project.pytest("suites", "-k", "mock").ok().stdout
    assert "1 to play, 1 recorded" in output
    assert "1 level, such as easy-001, changed since last played" in output


@pytest.mark.slow
def test_models_that_cannot_play_skip_with_the_remedy_and_the_run_is_not_green(project, serve):
    server = serve(models=["other"])
    project.config(
        ollama(server)
        + f'[models.down]\nprovider = "ollama"\nbase_url = "http://127.0.0.1:{free_port()}"\n'
        + f'[models.paid]\nprovider = "openai-chat"\nbase_url = "{server.url}"\nlocal = false\n'
    )
    run = project.pytest("suites")
    assert run.code == 5
    assert "4 passed, 6 skipped" in run.stdout  # the anchors pass
    assert "ollama pull tiny" in run.stdout
    assert "paid: it costs money; allow that with --bench-max-cost" in run.stdout
    assert "paid: no price is known" in project.pytest("suites", "--bench-max-cost=1").stdout
    assert not server.calls


@pytest.mark.slow
def test_a_setting_that_cannot_be_honoured_is_refused_only_for_selected_cases(project, serve):
    server = serve(models={"tiny": Held(thinks=False)})
    project.config(
        ollama(server, more='conditions = ["think-2k", "deep"]')
        + "[conditions.deep]\nthinking = true\nmax_tokens = 500\n"
    )
    refused = project.pytest("suites", "-n2")
    assert refused.code == 4
    assert refused.stderr.strip() == (
        "ERROR: puzzlebench.toml: conditions.deep.thinking: "
        "model 'tiny' (ollama) cannot honour true; the nearest is false"
    )
    assert not server.calls
    preset = project.pytest("suites", "-k", "think-2k").ok()
    assert "tiny/think-2k runs at the nearest settings: thinking off" in preset.stdout


@pytest.mark.slow
def test_an_outage_is_an_error_a_bug_is_a_failure_and_neither_is_scored(project, serve):
    def respond(call):
        if "From 3, turn 2" in call.prompt and not mended:
            return Say("overloaded", status=503)
        return Say('{"step": 1}')

    mended = False
    server = serve(respond)
    project.config(ollama(server, more="retries = 1"))
    game = (project.folder / "conftest.py").read_text()
    project.write("conftest.py", game + BUGGY_SCORER)
    run = project.pytest("suites", "-k", "tiny", "--junitxml=out.xml")
    assert run.code == 1
    assert "1 failed, 1 error" in run.stdout
    assert "1 case aborted: tiny on e0: " in run.stdout
    assert "ZeroDivisionError" in run.stdout
    junit = ElementTree.parse(project.folder / "out.xml").find("testsuite").attrib
    assert (junit["tests"], junit["errors"], junit["failures"]) == ("2", "1", "1")
    assert [one[:2] for one in episodes(project).values()] == [("aborted", None)] * 2

    mended = True
    project.write("conftest.py", game)
    project.pytest("suites", "-k", "tiny").ok()
    assert [one[:2] for one in episodes(project).values()] == [("done", "solved")] * 2
    assert repeats(server) == {"From 3, turn 2: 2 left.": 3}  # two failures, then the answer
    assert episodes(project)["easy-000"][2]["calls"] == 3


BUGGY_SCORER = """

from puzzlebench.api import Scorer

class Buggy(Scorer):
    name = "buggy"
    def metrics(self, episode):
        return {"ratio": 1 / 0} if episode.turns[0].calls[0].seconds else {}

@hookimpl
def puzzlebench_scorers():
    return [Buggy()]
"""


def test_a_run_in_which_no_model_has_a_case_is_not_green(project):
    project.config(MOCK + 'conditions = ["coached"]')
    run = project.pytest("suites")
    assert run.code == 5
    assert "countdown is not played under" in run.stdout


def test_run_takes_the_id_that_it_prints(bench):
    case = "nonogram.suite.toml::5x5-001[a/standard]"
    run = bench.cli("run", case, "--bench-model=mock/a", "--bench-no-report").ok()
    assert "= 1 passed in" in run.stdout


@pytest.mark.slow
def test_a_model_that_is_given_a_price_keeps_its_row_and_shows_its_spending(project, serve):
    server = serve()
    project.config(cloud(server).replace("price", "# price"))
    project.pytest("suites", "-k", "tiny and 000").ok()
    project.config(cloud(server))
    output = project.pytest("suites", "-k", "tiny", "--bench-max-cost=9").ok().stdout
    assert "1 to play, 1 recorded" in output
    assert "Cost of these rows" in output


@pytest.mark.slow
def test_ordinary_tests_run_beside_cases(project):
    project.config(MOCK)
    project.write("test_own.py", "def test_passes(tmp_path): pass\ndef test_fails(): assert 0\n")
    assert "1 failed, 7 passed" in project.pytest("suites", "test_own.py", "-n2").stdout


@pytest.mark.parametrize("argument", ["loud", "loud/A.SUITE.TOML"])
@pytest.mark.slow
def test_a_suites_ending_may_be_in_capitals(project, argument):
    project.write("loud/A.SUITE.TOML", 'game = "countdown"\n[tiers.easy]\n')
    project.config(MOCK)
    run = project.pytest(argument, "--collect-only", "-q").ok()
    assert "A.SUITE.TOML::easy-000[" in run.stdout


def test_a_broken_plugin_is_named_and_the_other_cases_run(project):
    project.write("site/broken-1.dist-info/METADATA", "Name: broken\nVersion: 1\n")
    project.write("site/broken-1.dist-info/entry_points.txt", "[puzzlebench]\nchess = no_such\n")
    project.env["PYTHONPATH"] = str(project.folder / "site")
    project.write("suites/chess.suite.toml", 'game = "chess"\n[tiers.mate]\n')
    project.config(MOCK + '[models.engine]\nprovider = "stockfish"\n')
    run = project.pytest("suites", "-q").ok()
    assert "plugin 'chess' (no_such) is left out: ModuleNotFoundError" in run.stdout
    assert "chess.suite.toml is left out: its game 'chess' is not loaded" in run.stdout
    assert "6 passed" in run.stdout
