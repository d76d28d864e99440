"""Finds the cause of a failed call in the server's words, where its status code misleads."""

import re
from dataclasses import replace

from puzzlebench.api import (
    CallFailed,
    ModelUnavailable,
    Outage,
    Rejected,
    Reply,
    Request,
    Throttled,
    Unreachable,
    Usage,
)

_KINDS = (Throttled, Unreachable, Outage, ModelUnavailable, Rejected)
_LONGEST_SEARCH = 20_000  # characters


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_LOOP = _any_of("repeat limit reached", "repeating the same chunk")
_LIMIT = _any_of("quota", "limit", "exhausted", "allowance", "allocation")
_BY_THE_DAY = _any_of(r"per.?(day|week|month)", r"daily|weekly|monthly", r"\b[RT]PD\b", r"/day\b")
_BY_THE_MINUTE = _any_of(r"per.?(min|sec)", r"\b[RT]PM\b", r"/min")
# An id names the quota that ran out, where a sentence may only mention one.
_DAILY_QUOTA_ID = re.compile(r"[a-z]PerDay")
_TOO_LONG = _any_of(
    r"exceeds?_context|context_length_exceeded|maximum context|max_model_len",
    r"(exceed|longer than|larger than|not fit|too (long|large) for)[^.]{0,60}context",
    r"(prompt|input) (is )?(too long|longer than)",
    r"input token count[^.]{0,30}exceeds",
    r"context (length|window) (is |was )?exceeded",
)
# llama.cpp's slots can share one context, which several calls then fill together.
_SHARED_CONTEXT_FULL = _any_of("context size has been exceeded")
_CAP = r"max_?(new_|completion_|output_?)?tokens"
_NAMES_CAP = _any_of(_CAP, r"(in|for) the (completion|output)", r"\d output tokens")
_CAP_TOO_LARGE = _any_of(
    _CAP + r"[^.]{0,60}(too (large|high|big)|>|<=|exceed|(greater|less|larger) than|at most|range)",
    r"range of " + _CAP,
)
# It comes as a rate limit, but this one request is above the whole allowance of a minute.
_ABOVE_THE_RATE = _any_of(r"request too large.{0,200}per min")
_NO_MEMORY = _any_of(r"requires more (system|gpu) memory")
_BAD_SETTING = _any_of(
    r"(unsupported|unknown|unrecognized)[ _](parameter|value|request argument)",
    r"extra inputs are not permitted",
)


def by_cause(request: Request, failure: CallFailed, usage: Usage) -> Reply | CallFailed:
    """The failure as the kind that its cause calls for, or a reply if the model looped."""
    said = f"{failure} {failure.body}"[:_LONGEST_SEARCH]
    if _LOOP.search(said):
        reply = failure.partial if isinstance(failure.partial, Reply) else Reply(text="")
        return replace(reply, stop_reason="loop")
    kind, remedy = _lasting_fault(request, failure, said) or (None, None)
    if kind is None and usage == (failure.usage or Usage()):
        return failure
    kind = kind or next((one for one in _KINDS if isinstance(failure, one)), CallFailed)
    return kind(
        f"{remedy} ({failure})" if remedy else str(failure),
        billable=failure.billable,
        usage=usage,
        retry_after=failure.retry_after,
    )


def _lasting_fault(
    request: Request, failure: CallFailed, said: str
) -> tuple[type[CallFailed], str] | None:
    """The kind and the remedy for a fault that a plain retry will not mend."""
    if isinstance(failure, ModelUnavailable | Unreachable):
        return None
    # The other levels' conversations may well be shorter.
    has_history = any(message.role == "assistant" for message in request.messages)
    if _ABOVE_THE_RATE.search(said):
        return Rejected if has_history else ModelUnavailable, (
            "one request is above the account's rate limit; "
            "raise that, or set the model's output_limit"
        )
    if isinstance(failure, Outage) and _is_daily_quota(said):
        return ModelUnavailable, "the day's quota is used up; raise it, or run again once it resets"
    if isinstance(failure, Throttled):
        return None
    if fault := _too_large(said, has_history):
        return fault
    if isinstance(failure, Rejected) and _BAD_SETTING.search(said):
        return ModelUnavailable, "the server refuses a setting; change the condition or the model"
    return None


def _too_large(said: str, has_history: bool) -> tuple[type[CallFailed], str] | None:
    if _NO_MEMORY.search(said):
        return ModelUnavailable, "the server has too little memory; lower the context, or free some"
    if _SHARED_CONTEXT_FULL.search(said):
        return Throttled, "the server's context is full; raise it, or lower the model's concurrency"
    if _TOO_LONG.search(said):
        if has_history:
            return Rejected, "the conversation has outgrown the context; raise the context"
        if not _NAMES_CAP.search(said):
            return Rejected, "the prompt does not fit the server's context; raise the context"
        return ModelUnavailable, (
            "the server's context is smaller than the prompt and the cap; "
            "raise it, or set the model's output_limit"
        )
    if _CAP_TOO_LARGE.search(said):
        return ModelUnavailable, "the cap is above the server's limit; set the model's output_limit"
    return None


def _is_daily_quota(said: str) -> bool:
    in_words = _LIMIT.search(said) and _BY_THE_DAY.search(said) and not _BY_THE_MINUTE.search(said)
    return bool(in_words or _DAILY_QUOTA_ID.search(said))
