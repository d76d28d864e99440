"""Opening SQLite or PostgreSQL so that many processes can write at once."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa
import tenacity

from puzzlebench.api import UserError
from puzzlebench.store.schema import Record, table
from puzzlebench.store.upgrade import is_current, upgrade
from puzzlebench.study.redaction import without_password

DEFAULT_DATABASE = "puzzlebench.db"
DATABASE_VARIABLE = "PUZZLEBENCH_DB"
_BUSY_SECONDS = 60


class StoreFailed(UserError):
    """The database cannot be reached, read or written."""


def database_location(given: str | os.PathLike[str] | None) -> str:
    """A PostgreSQL URL or an absolute path."""
    location = str(given or os.environ.get(DATABASE_VARIABLE) or DEFAULT_DATABASE)
    location = location.removeprefix("sqlite:///")
    return location if "://" in location else str(Path(os.path.expanduser(location)).absolute())


class Database:
    def __init__(
        self, location: str | os.PathLike[str] | None, create: bool = False, read_only: bool = False
    ) -> None:
        """An older format is upgraded, unless `read_only`: see `store.untouched`."""
        self.location = database_location(location)
        self.name = without_password(self.location)
        self.shared = "://" in self.location  # other hosts can reach it
        if self.shared:
            self._writer, self._reader = _postgres_engines(self.location)
        else:
            self._writer, self._reader = _sqlite_engines(Path(self.location), create, read_only)
        with self.read() as connection:
            current = is_current(connection, self.name, create)
        if not current and not read_only:
            with self.write() as connection:
                upgrade(connection)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """One read-only snapshot."""
        try:
            with self._reader.begin() as connection:
                if not self.shared:
                    _driver(connection).execute("BEGIN")
                yield connection
        except (sa.exc.DBAPIError, sqlite3.Error) as error:
            raise self._failure(error) from None

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[sa.Connection]:
        """One transaction. Never hold it across a call.

        What replay can restore need not be `durable`: it then waits for no disk, and only a power
        cut can undo it.
        """
        try:
            with self._writer.begin() as connection:
                if not self.shared:
                    _begin_writing(connection, "FULL" if durable else "NORMAL")
                yield connection
        except (sa.exc.DBAPIError, sqlite3.Error) as error:
            raise self._failure(error) from None

    def now(self) -> sa.ColumnElement[float]:
        """The database's clock, since the hosts' clocks may disagree."""
        if self.shared:
            return sa.literal_column("CAST(EXTRACT(EPOCH FROM clock_timestamp()) AS float8)")
        return sa.literal_column("((julianday('now') - 2440587.5) * 86400)")

    def insert_if_new(self, record: type[Record]) -> sa.Insert:
        return _insert_if_new(record, self.shared)

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()

    def _failure(self, error: Exception) -> StoreFailed:
        cause = without_password(str(getattr(error, "orig", error))).partition("\n")[0]
        disk = any(word in cause for word in ("full", "disk I/O", "No space"))
        remedy = "; if the disk is full, free some space and run again" if disk else ""
        return StoreFailed(f"database {self.name}: {cause}{remedy}")


@cache
def _insert_if_new(record: type[Record], postgres: bool) -> sa.Insert:
    if postgres:
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table(record)).on_conflict_do_nothing()
    return sa.insert(table(record)).prefix_with("OR IGNORE")


def _driver(connection: sa.Connection) -> Any:
    return connection.connection.driver_connection


def _begin_writing(connection: sa.Connection, sync: str) -> None:
    driver, remembered = _driver(connection), connection.info
    if remembered.get("synchronous") != sync:
        driver.execute(f"PRAGMA synchronous={sync}")
        remembered["synchronous"] = sync
    # A deferred one fails, without waiting, when another process has written since.
    driver.execute("BEGIN IMMEDIATE")


# A provider's `sent` may hold a value that JSON lacks, and that must not cost us the call.
_to_json = json.JSONEncoder(default=str, check_circular=False, separators=(",", ":")).encode


def _sqlite_engines(path: Path, create: bool, read_only: bool) -> tuple[sa.Engine, sa.Engine]:
    if not create and not path.exists():
        raise UserError(f"no database at {path}; run a benchmark first, or name it with --db")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreFailed(f"database {path}: {error.strerror}") from None
    engine = partial(
        sa.create_engine, "sqlite://", poolclass=sa.QueuePool, json_serializer=_to_json
    )
    uri = path.as_uri() + (_read_only_mode(path) if read_only else "")
    return (
        engine(creator=partial(_connect, uri, "journal_mode=WAL")),
        engine(creator=partial(_connect, uri, "query_only=ON")),
    )


def _read_only_mode(path: Path) -> str:
    """How to open a file so that it and its folder are left as they were."""
    path = path.resolve()
    if path.with_name(f"{path.name}-wal").exists():
        return "?mode=ro"  # closing it otherwise would move the log into the file
    # Reading makes two files beside it, which only a connection that may write removes again.
    return "" if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK) else "?immutable=1"


# Switching a new file to WAL ignores the busy timeout.
@tenacity.retry(
    retry=tenacity.retry_if_exception_message(match="database is locked"),
    stop=tenacity.stop_after_delay(_BUSY_SECONDS),
    wait=tenacity.wait_random(0, 0.1),
    reraise=True,
)
def _connect(uri: str, *pragmas: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        uri, uri=True, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )
    for pragma in (*pragmas, "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
    return connection


def _postgres_engines(location: str) -> tuple[sa.Engine, sa.Engine]:
    name = without_password(location)
    if not location.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise UserError(f"database {name}: give a file's path or a postgresql:// URL")
    try:
        writer = sa.create_engine(
            sa.make_url(location).set(drivername="postgresql+psycopg"),
            json_serializer=_to_json,
            pool_pre_ping=True,  # a connection may have idled through an hour-long call
            pool_size=1,
            connect_args={"connect_timeout": 10},
        )
    except ImportError:
        raise UserError("PostgreSQL needs its driver: install the `postgres` extra") from None
    except (ValueError, sa.exc.ArgumentError):
        raise UserError(f"database {name}: not a valid URL") from None
    reader = writer.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
    return writer, reader
