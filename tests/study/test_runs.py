"""Configs as users run them, with mocks in the models' place."""

import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

import pytest

from puzzlebench.study.cases import Breadth, suite_cases
from puzzlebench.study.config import ConfigFile, load_config
from puzzlebench.study.plugins import load_registry
from puzzlebench.study.suites import load_suite
from tests.support.model_server import Say

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("study", "expected"),
    [
        ("sokoban", {"micro": 190, "medium": 40, "hard": 40}),
        ("nonograms", dict.fromkeys(["5x5", "10x10", "15x15", "20x20", "25x25", "beyond"], 30)),
    ],
)
def test_a_published_study_selects_its_own_tiers_from_all_that_are_installed(
    boxoban, study, expected
):
    registry = load_registry()
    config = load_config(ConfigFile.read(EXAMPLES / f"studies/{study}.toml"), registry)
    suites = [load_suite(game.suite, registry) for game in registry.games.values()]
    cases = [case for tiers in suites for case in suite_cases(tiers, config, Breadth())]
    assert Counter(c.tier.name for c in cases if c.model_and_condition[1] != "anchor") == expected
    assert {case.tier.name for case in cases} == expected.keys()


@pytest.mark.slow
@pytest.mark.parametrize(("study", "episodes"), [("sokoban", 270), ("nonograms", 180)])
def test_a_published_study_runs_to_its_end_with_one_command(bench, boxoban, study, episodes):
    name = f"examples/studies/{study}.toml"
    text = (EXAMPLES.parent / name).read_text()
    bench.write(name, re.sub(r'provider = ".*"', 'provider = "mock"', text))
    [command] = re.findall(r"#     puzzlebench (.*)", text)
    run = bench.cli(*shlex.split(command)).ok()
    played = [one for one in bench.export() if one["condition"] != "anchor"]
    assert len(played) == episodes
    pages = "".join(page.read_text() for page in (bench.folder / "reports").glob("*.html"))
    assert "Can language models" in pages
    assert "in progress" not in (run.stdout + pages).lower()


@pytest.mark.slow
def test_the_manuals_prompt_is_sent_and_a_mistake_in_it_stops_the_run_before_any_call(bench):
    config = Path(shutil.copy(EXAMPLES / "prompt/puzzlebench.toml", bench.folder))
    command = ("run", "--bench-levels=1", "--bench-no-report")
    bench.cli(*command, "-n1").ok()
    calls = bench.query("SELECT messages FROM calls")
    assert any("Push every box ($)" in messages and "####" in messages for (messages,) in calls)
    assert "0 changed" in bench.cli("rescore").ok().stdout

    config.write_text(config.read_text().replace("{{ illegal_move }}", "{{ ilegal_move }}"))
    run = bench.cli(*command)
    assert run.code != 0
    assert "prompts.terse.user, line 5: 'ilegal_move' is undefined; did you mean" in run.output
    assert "Traceback" not in run.output
    assert bench.query("SELECT messages FROM calls") == calls


@pytest.mark.slow
def test_no_credential_reaches_the_database_or_the_terminal(project, serve):
    server = serve(lambda call: Say(f"{call.headers} {call.body}", status=400))
    url = server.url.replace("://", "://me:dummy-password@")
    project.config(
        f'[models.tiny]\nprovider = "openai-chat"\nbase_url = "{url}/v1"\n'
        'raw.auth_token = "dummy-token-1"\n'
    )
    run = project.pytest("suites", "-k", "tiny and 000")
    call = server.calls[0]  # the echo names the seed, so the call is made again without it
    assert call.body["auth_token"] == "dummy-token-1"
    stored = b"".join(path.read_bytes() for path in project.folder.glob("*.db*")).decode("latin-1")
    for secret in ("dummy-token-1", "dummy-password", call.headers["authorization"].split()[1]):
        assert secret not in stored + run.output


@pytest.mark.slow
def test_a_misspelt_tier_of_a_limit_is_named(bench):
    bench.config('[models.m]\nprovider = "mock"\ntiers = ["choose", "skills/jugde"]')
    run = bench.cli("run", "skills.suite.toml", "--bench-levels=1", "--bench-no-report").ok()
    assert "'skills/jugde', which no suite of this run has; did you mean 'judge'?" in run.stdout
