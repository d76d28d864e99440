"""Gets one question answered: the spending cap, back-off and retries, with every call committed."""

import time
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from puzzlebench.api import (
    Game,
    LiveCall,
    ModelUnavailable,
    Oracle,
    Outage,
    Reply,
    Request,
    Throttled,
)
from puzzlebench.engine.batches import Batcher
from puzzlebench.engine.budget import Budget
from puzzlebench.engine.call_records import Recorder
from puzzlebench.engine.progress import Activity
from puzzlebench.engine.services import Services
from puzzlebench.engine.tasks import Awaited
from puzzlebench.engine.throttle import Throttle, back_off
from puzzlebench.play.loop import Question
from puzzlebench.play.scripted import oracle_for
from puzzlebench.store.batches import read_call
from puzzlebench.store.database import StoreFailed
from puzzlebench.store.episodes import CallFields, ClaimLost, Journal
from puzzlebench.store.spending import settle
from puzzlebench.store.writer import rescue
from puzzlebench.study.identity import stored_messages
from puzzlebench.study.pricing import worst_case

_RETRIES_BEFORE_MOVING = 1

Attempt = tuple[CallFields, Reply | Exception | None]  # None: a batch's line was answered


@dataclass(frozen=True)
class Ticket:
    """The key of a call that may start, and the dollars set aside for it."""

    key: str
    reserved: float | None  # None if the model is outside the cap


