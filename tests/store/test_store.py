import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory

from puzzlebench.api import UserError
from puzzlebench.store import workers
from puzzlebench.store.batches import OpenBatches
from puzzlebench.store.database import Database, StoreFailed
from puzzlebench.store.episodes import (
    BLANK_CALL,
    CaseRecords,
    Claim,
    Journal,
    Unclaimed,
    add_calls,
    claim_cases,
)
from puzzlebench.store.leases import LEASE_SECONDS
from puzzlebench.store.rows import record_rows, record_run
from puzzlebench.store.schema import FORMAT_VERSION, WORKERS, metadata
from puzzlebench.store.upgrade import VERSION_TABLE, alembic_config
from puzzlebench.store.workers import Worker
from puzzlebench.study.identity import anchor_row
from puzzlebench.study.suites import Tier
from tests.support.countdown import Countdown, Rules

LEVEL = {"key": "l", "game": "g", "tier": "t", "position": 0, "name": "t-0", "title": "", "data": 1}
ROW = anchor_row(Tier(Countdown(), "easy", Rules()), Countdown().anchors()[0])


@pytest.fixture
def database(location):
    database = Database(location, create=True)
    record_run(database, "run", {}, 1, None)
    record_rows(database, [ROW])
    yield database
    database.close()


@pytest.fixture
def hire(database):
    hired = []

    def new_worker(run="run"):
        hired.append(Worker(database, run, f"w{len(hired)}"))
        return hired[-1]

    yield new_worker
    for worker in hired:
        worker.close()


def write(worker, step, *arguments):
    with worker.database.write() as connection:
        return step(connection, *arguments)


def claim_by(worker, repeat=1):
    claim = Claim(CaseRecords(worker, LEVEL, repeat), {}, ROW["key"], OpenBatches())
    return write(worker, claim_cases, [claim])[0]


def a_call(journal, key, turn):
    fields = {"attempt": 1, "started": 0, "seconds": 1, "messages": [], "stop_reason": "done"}
    where = {"episode_key": journal.key, "run_key": "run"}
    return BLANK_CALL | {"key": key, "turn": turn, "text": key, **fields, **where}


def add_call(journal, key, turn):
    [is_held] = write(journal.worker, add_calls, [(journal, a_call(journal, key, turn))])
    return is_held


def test_the_migrations_give_the_tables_of_the_schema(location):
    url = str(location).replace("postgresql:", "postgresql+psycopg:")
    engine = sa.create_engine(url if "://" in url else f"sqlite:///{url}")
    with engine.begin() as connection:
        config = alembic_config(connection)
        command.upgrade(config, "head")
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
        assert ScriptDirectory.from_config(config).get_current_head() == FORMAT_VERSION
    engine.dispose()
    Database(location).close()


def test_many_may_create_one_database_at_once(location):
    with ThreadPoolExecutor(8) as pool:
        opened = list(pool.map(lambda _: Database(location, create=True), range(8)))
    with opened[0].read() as connection:
        assert connection.exec_driver_sql(f"SELECT * FROM {VERSION_TABLE}").all() == [
            (FORMAT_VERSION,)
        ]
    for database in opened:
        database.close()


def test_only_one_of_many_gets_a_claim(hire):
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(claim_by, [hire() for _ in range(8)]))
    assert sum(isinstance(claim, Journal) for claim in claims) == 1


