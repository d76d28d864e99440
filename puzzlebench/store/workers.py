"""Records the processes that play cases. A claim lasts as long as its worker's heartbeat."""

import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import sqlalchemy as sa

from puzzlebench.store.database import Database, StoreFailed
from puzzlebench.store.schema import WORKERS

LEASE_SECONDS = 120
_ACTIVITY_SECONDS = 0.5
_HEARTBEAT_SECONDS = 15
_LATE_SECONDS = 3 * _HEARTBEAT_SECONDS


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
        with database.write() as connection:
            connection.execute(
                sa.insert(WORKERS).values(
                    key=self.key,
                    run_key=run_key,
                    name=name,
                    host=_host(),
                    pid=os.getpid(),
                    process_started=_started(psutil.Process()),
                    heartbeat=database.now(),
                    reserved=0,
                    activity={},
                )
            )
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        remove_worker(self.database, self.key)

    def _beat(self) -> None:
        written: dict[str, Any] = {}
        written_at = time.monotonic()
        while not self._closing.wait(_ACTIVITY_SECONDS):
            activity = self._activity()
            if activity == written and time.monotonic() - written_at < _HEARTBEAT_SECONDS:
                continue
            # If the database is failing, the next call's commit will say so.
            with suppress(StoreFailed), self.database.write(durable=False) as connection:
                connection.execute(
                    sa.update(WORKERS)
                    .where(WORKERS.c.key == self.key)
                    .values(heartbeat=self.database.now(), activity=activity)
                )
                written, written_at = activity, time.monotonic()


def worker_key(run_key: str, name: str) -> str:
    return f"{run_key}/{name}"


def remove_worker(database: Database, key: str) -> None:
    """Delete a worker's record, which releases its cases. If that fails, its lease runs out."""
    with suppress(StoreFailed), database.write() as connection:
        connection.execute(sa.delete(WORKERS).where(WORKERS.c.key == key))


def live_workers(
    database: Database, connection: sa.Connection, *conditions: sa.ColumnElement[bool]
) -> list[Any]:
    fresh = WORKERS.c.heartbeat > database.now() - LEASE_SECONDS
    workers = connection.execute(sa.select(WORKERS).where(fresh, *conditions))
    return [one for one in workers if one.host != _host() or _runs(one.pid, one.process_started)]


def is_leaving(database: Database, connection: sa.Connection, worker: Any) -> bool:
    """Whether a live worker has been told to stop, or has missed several heartbeats."""
    now: float = connection.execute(sa.select(database.now())).scalar_one()
    return bool(worker.activity.get("stopping") or now - worker.heartbeat > _LATE_SECONDS)


def _runs(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and abs(_started(process) - started) < 2
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def _started(process: psutil.Process) -> float:
    """Seconds after boot, which tells a process from a later one with the same pid."""
    return process.create_time() - psutil.boot_time()


@cache
def _host() -> str:
    """Containers can share a host name and yet not see each other's processes."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {namespace.readlink() if namespace.exists() else ''}".strip()
