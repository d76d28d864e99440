"""Tells which workers are alive, since a claim lasts as long as its worker.

One on this host is alive while its process is, even if that is suspended. One elsewhere holds a
lease, which its heartbeat renews.
"""

import os
import socket
import time
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import sqlalchemy as sa

from puzzlebench.store.schema import WORKERS

LEASE_SECONDS = 120


def now(connection: sa.Connection) -> sa.ColumnElement[float]:
    """Return the database's clock, since the hosts' clocks may disagree."""
    if connection.dialect.name == "postgresql":
        return sa.literal_column("CAST(EXTRACT(EPOCH FROM clock_timestamp()) AS float8)")
    return sa.literal_column("((julianday('now') - 2440587.5) * 86400)")


def this_process() -> dict[str, Any]:
    """Return the fields of a worker's record by which others can find this process."""
    return {"host": _host(), "pid": os.getpid(), "process_started": _started(psutil.Process())}


def live_workers(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Any]:
    """Return the records of live workers, each with the seconds of its `silence`."""
    silence = (now(connection) - WORKERS.c.heartbeat).label("silence")
    return [
        one
        for one in connection.execute(sa.select(WORKERS, silence).where(*conditions))
        if (_runs(one) if is_here(one) else one.silence < LEASE_SECONDS)
    ]


def is_here(worker: Any) -> bool:
    """Tell whether this process can see the worker's."""
    return bool(worker.host == _host())


def host_name(worker: Any) -> str:
    return str(worker.host).partition(" ")[0]


def _runs(worker: Any) -> bool:
    if worker.silence > time.time() - psutil.boot_time() + LEASE_SECONDS:
        return False  # a process of an earlier boot can have had the same pid at the same age
    try:
        process = psutil.Process(worker.pid)
        is_same = bool(abs(_started(process) - worker.process_started) < 2)
        return is_same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return bool(worker.silence < LEASE_SECONDS)


def _started(process: psutil.Process) -> float:
    """Return the seconds after boot, which tells a process from a later one with the same pid."""
    return process.create_time() - psutil.boot_time()


@cache
def _host() -> str:
    """Name the processes that this one can see. Containers may share a host name and not those."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {namespace.readlink() if namespace.exists() else ''}".strip()
