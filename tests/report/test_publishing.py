"""What a report gives away, and how many files it takes."""

import json
import re

import pytest

from puzzlebench.api import UserError
from puzzlebench.report import build_report, replays
from puzzlebench.report.folder import FILES
from puzzlebench.results import Filters
from puzzlebench.store import schema
from puzzlebench.store.database import Database
from puzzlebench.study.plugins import Registry
from tests.report.games import HOSTILE


def everything(report):
    return "".join(path.read_text() for path in report.rglob("*") if path.is_file())


def test_a_public_report_has_no_private_text_even_where_a_full_one_was(store, build):
    store.game()
    title, rules = "TITLE of set some-secret", {"set": "some-secret"}
    for system in ("SYSTEM one", "SYSTEM two"):
        prompt = {"name": "standard", "user": "TEMPLATE"}
        row = store.row("a", rules=rules, prompt=prompt, options={"raw": {"system": system}})
        turns = [{"answer": "SOLUTION", "fallback": False, "metrics": {}}]
        episode = store.episode(row, "easy", 0, title=title, turns=turns)
        store.call(episode, messages=[{"role": "user", "text": "PROMPT"}], text="REPLY" * 60_000)
        store.call(episode, stop_reason="refusal", refusal="bio: it said QUOTE")
        store.episode(row, "easy", 1, status="aborted", problem="CAUSE \x1b[2J")
    store.add(schema.ProbeRecord, key="p", model="a", endpoint="HOST:11434", measured=0)
    private = {"TITLE", "SYSTEM", "TEMPLATE", "SOLUTION", "PROMPT", "REPLY", "CAUSE"}
    private |= {"QUOTE", "HOST"}

    full = everything(build())
    assert {word for word in private if word in full} == private
    assert not re.search("some-secret|\x1b", full)

    report = build(public=True)
    public = everything(report)
    assert not {word for word in (*private, "some-secret", "replay.html") if word in public}
    assert "100%" in (report / "index.html").read_text()
    assert list(report.glob(f"{FILES}/chart-*.svg"))
    assert len(json.loads((report / FILES / "manifest.json").read_text())["rows"]) == 2


def test_a_public_report_of_real_games_has_no_board_and_no_broken_link(played, tmp_path):
    database = Database(played.db)
    report = build_report(
        database, Registry(), tmp_path, filters=Filters(tiers=["own"]), public=True
    )
    database.close()
    assert not re.search(r"#@\$ \. #|\"moves\"|RUU", everything(tmp_path))
    assert HOSTILE not in everything(tmp_path)
    for page in (report, *tmp_path.glob(f"{FILES}/[gt]*.html")):
        assert "This report shows only: tier own." in page.read_text()
        for target in re.findall(r'<a\b[^>]* href="([^"#]+)', page.read_text()):
            assert (page.parent / target).is_file()


def test_a_filter_that_matches_nothing_makes_no_folder(store, build, tmp_path):
    with pytest.raises(UserError, match='no results for the model "a"'):
        build(filters=Filters(models=["a"]))
    assert not (tmp_path / "report").exists()


def test_episodes_share_files_and_a_new_one_changes_only_the_last(store, monkeypatch):
    def cut():
        episodes = store.load().games[0].tiers[0].entries[0].episodes
        return [[episode.level.position for episode in pack] for pack in replays.packs(episodes)]

    store.game()
    row = store.row("a")
    for position in range(60):
        store.episode(row, "easy", position, updated=position)
    before = cut()
    assert [len(pack) for pack in before] == [27, 27, 6]
    store.episode(row, "easy", 60, updated=60)
    assert cut() == [*before[:2], [*before[2], 60]]

    store.episode(row, "easy", 61, {"solved": True, "output_tokens": 50_000}, updated=61)
    assert cut()[-1] == [61]
    monkeypatch.setattr(replays, "MOST_PACKS", 2)
    assert len(cut()) == 2
    assert [position for pack in cut() for position in pack] == list(range(62))
