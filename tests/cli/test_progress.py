"""Slow commands say how far they are, and only on standard error."""

import json

import pytest

import puzzlebench
from puzzlebench.study import text
from tests.support.commands import cli


@pytest.fixture
def played(store, monkeypatch):
    store.game()
    store.play(store.row("first"), "easy", [1, 0, 1])
    monkeypatch.setattr(text, "_PROGRESS_SECONDS", -1)
    return store


def test_a_report(played, tmp_path):
    said = cli(played, "report", "--out", tmp_path / "site").ok()
    assert "2 of 3 replays are done" in said.stderr
    assert "0 of 1 games' pages are done" in said.stderr
    assert "0 of 1 tiers of maze are done" in said.stderr
    assert "are done" not in said.stdout


def test_a_merge(played, new_store):
    said = cli(new_store("other.db"), "merge", played.database.location).ok()
    assert "2 of 3 episodes are done" in said.stderr
    assert "Took in 3 episodes" in said.stdout


def test_an_export(played, capsys):
    said = cli(played, "export", "episodes", "--format=jsonl").ok()
    assert "2 records are done" in said.stderr
    assert len(list(map(json.loads, said.stdout.splitlines()))) == 3
    assert len(puzzlebench.load(played.database.location).episodes()) == 3
    assert "2 records are done" in capsys.readouterr().err


def test_quick_work_says_nothing(played, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_PROGRESS_SECONDS", 600)
    assert "are done" not in cli(played, "report", "--out", tmp_path / "site").ok().stderr
