import json
import shutil
import sqlite3
import tracemalloc
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command

import puzzlebench
from puzzlebench.store import schema
from puzzlebench.store.upgrade import alembic_config
from tests.curate.live import live_run
from tests.support.commands import cli, everything, exported, refused

FIXTURES = Path(__file__).parents[1] / "fixtures"
CALLS, EPISODES = schema.table(schema.CallRecord), schema.table(schema.EpisodeRecord)


@pytest.fixture
def theirs(new_store):
    return new_store("their's #1?.db")


def case(store, run, position, *texts, **fields):
    """An episode of the one row that both stores have, as the given run played it."""
    key = f"case-{position}"
    with store.database.write() as connection:
        run_record = {"key": run, "started": 0, "versions": {}}
        connection.execute(store.database.insert_if_new(schema.RunRecord), run_record)
        known = connection.scalar(sa.select(sa.func.count()).select_from(EPISODES))
    store.episode(
        "row" if known else store.row("qwen", key="row"), "easy", position, key=key, **fields
    )
    for text in texts:
        store.call(key, text=text, cost=0.5)
    with store.database.write() as connection:
        connection.execute(sa.update(EPISODES).where(EPISODES.c.key == key).values(run_key=run))
        its = sa.update(CALLS).where(CALLS.c.episode_key == key)
        connection.execute(its.values(key=CALLS.c.text, run_key=run))


def texts(store):
    return [call["text"] for call in exported(store, "calls")]


def test_it_takes_new_cases_keeps_ours_of_shared_ones_and_can_be_run_twice(ours, theirs):
    case(ours, "here", 0, "ours 0")
    case(ours, "here", 1, "ours 1", status="aborted")
    for position in range(3):
        case(theirs, "there", position, f"theirs {position}")
    assert cli(ours, "merge", theirs.database.location).ok().stdout.splitlines() == [
        "Took in 1 episode, 1 call and 0 new rows.",
        "Both databases played 2 cases: kept ours.",
        "Of those, unfinished here and finished there: 1.",
        "Set aside 2 calls of theirs, which count only toward the money spent.",
    ]
    calls = exported(ours, "calls")
    assert [call["text"] for call in calls if not call["failure"]] == [
        "ours 0",
        "ours 1",
        "theirs 2",
    ]
    assert sum(call["cost"] for call in calls) == 2.5
    once = everything(ours)
    assert "Already here: 1 episode." in cli(ours, "merge", theirs.database.location).ok().stdout
    assert everything(ours) == once


def test_calls_that_a_merge_set_aside_never_take_the_place_of_our_replies(ours, theirs):
    case(ours, "here", 0, "ours 1", "ours 2", status="aborted")
    case(theirs, "there", 0, "theirs 1", status="aborted")
    cli(theirs, "merge", ours.database.location).ok()
    cli(ours, "merge", theirs.database.location).ok()
    answered = [call["text"] for call in exported(ours, "calls") if not call["failure"]]
    assert (answered, len(texts(ours))) == (["ours 1", "ours 2"], 3)


def test_a_hidden_row_is_named_before_it_is_paid_for_or_merged_into(tmp_path, capsys):
    priced = {"m": {"provider": "mock", "price": {"input": 1000, "output": 1000}}}
    play = partial(puzzlebench.run, priced, tier="5x5", config={}, max_cost=100)
    here, there = tmp_path / "here.db", tmp_path / "there.db"
    [cost] = [episode["cost"] for episode in play(levels=1, db=here).episodes(model="m")]
    play(levels=1, db=there)
    cli(None, "hide", "m", "--db", here).ok()
    capsys.readouterr()
    play(levels=1, db=here)
    assert "m/standard (nonogram) is hidden" in capsys.readouterr().err
    assert "puzzlebench unhide " in cli(None, "merge", there, "--db", here).ok().stdout

    # Both plays were paid for, but the model's cost of a level is still that of one.
    cli(None, "unhide", "m", "--db", here).ok()
    config = tmp_path / "dearer.toml"
    config.write_text('[models.m]\nprovider = "mock"\nprice = { input = 2000, output = 2000 }')
    cli(None, "rescore", "--db", here, "--config", config).ok()
    results = puzzlebench.load(here)
    assert results.summary(model="m")[0]["cost_per_level"] == pytest.approx(2 * cost)
    assert sum(one["cost"] for one in results.calls()) == pytest.approx(4 * cost)


def test_an_episode_that_was_merged_unfinished_takes_its_later_calls(ours, theirs):
    case(ours, "first", 0, "turn 1", status="aborted")
    case(theirs, "second", 0, "turn 1", "turn 2")
    assert "Brought 1 unfinished" in cli(ours, "merge", theirs.database.location).ok().stdout
    assert [(c["text"], c["outcome"]) for c in exported(ours, "calls")] == [
        ("turn 1", "solved"),
        ("turn 2", "solved"),
    ]


