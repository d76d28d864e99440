"""Gets one question answered: through the gate, under a deadline, with retries, and committed."""

import asyncio
import inspect
import time
import uuid
import zlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import sqlalchemy as sa

from puzzlebench.api import (
    BatchTooLarge,
    CallFailed,
    Game,
    LiveCall,
    ModelUnavailable,
    Oracle,
    Outage,
    Provider,
    Rejected,
    Reply,
    Request,
    RowUnavailable,
    Throttled,
    Usage,
)
from puzzlebench.engine.failures import judged
from puzzlebench.engine.limits import Outdated, Route, RowWatch, Ticket, back_off
from puzzlebench.engine.progress import Activity
from puzzlebench.engine.stopping import Stopped
from puzzlebench.engine.threads import as_exception, loop, on_thread
from puzzlebench.engine.worker import Worker
from puzzlebench.play.loop import Question
from puzzlebench.play.scripted import oracle_for
from puzzlebench.store.batches import read_calls
from puzzlebench.store.database import StoreFailed
from puzzlebench.store.episodes import BLANK_CALL, CallFields, ClaimLost, Journal, add_calls
from puzzlebench.store.spending import Reservation, settle
from puzzlebench.store.writer import rescue
from puzzlebench.study.identity import stored_messages
from puzzlebench.study.models import ModelConfig
from puzzlebench.study.pricing import charge, has_price, is_capped, margin, worst_case
from puzzlebench.study.redaction import Redactor
from puzzlebench.study.text import duration

_RETRIES_BEFORE_MOVING = 1
_LONGEST_WAIT = 15 * 60  # a longer Retry-After is a usage limit, not a brief one
_RESCUE_SECONDS = 0.5  # a reply that the database has not taken by then goes to a file

Attempt = tuple[CallFields, Reply | Exception | None]  # None: a batch's line was answered
Failures = Mapping[str, Exception]  # of a batch, by the call's key


class Batches(Protocol):
    """A row's batches. Each method's result comes once the batch's calls are stored."""

    def add(self, known: CallFields, request: Request, ticket: Ticket) -> Awaitable[Failures]: ...

    def follow(self, key: str) -> Awaitable[Failures]: ...


