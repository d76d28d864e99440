"""Gets calls answered through a vendor's batch API, a round of turns at a time.

The store decides what is pending: any later run follows a batch that it finds there.
"""

import asyncio
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import sqlalchemy as sa

from puzzlebench.api import (
    Batch,
    CallFailed,
    Message,
    ModelUnavailable,
    Outage,
    Reply,
    Request,
    SubmitsBatches,
)
from puzzlebench.engine.calls import Failures, Recorder
from puzzlebench.engine.dispatch import MOST_LINES
from puzzlebench.engine.threads import on_thread
from puzzlebench.engine.worker import Worker
from puzzlebench.store.batches import (
    BatchFields,
    add_batch,
    close_batch,
    read_batch,
    set_vendor_id,
)
from puzzlebench.store.episodes import CallFields
from puzzlebench.study.text import counted

Outcome = TypeVar("Outcome")

_MOST_BYTES = 40 * 10**6
_LINGER_SECONDS = 0.5  # for the other cases of a round to ask their questions
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.25, 60
_QUIET_POLL_SECONDS = 10  # until the polls are this far apart, a failed one is not worth a line
_KEPT_SECONDS = 31 * 24 * 3600  # no vendor keeps results for longer


@dataclass
class _Round:
    """The requests that will go into the next batch."""

    lines: list[CallFields] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    size: int = 0
    grown: float = field(default_factory=time.monotonic)
    answered: asyncio.Task[Failures] = field(init=False)


