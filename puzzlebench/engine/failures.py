"""Decides, for every provider, whether what came back is the model's own doing.

A provider reports what the server said. Some of its replies are really the server's fault. Some of
its failures are the model's own, and some will never pass however often they are retried: their
cause, found in the server's words where its status misleads, decides how much of the run stops.
"""

import math
import re
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from puzzlebench.api import (
    AssistantMessage,
    CallFailed,
    ImageMessage,
    ModelUnavailable,
    Outage,
    Rejected,
    Reply,
    Request,
    RowUnavailable,
    StopReason,
    Throttled,
    Unreachable,
    Usage,
    rough_tokens,
)
from puzzlebench.study.raw import output_caps


def judged(
    request: Request, result: Reply | CallFailed, *, has_answered: bool = False
) -> Reply | CallFailed:
    """Return the reply to store and score, or the failure that it really is. Never raises.

    `has_answered`: an earlier reply in this row came to its end, so its server can give one.
    """
    usage = _believable(result.usage)
    if isinstance(result, CallFailed):
        result = _by_cause(request, result, usage)
        if isinstance(result, CallFailed):
            return result
    reply = _tidied(result, usage)
    fault = (
        _truncated_history(request, reply)
        or _dropped_picture(request, reply)
        or _missing_answer(request, reply, has_answered)
        or _cut_by_server(request, reply)
    )
    if fault:
        fault.usage, fault.partial = usage, reply
    return fault or reply


def _has_history(request: Request) -> bool:
    return any(message.role == "assistant" for message in request.messages)


def _has_picture(request: Request) -> bool:
    return any(isinstance(one, ImageMessage) and one.images for one in request.messages)


def _text_tokens(request: Request) -> int:
    return sum(rough_tokens(message.text) for message in request.messages)


# Replies that are the server's fault

_LONGEST_LABEL = 2000  # characters
# A reply that stops for its length with less than this share of the cap was not cut by the cap.
_FAR_BELOW_CAP = 0.75
_SLACK_TOKENS = 16  # servers count a few special tokens in different ways
# What a server counts for a text, over `rough_tokens`. A picture of a board adds 100 or more.
_FEWEST_OVER_ROUGH, _MOST_OVER_ROUGH, _TEMPLATE_TOKENS = 0.7, 1.15, 50


def _believable(reported: object) -> Usage:
    """Drop the counts that cannot be true."""
    usage = reported.cleaned() if isinstance(reported, Usage) else Usage()
    if usage.input_tokens == 0 and not usage.output_tokens:  # a server that counted nothing
        return Usage()
    cached = (usage.cached_tokens or 0) + (usage.cache_write_tokens or 0)
    if usage.input_tokens is not None and cached > usage.input_tokens:
        usage = replace(usage, cached_tokens=None, cache_write_tokens=None)
    if usage.output_tokens is not None and (usage.reasoning_tokens or 0) > usage.output_tokens:
        usage = replace(usage, reasoning_tokens=None)
    return usage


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


def _truncated_history(request: Request, reply: Reply) -> CallFailed | None:
    """Find out a server that dropped a conversation's first messages to make it fit.

    A server that tells its context refuses what does not fit. Of another, only the count can tell.
    """
    replies = [one for one in request.messages if isinstance(one, AssistantMessage)]
    before, now = replies[-1].input_tokens if replies else None, reply.usage.input_tokens
    if request.settings.context or request.facts.context or not (before and now and now < before):
        return None
    return Rejected(
        f"the conversation has outgrown the server's context: it grew, but the server read only "
        f"{now:,} tokens of it, after {before:,} in the call before; raise the server's context"
    )


def _dropped_picture(request: Request, reply: Reply) -> CallFailed | None:
    """Find out a server that dropped the picture: it counts just what the text comes to."""
    counted = reply.usage.input_tokens
    if not counted or request.facts.vision or request.oracle or not _has_picture(request):
        return None
    text = _text_tokens(request)
    if not _FEWEST_OVER_ROUGH * text <= counted <= _MOST_OVER_ROUGH * text + _TEMPLATE_TOKENS:
        return None
    return RowUnavailable(
        f"the server dropped the picture: it counted {counted:,} input tokens, as for the text "
        "alone; leave this condition out, or give the model vision = true if it does see images"
    )