@dataclass(kw_only=True)
class Caller:
    """Makes the calls of one case."""

    worker: Worker
    recorder: "Recorder"
    game: Game[Any]
    route: Route
    request: Request  # all that is the same in each call
    activity: Activity
    batches: Callable[[], Batches]
    on_users_thread: bool
    can_move: bool  # another endpoint could take the case
    _ticket: Ticket | None = field(default=None, init=False)  # reserved, and not yet used

    async def get_answer(self, question: Question, journal: Journal) -> None:
        """Return once the journal has the answer. Raises the failure that ends the case."""
        gate, retries = self.worker.gate, self.recorder.configured.keys.retries
        retries = min(retries, _RETRIES_BEFORE_MOVING) if self.can_move else retries
        outages, throttle = 0, gate.throttle(self.route)
        throttled: tuple[int, Exception] | None = None  # since which round, and how

        def check_not_given_up() -> None:
            if throttled and throttle.times_given_up > throttled[0]:
                raise throttled[1]

        while True:
            call, result = await self._attempt(question, journal, check_not_given_up)
            journal.note(call)
            self.activity.wait = None
            if not isinstance(result, Exception):
                gate.answered(self.route, call)
                return
            if isinstance(result, BatchTooLarge):
                continue  # in a smaller one
            if isinstance(result, Throttled) and call["batch_key"] is None:
                throttled = (throttled[0] if throttled else throttle.times_given_up), result
                if throttle.throttled_rounds > retries:
                    throttle.give_up()
            elif isinstance(result, Outage) and outages < retries:
                outages += 1
                self.activity.waits_for("back-off")
                await self.worker.stop.sleep(back_off(outages, result.retry_after))
            else:
                if not (self.can_move and isinstance(result, ModelUnavailable)):
                    gate.failed(self.route, result)
                raise result

    async def reserve(self, question: Question, episode_key: str) -> Ticket:
        """Set the next call's worst case aside, unless that is done. Raises CapReached."""
        gate, configured = self.worker.gate, self.recorder.configured
        settings = self.request.settings
        gate.check(self.route)
        if self._ticket:
            return self._ticket
        key = uuid.uuid4().hex
        if gate.budget and is_capped(configured):
            worst = worst_case(configured, question.messages, settings, batch=configured.keys.batch)
            row_key, beyond = self.route.row_key, margin(configured, settings)
            wanted = Reservation(key, row_key, episode_key, configured.kind, worst, beyond)
            note_wait = partial(self.activity.waits_for, "spending cap")
            self._ticket = await gate.reserve(wanted, note_wait)
        else:
            self._ticket = Ticket(key)
        return self._ticket

    async def release(self) -> None:
        """Give back a reservation that no call has used."""
        ticket, self._ticket = self._ticket, None
        if ticket:
            await self.worker.gate.release(ticket)

    async def _attempt(
        self, question: Question, journal: Journal, check: Callable[[], None]
    ) -> Attempt:
        if submitted := journal.in_batch.get((question.turn, question.attempt)):
            batch_key, call_key = submitted
            return await self._from_batch(call_key, self.batches().follow(batch_key))
        ticket = await self.reserve(question, journal.key)
        request = self._request(question, journal)
        admitted = None
        if not self.recorder.configured.keys.batch:
            self.activity.waits_for("back-off")
            try:
                admitted = await self.worker.gate.admit(self.route, ticket, check)
            except Outdated:
                await self.release()
                return await self._attempt(question, journal, check)
        known, self._ticket = self._known(ticket, question, journal), None
        try:
            if admitted is not None:
                return await self._call(ticket, known, request, journal, admitted)
            line = {**known, "seed": request.seed}
            return await self._from_batch(ticket.key, self.batches().add(line, request, ticket))
        except Exception:
            self.worker.gate.write_off(ticket)
            raise

    async def _call(
        self, ticket: Ticket, known: CallFields, request: Request, journal: Journal, admitted: float
    ) -> Attempt:
        self.activity.waits_for("call", request.live)
        result = None
        try:
            call, result = self.recorder.record(known, request, *await self._send(request))
            self.worker.gate.note_cost(ticket, call["cost"])
            await _Commit(self.worker, journal, call, ticket.reserved).store()
        finally:
            self.worker.gate.leave(self.route, result, admitted)
        return call, result

    async def _send(self, request: Request) -> tuple[Reply | Exception, float]:
        """Make the provider's call under its deadline. Return its result and its seconds."""
        result: Reply | Exception
        started, is_cut_short = time.monotonic(), False
        try:
            async with self.worker.stop.calling(request.timeout):
                result, seconds = await self._timed_call(request)
        except (TimeoutError, Stopped) as cut:
            request.live.cancel()
            result, seconds, is_cut_short = cut, time.monotonic() - started, True
        # The provider's own timeout may come first. It must not pass for an outage and be retried.
        is_late = isinstance(result, Outage) and seconds > request.timeout
        if is_late or (is_cut_short and isinstance(result, TimeoutError)):
            limit = f"{request.timeout:g} s"
            result = Rejected(f"no whole reply within {limit}; raise the model's timeout")
        return result, seconds

    async def _timed_call(self, request: Request) -> tuple[Reply | Exception, float]:
        provider = self.recorder.configured.provider
        blocking = partial(_call_blocking, provider, request)
        if inspect.iscoroutinefunction(provider.call):
            result, seconds = blocking()  # which only makes the coroutine
        elif self.on_users_thread:
            result, seconds = await self.worker.user.call(blocking)
        else:
            try:
                result, seconds = await on_thread(blocking)
            except RuntimeError as error:  # the system starts no more threads
                return Outage(f"{error}; lower the model's concurrency", billable=False), 0
        if inspect.isawaitable(result):
            started = time.monotonic()
            result = await _call_async(result)
            seconds += time.monotonic() - started
        if not isinstance(result, Reply | Exception):
            result = TypeError(f"provider {provider.name!r} returned no Reply")
        return result, seconds

    async def _from_batch(self, key: str, stored: Awaitable[Failures]) -> Attempt:
        self.activity.waits_for("batch")
        failures = await stored
        self.worker.gate.settled()
        call = await self.worker.writer.write_together(read_calls, key)
        return call, call["failure"] and (failures.get(key) or _stored_failure(call["failure"]))

    def _request(self, question: Question, journal: Journal) -> Request:
        turn, attempt = question.turn, question.attempt
        return replace(
            self.request,
            messages=question.messages,
            seed=zlib.crc32(f"{journal.key}/{turn}/{attempt}".encode()) >> 1,
            answered=len(journal.costs),
            failures=journal.failures[turn, attempt],
            oracle=self._oracle(question) if self.recorder.configured.kind == "mock" else None,
            live=LiveCall(),
        )

    def _oracle(self, question: Question) -> Oracle:
        oracle = oracle_for(self.game, question.state, self.worker.games.run_here)
        if question.tries_left is None:
            return oracle
        return replace(oracle, tries_made=question.tries_made, tries_left=question.tries_left)

    def _known(self, ticket: Ticket, question: Question, journal: Journal) -> CallFields:
        return {
            "key": ticket.key,
            "episode_key": journal.key,
            "run_key": self.worker.lease.run_key,
            "turn": question.turn,
            "attempt": question.attempt,
            "started": time.time(),
            "endpoint": self.route.endpoint,
            "previous": question.previous and vars(question.previous),
            "messages": stored_messages(question),
        }


