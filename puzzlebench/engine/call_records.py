"""Turns the result of a call into the record that is stored: judged, redacted and priced."""

from dataclasses import dataclass
from typing import Any

from puzzlebench.api import CallFailed, ModelUnavailable, Outage, Reply, Request, Usage
from puzzlebench.engine.failures import judged
from puzzlebench.store.episodes import BLANK_CALL, CallFields
from puzzlebench.study.models import ModelConfig
from puzzlebench.study.pricing import charge, has_price
from puzzlebench.study.redaction import Redactor
from puzzlebench.study.text import duration

# A longer Retry-After is a usage limit, not a brief one.
_LONGEST_WAIT = 15 * 60


@dataclass(frozen=True)
class Recorder:
    """Makes the records of one model's calls. It keeps no state, so any thread may use it."""

    entry: ModelConfig
    redactor: Redactor
    keeps_blocks: bool = False  # they repeat the reply, and only a conversation needs them

    def record(
        self, known: CallFields, request: Request, result: Reply | Exception, seconds: float
    ) -> tuple[CallFields, Reply | Exception]:
        """The record, and the result as judged. `known` holds the fields known beforehand."""
        if isinstance(result, Reply | CallFailed):
            result = judged(request, result)
        call: dict[str, Any] = {**BLANK_CALL, **known, "seconds": seconds}
        if isinstance(result, Reply):
            call |= self._answer(result, seconds)
        else:
            call["failure"] = self.redactor.message(f"{type(result).__name__}: {result}")
        if isinstance(result, CallFailed) and not result.billable and has_price(self.entry):
            call["cost"] = 0.0
        usage = (result.usage if isinstance(result, Reply | CallFailed) else None) or Usage()
        if priced := charge(self.entry, usage, batch=call["batch_key"] is not None):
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