def test_a_case_in_which_ours_got_no_reply_takes_theirs_and_keeps_our_spending(ours, theirs):
    case(ours, "here", 0, "our outage", status="aborted")
    with ours.database.write() as connection:
        connection.execute(sa.update(CALLS).values(failure="Outage", stop_reason=None))
    case(theirs, "there", 0, "their reply")
    assert "Brought 1 unfinished" in cli(ours, "merge", theirs.database.location).ok().stdout
    assert sorted((c["text"], c["outcome"]) for c in exported(ours, "calls")) == [
        ("our outage", "solved"),
        ("their reply", "solved"),
    ]
    assert "Already here: 1" in cli(ours, "merge", theirs.database.location).ok().stdout


@pytest.mark.parametrize("old", sorted(FIXTURES.glob("format-*")), ids=lambda folder: folder.name)
def test_every_released_format_is_taken_whole_and_left_untouched(ours, old, tmp_path):
    (tmp_path / "other").mkdir()
    other = Path(shutil.copy(old / "results.sqlite", tmp_path / "other"))
    cli(ours, "merge", other).ok()
    assert other.read_bytes() == (old / "results.sqlite").read_bytes()
    assert list(other.parent.iterdir()) == [other]
    for what in ("episodes", "turns", "calls"):
        then = [json.loads(line) for line in (old / f"{what}.jsonl").read_text().splitlines()]
        now = [{field: record[field] for field in then[0]} for record in exported(ours, what)]
        assert len(now) == len(then)
        assert all(record in now for record in then)


def test_the_log_of_a_killed_run_is_read_and_left_as_it_was(ours, theirs, tmp_path):
    case(theirs, "there", 0, "only in the log")
    files = [tmp_path / "killed.db", tmp_path / "killed.db-wal"]
    for ending, file in zip(("", "-wal"), files, strict=True):
        shutil.copy(theirs.database.location + ending, file)
    before = [file.read_bytes() for file in files]
    cli(ours, "merge", files[0]).ok()
    assert texts(ours) == ["only in the log"]
    assert [file.read_bytes() for file in files] == before


@pytest.mark.slow
def test_a_postgresql_database_of_the_first_format_keeps_its_format(theirs, postgres):
    engine = sa.create_engine(postgres.replace("postgresql", "postgresql+psycopg", 1))
    with engine.begin() as connection:
        command.upgrade(alembic_config(connection), "0001")
        connection.execute(sa.text("INSERT INTO runs VALUES ('old', 0, '{\"a\": 1}', 0, 1, 0, 0)"))
    cli(theirs, "merge", postgres).ok()
    assert everything(theirs)["runs"][0].versions == {"a": 1}
    with engine.begin() as connection:
        assert connection.scalar(sa.text("SELECT * FROM puzzlebench_version")) == "0001"
    engine.dispose()


def test_it_refuses_a_row_that_a_run_or_a_batch_is_using_on_either_side(ours, theirs):
    case(ours, "here", 0, "ours")
    case(theirs, "there", 1, "theirs")
    for store in (ours, theirs):
        with live_run(store, "row"):
            message = refused(ours, "merge", theirs.database.location)
        assert f"in use in {store.database.name}: a run is playing it" in message
    theirs.add(schema.BatchRecord, key="b", run_key="run", row_key="row", submitted=0, lines=[])
    assert "it has a batch" in refused(ours, "merge", theirs.database.location)


def test_a_merge_that_fails_halfway_takes_nothing(ours, theirs):
    case(theirs, "there", 0, "sound", "damaged")
    with closing(sqlite3.connect(theirs.database.location)) as connection, connection:
        connection.execute("UPDATE calls SET run_key = 'gone' WHERE key = 'damaged'")
    assert "foreign key" in refused(ours, "merge", theirs.database.location).lower()


def test_what_is_no_database_of_ours_gets_one_line(store, tmp_path):
    with closing(sqlite3.connect(tmp_path / "foreign.db")) as connection:
        connection.execute("CREATE TABLE birds (name)")
    (tmp_path / "notes.txt").write_text("not a database\n" * 20)
    (tmp_path / "nothing.db").touch()
    for name, cause in {
        "foreign.db": "another program's tables",
        "notes.txt": "not a database",
        "nothing.db": "holds no results",
        "absent.db": "no database at",
        ".": "no database at",
        store.database.location: "into itself",
    }.items():
        assert cause in refused(store, "merge", tmp_path / name)
    assert cli(None, "merge", tmp_path / "notes.txt", "--db", tmp_path / "new.db").code == 1
    assert not (tmp_path / "new.db").exists()


@pytest.mark.slow
def test_merging_and_dropping_take_less_memory_than_the_database(ours, theirs):
    for episode in theirs.play(theirs.row("qwen"), "easy", [1] * 10):
        for _ in range(50):
            theirs.call(episode, thinking="x" * 100_000)
    tracemalloc.start()
    assert "500 calls" in cli(ours, "merge", theirs.database.location).ok().stdout
    assert "500 calls" in cli(ours, "drop", "qwen", "--yes").ok().stdout
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * 100_000 / 4