def _stored_failure(stored: str) -> CallFailed:
    """Rebuild the failure of a batch's line, which another process collected."""
    name, _, message = stored.partition(": ")
    kinds = (BatchTooLarge, ModelUnavailable, Rejected, RowUnavailable)
    return next((kind for kind in kinds if kind.__name__ == name), Outage)(message)


def _call_blocking(provider: Provider, request: Request) -> tuple[object, float]:
    result: object
    started = time.monotonic()
    try:
        result = provider.call(request)
    except BaseException as error:
        result = as_exception(error)
    return result, time.monotonic() - started


async def _call_async(call: Awaitable[object]) -> object:
    try:
        return await call
    except BaseException as error:
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise
        return as_exception(error)


@dataclass(frozen=True)
class Recorder:
    """Turns the results of one model's calls into records: judged, redacted and priced."""

    configured: ModelConfig
    redactor: Redactor
    keeps_blocks: bool = False  # they repeat the reply, and only a conversation needs them
    watch: RowWatch | None = None

    def record(
        self, known: CallFields, request: Request, result: Reply | Exception, seconds: float
    ) -> tuple[CallFields, Reply | Exception]:
        """Return the record, and the result as judged. `known` holds the earlier fields."""
        if isinstance(result, Reply | CallFailed):
            has_answered = bool(self.watch and self.watch.has_answered)
            result = judged(request, result, has_answered=has_answered)
        if isinstance(result, Reply) and self.watch:
            if result.served_model:  # as the row's earlier ones are stored
                result = replace(result, served_model=self.redactor.data(result.served_model))
            result = self.watch.vet(result)
        call: dict[str, Any] = {**BLANK_CALL, **known, "seconds": seconds}
        if isinstance(result, Reply):
            call |= self._answer(result, seconds)
        else:
            call["failure"] = self.redactor.message(f"{type(result).__name__}: {result}")
            if isinstance(result, Rejected | ModelUnavailable) and (void := result.partial):
                call["text"] = self.redactor.reply(str(void.text))
                call["thinking"] = self.redactor.reply(str(void.thinking))
        if isinstance(result, CallFailed) and not result.billable and has_price(self.configured):
            call["cost"] = 0.0
        usage = (result.usage if isinstance(result, Reply | CallFailed) else None) or Usage()
        if priced := charge(self.configured, usage, batch=call["batch_key"] is not None):
            call |= {"cost": priced.cost, "price": priced.price}
        if isinstance(result, Outage) and (wait := result.retry_after or 0) > _LONGEST_WAIT:
            result = ModelUnavailable(f"a usage limit holds for {duration(wait)} ({result})")
        return call | vars(usage), result

    def _answer(self, reply: Reply, seconds: float) -> dict[str, Any]:
        redactor, load_seconds = self.redactor, reply.load_seconds or 0
        return {
            "seconds": max(0, seconds - load_seconds),
            "load_seconds": load_seconds,
            "text": redactor.reply(reply.text),
            "thinking": redactor.reply(reply.thinking),
            "stop_reason": reply.stop_reason,
            "sent": redactor.data(reply.sent),
            "served_model": redactor.data(reply.served_model),
            "fingerprint": redactor.data(reply.fingerprint),
            "refusal": redactor.data(reply.refusal),
            "blocks": redactor.data(reply.blocks) if self.keeps_blocks and reply.blocks else None,
        }


@dataclass
class _Commit:
    """Stores a call and settles its cost. A reply that cannot be stored yet is kept in a file."""

    worker: Worker
    journal: Journal
    call: CallFields
    reserved: float | None
    _file: Path | None = None

    async def store(self) -> None:
        slow = loop().call_later(_RESCUE_SECONDS, self._rescue)
        try:
            is_ours = await self.worker.writer.write_together(_Commit._apply, self, durable=True)
        except Exception as problem:
            self._rescue()
            if isinstance(problem, StoreFailed) and self._is_at_risk:
                raise StoreFailed(
                    f"{problem}. AN ANSWERED CALL WAS LOST, since no folder had room for it either"
                ) from None
            raise
        finally:
            slow.cancel()
        if self._file is not None:
            with suppress(OSError):
                self._file.unlink()
        if not is_ours:
            raise ClaimLost

    @property
    def _is_at_risk(self) -> bool:
        return self.call["failure"] is None and self._file is None

    @staticmethod
    def _apply(connection: sa.Connection, commits: Sequence["_Commit"]) -> list[bool]:
        held = add_calls(connection, [(one.journal, one.call) for one in commits])
        if reserved := [one.call for one in commits if one.reserved is not None]:
            settle(connection, reserved)
        return held

    def _rescue(self) -> None:
        if self._is_at_risk:
            self._file = rescue(self.call)
