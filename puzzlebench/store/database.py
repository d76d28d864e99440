"""Opens a SQLite or PostgreSQL database, and gives its transactions.

A `Database` changes nothing until its first write, so a command that only reads works on a
read-only file, and on any older format.
"""

import json
import os
import sqlite3
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

import sqlalchemy as sa
from pydantic_core import from_json

from puzzlebench.api import UserError
from puzzlebench.store import sqlite
from puzzlebench.store.leases import host_name, live_workers
from puzzlebench.store.schema import FORMAT_VERSION, Record, table
from puzzlebench.store.upgrade import checked_version, copy_tables, stored_version, upgrade
from puzzlebench.study.redaction import without_password

DEFAULT_DATABASE = "puzzlebench.db"
DATABASE_VARIABLE = "PUZZLEBENCH_DB"
LONG_PATIENCE_SECONDS = 300  # a report's query on a large database can be slow
RUN_PATIENCE_SECONDS = 20  # a run has replies to keep safe, and must hear Ctrl-C
_BUSY_SECONDS = 60
_SLOW_FAILURE_SECONDS = 5
_REST_SECONDS = 15
_UPGRADE_LOCK = 0x70757A7A

# A provider's `sent` may hold a value that JSON lacks, and that must not cost us the call.
_to_json = json.JSONEncoder(default=str, check_circular=False, separators=(",", ":")).encode


def _from_json(text: str | bytes) -> object:
    try:
        return from_json(text)  # which takes a third of the time
    except ValueError:  # half of a UTF-16 pair, or deep nesting
        return json.loads(text)


_JSON = {"json_serializer": _to_json, "json_deserializer": _from_json}


class StoreFailed(UserError):
    """The database cannot be reached, read or written."""

    def __init__(self, message: str, *, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass  # as a lock, a restart or a lost connection does


class _NoLocks(StoreFailed):
    """The file system cannot lock a file."""


def database_location(given: str | os.PathLike[str] | None) -> str:
    """Return a PostgreSQL URL or an absolute path."""
    location = str(given or os.environ.get(DATABASE_VARIABLE) or DEFAULT_DATABASE)
    location = location.removeprefix("sqlite:///")
    return location if "://" in location else str(Path(os.path.expanduser(location)).absolute())


def may_exist(location: str) -> bool:
    """Tell whether a location is a URL, or a file that is there."""
    return "://" in location or Path(location).exists()


def lock(connection: sa.Connection, number: int) -> None:
    """Keep out the writes that ask for the same number, until this transaction ends."""
    if connection.dialect.name == "postgresql":  # SQLite has one writer at a time anyway
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(number)))


def _to_stderr(line: str) -> None:
    print(line, file=sys.stderr)