class Batcher:
    """The batches of one row. `request` has all that its requests share."""

    def __init__(self, worker: Worker, recorder: Recorder, row_key: str, request: Request) -> None:
        assert isinstance(recorder.entry.provider, SubmitsBatches)
        self._worker, self._recorder = worker, recorder
        self._provider: SubmitsBatches = recorder.entry.provider
        self._row_key, self._request = row_key, request
        self._round: _Round | None = None
        self._followed: dict[str, asyncio.Task[Failures]] = {}

    def add(self, line: CallFields, request: Request) -> asyncio.Task[Failures]:
        """Put a call in the next batch. The future is done once the call's record is stored."""
        size, this = sum(map(_bytes, request.messages)), self._round
        if this is None or len(this.lines) == MOST_LINES or this.size + size > _MOST_BYTES:
            this = self._round = _Round()
            this.answered = asyncio.create_task(self._submit(this))
        this.lines.append(line)
        this.requests.append(request)
        this.size, this.grown = this.size + size, time.monotonic()
        return this.answered

    def follow(self, key: str) -> asyncio.Task[Failures]:
        """Collect a batch that an earlier run or another worker submitted."""
        if key not in self._followed:
            self._followed[key] = asyncio.create_task(self._take_up(key))
        return self._followed[key]

    async def _submit(self, this: _Round) -> Failures:
        worker = self._worker
        while worker.starting or time.monotonic() - this.grown < _LINGER_SECONDS:
            await worker.stop.sleep(_LINGER_SECONDS)
        if self._round is this:
            self._round = None
        stored = {
            "key": uuid.uuid4().hex[:24],
            "run_key": worker.lease.run_key,
            "row_key": self._row_key,
            "vendor_id": None,
            "submitted": time.time(),
            "lines": this.lines,
        }
        await worker.writer.write(
            partial(add_batch, database=worker.lease.database, batch=stored), durable=True
        )
        batch = self._batch(stored, this.requests)
        try:
            vendor_id = await self._uninterrupted(partial(self._provider.submit_batch, batch))
        except CallFailed as failure:
            if failure.billable:  # the vendor may have taken it all the same
                return await self._collect(stored, batch, None, failure)
            return await self._close(stored, batch, {}, failure)
        await self._accepted(batch, vendor_id)
        worker.say(
            f"{batch.model.name}: submitted a batch of {counted(len(this.lines), 'request')}. "
            "You may stop with Ctrl-C; the same command will collect it"
        )
        return await self._collect(stored, batch, vendor_id)

    async def _take_up(self, key: str) -> Failures:
        stored = await self._worker.writer.write(partial(read_batch, key=key))
        if stored is None:
            return {}
        # Collecting needs the requests' settings, but not their messages.
        batch = self._batch(
            stored, [replace(self._request, seed=x["seed"]) for x in stored["lines"]]
        )
        self._worker.say(
            f"{batch.model.name}: collecting a batch of {counted(len(batch.requests), 'request')} "
            "that was submitted earlier"
        )
        return await self._collect(stored, batch, stored["vendor_id"])

    async def _collect(
        self, stored: BatchFields, batch: Batch, vendor_id: str | None, cause: object = "a crash"
    ) -> Failures:
        wait = _FIRST_POLL_SECONDS
        while True:
            await self._worker.stop.sleep(wait)
            wait = min(wait * 1.5, _LONGEST_POLL_SECONDS)
            try:
                vendor_id = vendor_id or await self._find(batch)
                if vendor_id is None:
                    lost = Outage(f"the batch never reached the vendor ({cause})", billable=False)
                    return await self._close(stored, batch, {}, lost)
                results = await self._interruptible(partial(self._results, batch, vendor_id))
            except CallFailed as failure:
                if time.time() - batch.submitted > _KEPT_SECONDS and not isinstance(
                    failure, Outage
                ):
                    gone = Outage(f"the vendor no longer has the batch's results ({failure})")
                    return await self._close(stored, batch, {}, gone)
                if not isinstance(failure, Outage):
                    raise ModelUnavailable(f"its batch cannot be collected: {failure}") from None
                if wait > _QUIET_POLL_SECONDS:
                    self._worker.say_once(f"{batch.model.name}: waiting for a batch: {failure}")
                continue
            if results is not None:
                missing = Outage("the batch's results left this request out")
                return await self._close(stored, batch, results, missing)

    async def _find(self, batch: Batch) -> str | None:
        vendor_id = await self._interruptible(partial(self._provider.find_batch, batch))
        if vendor_id is not None:
            await self._accepted(batch, vendor_id)
        return vendor_id

    async def _accepted(self, batch: Batch, vendor_id: str) -> None:
        await self._worker.writer.write(
            partial(set_vendor_id, key=batch.token, vendor_id=vendor_id), durable=True
        )

    def _results(self, batch: Batch, vendor_id: str) -> dict[str, Reply | CallFailed] | None:
        results = self._provider.collect_batch(batch, vendor_id)
        return None if results is None else dict(results)

    async def _close(
        self,
        stored: BatchFields,
        batch: Batch,
        results: Mapping[str, Reply | CallFailed],
        otherwise: CallFailed,
    ) -> Failures:
        """Store every line's result, or `otherwise` for a line that has none."""
        worker, calls, failures = self._worker, [], {}
        for line, (name, request) in zip(stored["lines"], batch.requests.items(), strict=True):
            known = {**line, "batch_key": batch.token}
            del known["reserved"], known["seed"]
            call, result = self._recorder.record(known, request, results.get(name, otherwise), 0)
            calls.append(call)
            if isinstance(result, Exception):
                failures[call["key"]] = result

        def store(connection: sa.Connection) -> None:
            close_batch(connection, stored, calls)
            worker.ledger.forget(connection, *(call["key"] for call in calls))

        await worker.writer.write(store, durable=True)
        worker.open_batches.forget(batch.token)
        return failures

    def _batch(self, stored: BatchFields, requests: list[Request]) -> Batch:
        token = stored["key"]
        named = {f"{token}-{number}": request for number, request in enumerate(requests)}
        return Batch(token, self._request.model, named, stored["submitted"])

    async def _interruptible(self, work: Callable[[], Outcome]) -> Outcome:
        async with self._worker.stop.waiting():
            return await on_thread(work)

    async def _uninterrupted(self, work: Callable[[], Outcome]) -> Outcome:
        """Like a call in flight, a submission is waited for until the second Ctrl-C."""
        async with self._worker.stop.calling():
            return await on_thread(work)


def _bytes(message: Message) -> int:
    """Roughly its size as JSON."""
    return len(ascii(message))
