"""Stores the batches that are with a vendor. A batch's record is committed before it is submitted,
and deleted in the transaction that stores its results, so that no request is paid for twice."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from puzzlebench.store.database import Database
from puzzlebench.store.episodes import CallFields, StoredCalls
from puzzlebench.store.leases import live_workers
from puzzlebench.store.schema import BATCHES, CALLS, ROWS, WORKERS, BatchRecord
from puzzlebench.store.spending import note_batch, settle
from puzzlebench.study.identity import Fields

BatchFields = Mapping[str, Any]

_OF_ROW = sa.select(BATCHES.c.key).where(BATCHES.c.row_key == sa.bindparam("row"))


class OpenBatches:
    """Finds an episode's calls among the uncollected batches, reading each batch only once."""

    def __init__(self) -> None:
        self._lines: dict[str, dict[str, CallFields]] = {}  # by batch, then by episode

    def note_lines(self, connection: sa.Connection, row_key: str, journal: StoredCalls) -> None:
        for key in connection.scalars(_OF_ROW, {"row": row_key}).all():
            if key not in self._lines and (found := read_batch(connection, key)):
                self._lines[key] = {line["episode_key"]: line for line in found[0]["lines"]}
            if line := self._lines.get(key, {}).get(journal.key):
                journal.note_in_batch(key, line)

    def forget(self, key: str) -> None:
        self._lines.pop(key, None)


def add_batch(connection: sa.Connection, database: Database, batch: BatchFields) -> None:
    connection.execute(database.insert_if_new(BatchRecord), batch)
    note_batch(connection, [line["key"] for line in batch["lines"]], batch["key"])


def read_batch(connection: sa.Connection, key: str) -> tuple[BatchFields, Fields] | None:
    """Return a batch and its row, or None once it has been collected."""
    batch = connection.execute(sa.select(BATCHES).where(BATCHES.c.key == key)).first()
    if batch is None:
        return None
    row = connection.execute(sa.select(ROWS).where(ROWS.c.key == batch.row_key)).one()
    return batch._asdict(), row._asdict()


def unattended_batches(connection: sa.Connection, run_key: str) -> list[str]:
    """Return the keys of all batches but those of other live runs, which may be submitting them."""
    batches = connection.execute(
        sa.select(BATCHES.c.key, BATCHES.c.run_key).order_by(BATCHES.c.submitted)
    ).all()
    others = live_workers(connection, WORKERS.c.run_key != run_key) if batches else []
    live = {worker.run_key for worker in others}
    return [batch.key for batch in batches if batch.run_key not in live]


def set_vendor_id(connection: sa.Connection, key: str, vendor_id: str | None) -> None:
    connection.execute(sa.update(BATCHES).where(BATCHES.c.key == key).values(vendor_id=vendor_id))


def close_batch(connection: sa.Connection, batch: BatchFields, calls: Sequence[CallFields]) -> None:
    """Store a call for each line, unless another worker has done so first."""
    if not connection.execute(sa.delete(BATCHES).where(BATCHES.c.key == batch["key"])).rowcount:
        return
    connection.execute(sa.insert(CALLS), calls)
    settle(connection, calls)


def read_calls(connection: sa.Connection, keys: Sequence[str]) -> list[CallFields]:
    found = connection.execute(sa.select(CALLS).where(CALLS.c.key.in_(keys)))
    calls = {call.key: call._asdict() for call in found}
    return [calls[key] for key in keys]