def _missing_answer(request: Request, reply: Reply, has_answered: bool) -> CallFailed | None:
    """Find out a reply with no text that the server lost, or filed as reasoning."""
    if reply.stop_reason != "done" or reply.text.strip():
        return None
    usage, is_in_process = reply.usage, request.facts.details.get("in_process")
    if not reply.thinking.strip():
        is_scripted = request.oracle is not None and usage.input_tokens is not None
        if usage.output_tokens or is_scripted or is_in_process:
            return None
        return Outage("the server sent an empty reply and counted no tokens")
    if reply.blocks or is_in_process:  # no server's parser took it apart
        return None
    if request.settings.thinking is False:
        return Rejected(
            "thinking was off, yet the whole reply came as reasoning; "
            "check the server's reasoning parser"
        )
    # A model may now and then stop without an answer. One that has never given any was misread.
    if has_answered or request.oracle:
        return None
    remedy = "check the server's reasoning parser"
    if "chat_template_kwargs" in reply.sent:
        remedy = (
            "if the model's chat template has another switch than enable_thinking, as DeepSeek's "
            f'and Granite\'s have, give the model template_switch = "thinking"; else {remedy}'
        )
    return Rejected(f"the whole reply came as reasoning, with no answer after it; {remedy}")


def _cut_by_server(request: Request, reply: Reply) -> CallFailed | None:
    """Find out a reply that the server's context or its own limit cut, before our cap could."""
    if reply.stop_reason != "cap":
        return None
    usage, cap = reply.usage, request.settings.max_tokens
    output = usage.output_tokens or 0
    is_blank = not (reply.text.strip() or reply.thinking.strip() or output)
    if is_blank and (cap or usage.output_tokens == 0):
        return Rejected(
            "the server generated no token; its context may be smaller than the prompt, so raise it"
        )
    context = request.settings.context or request.facts.context
    is_full = bool(context and (usage.input_tokens or 0) + output >= context - _SLACK_TOKENS)
    converses = any(isinstance(message, AssistantMessage) for message in request.messages)
    if converses and is_full and output < (cap or math.inf) - _SLACK_TOKENS:
        return Rejected(
            f"the conversation has outgrown the context of {context:,} tokens; raise the context"
        )
    if (request.asked or request.settings).context or not cap or not output:
        return None
    limit = min([cap, *output_caps(request.model.raw)])
    is_far_below = output < limit * _FAR_BELOW_CAP
    # A context that the provider chose is recorded with the row, so a near miss is on record too.
    is_cut = (is_full and is_far_below) if request.settings.context else (is_full or is_far_below)
    if not is_cut or output >= limit - _SLACK_TOKENS:
        return None
    size = f" of {context:,}" if context else ""
    owner = "condition" if request.settings.context else "server"
    return Rejected(
        f"the server's limit cut the reply at {output:,} tokens, below the cap of {limit:,.0f}; "
        f"raise the {owner}'s context{size}, or set the model's output_limit to what fits"
    )


# The causes of failures

Cause = tuple[type[CallFailed], str]  # the kind of failure that it calls for, and the remedy


class Overfull(Throttled):
    """The server took more calls than it has room for, and so dropped them part-way."""


_KINDS = (Overfull, Throttled, Unreachable, Outage, ModelUnavailable, RowUnavailable, Rejected)
_LONGEST_SEARCH = 20_000  # characters


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# Errors by which a server gives up on what the model wrote. They may quote it, so they come first.
_MODELS_OWN: dict[StopReason, re.Pattern[str]] = {
    "garbled": _any_of(
        r"failed to parse input at pos|output that does not match the expected",
        r"tokens remaining in message header|while expecting start token",
        r"error parsing tool call|output_parse_failed|tool_use_failed",
    ),
    "loop": _any_of("repeat limit reached", "repeating the same chunk"),
}
_LIMIT = _any_of("quota", "limit", "exhausted", "allowance", "allocation")
_BY_THE_DAY = _any_of(r"per.?(day|week|month)", r"daily|weekly|monthly", r"\b[RT]PD\b", r"/day\b")
_BY_THE_MINUTE = _any_of(r"per.?(min|sec)", r"\b[RT]PM\b", r"/min")
# An id names the quota that ran out, where a sentence may only mention one.
_DAILY_QUOTA_ID = re.compile(r"[a-z]PerDay")
# It comes as a rate limit, but this one request is above the whole allowance of a minute.
_ABOVE_THE_RATE = _any_of(r"request too large.{0,200}per min")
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
_NO_MEMORY = _any_of(r"requires more (system|gpu) memory")
_PICTURE = _any_of(r"(?<![\w-])(image|vision|multi.?modal)")  # but not inside a model's name
_UNSUPPORTED = _any_of("support", "not (a|enabled|allowed|capable)", "missing", "cannot")
_POLICY = _any_of("policy", "content.?filter", "safety", "moderation")
_BAD_SETTING = _any_of(
    r"(unsupported|unknown|unrecognized)[ _](parameter|value|request argument)",
    r"extra inputs are not permitted",
)


