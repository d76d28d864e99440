"""Mocks with planted defects: in a simulation, and from a real run to the report."""

import html
import json
import re
import shlex

import pytest

from benchmarks import diagnosis as simulation
from puzzlebench.report.links import tier_page

NAME = "<b>[red]it's"
CONFIG = f"""
[models.{json.dumps(NAME)}]
provider = "mock"
blind_to_dead_ends = true
conditions = ["standard", "roomy"]
"""


@pytest.mark.slow
def test_each_planted_defect_is_named_and_none_for_a_sound_mock():
    names = [
        "misreads = 0.2",
        "loses_track_after = 8",
        "blind_to_dead_ends = true",
        "lookahead = 2",
    ]
    planted = {name: simulation.PLANTED[name] for name in names}
    sound = {"skill = 0.9": simulation.SOUND["skill = 0.9"]}
    named = simulation.simulate(planted | sound, sets=1, seeds=10)
    for name, (_, tier) in planted.items():
        assert named[name][tier] >= 9, named
    assert named["skill = 0.9"] == {None: 10}


@pytest.mark.slow
def test_the_suggested_commands_lead_to_a_diagnosis_in_the_terminal_and_the_report(bench):
    bench.config(CONFIG)
    bench.cli("run", "-k", "mock and ladder", "--bench-levels=1", "--bench-no-report").ok()
    first = bench.cli("diagnose", NAME).ok().stdout
    assert "There is not enough data to name a cause." in first
    suggested = [shlex.split(line) for line in first.splitlines() if "puzzlebench run" in line]
    assert len(suggested) == 3
    for _, *arguments in suggested:
        bench.cli(*arguments, "--bench-no-report", "-k", "mock").ok()

    said = "It can read the board and follow moves, but it cannot tell a dead end from a live"
    last = bench.cli("diagnose", f"{NAME}/standard").ok().stdout
    assert f"Diagnosis of {NAME}/standard" in last
    assert said in last
    assert "A scripted stand-in" in last
    assert "sokoban: roomy" in last
    assert "fatal push" in last
    assert "skills.suite.toml" not in last

    bench.cli("report").ok()
    (page,) = (bench.folder / "reports/report-files").glob("diagnosis-*.html")
    assert page.name in (bench.folder / "reports/index.html").read_text()
    assert said in page.read_text()
    assert NAME in html.unescape(page.read_text())
    assert "<b>[red]" not in page.read_text()

    unknown = bench.cli("diagnose", "nobody")
    assert unknown.code != 0
    assert len(unknown.output.splitlines()) == 1


@pytest.mark.slow
def test_a_selection_that_the_config_empties_says_so_and_warns_of_nothing_else(bench):
    bench.config('[models.m]\nprovider = "mock"\ntiers = ["fresh-short", "read"]\n')
    run = bench.cli("run", "skills.suite.toml", "-k", "judge")
    assert run.code == 5
    assert "keep m from skills/simulate, skills/judge, skills/choose" in run.stdout
    assert "Warning" not in run.output


@pytest.mark.slow
def test_a_tiers_page_puts_a_random_fatal_push_down_to_the_unreadable_replies(bench):
    bench.config('[models.m]\nprovider = "mock"\ngarbage = 1\n')
    bench.cli("run", "-k", "mock and fresh-short", "--bench-levels=3").ok()
    assert "deadlocked" in {episode["outcome"] for episode in bench.export("episodes")}
    page = bench.folder / "reports/report-files" / tier_page("sokoban", "fresh-short")
    [section] = re.findall(r'(?s)id="kinds-1">.*?</section>', page.read_text())
    assert re.findall(r"<th class=[^>]*>(.*?)</th>", section)[2] == "unreadable replies"
    cells = re.findall(r"<td>(\d+)</td>", section)
    assert cells[:2] == ["3", "3"]
