"""Decides, for every provider, whether what came back is the model's own doing.

A provider reports what the server said. Some of its replies are really the server's fault, and
some of its failures are the model's own, or will never pass however often they are retried.
"""

import math
import re
from dataclasses import replace
from typing import Any

from puzzlebench.api import (
    AssistantMessage,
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
from puzzlebench.study.raw import output_caps

# A reply that stops for its length with less than this share of the cap was not cut by the cap.
_FAR_BELOW_CAP = 0.75
_SLACK_TOKENS = 16  # servers count a few special tokens in different ways
_LONGEST_LABEL = 2000  # characters


def judged(request: Request, result: Reply | CallFailed) -> Reply | CallFailed:
    """The reply to store and score, or the failure that it really is. Never raises."""
    usage = _believable(result.usage)
    if isinstance(result, CallFailed):
        result = by_cause(request, result, usage)
        if isinstance(result, CallFailed):
            return result
    reply = _tidied(result, usage)
    return _silently_truncated(request, usage) or _servers_fault(request, reply) or reply


def _believable(reported: object) -> Usage:
    """The counts without those that cannot be true."""
    usage = reported.cleaned() if isinstance(reported, Usage) else Usage()
    if usage.input_tokens == 0 and not usage.output_tokens:  # a server that counted nothing
        return Usage()
    if (usage.cached_tokens or 0) + (usage.cache_write_tokens or 0) > _or_unbounded(
        usage.input_tokens
    ):
        usage = replace(usage, cached_tokens=None, cache_write_tokens=None)
    if (usage.reasoning_tokens or 0) > _or_unbounded(usage.output_tokens):
        usage = replace(usage, reasoning_tokens=None)
    return usage


def _or_unbounded(count: int | None) -> float:
    return math.inf if count is None else count


def _tidied(reply: Reply, usage: Usage) -> Reply:
    text, thinking = str(reply.text or ""), str(reply.thinking or "")
    # Some servers copy thinking that the cap cut off into the text, where it reads as an answer.
    if reply.stop_reason == "cap" and thinking and thinking.strip().startswith(text.strip()):
        text = ""
    labels: dict[str, Any] = {
        name: str(value)[:_LONGEST_LABEL] if (value := getattr(reply, name)) else None
        for name in ("served_model", "fingerprint", "refusal")
    }
    return replace(reply, text=text, thinking=thinking, usage=usage, **labels)


def _servers_fault(request: Request, reply: Reply) -> CallFailed | None:
    usage = reply.usage
    has_text, has_thinking = bool(reply.text.strip()), bool(reply.thinking.strip())
    is_blank = not (has_text or has_thinking or usage.output_tokens)
    if reply.stop_reason == "done":
        is_scripted = request.oracle is not None and usage.input_tokens is not None
        if is_blank and not (is_scripted or request.facts.details.get("in_process")):
            return Outage("the server sent an empty reply and counted no tokens", usage=usage)
        if has_thinking and not has_text and request.settings.thinking is False:
            return Rejected(
                "thinking was off, yet the whole reply came as reasoning; "
                "check the server's reasoning parser",
                usage=usage,
            )
    if reply.stop_reason == "cap":
        if is_blank and (request.settings.max_tokens or usage.output_tokens == 0):
            return Rejected(
                "the server generated no token; its context may be smaller than the prompt, "
                "so raise it",
                usage=usage,
            )
        return _outgrown(request, usage) or _servers_limit(request, usage)
    return None


def _silently_truncated(request: Request, usage: Usage) -> CallFailed | None:
    """The failure for a conversation whose first messages the server dropped to make it fit.

    A server that tells its context refuses what does not fit. Of another, only the count can tell.
    """
    replies = [one for one in request.messages if isinstance(one, AssistantMessage)]
    before, now = replies[-1].input_tokens if replies else None, usage.input_tokens
    if request.settings.context or request.facts.context or not (before and now and now < before):
        return None
    return Rejected(
        f"the conversation has outgrown the server's context: it grew, but the server read only "
        f"{now:,} tokens of it, after {before:,} in the call before; raise the server's context",
        usage=usage,
    )


def _outgrown(request: Request, usage: Usage) -> CallFailed | None:
    """The failure for a reply that was cut because earlier replies had filled the context."""
    context = request.settings.context or request.facts.context
    output, cap = usage.output_tokens or 0, request.settings.max_tokens or math.inf
    converses = any(isinstance(message, AssistantMessage) for message in request.messages)
    if not (converses and _fills(context, usage) and output < cap - _SLACK_TOKENS):
        return None
    return Rejected(
        f"the conversation has outgrown the context of {context:,} tokens; raise the context",
        usage=usage,
    )


def _servers_limit(request: Request, usage: Usage) -> CallFailed | None:
    """The failure for a reply that the server's own limit cut, before our cap could."""
    output, cap = usage.output_tokens, request.settings.max_tokens
    if (request.asked or request.settings).context or not cap or not output:
        return None
    limit = min([cap, *output_caps(request.model.raw)])
    context = request.settings.context or request.facts.context
    is_full = _fills(context, usage)
    is_far_below = output < limit * _FAR_BELOW_CAP
    # A context that the provider chose is recorded with the row, so a near miss is on record too.
    is_cut = (is_full and is_far_below) if request.settings.context else (is_full or is_far_below)
    if not is_cut or output >= limit - _SLACK_TOKENS:
        return None
    size = f" of {context:,}" if context else ""
    owner = "condition" if request.settings.context else "server"
    return Rejected(
        f"the server's limit cut the reply at {output:,} tokens, below the cap of {limit:,.0f}; "
        f"raise the {owner}'s context{size}, or set the model's output_limit to what fits",
        usage=usage,
    )


def _fills(context: int | None, usage: Usage) -> bool:
    used = (usage.input_tokens or 0) + (usage.output_tokens or 0)
    return bool(context and used >= context - _SLACK_TOKENS)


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
