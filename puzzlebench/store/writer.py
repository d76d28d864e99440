"""Commits many writes in one transaction, and waits out a database that is briefly away."""

import random
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import sqlalchemy as sa

from puzzlebench.store.database import Database, StoreFailed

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
