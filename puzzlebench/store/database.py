"""Opening SQLite or PostgreSQL so that many processes can write at once."""

import json
import os
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa
import tenacity

from puzzlebench.api import UserError
from puzzlebench.store.schema import FORMAT_VERSION, Record, table
from puzzlebench.store.upgrade import (
    VERSION_TABLE,
    alembic_config,
    is_current,
    stored_version,
    upgrade,
)
from puzzlebench.study.redaction import without_password

DEFAULT_DATABASE = "puzzlebench.db"
DATABASE_VARIABLE = "PUZZLEBENCH_DB"
LONG_PATIENCE_SECONDS = 300  # a report's query on a large database can be slow
RUN_PATIENCE_SECONDS = 20  # a run has replies to keep safe, and must hear Ctrl-C
_BUSY_SECONDS = 60
_SLOW_FAILURE_SECONDS = 5
_REST_SECONDS = 15


class StoreFailed(UserError):
    """The database cannot be reached, read or written."""

    def __init__(self, message: str, *, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass  # as a lock, a restart or a lost connection does


def database_location(given: str | os.PathLike[str] | None) -> str:
    """A PostgreSQL URL or an absolute path."""
    location = str(given or os.environ.get(DATABASE_VARIABLE) or DEFAULT_DATABASE)
    location = location.removeprefix("sqlite:///")
    return location if "://" in location else str(Path(os.path.expanduser(location)).absolute())


class Database:
    def __init__(
        self,
        location: str | os.PathLike[str] | None,
        create: bool = False,
        read_only: bool = False,
        patience: float = LONG_PATIENCE_SECONDS,
    ) -> None:
        """An older format is upgraded, unless `read_only`: see `store.untouched`.

        `patience` is how many seconds to wait for a lock or a silent server.
        """
        self.location = database_location(location)
        self.name = without_password(self.location)
        self.shared = "://" in self.location  # other hosts can reach it
        self.patience = patience
        self._resting: tuple[float, StoreFailed] | None = None  # until when, and why
        if self.shared:
            self._writer, self._reader = _postgres_engines(self.location, lambda: self.patience)
        else:
            path, wait = Path(self.location), min(patience, _BUSY_SECONDS)
            self._writer, self._reader = _sqlite_engines(path, create, read_only, wait)
        with self.read() as connection:
            current = is_current(connection, self.name, create)
        if not current and not read_only:
            with self.migration() as connection:
                upgrade(connection)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """One read-only snapshot."""
        with self._failures(), self._reader.begin() as connection:
            if not self.shared:
                _driver(connection).execute("BEGIN")
            yield connection

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[sa.Connection]:
        """One transaction. Never hold it across a call.

        What replay can restore need not be `durable`: it then waits for no disk, and only a power
        cut can undo it.
        """
        with self._failures(), self._writer.begin() as connection:
            if not self.shared:
                _begin_writing(connection, "FULL" if durable else "NORMAL")
                # SQLite would go on writing to a deleted file, and say nothing.
                if durable and not os.access(self.location, os.F_OK):
                    raise StoreFailed(f"database {self.name}: it was moved or deleted")
            yield connection

    @contextmanager
    def migration(self) -> Iterator[sa.Connection]:
        """One transaction in which a table that others refer to may be rebuilt."""
        with self._failures(), self._writer.connect() as connection:
            driver = _driver(connection)
            connection.detach()  # so that no other write runs with its checks off
            with connection.begin():
                if not self.shared:
                    driver.execute("PRAGMA foreign_keys=OFF")  # ignored inside a transaction
                    driver.execute("BEGIN IMMEDIATE")
                yield connection
                if not self.shared and driver.execute("PRAGMA foreign_key_check").fetchone():
                    raise StoreFailed(f"database {self.name}: some records refer to missing ones")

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

    @contextmanager
    def _failures(self) -> Iterator[None]:
        started = time.monotonic()
        if (resting := self._resting) and started < resting[0]:
            raise StoreFailed(str(resting[1]), may_pass=True)
        try:
            yield
        except (sa.exc.DBAPIError, sqlite3.Error) as error:
            failure = self._failure(getattr(error, "orig", error))
            # Or else each step of stopping a run would wait for the same silent server in turn.
            if failure.may_pass and time.monotonic() - started > _SLOW_FAILURE_SECONDS:
                self._resting = time.monotonic() + _REST_SECONDS, failure
            raise failure from None

    def _failure(self, error: BaseException) -> StoreFailed:
        cause = without_password(str(error)).partition("\n")[0]
        disk = any(word in cause for word in ("full", "disk I/O", "No space"))
        remedy = "; if the disk is full, free some space and run again" if disk else ""
        may_pass = "is locked" in cause
        if self.shared:
            from puzzlebench.store import postgres

            may_pass = postgres.may_pass(error)
        return StoreFailed(f"database {self.name}: {cause}{remedy}", may_pass=may_pass)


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


def _sqlite_engines(
    path: Path, create: bool, read_only: bool, wait: float
) -> tuple[sa.Engine, sa.Engine]:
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
        engine(creator=partial(_connect, uri, wait, "journal_mode=WAL")),
        engine(creator=partial(_connect, uri, wait, "query_only=ON")),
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
    stop=tenacity.stop_after_delay(RUN_PATIENCE_SECONDS),
    wait=tenacity.wait_random(0, 0.1),
    reraise=True,
)
def _connect(uri: str, wait: float, *pragmas: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        uri, uri=True, timeout=wait, isolation_level=None, check_same_thread=False
    )
    for pragma in (*pragmas, "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
    return connection


def _postgres_engines(location: str, patience: Callable[[], float]) -> tuple[sa.Engine, sa.Engine]:
    name = without_password(location)
    if not location.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise UserError(f"database {name}: give a file's path or a postgresql:// URL")
    try:
        from puzzlebench.store.postgres import postgres_engine

        writer = postgres_engine(sa.make_url(location), patience, json_serializer=_to_json)
    except ImportError:
        raise UserError("PostgreSQL needs its driver: install the `postgres` extra") from None
    except (ValueError, sa.exc.ArgumentError):
        raise UserError(f"database {name}: not a valid URL") from None
    reader = writer.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
    return writer, reader


# Few enough that long transcripts take little memory.
RECORDS_AT_ONCE = 20


@contextmanager
def open_untouched(location: str | None) -> Iterator[Database]:
    """Opens the database for reading. One of an older format is read from an upgraded copy."""
    with closing(Database(location, read_only=True)) as original:
        with original.read() as connection:
            version = stored_version(connection)
        if version in (None, FORMAT_VERSION):
            yield original
            return
        with tempfile.TemporaryDirectory(prefix="puzzlebench-") as folder:
            path = Path(folder, "copy.db")
            _copy(original, str(version), path)
            with closing(Database(path)) as copy:
                copy.name = original.name
                yield copy


def _copy(original: Database, version: str, path: Path) -> None:
    """Copies a database from SQLite or PostgreSQL to an SQLite file of the same format."""
    from alembic import command

    engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), poolclass=sa.NullPool)
    with original.read() as source, engine.begin() as target:
        command.upgrade(alembic_config(target), version)
        tables = sa.MetaData()
        tables.reflect(target, only=lambda name, _: name != VERSION_TABLE)
        for stored in tables.sorted_tables:
            query = sa.select(stored).execution_options(yield_per=RECORDS_AT_ONCE)
            for records in source.execute(query).mappings().partitions():
                target.execute(sa.insert(stored), list(map(dict, records)))
