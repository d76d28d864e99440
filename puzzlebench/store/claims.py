"""Claiming a case, so that two runs which select it play it once."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from puzzlebench.store.journal import EPISODES, Journal
from puzzlebench.store.schema import EpisodeRecord, LevelRecord
from puzzlebench.store.workers import WORKERS, Worker, live_workers
from puzzlebench.study.identity import case_key

_RECORDED = sa.select(EPISODES.c.key, EPISODES.c.outcome).where(
    EPISODES.c.key.in_(sa.bindparam("keys", expanding=True))
)


class Held(Exception):
    def __init__(self) -> None:
        super().__init__("held by another run or worker, which is playing it now")


@dataclass(frozen=True)
class CaseRecords:
    """What the episodes of all rows on one level and repeat have in common."""

    worker: Worker
    level: Mapping[str, Any]
    repeat: int

    def key(self, row_key: str) -> str:
        return case_key(row_key, self.level["key"], self.repeat)

    def episode(self, row_key: str, **fields: Any) -> dict[str, Any]:
        return {
            "key": self.key(row_key),
            "row_key": row_key,
            "level_key": self.level["key"],
            "repeat": self.repeat,
            "run_key": self.worker.run_key,
            "epoch": 1,
            "updated": time.time(),
            **fields,
        }


def claim(records: CaseRecords, row_key: str) -> Journal | None:
    """The case's journal, with all that was answered before. None if it is finished."""
    worker, database = records.worker, records.worker.database
    fresh = records.episode(row_key, status="running", worker_key=worker.key, metrics={}, turns=[])
    with database.write(durable=False) as connection:
        connection.execute(database.insert_if_new(LevelRecord), records.level)
        inserted = connection.execute(
            database.insert_if_new(EpisodeRecord),
            fresh,
            execution_options={"preserve_rowcount": True},
        )
        if inserted.rowcount:
            return Journal(worker, fresh["key"], epoch=1)
        return _take_over(connection, worker, fresh["key"])


def _take_over(connection: sa.Connection, worker: Worker, key: str) -> Journal | None:
    this = EPISODES.c.key == key
    status, holder, epoch = connection.execute(
        sa.select(EPISODES.c.status, EPISODES.c.worker_key, EPISODES.c.epoch)
        .where(this)
        .with_for_update()
    ).one()
    if status == "done":
        return None
    held = status == "running" and holder != worker.key
    if held and live_workers(worker.database, connection, WORKERS.c.key == holder):
        raise Held
    connection.execute(
        sa.update(EPISODES)
        .where(this)
        .values(
            status="running",
            problem=None,
            run_key=worker.run_key,
            worker_key=worker.key,
            epoch=epoch + 1,
            updated=time.time(),
        )
    )
    journal = Journal(worker, key, epoch + 1)
    journal.load(connection)
    return journal


def recorded(records: CaseRecords, row_keys: Collection[str]) -> dict[str, str]:
    """The outcome for each of the anchors' rows that has this level."""
    rows = {records.key(row_key): row_key for row_key in row_keys}
    with records.worker.database.read() as connection:
        found = connection.execute(_RECORDED, {"keys": list(rows)})
        return {rows[key]: outcome for key, outcome in found}


def record_anchors(records: CaseRecords, results: Mapping[str, Mapping[str, Any]]) -> None:
    """Anchors need no claim: they are free, and whoever plays one gets the same result."""
    if not results:
        return
    database = records.worker.database
    episodes = [records.episode(row, status="done", **fields) for row, fields in results.items()]
    with database.write(durable=False) as connection:
        connection.execute(database.insert_if_new(LevelRecord), records.level)
        connection.execute(database.insert_if_new(EpisodeRecord), episodes)
