"""A database of each format, with what its own release exported from it. Never rewrite them."""

import json
import shutil
from pathlib import Path

import pytest

from puzzlebench.store.schema import FORMAT_VERSION

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(params=sorted(FIXTURES.glob("format-*")), ids=lambda folder: folder.name)
def old(request, bench):
    shutil.copy(request.param / "results.sqlite", bench.db)
    shutil.copy(request.param / "puzzlebench.toml", bench.folder)
    return request.param


def test_every_format_has_a_fixture():
    for number in range(1, int(FORMAT_VERSION) + 1):
        assert (FIXTURES / f"format-{number:04}" / "results.sqlite").exists()


@pytest.mark.slow
def test_it_exports_every_field_as_its_release_did(old, bench):
    for what in ("episodes", "turns", "calls"):
        then = map(json.loads, (old / f"{what}.jsonl").read_text().splitlines())
        for before, now in zip(then, bench.export(what), strict=True):
            assert {field: now[field] for field in before} == before
    assert bench.query("SELECT model, output_tokens_per_second FROM probes") == [
        ("mock-probed", 256)
    ]


@pytest.mark.slow
def test_an_estimate_reads_it_and_does_not_upgrade_it(old, bench):
    selection = "(free and (fresh-short or 5x5)) or (priced and fresh-short)"
    run = bench.cli("run", "-k", selection, "--bench-levels=1", "--bench-estimate").ok()
    assert "1 of 5" in run.stdout
    assert "in 1 begun case" in run.stdout
    assert bench.db.read_bytes() == (old / "results.sqlite").read_bytes()
    assert {path.name for path in bench.folder.iterdir()} == {bench.db.name, "puzzlebench.toml"}


def test_its_finished_cases_count_as_recorded_and_its_aborted_one_resumes(old, bench):
    selection = "(free and (fresh-short or 5x5)) or (priced and fresh-short)"
    run = bench.cli("run", "-k", selection, "--bench-levels=1", "--bench-no-report").ok()
    assert "5 cases: 1 to play, 4 recorded" in run.stdout
    assert bench.query("SELECT DISTINCT status FROM episodes") == [("done",)]
    answered = "SELECT episode_key, turn, attempt FROM calls WHERE failure IS NULL"
    calls = bench.query(answered)
    assert len(calls) == len(set(calls))


@pytest.mark.slow
def test_killed_and_aborted_episodes_resume_through_a_provider_that_is_not_thread_safe(bench):
    old = FIXTURES / "killed-0001"
    shutil.copy(old / "results.sqlite", bench.db)
    shutil.copy(old / "puzzlebench.toml", bench.folder)
    shutil.copy(old / "plugin.py", bench.folder / "conftest.py")
    shutil.copy(old / "suite.toml", bench.folder / "old.suite.toml")
    answered = "SELECT key, episode_key, turn, attempt, text FROM calls WHERE failure IS NULL"
    before = bench.query(answered)

    run = bench.pytest("old.suite.toml", "-k", "scripted").ok()
    assert "3 passed" in run.stdout
    assert "not thread-safe" in run.stdout
    assert bench.query("SELECT count(*) FROM result_rows WHERE model = 'old'") == [(1,)]
    paid_for = (old / "answered-seeds.jsonl").read_text().split()
    assert not set(paid_for) & set((bench.folder / "seeds.jsonl").read_text().split())
    assert set(before) < set(bench.query(answered))

    # Today's reader would take the first reply of each of these turns, but later calls built on it.
    turns = [turn for turn in bench.export("turns") if turn["model"] == "old"]
    first = {turn["level"]: (turn["answer"], turn["reader"]) for turn in turns if turn["turn"] == 1}
    assert (first["fresh-short-000"], first["fresh-short-001"]) == (("U", "1.1"), ("R", "1.1"))
