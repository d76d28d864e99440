"""Records the processes that play cases, with a heartbeat and what each is doing."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from puzzlebench.api import UserError
from puzzlebench.store.database import Database, StoreFailed
from puzzlebench.store.leases import (
    LEASE_SECONDS,
    host_name,
    is_here,
    live_workers,
    now,
    this_process,
)
from puzzlebench.store.schema import WORKERS

_ACTIVITY_SECONDS = 0.5
_HEARTBEAT_SECONDS = 5
_LATE_SECONDS = 4 * _HEARTBEAT_SECONDS


class Worker:
    """This process, as others see it. A thread keeps its record fresh through long calls.

    That thread calls `activity` for what the process is doing, which `puzzlebench status` shows.
    """

    def __init__(
        self,
        database: Database,
        run_key: str,
        name: str,
        activity: Callable[[], dict[str, Any]] = dict,
    ) -> None:
        self.database = database
        self.run_key = run_key
        self.key = worker_key(run_key, name)
        self._activity = activity
        self._closing = threading.Event()
        self._first_seen: dict[str, float] = {}  # other workers' heartbeats
        with database.write() as connection:
            connection.execute(
                sa.insert(WORKERS).values(
                    key=self.key,
                    run_key=run_key,
                    name=name,
                    heartbeat=now(connection),
                    **this_process(),
                    activity={},
                )
            )
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        remove_worker(self.database, self.key)

    def sees_at_work(self, other: Any) -> bool:
        """Tell whether a live worker is known to be going on with its cases.

        One on another host may have been killed a moment ago, so its heartbeat must be seen to
        advance.
        """
        if other.activity.get("stopping") and other.silence < LEASE_SECONDS:
            return False
        first = self._first_seen.setdefault(other.key, other.heartbeat)
        return is_here(other) or (other.heartbeat > first and other.silence < _LATE_SECONDS)

    def _beat(self) -> None:
        written: dict[str, Any] = {}
        written_at = time.monotonic()
        while not self._closing.wait(_ACTIVITY_SECONDS):
            self.database.make_whole()
            activity = self._activity()
            if activity == written and time.monotonic() - written_at < _HEARTBEAT_SECONDS:
                continue
            # If the database is failing, the next call's commit will say so.
            with suppress(StoreFailed), self.database.write(durable=False) as connection:
                connection.execute(
                    sa.update(WORKERS)
                    .where(WORKERS.c.key == self.key)
                    .values(heartbeat=now(connection), activity=activity)
                )
                written, written_at = activity, time.monotonic()


def worker_key(run_key: str, name: str) -> str:
    return f"{run_key}/{name}"


def remove_worker(database: Database, key: str) -> None:
    """Delete a worker's record, which releases its cases. If that fails, its lease runs out."""
    with suppress(StoreFailed), database.write() as connection:
        connection.execute(sa.delete(WORKERS).where(WORKERS.c.key == key))


def refuse_other_hosts(database: Database, say: Callable[[str], None]) -> None:
    """Raise if another host is writing to this SQLite file, which would corrupt it.

    A worker that was killed there looks the same at first, so this waits for a heartbeat.
    """
    first = {} if database.shared else _elsewhere(database)
    if first:
        host = host_name(next(iter(first.values())))
        say(f"a run on {host} has just used this database; waiting to see whether it has ended")
    latest, waited = first, 0.0
    while latest and waited < _LATE_SECONDS:  # its clock may be ahead of ours
        time.sleep(_ACTIVITY_SECONDS)
        latest = _elsewhere(database)
        for key, worker in latest.items():
            if key not in first or worker.heartbeat != first[key].heartbeat:
                raise UserError(
                    f"a run on {host_name(worker)} is using {database.name}, and two hosts "
                    "would corrupt an SQLite file. Share a PostgreSQL database, or give each host "
                    "its own file with --db and `merge` them afterwards"
                )
        waited += _ACTIVITY_SECONDS


def _elsewhere(database: Database) -> dict[str, Any]:
    """Return the workers on other hosts whose next heartbeat is not overdue."""
    with database.read() as connection:
        return {
            one.key: one
            for one in live_workers(connection)
            if host_name(one) != socket.gethostname() and one.silence < _LATE_SECONDS
        }