def _by_cause(request: Request, failure: CallFailed, usage: Usage) -> Reply | CallFailed:
    """Return the failure as the kind that its cause calls for, or as the model's own reply."""
    said = f"{failure} {failure.body}"[:_LONGEST_SEARCH]
    partial = failure.partial if isinstance(failure.partial, Reply) else None
    for stop_reason, words in _MODELS_OWN.items():
        if words.search(said):
            return replace(partial or Reply(text=""), stop_reason=stop_reason)
    kind, remedy = _cause(request, failure, said) or (None, None)
    if kind is None and usage == (failure.usage or Usage()):
        return failure
    kind = kind or next((one for one in _KINDS if isinstance(failure, one)), CallFailed)
    return kind(
        f"{remedy} ({failure.http_error or failure})" if remedy else str(failure),
        billable=failure.billable,
        usage=usage,
        retry_after=failure.retry_after,
        partial=partial,
    )


def _cause(request: Request, failure: CallFailed, said: str) -> Cause | None:
    """Find a fault that a plain retry will not mend."""
    if isinstance(failure, ModelUnavailable) and failure.status == HTTPStatus.NOT_FOUND:
        return _refused_picture(request, failure, said)  # a router has no route for it
    if isinstance(failure, ModelUnavailable | RowUnavailable | Unreachable):
        return None
    if _ABOVE_THE_RATE.search(said):
        # The other levels' conversations may well be shorter.
        return Rejected if _has_history(request) else RowUnavailable, (
            "one request is above the account's rate limit; "
            "raise that, or set the model's output_limit"
        )
    if isinstance(failure, Outage) and _is_daily_quota(said):
        return ModelUnavailable, "the day's quota is used up; raise it, or run again once it resets"
    if isinstance(failure, Throttled):
        return None
    if cause := _too_large(request, failure, said) or _refused_picture(request, failure, said):
        return cause
    if isinstance(failure, Rejected) and _BAD_SETTING.search(said):
        return RowUnavailable, "the server refuses a setting; change the condition or the model"
    return None


def _is_daily_quota(said: str) -> bool:
    in_words = _LIMIT.search(said) and _BY_THE_DAY.search(said) and not _BY_THE_MINUTE.search(said)
    return bool(in_words or _DAILY_QUOTA_ID.search(said))


def _too_large(request: Request, failure: CallFailed, said: str) -> Cause | None:
    if _NO_MEMORY.search(said):  # the context is the condition's
        return RowUnavailable, "the server has too little memory; lower the context, or free some"
    if _SHARED_CONTEXT_FULL.search(said):
        return Overfull, "the server's context is full; raise it, or lower the model's concurrency"
    is_too_long = _TOO_LONG.search(said)
    if is_too_long and _has_history(request):
        return Rejected, "the conversation has outgrown the context; raise the context"
    if (is_too_long and _NAMES_CAP.search(said)) or _numbers_blame_cap(request, failure):
        return RowUnavailable, (
            "the server's context is smaller than the prompt and the cap; "
            "raise it, or set the model's output_limit"
        )
    if is_too_long:
        return Rejected, "the prompt does not fit the server's context; raise the context"
    if _CAP_TOO_LARGE.search(said):
        return RowUnavailable, "the cap is above the server's limit; set the model's output_limit"
    return None


def _numbers_blame_cap(request: Request, failure: CallFailed) -> bool:
    """Tell, however a refusal is worded, that it is of a prompt that would fit with a lower cap."""
    cap, context = request.settings.max_tokens, request.facts.context
    if not (cap and failure.status and isinstance(failure, Rejected)) or _has_history(request):
        return False
    prompt = _text_tokens(request)
    if context:
        return prompt * _MOST_OVER_ROUGH < context < prompt + cap
    quoted = re.findall(r"\d+", str(failure).replace(",", ""))
    return cap > prompt and cap != failure.status and str(cap) in quoted


def _refused_picture(request: Request, failure: CallFailed, said: str) -> Cause | None:
    if not _has_picture(request) or _POLICY.search(said):
        return None
    if isinstance(failure, Rejected):
        # In whatever words: every level's first request is like this one.
        is_refused = bool(failure.status and (_PICTURE.search(said) or not request.answered))
    else:
        is_refused = bool(_PICTURE.search(said) and _UNSUPPORTED.search(said))
    remedy = "the server refuses a request with an image; leave this condition out"
    return (RowUnavailable, remedy) if is_refused else None
