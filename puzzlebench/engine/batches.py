"""Gets a worker's calls answered through a provider's batches, a round of turns at a time."""

import asyncio
import math
import time
import uuid
from collections import deque
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from puzzlebench.api import BatchTooLarge, CallFailed, Outage, Request
from puzzlebench.engine.calls import Failures, Recorder
from puzzlebench.engine.dispatch import MOST_LINES
from puzzlebench.engine.limits import Route, Ticket
from puzzlebench.engine.pending import Ending, Pending, batch_details, restore
from puzzlebench.engine.threads import on_thread
from puzzlebench.engine.worker import Worker
from puzzlebench.store.batches import add_batch, close_batch, read_batch, set_vendor_id
from puzzlebench.store.episodes import CallFields

_MOST_BYTES = 40 * 10**6
_LINGER_SECONDS = 0.5  # for the other cases of a round to ask their questions
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.25, 60
_QUIET_POLL_SECONDS = 10  # until the polls are this far apart, a failed one is not worth a line
_GROWTH = 1.25


@dataclass
class _Line:
    """A call that waits for its batch."""

    known: CallFields
    request: Request
    ticket: Ticket
    stored: asyncio.Future[Failures] = field(default_factory=asyncio.Future)


@dataclass
class _VendorQueue:
    """One model's batches. Once one has been too large, they go one at a time."""

    room: int | None = None  # the lines that the next may have
    out: set[asyncio.Task[Any]] = field(default_factory=set)

    def start(self, playing: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(playing)
        self.out.add(task)
        task.add_done_callback(self.out.discard)
        return task

    async def wait_for_turn(self) -> None:
        while self.room and self.out:
            await asyncio.wait(self.out)

    def learn(self, size: int, *, was_too_large: bool) -> bool:
        """Fit the room to how a batch fared. Return whether another try may go better."""
        was_alone = len(self.out) == 1
        if was_too_large:
            self.room = min(self.room or size, max(1, size // 2) if was_alone else size)
        elif self.room and size >= self.room:  # others may have been filling the queue
            self.room = min(MOST_LINES, math.ceil(self.room * _GROWTH))
        return size > 1 or not was_alone


class Batcher:
    """The batches of one row. Only the loop uses it."""

    def __init__(self, worker: Worker, recorder: Recorder, route: Route) -> None:
        self._worker, self._recorder, self._route = worker, recorder, route
        siblings = [one for one in worker.batchers.values() if one._route.model == route.model]
        self._queue: _VendorQueue = siblings[0]._queue if siblings else _VendorQueue()
        self._lines: deque[_Line] = deque()
        self._last_added = 0.0
        self._sender: asyncio.Task[None] | None = None
        self._followed: dict[str, asyncio.Task[Failures]] = {}

    def add(self, known: CallFields, request: Request, ticket: Ticket) -> asyncio.Future[Failures]:
        """Put a call in the next batch. The future is done once the call's record is stored."""
        self._lines.append(_Line(known, request, ticket))
        self._last_added = time.monotonic()
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_rounds())
        return self._lines[-1].stored

    def follow(self, key: str) -> asyncio.Task[Failures]:
        """Collect a batch that an earlier run or another worker submitted."""
        if key not in self._followed:
            self._followed[key] = self._queue.start(self._take_up(key))
        return self._followed[key]

    async def _send_rounds(self) -> None:
        worker = self._worker
        while self._lines:
            try:
                while worker.starting or time.monotonic() - self._last_added < _LINGER_SECONDS:
                    await worker.stop.sleep(_LINGER_SECONDS / 2)
                await self._queue.wait_for_turn()
                worker.gate.check(self._route)
            except Exception as problem:
                unsent, self._lines = self._lines, deque()
                await asyncio.gather(*(self._give_back(line, problem) for line in unsent))
            else:
                self._queue.start(self._play(self._next_lines()))

    async def _give_back(self, line: _Line, problem: Exception) -> None:
        try:
            await self._worker.gate.release(line.ticket)
        except Exception as trouble:
            problem = trouble
        line.stored.set_exception(problem)

    def _next_lines(self) -> list[_Line]:
        lines: list[_Line] = []
        size = 0
        while self._lines and len(lines) < (self._queue.room or MOST_LINES):
            size += len(ascii(self._lines[0].request.messages))  # roughly that of its JSON
            if lines and size > _MOST_BYTES:
                break
            lines.append(self._lines.popleft())
        return lines

    async def _play(self, lines: Sequence[_Line]) -> None:
        try:
            failures = await self._submit(lines)
        except Exception as problem:
            for line in lines:
                line.stored.set_exception(problem)
        else:
            for line in lines:
                line.stored.set_result(failures)

    async def _submit(self, lines: Sequence[_Line]) -> Failures:
        worker, token = self._worker, uuid.uuid4().hex[:24]
        requests = [line.request for line in lines]
        stored = {
            "key": token,
            "run_key": worker.lease.run_key,
            "row_key": self._route.row_key,
            "vendor_id": None,
            "submitted": time.time(),
            "lines": [line.known for line in lines],
            "details": batch_details(token, self._recorder, requests[0]),
        }
        pending = Pending(stored, self._recorder, requests, worker.say_once)
        add = partial(add_batch, database=worker.lease.database, batch=stored)
        await worker.writer.write(add, durable=True)
        try:
            # Like a call in flight, a submission is waited for until the second Ctrl-C.
            async with worker.stop.calling():
                submit = partial(pending.provider.submit_batch, pending.batch)
                pending.vendor_id = await on_thread(submit)
        except CallFailed as failure:
            if not failure.billable:
                return await self._close(pending, pending.ending({}, failure))
            pending.tell(f"{pending.title} may not have arrived; looking for it ({failure})")
        else:
            await self._note_accepted(pending)
            if not self._recorder.configured.provider.batch_only:
                pending.tell(
                    f"submitted {pending.title}. You may stop with Ctrl-C; the same command will "
                    "collect it"
                )
        return await self._collect(pending)

    async def _take_up(self, key: str) -> Failures:
        worker = self._worker
        found = await worker.writer.write(partial(read_batch, key=key))
        if found is None:
            return {}
        pending = restore(*found, worker.config, worker.say_once, self._recorder.watch)
        if not self._recorder.configured.provider.batch_only:
            pending.tell(f"collecting {pending.title} that was submitted earlier")
        return await self._collect(pending)

    async def _collect(self, pending: Pending) -> Failures:
        stop, wait = self._worker.stop, _FIRST_POLL_SECONDS
        while True:
            was_found = pending.vendor_id is not None
            try:
                async with stop.waiting():
                    ending = await on_thread(pending.look)
                if ending:
                    return await self._close(pending, ending)
            except Outage as failure:
                if wait > _QUIET_POLL_SECONDS:
                    pending.tell(f"waiting for a batch: {failure}")
            if not was_found and pending.vendor_id:
                await self._note_accepted(pending)
            await stop.sleep(wait)
            wait = min(wait * 1.5, _LONGEST_POLL_SECONDS)

    async def _note_accepted(self, pending: Pending) -> None:
        note = partial(set_vendor_id, key=pending.batch.token, vendor_id=pending.vendor_id)
        await self._worker.writer.write(note, durable=True)

    async def _close(self, pending: Pending, ending: Ending) -> Failures:
        worker, (calls, failures) = self._worker, ending

        close = partial(close_batch, batch=pending.stored, calls=calls)
        await worker.writer.write(close, durable=True)
        worker.open_batches.forget(pending.batch.token)
        refused = [key for key, failure in failures.items() if isinstance(failure, BatchTooLarge)]
        if not self._queue.learn(len(calls), was_too_large=bool(refused)):
            # One request does not fit, so only waiting can help: that uses up its retries.
            failures |= {key: Outage(str(failures[key]), billable=False) for key in refused}
        elif refused:
            pending.tell("the vendor's queue is full, so its batches go in parts, one at a time")
        return failures
