"""Connects to an SQLite file, so that many processes can write and a reader changes nothing."""

import os
import shutil
import sqlite3
import time
from collections import deque
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa
import tenacity

_SWITCH_SECONDS = 20
_CHECKPOINTS_A_SECOND = 8
_LOCK_ERRORS = ("LOCK", "NOLFS", "SHMOPEN", "SHMMAP")  # in the names of extended result codes


def writing_engine(path: Path, wait: float, **options: Any) -> sa.Engine:
    """Make an engine that waits up to `wait` seconds for a lock."""
    return _engine(path.as_uri(), wait, "journal_mode=WAL", options)


def reading_engine(path: Path, wait: float, *, beside_writer: bool, **options: Any) -> sa.Engine:
    """Make an engine that leaves the file and its folder as they were."""
    if beside_writer:
        mode = ""
    elif _log(path).exists():
        mode = "?mode=ro"  # closing it otherwise would move the log into the file
    else:
        # Reading makes two files beside it, which only a connection that may write removes again.
        mode = "" if is_writable(path) else "?immutable=1"
    return _engine(path.as_uri() + mode, wait, "query_only=ON", options)


def is_writable(path: Path) -> bool:
    """Tell whether both the file, if it exists, and its folder may be changed."""
    path = path.resolve()
    return os.access(path.parent, os.W_OK) and (os.access(path, os.W_OK) or not path.exists())


def lacks_log_index(path: Path) -> bool:
    """Tell whether reading the file's log would leave a new file beside it."""
    return _log(path).exists() and not Path(f"{path.resolve()}-shm").exists()


def lacks_locks(error: BaseException) -> bool:
    """Tell whether the error says that the file system cannot lock or share a file."""
    name = getattr(error, "sqlite_errorname", "")
    return name.endswith(_LOCK_ERRORS)


def begin_writing(connection: sa.Connection, *, durable: bool) -> None:
    sync = "FULL" if durable else "NORMAL"
    if connection.info.get("synchronous") != sync:
        driver(connection).execute(f"PRAGMA synchronous={sync}")
        connection.info["synchronous"] = sync
    # A deferred one fails, without waiting, when another process has written since.
    driver(connection).execute("BEGIN IMMEDIATE")


def driver(connection: sa.Connection) -> sqlite3.Connection:
    found = connection.connection.driver_connection
    assert isinstance(found, sqlite3.Connection)
    return found


class Checkpoints:
    """Moves commits from the log into the file, so that a copy of that one file is whole.

    Each reply is moved as it is committed. When they come too fast for that, the rest are left
    for `catch_up`.
    """

    def __init__(self) -> None:
        self.behind = False
        self._times = deque([float("-inf")], maxlen=_CHECKPOINTS_A_SECOND)

    def after_commit(self, connection: sa.Connection, *, durable: bool) -> None:
        self.behind = True
        if durable and time.monotonic() - self._times[0] > 1:
            self._times.append(time.monotonic())
            self.catch_up(connection)

    def catch_up(self, connection: sa.Connection) -> None:
        self.behind = False
        with suppress(sqlite3.Error):  # the commits are safe in the log
            cursor = driver(connection).execute("PRAGMA wal_checkpoint(PASSIVE)")
            busy, logged, moved = cursor.fetchone()
            if busy or moved < logged:
                self.behind = True


def back_up(connection: sa.Connection, path: Path, target: Path) -> None:
    """Write what the connection reads from `path` to a new file, which is as private as that."""
    target.touch(mode=path.stat().st_mode & 0o666 | 0o600, exist_ok=False)
    try:
        with closing(sqlite3.connect(target)) as copy:
            driver(connection).backup(copy)
    except BaseException:
        target.unlink()
        raise


def copy_files(path: Path, target: Path) -> None:
    """Copy a database and its log without taking a lock."""
    shutil.copyfile(path, target)
    with suppress(FileNotFoundError):
        shutil.copyfile(_log(path), _log(target))


def _log(path: Path) -> Path:
    return Path(f"{path.resolve()}-wal")


def _engine(uri: str, wait: float, pragma: str, options: dict[str, Any]) -> sa.Engine:
    creator = partial(_connect, uri, wait, pragma)
    return sa.create_engine("sqlite://", creator=creator, poolclass=sa.QueuePool, **options)


# Switching a new file to WAL ignores the busy timeout.
@tenacity.retry(
    retry=tenacity.retry_if_exception_message(match="database is locked"),
    stop=tenacity.stop_after_delay(_SWITCH_SECONDS),
    wait=tenacity.wait_random(0, 0.1),
    reraise=True,
)
def _connect(uri: str, wait: float, pragma: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        uri, uri=True, timeout=wait, isolation_level=None, check_same_thread=False
    )
    connection.execute(f"PRAGMA {pragma}")
    connection.execute("PRAGMA foreign_keys=ON")
    return connection