@dataclass(kw_only=True)
class Caller:
    """Makes the calls of one case."""

    services: Services
    recorder: Recorder
    game: Game[Any]
    row_key: str
    request: Request  # all that is the same in each call
    activity: Activity
    budget: Budget | None  # None if the model is outside the cap
    batcher: Callable[[], Batcher]
    threaded: bool
    can_move: bool  # another endpoint could take the case
    _ticket: Ticket | None = field(default=None, init=False)  # reserved, and not yet used

    @property
    def _throttle(self) -> Throttle:
        return self.services.throttles[self.request.model.name, self.activity.endpoint]

    async def get_answer(self, question: Question, journal: Journal) -> None:
        """Return once the journal has the answer. Raises the failure that ends the case."""
        retries = self.recorder.entry.keys.retries
        if self.can_move:
            retries = min(retries, _RETRIES_BEFORE_MOVING)
        self.activity.turn = question.turn
        self.activity.progress = self.game.progress(question.state)
        outages, throttle = count(1), self._throttle
        throttled: tuple[int, Exception] | None = None  # since which surrender, and how
        while True:
            call, result = await self._attempt(question, journal, throttled)
            journal.note(call)
            self.activity.wait = None
            if not isinstance(result, Exception):
                self.services.watch.answered(self.request.model.name, self.row_key, call)
                return
            if isinstance(result, Throttled) and call["batch_key"] is None:
                throttled = (throttled[0] if throttled else throttle.surrenders), result
                if throttle.strikes > retries:
                    throttle.surrender()
            elif isinstance(result, Outage) and (tries := next(outages)) <= retries:
                self.activity.waits_for("back-off")
                await self.services.tasks.sleep(back_off(tries, result.retry_after))
            else:
                if isinstance(result, ModelUnavailable) and not self.can_move:
                    self.services.watch.stop(self.request.model.name, str(result))
                raise result

    async def reserve(self, question: Question) -> Ticket:
        """Set the next call's worst case aside, unless that is done. Raises CapReached."""
        self._check()
        if self._ticket is None:
            key, amount, entry = uuid.uuid4().hex, None, self.recorder.entry
            if self.budget is not None:
                settings = self.request.settings
                amount = worst_case(entry, question.messages, settings, batch=entry.keys.batch)
                note_wait = partial(self.activity.waits_for, "spending cap")
                await self.budget.reserve(key, amount, note_wait)
            self._ticket = Ticket(key, amount)
        return self._ticket

    async def release(self) -> None:
        """Give back a reservation that no call has used."""
        ticket, self._ticket = self._ticket, None
        if ticket and self.budget:
            await self.budget.release(ticket.key)

    def _check(self) -> None:
        self.services.stop.check()
        self.services.watch.check(self.request.model.name)

    async def _attempt(
        self, question: Question, journal: Journal, throttled: tuple[int, Exception] | None
    ) -> Attempt:
        if submitted := journal.in_batch.get((question.turn, question.attempt)):
            batch_key, call_key = submitted
            return await self._from_batch(call_key, Awaited(self.batcher().follow(batch_key)))
        ticket = await self.reserve(question)
        request = self._request(question, journal)
        is_batched = self.recorder.entry.keys.batch
        if not is_batched:
            self.activity.waits_for("back-off")
            await self.services.tasks.until(partial(self._is_admitted, throttled))
        known, self._ticket = self._known(ticket, question, journal), None
        try:
            if not is_batched:
                return await self._call(ticket, known, request, journal)
            line = {**known, "reserved": ticket.reserved, "seed": request.seed}
            return await self._from_batch(ticket.key, Awaited(self.batcher().add(line, request)))
        except Exception:
            if self.budget and not self.services.stop.reason:
                self.budget.write_off(ticket.key)
            raise

    def _is_admitted(self, throttled: tuple[int, Exception] | None) -> bool:
        self._check()
        if throttled and self._throttle.surrenders > throttled[0]:
            raise throttled[1]
        return self._throttle.admit()

    async def _call(
        self, ticket: Ticket, known: CallFields, request: Request, journal: Journal
    ) -> Attempt:
        # This runs on the call's thread, so that a long search here cannot delay the commit.
        def land(result: Reply | Exception, seconds: float) -> tuple[Attempt, "_Commit"]:
            call, result = self.recorder.record(known, request, result, seconds)
            return (call, result), _Commit(self.services, journal, call, ticket.reserved)

        self.activity.waits_for("call", request.live)
        provider, result = self.recorder.entry.provider, None
        flight = self.services.flights.launch(provider, request, land, threaded=self.threaded)
        try:
            (call, result), commit = await Awaited(flight)
            await commit.finished()
        finally:
            self._throttle.leave(result)
        return call, result

    async def _from_batch(self, key: str, stored: Awaited[Any]) -> Attempt:
        self.activity.waits_for("batch")
        failures = await stored
        call = await self.services.write(partial(read_call, key=key))
        return call, call["failure"] and failures.get(key, Outage(call["failure"]))

    def _request(self, question: Question, journal: Journal) -> Request:
        turn, attempt = question.turn, question.attempt
        return replace(
            self.request,
            messages=question.messages,
            seed=zlib.crc32(f"{journal.key}/{turn}/{attempt}".encode()) >> 1,
            answered=len(journal.costs),
            failures=journal.failures[turn, attempt],
            oracle=self._oracle(question) if self.recorder.entry.kind == "mock" else None,
            live=LiveCall(),
        )

    def _oracle(self, question: Question) -> Oracle:
        if self.threaded:
            run = partial(self.services.tasks.from_thread, copy_context())
            oracle = oracle_for(self.game, question.state, run)
        else:
            oracle = oracle_for(self.game, question.state)
        return replace(oracle, tries_made=question.tries_made, tries_left=question.tries_left or 0)

    def _known(self, ticket: Ticket, question: Question, journal: Journal) -> CallFields:
        return {
            "key": ticket.key,
            "episode_key": journal.key,
            "run_key": self.services.worker.run_key,
            "turn": question.turn,
            "attempt": question.attempt,
            "started": time.time(),
            "endpoint": self.activity.endpoint,
            "previous": question.previous and vars(question.previous),
            "messages": stored_messages(question),
        }


class _Commit:
    """Stores a call and settles its cost. A reply that cannot be stored yet is kept in a file."""

    def __init__(
        self, services: Services, journal: Journal, call: CallFields, reserved: float | None
    ) -> None:
        self._services, self._journal = services, journal
        self._call, self._reserved = call, reserved
        self._needs_rescue = call["failure"] is None
        self._file: Path | None = None
        self._is_ours = services.write(self._store, durable=True, on_trouble=self._rescue)

    async def finished(self) -> None:
        try:
            is_ours = await self._is_ours
        except StoreFailed as problem:
            if self._call["failure"] is None and self._file is None:
                raise StoreFailed(
                    f"{problem}. AN ANSWERED CALL WAS LOST, since no folder had room for it either"
                ) from None
            raise
        if self._file is not None:
            with suppress(OSError):
                self._file.unlink()
        if not is_ours:
            raise ClaimLost

    def _store(self, connection: sa.Connection) -> bool:
        call = self._call
        is_ours, is_new = self._journal.add(connection, call)
        if self._reserved is not None:
            if is_new:
                settle(connection, call["run_key"], self._reserved, call["cost"])
            self._services.ledger.forget(connection, call["key"])
        return is_ours

    def _rescue(self) -> None:
        if self._needs_rescue:
            self._needs_rescue, self._file = False, rescue(self._call)
