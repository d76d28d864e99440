"""What a report gives away, and how many files it takes."""

import json
import re
from types import SimpleNamespace

import pytest
from sqlalchemy import select

import puzzlebench
from puzzlebench.api import UserError
from puzzlebench.report import build_report, replays
from puzzlebench.report.folder import FILES, digest
from puzzlebench.results import Filters
from puzzlebench.store import schema
from puzzlebench.study.identity import case_key
from puzzlebench.study.plugins import Registry
from tests.report.browsing import text_of
from tests.report.games import HOSTILE
from tests.support.commands import cli, exported
from tests.support.parts import Database


def everything(report):
    return "".join(text_of(path) for path in report.rglob("*") if path.is_file())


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

    default = everything(build())
    assert {word for word in private if word in default} == {"HOST"}
    assert 'id="private"' not in default

    report = build(private_levels=True)
    assert all('id="private"' in page.read_text() for page in report.rglob("[igtr]*.html"))
    full = everything(report)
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


def test_nothing_published_shows_a_private_level_or_confirms_a_guess_at_one(tmp_path):
    config = {"tiers": {"nonogram": {"5x5": {"set": "some-secret"}}}}
    path, report = tmp_path / "results.db", tmp_path / "report"
    tiers = ["5x5", "10x10"]
    puzzlebench.run(
        "mock/perfect",
        game="nonogram",
        tier=tiers,
        levels=2,
        config=config,
        db=path,
        progress=False,
    )
    store = SimpleNamespace(database=Database(path))
    with store.database.read() as connection:
        query = select(schema.LEVELS.c.tier, schema.EPISODES).join(schema.EPISODES)
        episodes = connection.execute(query).all()
    build_report(store.database, Registry(), report, private_levels=True)
    assert all(digest(episode.key) in everything(report) for episode in episodes)

    build_report(store.database, Registry(), report)
    published = everything(report)
    assert "private-" in published
    for command in (["manifest"], ["export", "episodes"], ["export", "summary"]):
        published += cli(store, *command).ok().stdout
    store.database.close()
    for episode in episodes:
        # With a guessed level and its row's key, anyone could work out its episode's key.
        assert episode.key == case_key(episode.row_key, episode.level_key, 1)
        for telling in (episode.row_key, episode.level_key, digest(episode.key)):
            assert (telling in published) == (episode.tier == "10x10")
        assert (digest(episode.level_key) in published) == (episode.tier == "10x10")


def test_a_level_that_two_sets_share_is_not_seen_to_be_the_same(store, build):
    store.game()
    for rules in ({}, {"set": "one"}, {"set": "another"}):
        store.play(store.row("a", rules=rules), "easy", [1], first=7)
    manifest = json.loads((build() / FILES / "manifest.json").read_text())
    hashes = {level["hash"] for levels in manifest["level_lists"] for level in levels}
    assert hashes == {level.key for level in store.load().games[0].tiers[0].levels}
    assert len(hashes) == 3
    names = sorted(episode["level"] for episode in exported(store, "episodes"))
    assert names == sorted(levels[0]["name"] for levels in manifest["level_lists"])
    assert names == ["easy-000", "easy-000", "easy-007"]


def test_a_public_level_does_not_show_that_a_private_set_had_it_first(store, build):
    store.game()
    store.episode(store.row("a", rules={"set": "mine"}), "easy", 7, title="a private set, no. 7")
    public = store.row("a")
    for position in (0, 7, 2):
        store.episode(public, "easy", position)
    names = [one["level"] for one in exported(store, "episodes") if one["notes"] is None]
    assert sorted(names) == ["easy-000", "easy-001", "easy-002"]
    assert not re.search("no. 7|easy-007", everything(build()))


@pytest.mark.parametrize("title", ["a private set, no. 7", "no. 7 of set s3cret"])
def test_dropping_a_private_row_shows_nothing_of_its_set(store, build, title):
    store.game()
    store.episode(store.row("a", rules={"set": "s3cret"}), "easy", 7, title=title)
    public = store.row("b")
    for position in (0, 7, 2):
        store.episode(public, "easy", position)
    before = exported(store, "episodes", "--model=b")
    cli(store, "drop", "a", "--yes").ok()
    assert exported(store, "episodes") == sorted(before, key=lambda episode: episode["level"])
    assert not re.search("s3cret|no. 7|easy-007", everything(build()))


def test_the_episodes_of_a_private_set_quote_no_error(store):
    store.game()
    for row in (store.row("a", rules={"set": "mine"}), store.row("b")):
        store.episode(row, "easy", 0)
        store.episode(row, "easy", 1, status="aborted", problem="bad request: #@$.#")
    done, aborted, _, public = (one["problem"] for one in exported(store, "episodes"))
    assert (done, public) == (None, "bad request: #@$.#")
    assert aborted.startswith("left out, since an error can quote a private level")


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
