"""Getting one reply: the deadline, retries and the spending cap, with every request committed."""

import random
import time
import uuid
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import tenacity

from puzzlebench.api import (
    Call,
    CallFailed,
    ModelUnavailable,
    Outage,
    Rejected,
    Reply,
    Request,
    Unreachable,
    Usage,
)
from puzzlebench.engine.stopping import CutShort, Stop, Stopped
from puzzlebench.engine.verdict import judged
from puzzlebench.store.journal import Journal
from puzzlebench.store.spending import Budget, Settlement
from puzzlebench.study.config import ModelConfig
from puzzlebench.study.pricing import charge, has_price, worst_case
from puzzlebench.study.redaction import Redactor
from puzzlebench.study.text import duration

_LONGEST_BACK_OFF = 60
# A longer Retry-After is a usage limit, not a brief one.
_LONGEST_WAIT = 15 * 60
_RETRIES_BEFORE_MOVING = 1
_CAP_POLL_SECONDS = 0.1


@dataclass(frozen=True, kw_only=True)
class Caller:
    entry: ModelConfig
    journal: Journal
    budget: Budget | None  # None if this model is outside the cap
    stop: Stop
    redactor: Redactor
    endpoint: str | None
    can_move: bool  # another endpoint could take the case

    def call(self, request: Request, turn: int, attempt: int) -> Call:
        return self._retrying(self._request, request, turn, attempt)

    @cached_property
    def _retrying(self) -> tenacity.Retrying:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Outage),
            stop=self._has_tried_enough,
            wait=_back_off,
            sleep=self.stop.sleep,
            reraise=True,
        )

    def _has_tried_enough(self, state: tenacity.RetryCallState) -> bool:
        retries = self.entry.keys.retries
        if self.can_move and isinstance(_failure(state), Unreachable):
            retries = min(retries, _RETRIES_BEFORE_MOVING)
        return state.attempt_number > retries

    def _request(self, request: Request, turn: int, attempt: int) -> Call:
        self.stop.check()
        reserved = self._reserve(request)
        if failures := self.journal.failures[turn, attempt]:
            request = replace(request, failures=failures)
        record: dict[str, Any] = {
            "key": uuid.uuid4().hex,
            "turn": turn,
            "attempt": attempt,
            "started": time.time(),
            "endpoint": self.endpoint,
            "messages": [vars(message) for message in request.messages],
        }
        clock = time.monotonic()
        try:
            try:
                result: Reply | CallFailed = self._within_deadline(request)
            except CallFailed as failure:
                result = failure
            reply = judged(request, result)
            if isinstance(reply, CallFailed):
                raise reply
        except Exception as error:
            record["seconds"] = time.monotonic() - clock
            self._commit_failure(record, error, reserved)
            if isinstance(error, Outage) and (wait := error.retry_after or 0) > _LONGEST_WAIT:
                raise ModelUnavailable(
                    f"a usage limit holds for {duration(wait)} ({error})"
                ) from None
            raise
        reply = self._storable(reply)
        record["seconds"] = max(0, time.monotonic() - clock - reply.load_seconds)
        record |= {
            "text": reply.text,
            "thinking": reply.thinking,
            "load_seconds": reply.load_seconds,
            "stop_reason": reply.stop_reason,
            "sent": reply.sent,
            "served_model": reply.served_model,
            "fingerprint": reply.fingerprint,
            "refusal": reply.refusal,
        }
        self._commit(record, reply.usage, reserved)
        return Call(reply, record["seconds"])

    def _storable(self, reply: Reply) -> Reply:
        """SDKs give None for what is empty; a provider that passes it on must not lose the call."""
        return Reply(
            text=self.redactor.reply(reply.text or ""),
            thinking=self.redactor.reply(reply.thinking or ""),
            stop_reason=reply.stop_reason,
            usage=reply.usage or Usage(),
            load_seconds=reply.load_seconds or 0,
            sent=self.redactor.data(reply.sent),
            served_model=reply.served_model,
            fingerprint=reply.fingerprint,
            refusal=reply.refusal,
        )

    def _within_deadline(self, request: Request) -> Reply:
        try:
            with self.stop.deadline(request.timeout):
                reply = self.entry.provider.call(request)
        except CutShort:
            if self.stop.abandoned:
                raise Stopped("interrupted during a call") from None
            raise Rejected(
                f"no whole reply within {request.timeout:g} s; raise the model's timeout"
            ) from None
        if not isinstance(reply, Reply):
            raise TypeError(f"provider {self.entry.provider.name!r} returned no Reply")
        return reply

    def _reserve(self, request: Request) -> float:
        if self.budget is None:
            return 0
        amount = worst_case(self.entry, request.messages, request.settings)
        while not self.budget.reserve(amount):
            self.stop.sleep(_CAP_POLL_SECONDS)
        return amount

    def _commit_failure(self, record: dict[str, Any], error: Exception, reserved: float) -> None:
        record["failure"] = self.redactor.message(f"{type(error).__name__}: {error}")
        usage = error.usage if isinstance(error, CallFailed) else None
        if isinstance(error, CallFailed) and not error.billable and has_price(self.entry):
            record["cost"] = 0.0
        self._commit(record, usage or Usage(), reserved)

    def _commit(self, record: dict[str, Any], usage: Usage, reserved: float) -> None:
        record |= vars(usage)
        if priced := charge(self.entry, usage):
            record |= {"cost": priced.cost, "price": priced.price}
        settlement = None
        if self.budget is not None:
            settlement = Settlement(self.budget, reserved, record.get("cost"))
        self.journal.commit(record, settlement)


def _failure(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _back_off(state: tenacity.RetryCallState) -> float:
    asked: float | None = getattr(_failure(state), "retry_after", None)
    wait = min(2.0 ** (state.attempt_number - 1), _LONGEST_BACK_OFF) if asked is None else asked
    return wait * random.uniform(1, 1.25)  # so that workers do not all return at once
