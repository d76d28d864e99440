"""Commits many writes in one transaction, and waits out a database that is briefly away."""

import json
import os
import random
import tempfile
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import platformdirs
import sqlalchemy as sa

from puzzlebench.store.database import Database, StoreFailed
from puzzlebench.store.schema import (
    CALLS,
    EPISODES,
    RUNS,
    CallRecord,
)

Outcome = TypeVar("Outcome")

PATIENCE_SECONDS = 300
_RETRY_SECONDS = 0.5
_LAST = "~"


@dataclass(frozen=True)
class Write(Generic[Outcome]):
    """`apply` must be safe to repeat, since a commit can succeed and its answer be lost."""

    apply: Callable[[sa.Connection], Outcome]
    durable: bool = False  # see Database.write
    order: str = _LAST  # workers that take their locks in one order cannot deadlock
    on_trouble: Callable[[], None] = lambda: None  # called after each attempt that fails
    done: Future[Outcome] = field(default_factory=Future)


class Writer:
    """Any thread may submit a write. One thread flushes them."""

    def __init__(self, database: Database, wake: Callable[[], None] = lambda: None) -> None:
        self._database, self._wake = database, wake
        self._queue: deque[Write[Any]] = deque()
        self._failing_since: float | None = None
        self._retry_at = 0.0

    @property
    def is_waiting(self) -> bool:
        """Whether writes are held up until the database comes back."""
        return self._failing_since is not None

    def submit(self, write: Write[Outcome]) -> Future[Outcome]:
        self._queue.append(write)
        self._wake()
        return write.done

    def flush(self, *, patient: bool = False) -> None:
        """Commit all that was submitted. If `patient`, keep it while a failure may yet pass."""
        if not self._queue:
            return
        if patient and time.monotonic() < self._retry_at:
            for write in list(self._queue):
                write.on_trouble()
            return
        writes = [self._queue.popleft() for _ in range(len(self._queue))]
        self._commit(sorted(writes, key=lambda write: write.order), patient)

    def _commit(self, writes: Sequence[Write[Any]], patient: bool) -> None:
        try:
            with self._database.write(durable=any(one.durable for one in writes)) as connection:
                outcomes = [write.apply(connection) for write in writes]
        except BaseException as error:
            self._after_failure(writes, error, patient)
            return
        self._failing_since = None
        for write, outcome in zip(writes, outcomes, strict=True):
            write.done.set_result(outcome)

    def _after_failure(
        self, writes: Sequence[Write[Any]], error: BaseException, patient: bool
    ) -> None:
        may_pass = isinstance(error, StoreFailed) and error.may_pass
        if len(writes) > 1 and isinstance(error, Exception) and not may_pass:
            for write in writes:  # so that one bad write does not take the others with it
                self._commit([write], patient)
            return
        for write in writes:
            write.on_trouble()
        now = time.monotonic()
        if may_pass:
            self._failing_since = self._failing_since or now
        if may_pass and patient and now - (self._failing_since or now) < PATIENCE_SECONDS:
            self._retry_at = now + _RETRY_SECONDS * random.uniform(0.5, 1.5)
            self._queue.extendleft(reversed(writes))
            return
        for write in writes:
            write.done.set_exception(error)
        if not isinstance(error, Exception):
            raise error


_KEY = "[0-9a-f]" * 24 + "*"


def rescue(call: Mapping[str, Any]) -> Path | None:
    """Write the call to a file. None if no folder has room for it."""
    for folder in _folders():
        path = folder / f"puzzlebench-{call['run_key']}-{call['key']}.json"
        partial = path.with_suffix(".partial")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            partial.touch(mode=0o600, exist_ok=False)
            partial.write_text(json.dumps(call, default=str))
            return partial.rename(path)
        except OSError:
            with suppress(OSError):
                partial.unlink()
    return None


def restore_rescued(database: Database) -> None:
    """Store the rescued calls of this database's runs, even if it has been moved since."""
    for folder in _folders():
        for path in folder.glob(f"puzzlebench-{_KEY}-{_KEY}.json"):
            # Another worker may be restoring the same file.
            with suppress(FileNotFoundError, json.JSONDecodeError):
                is_ours = path.stat().st_uid == os.getuid()
                if is_ours and _restore(database, json.loads(path.read_text())):
                    path.unlink()


def _restore(database: Database, call: dict[str, Any]) -> bool:
    """False if the call belongs to another database."""
    same_request = [CALLS.c[name] == call[name] for name in ("episode_key", "turn", "attempt")]
    with database.write() as connection:

        def exists(*conditions: sa.ColumnElement[bool]) -> bool:
            return bool(connection.scalar(sa.select(sa.exists().where(*conditions))))

        if not exists(RUNS.c.key == call["run_key"]):
            return False
        if exists(*same_request, CALLS.c.failure.is_(None)):
            call["failure"] = "answered again elsewhere before this reply could be stored"
        if exists(EPISODES.c.key == call["episode_key"]):  # or else its row was dropped
            connection.execute(database.insert_if_new(CallRecord), call)
    return True


def _folders() -> list[Path]:
    """Often on different disks, of which only one may be full."""
    folders = [platformdirs.user_cache_path("puzzlebench") / "rescued"]
    with suppress(OSError):
        folders.append(Path(tempfile.gettempdir()))
    return folders
