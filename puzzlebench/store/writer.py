"""Commits many writes in one transaction, and waits out a database that is briefly away."""

import asyncio
import json
import os
import random
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import platformdirs
import sqlalchemy as sa
import tenacity

from puzzlebench.store.database import Database, StoreFailed
from puzzlebench.store.schema import (
    CALLS,
    EPISODES,
    RUNS,
    CallRecord,
)
from puzzlebench.store.spending import settle

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

PATIENCE_SECONDS = 300
_RETRY_SECONDS = 0.5
_SLOW_SECONDS = 3
_GIVE_WAY_SECONDS = 0.05
_MOST_WRITES = 200  # in a transaction, so that no lock is held for long and no statement is huge
_LAST = "~"


class _Write(NamedTuple):
    apply_all: Callable[[sa.Connection, list[Any]], Sequence[Any]]
    item: Any
    durable: bool
    order: str
    done: asyncio.Future[Any]


def _apply_each(
    connection: sa.Connection, steps: list[Callable[[sa.Connection], Outcome]]
) -> list[Outcome]:
    return [apply(connection) for apply in steps]


class Writer:
    """Commits for an asyncio loop, through `on_thread`, so that a slow database stalls no call.

    What is written while one transaction is under way shares the next. A failure that may pass is
    retried for as long as `is_patient()`. `on_wait` is called when the database keeps it waiting.
    """

    def __init__(
        self,
        database: Database,
        on_thread: Callable[[Callable[[], Any]], Awaitable[Any]],
        is_patient: Callable[[], bool],
        on_wait: Callable[[], None],
    ) -> None:
        self._database, self._on_thread = database, on_thread
        self._is_patient, self._on_wait = is_patient, on_wait
        self._queue: list[_Write] = []
        self._committing: asyncio.Task[None] | None = None
        self._failing_since: float | None = None
        self._is_unlocked = threading.Event()
        self._is_unlocked.set()

    def write(
        self, apply: Callable[[sa.Connection], Outcome], *, durable: bool = False
    ) -> asyncio.Future[Outcome]:
        """Queue `apply` for the next transaction. Reads use this too, for its retries.

        `apply` must be safe to repeat, since a commit can succeed and its answer be lost. For
        `durable`, see `Database.write`.
        """
        return self.write_together(_apply_each, apply, durable=durable)

    def write_together(
        self,
        apply_all: Callable[[sa.Connection, list[Item]], Sequence[Outcome]],
        item: Item,
        *,
        durable: bool = False,
        order: str = _LAST,
    ) -> asyncio.Future[Outcome]:
        """Queue an item for `apply_all`, which returns an outcome for each. See `write`.

        The items of one transaction share its statements. They come sorted by `order`, so that
        workers take their locks in one order and do not deadlock.
        """
        loop = asyncio.get_running_loop()
        self._queue.append(write := _Write(apply_all, item, durable, order, loop.create_future()))
        self._committing = self._committing or loop.create_task(self._commit_all())
        return write.done

    def write_soon(self, apply: Callable[[sa.Connection], object]) -> None:
        """Queue a write that nobody waits for, and whose failure does not matter."""
        self.write(apply).cancel()

    def give_way(self) -> None:
        """Wait a moment, on a thread that is about to compute, while SQLite's lock is held.

        Each statement lets go of the GIL, and a busy thread would keep it for 5 ms each time, while
        every other process waits for the database.
        """
        self._is_unlocked.wait(_GIVE_WAY_SECONDS)

    async def _commit_all(self) -> None:
        while self._queue:
            writes, self._queue = self._queue[:_MOST_WRITES], self._queue[_MOST_WRITES:]
            await self._commit(sorted(writes, key=attrgetter("order")))
        self._committing = None

    async def _commit(self, writes: Sequence[_Write]) -> None:
        loop = asyncio.get_running_loop()
        slow = loop.call_later(_SLOW_SECONDS, self._on_wait)
        try:
            outcomes = await self._on_thread(partial(self._transact, writes))
        except Exception as error:
            slow.cancel()
            await self._after_failure(writes, error)
            return
        slow.cancel()
        self._failing_since = None
        for write, outcome in outcomes:
            if not write.done.cancelled():
                write.done.set_result(outcome)

    def _transact(self, writes: Sequence[_Write]) -> list[tuple[_Write, Any]]:
        alike: dict[object, list[_Write]] = {}
        for write in writes:
            alike.setdefault(write.apply_all, []).append(write)
        outcomes: list[tuple[_Write, Any]] = []
        try:
            with self._database.write(durable=any(one.durable for one in writes)) as connection:
                if not self._database.shared:
                    self._is_unlocked.clear()
                for group in alike.values():
                    results = group[0].apply_all(connection, [write.item for write in group])
                    outcomes += zip(group, results, strict=True)
        finally:
            self._is_unlocked.set()
        return outcomes

    async def _after_failure(self, writes: Sequence[_Write], error: Exception) -> None:
        may_pass = isinstance(error, StoreFailed) and error.may_pass
        if len(writes) > 1 and not may_pass:
            for write in writes:  # so that one bad write does not take the others with it
                await self._commit([write])
            return
        if may_pass:
            now = time.monotonic()
            self._failing_since = self._failing_since or now
            if self._is_patient() and now - self._failing_since < PATIENCE_SECONDS:
                self._on_wait()
                await asyncio.sleep(_RETRY_SECONDS * random.uniform(0.5, 1.5))
                self._queue[:0] = writes
                return
        for write in writes:
            if not write.done.cancelled():
                write.done.set_exception(error)


_KEY = "[0-9a-f]" * 24 + "*"
_RESTORE_SECONDS = 20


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


# The file's own worker may be storing the same call, and PostgreSQL may end one as a deadlock.
@tenacity.retry(
    retry=tenacity.retry_if_exception(lambda it: isinstance(it, StoreFailed) and it.may_pass),
    stop=tenacity.stop_after_delay(_RESTORE_SECONDS),
    wait=tenacity.wait_random(0, _RETRY_SECONDS),
    reraise=True,
)
def _restore(database: Database, call: dict[str, Any]) -> bool:
    """Store a rescued call. Return False if it belongs to another database."""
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
        settle(connection, [call])
    return True


def _folders() -> list[Path]:
    """List the folders for rescued calls. They are often on different disks."""
    folders = [platformdirs.user_cache_path("puzzlebench") / "rescued"]
    with suppress(OSError):
        folders.append(Path(tempfile.gettempdir()))
    return folders