class Database:
    """A database of results, which any thread may use.

    It is opened for writing by the first `write`, or at once by `create`. That upgrades an older
    format, and tells `say`. Until then, an older format is read from an upgraded temporary copy.
    `patience` is how many seconds to wait for a lock or a silent server.
    """

    def __init__(
        self,
        location: str | os.PathLike[str] | None,
        create: bool = False,
        patience: float = LONG_PATIENCE_SECONDS,
        say: Callable[[str], None] = _to_stderr,
    ) -> None:
        self.location = database_location(location)
        self.name = without_password(self.location)
        self.shared = "://" in self.location  # other hosts can reach it
        self.patience = patience
        self._say = say
        self._path = Path(self.location)
        self._resting: tuple[float, StoreFailed] | None = None  # until when, and why
        self._checkpoints = sqlite.Checkpoints()
        self._opening = threading.Lock()
        self._is_open_for_writing = False
        self._copies = ExitStack()
        if self.shared:
            self._writer = self._postgres_engine()
        elif create or self._path.exists():
            self._writer = sqlite.writing_engine(self._path, self._wait, **_JSON)
        else:
            raise UserError(
                f"no database at {self.name}; run a benchmark first, or name it with --db"
            )
        self._reader = self._reading_engine(beside_writer=False)
        try:
            if create:
                self._open_for_writing()
            else:
                self._open_for_reading()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Give one read-only snapshot."""
        with self._failures(), self._reader.begin() as connection:
            if connection.dialect.name == "sqlite":
                sqlite.driver(connection).execute("BEGIN")
            yield connection

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[sa.Connection]:
        """Give one transaction. Never hold it across a call.

        What replay can restore need not be `durable`: it then waits for no disk, and only a power
        cut can undo it.
        """
        self._open_for_writing()
        with self._failures(), self._writer.connect() as connection:
            with connection.begin():
                if not self.shared:
                    sqlite.begin_writing(connection, durable=durable)
                    # SQLite would go on writing to a deleted file, and say nothing.
                    if durable and not os.access(self.location, os.F_OK):
                        raise StoreFailed(f"database {self.name}: it was moved or deleted")
                yield connection
            if not self.shared:
                self._checkpoints.after_commit(connection, durable=durable)

    def require_writable(self) -> None:
        """Raise if a run could not store its results here."""
        if self.shared:
            from puzzlebench.store.postgres import require_unicode

            with self._failures(), self._writer.connect() as connection:
                require_unicode(connection, self.name)
            return
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreFailed(f"database {self.name}: {error.strerror}") from None
        # SQLite would open it, and leave read-only files beside it that block later runs.
        if not sqlite.is_writable(self._path):
            raise StoreFailed(
                f"database {self.name}: it or its folder is read-only; "
                "make both writable, or name another with --db"
            )

    def make_whole(self) -> None:
        """Move what was committed from SQLite's log into its file."""
        if self._checkpoints.behind:
            with suppress(StoreFailed), self._failures(), self._writer.connect() as connection:
                self._checkpoints.catch_up(connection)

    def insert_if_new(self, record: type[Record]) -> sa.Insert:
        return _insert_if_new(record, self.shared)

    def close(self) -> None:
        self._reader.dispose()
        self.make_whole()
        self._writer.dispose()
        self._copies.close()

    @property
    def _wait(self) -> float:
        return min(self.patience, _BUSY_SECONDS)

    def _open_for_reading(self) -> None:
        if not self.shared and sqlite.lacks_log_index(self._path):
            self._read_a_copy(by_file=True)
            return
        try:
            version = self._version(create=False)
        except _NoLocks:
            self._read_a_copy(by_file=True)
            return
        if version != FORMAT_VERSION:
            self._read_a_copy(by_file=False)

    def _read_a_copy(self, *, by_file: bool) -> None:
        """Read from an upgraded temporary copy. `by_file` copies it without opening it."""
        try:
            folder = self._copies.enter_context(tempfile.TemporaryDirectory(prefix="puzzlebench-"))
            path = Path(folder, "copy.db")
            copy = sqlite.writing_engine(path, self._wait)
            self._copies.callback(copy.dispose)
            if by_file:
                sqlite.copy_files(self._path, path)
            elif self.shared:
                with self.read() as source, self._migration(copy) as target:
                    copy_tables(source, target)
            else:
                with self.read() as source:
                    sqlite.back_up(source, self._path, path)
        except OSError as error:
            message = f"database {self.name}: no temporary copy can be made to read: {error}"
            raise StoreFailed(message) from None
        with self._migration(copy) as connection:
            checked_version(connection, self.name, create=False)
            upgrade(connection)
        self._reader.dispose()
        self._reader = sqlite.reading_engine(path, self._wait, beside_writer=True, **_JSON)

    def _open_for_writing(self) -> None:
        with self._opening:
            if self._is_open_for_writing:
                return
            self.require_writable()
            if not self.shared:  # on PostgreSQL, the reader shares the writer's connections
                self._reader.dispose()
            self._reader = self._reading_engine(beside_writer=True)
            if self._version(create=True) != FORMAT_VERSION:
                self._upgrade()
            self._is_open_for_writing = True

    def _upgrade(self) -> None:
        with self._migration(self._writer) as connection:
            lock(connection, _UPGRADE_LOCK)
            version = stored_version(connection)  # again: another process may have been quicker
            is_old = version not in (None, FORMAT_VERSION)
            if is_old and (running := live_workers(connection)):
                raise UserError(
                    f"{self.name} needs an upgrade, but a run of an earlier release is using it "
                    f"on {host_name(running[0])}; let that end, or stop it. If it was killed on "
                    "another host, try again in two minutes"
                )
            kept = self._keep_copy(str(version)) if is_old and not self.shared else None
            upgrade(connection)
        if is_old:
            self._say(
                f"upgraded {self.name} from format {version} to {FORMAT_VERSION}, which earlier "
                "releases cannot open" + (f"; the old one is kept as {kept.name}" if kept else "")
            )

    def _keep_copy(self, version: str) -> Path:
        stem = f"{self._path}.format-{version}"
        names = (Path(f"{stem}{f'-{n}' if n > 1 else ''}.bak") for n in count(1))
        kept = next(path for path in names if not path.exists())
        try:
            with self.read() as connection:
                sqlite.back_up(connection, self._path, kept)
        except (OSError, StoreFailed) as error:
            message = f"{self.name} was not upgraded, since no copy could be kept of it ({error})"
            raise StoreFailed(message) from None
        return kept

    def _version(self, create: bool) -> str | None:
        with self.read() as connection:
            return checked_version(connection, self.name, create)

    @contextmanager
    def _migration(self, engine: sa.Engine) -> Iterator[sa.Connection]:
        """Give one transaction in which a table that others refer to may be rebuilt."""
        with self._failures(), engine.connect() as connection:
            if engine.dialect.name != "sqlite":
                with connection.begin():
                    yield connection
                return
            driver = sqlite.driver(connection)
            connection.detach()  # so that no other write runs with its checks off
            with connection.begin():
                driver.execute("PRAGMA foreign_keys=OFF")  # ignored inside a transaction
                driver.execute("BEGIN IMMEDIATE")
                yield connection
                if driver.execute("PRAGMA foreign_key_check").fetchone():
                    raise StoreFailed(f"database {self.name}: some records refer to missing ones")

    def _reading_engine(self, *, beside_writer: bool) -> sa.Engine:
        if self.shared:
            return self._writer.execution_options(
                isolation_level="REPEATABLE READ", postgresql_readonly=True
            )
        return sqlite.reading_engine(self._path, self._wait, beside_writer=beside_writer, **_JSON)

    def _postgres_engine(self) -> sa.Engine:
        if not self.location.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
            raise UserError(f"database {self.name}: give a file's path or a postgresql:// URL")
        try:
            from puzzlebench.store.postgres import postgres_engine

            url = sa.make_url(self.location)
            return postgres_engine(url, lambda: self.patience, **_JSON)
        except ImportError:
            raise UserError("PostgreSQL needs its driver: install the `postgres` extra") from None
        except (ValueError, sa.exc.ArgumentError):
            raise UserError(f"database {self.name}: not a valid URL") from None

    @contextmanager
    def _failures(self) -> Iterator[None]:
        """Turn the drivers' errors into StoreFailed."""
        started = time.monotonic()
        if self._resting and started < self._resting[0]:
            raise StoreFailed(str(self._resting[1]), may_pass=True)
        try:
            yield
        except (sa.exc.DBAPIError, sqlite3.Error) as error:
            failure = self._failure(getattr(error, "orig", error))
            # Or else each step of stopping a run would wait for the same silent server in turn.
            if failure.may_pass and time.monotonic() - started > _SLOW_FAILURE_SECONDS:
                self._resting = time.monotonic() + _REST_SECONDS, failure
            raise failure from None

    def _failure(self, error: BaseException) -> StoreFailed:
        if sqlite.lacks_locks(error):
            return _NoLocks(
                f"database {self.name}: its file system cannot lock files, which SQLite needs; "
                "name a file on a local disk, or a PostgreSQL URL, with --db"
            )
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
