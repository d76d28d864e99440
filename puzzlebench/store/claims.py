"""Claims a case for one worker, so that two runs which select it play it only once."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import sqlalchemy as sa

from puzzlebench.store.batches import OpenBatches
from puzzlebench.store.journal import Journal
from puzzlebench.store.schema import EPISODES, WORKERS, EpisodeRecord, LevelRecord
from puzzlebench.store.workers import Worker, is_leaving, live_workers
from puzzlebench.study.identity import case_key

_OUTCOMES = sa.select(EPISODES.c.key, EPISODES.c.outcome).where(
    EPISODES.c.key.in_(sa.bindparam("keys", expanding=True))
)


class Unclaimed(Enum):
    """Why a case was not claimed."""

    FINISHED = auto()
    HELD = auto()  # another run is playing it
    HELD_FOR_NOW = auto()  # by a worker that is stopping, or by another worker of this run


@dataclass(frozen=True)
class CaseRecords:
    """The episodes that any row has, or may get, on one level and repeat."""

    worker: Worker
    level: Mapping[str, Any]
    repeat: int

    def key(self, row_key: str) -> str:
        return case_key(row_key, self.level["key"], self.repeat)

    def outcomes(
        self, connection: sa.Connection, row_keys: Collection[str]
    ) -> dict[str, str | None]:
        """The outcome for each row that has an episode. It is None for an unfinished one."""
        rows = {self.key(row_key): row_key for row_key in row_keys}
        found = connection.execute(_OUTCOMES, {"keys": list(rows)})
        return {rows[key]: outcome for key, outcome in found}

    def add_finished(
        self, connection: sa.Connection, results: Mapping[str, Mapping[str, Any]]
    ) -> None:
        """For anchors, which need no claim: they are free, and always get the same result."""
        database = self.worker.database
        episodes = [self._episode(row, status="done", **fields) for row, fields in results.items()]
        connection.execute(database.insert_if_new(LevelRecord), self.level)
        connection.execute(database.insert_if_new(EpisodeRecord), episodes)

    def claim(
        self, connection: sa.Connection, row_key: str, batches: OpenBatches
    ) -> Journal | Unclaimed:
        """The case's journal, with every call that was answered or submitted before."""
        worker, database = self.worker, self.worker.database
        new = self._episode(row_key, status="running", worker_key=worker.key, metrics={}, turns=[])
        connection.execute(database.insert_if_new(LevelRecord), self.level)
        inserted = connection.execute(
            database.insert_if_new(EpisodeRecord),
            new,
            execution_options={"preserve_rowcount": True},
        )
        if inserted.rowcount:
            return Journal(worker, new["key"], epoch=1)
        journal = _take_over(connection, worker, new["key"])
        if isinstance(journal, Journal):
            # In this order, a batch that is collected meanwhile is seen twice and never missed.
            batches.note_lines(connection, row_key, journal)
            journal.load(connection)
        return journal

    def _episode(self, row_key: str, **fields: Any) -> dict[str, Any]:
        return new_episode(self.worker.run_key, row_key, self.level, self.repeat, **fields)


def new_episode(
    run_key: str, row_key: str, level: Mapping[str, Any], repeat: int, **fields: Any
) -> dict[str, Any]:
    """The record of an episode that the store does not hold yet."""
    return {
        "key": case_key(row_key, level["key"], repeat),
        "row_key": row_key,
        "level_key": level["key"],
        "repeat": repeat,
        "run_key": run_key,
        "epoch": 1,
        "updated": time.time(),
        **fields,
    }


def _take_over(connection: sa.Connection, worker: Worker, key: str) -> Journal | Unclaimed:
    this = EPISODES.c.key == key
    episode = connection.execute(sa.select(EPISODES).where(this).with_for_update()).one()
    if episode.status == "done":
        return Unclaimed.FINISHED
    if episode.status == "running" and episode.worker_key != worker.key:
        database = worker.database
        for holder in live_workers(database, connection, WORKERS.c.key == episode.worker_key):
            brief = holder.run_key == worker.run_key or is_leaving(database, connection, holder)
            return Unclaimed.HELD_FOR_NOW if brief else Unclaimed.HELD
    connection.execute(
        sa.update(EPISODES)
        .where(this)
        .values(
            status="running",
            problem=None,
            run_key=worker.run_key,
            worker_key=worker.key,
            epoch=episode.epoch + 1,
            updated=time.time(),
        )
    )
    journal = Journal(worker, key, episode.epoch + 1)
    journal.turns = episode.turns
    return journal