def test_a_lease_runs_out_and_its_old_holder_can_write_no_result(database, hire):
    record_run(database, "later", {}, 1, None)
    stalled, other = hire(), hire("later")
    old = claim_by(stalled)
    assert add_call(old, "first", 1)
    assert add_call(old, "first", 1)  # a repeated commit

    def set_heartbeat(age):
        with database.write() as connection:
            far_away = {"host": "elsewhere", "heartbeat": time.time() - age}
            connection.execute(WORKERS.update().where(WORKERS.c.key == stalled.key), far_away)

    set_heartbeat(LEASE_SECONDS - 30)
    assert claim_by(other) is Unclaimed.HELD_FOR_NOW
    set_heartbeat(1)  # it has been seen to renew its lease
    assert claim_by(other) is Unclaimed.HELD
    set_heartbeat(LEASE_SECONDS + 30)
    new = claim_by(other)
    assert new.answered[1, 1]["text"] == "first"

    assert not add_call(old, "late", 2)
    assert not write(stalled, old.end, {"status": "done", "outcome": "solved"})
    with database.read() as connection:
        kept = connection.exec_driver_sql("SELECT text FROM calls WHERE failure IS NOT NULL")
        assert kept.all() == [("late",)]
    assert write(other, new.end, {"status": "done", "outcome": "lost"})
    assert claim_by(stalled) is Unclaimed.FINISHED


def test_of_calls_stored_together_only_one_whose_claim_was_lost_is_set_aside(database, hire):
    worker = hire()
    journals = [claim_by(worker, repeat) for repeat in (1, 2, 3)]
    claim_by(worker, 2)
    calls = [(one, a_call(one, key, 1)) for one, key in zip(journals, "abc", strict=True)]
    assert write(worker, add_calls, calls) == [True, False, True]
    with database.read() as connection:
        stored = connection.exec_driver_sql("SELECT text, failure IS NULL FROM calls ORDER BY 1")
        assert stored.all() == [("a", True), ("b", False), ("c", True)]


def test_a_migration_can_rebuild_a_table_that_others_refer_to(database, hire):
    worker = hire()
    journal = claim_by(worker)
    add_call(journal, "kept", 1)
    migration = partial(database._migration, database._writer)
    with migration() as connection:
        operations = Operations(MigrationContext.configure(connection))
        with operations.batch_alter_table("episodes") as episodes:
            episodes.alter_column("epoch", nullable=True)
    with database.read() as connection:
        joined = "SELECT text FROM calls JOIN episodes ON episodes.key = episode_key"
        assert connection.exec_driver_sql(joined).all() == [("kept",)]
    for transaction in (migration, database.write):
        with pytest.raises(StoreFailed), transaction() as connection:
            connection.exec_driver_sql("DELETE FROM episodes")


def test_the_heartbeat_goes_on_through_a_long_call(database, hire, monkeypatch):
    monkeypatch.setattr(workers, "_ACTIVITY_SECONDS", 0.01)
    monkeypatch.setattr(workers, "_HEARTBEAT_SECONDS", 0.01)
    hire()
    beats = set()
    deadline = time.monotonic() + 30
    while len(beats) < 3 and time.monotonic() < deadline:
        with database.read() as connection:
            beats.add(connection.scalar(sa.select(WORKERS.c.heartbeat)))
    assert len(beats) == 3


def test_a_reader_cannot_write(database):
    with pytest.raises(StoreFailed, match=r"read.?only"), database.read() as connection:
        connection.exec_driver_sql("DELETE FROM runs")


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("CREATE TABLE theirs (x)", "holds another program's tables"),
        (f"CREATE TABLE {VERSION_TABLE} AS SELECT '9999' AS version_num", "a newer puzzlebench"),
    ],
)
def test_a_database_that_is_not_ours_is_left_untouched(tmp_path, sql, message):
    path = tmp_path / "other.db"
    with sqlite3.connect(path) as connection:
        connection.execute(sql)
    connection.close()
    before = path.read_bytes()
    with pytest.raises(UserError, match=message):
        Database(path, create=True)
    assert path.read_bytes() == before


def test_a_missing_or_garbled_file_is_named(tmp_path):
    with pytest.raises(UserError, match="no database at"):
        Database(tmp_path / "typo.db")
    (tmp_path / "notes.db").write_text("some notes " * 50)
    with pytest.raises(UserError, match=r"notes\.db: file is not a database"):
        Database(tmp_path / "notes.db", create=True)
