"""The metrics and columns that every game gets: success, and what the calls were like."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from puzzlebench.api import Column, Metrics, Reply, Turn, without_thinking

# Below these a model has only opened and closed its thinking.
_LEAST_THINKING_TOKENS = 16
_LEAST_THINKING_CHARACTERS = 60


def usage_metrics(turns: Sequence[Turn[Any]], cost: float | None) -> Metrics:
    calls = [call for turn in turns for call in turn.calls]
    replies = [call.reply for call in calls]
    stops = [reply.stop_reason for reply in replies]
    read = sum(turn.answer is not None and not turn.fallback for turn in turns)
    read += sum(len(turn.tries or ()) for turn in turns)
    return {
        "calls": len(calls),
        "fallback_turns": sum(turn.fallback for turn in turns),
        "unreadable_calls": len(calls) - read,
        "cap_hits": stops.count("cap"),
        "refusals": stops.count("refusal"),
        "loops": stops.count("loop"),
        "thinking_calls": sum(map(_thought, replies)),
        **{
            name: known_sum(getattr(reply.usage, name) for reply in replies)
            for name in ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens")
        },
        "seconds": known_sum(None if call.batched else call.seconds for call in calls),
        "cost": cost,
    }


def known_sum(values: Iterable[float | None]) -> float | None:
    """None if any part is unknown: a partial sum would pass for the whole."""
    total: float = 0
    for value in values:
        if value is None:
            return None
        total += value
    return total


def _thought(reply: Reply) -> bool:
    inline = len(reply.text) - len(without_thinking(reply.text))
    return (
        len(reply.thinking) + inline >= _LEAST_THINKING_CHARACTERS
        or (reply.usage.reasoning_tokens or 0) >= _LEAST_THINKING_TOKENS
    )


SOLVED = Column(
    name="solved",
    label="Solved",
    description="The share of levels solved.",
    kind="rate",
    better="higher",
    role="rank",
    digits=0,
    brief=True,
)


def usage_columns(*, falls_back: bool = True) -> list[Column]:
    """In a game with no fallback, a rate of 0% would suggest that every reply was readable."""
    fallback = _rate(
        "fallback_rate",
        "Fallback",
        "Turns in which no reply could be read, so that the game played its fallback.",
        ("fallback_turns", "turns"),
        brief=True,
    )
    return [
        *([fallback] if falls_back else []),
        _rate(
            "cap_rate",
            "Cap hit",
            "Calls cut off by the token cap.",
            ("cap_hits", "calls"),
            brief=True,
        ),
        _rate(
            "unreadable_rate",
            "Unreadable",
            "Calls from which no answer could be read.",
            ("unreadable_calls", "calls"),
            brief=not falls_back,
        ),
        _rate("refusal_rate", "Refused", "Calls that the model declined.", ("refusals", "calls")),
        _rate("loop_rate", "Looped", "Calls stopped for repeating a token.", ("loops", "calls")),
        _tokens("tokens_per_call", "a call", "calls"),
        _tokens("tokens_per_turn", "a turn", "turns"),
        _tokens("tokens_per_level", "a level", None),
        _seconds("seconds_per_turn", "a turn", "turns"),
        replace(_seconds("seconds_per_level", "a level", None), brief=True),
        Column(
            name="wall_time",
            label="Wall time",
            description="Time spent waiting for answered calls, over all episodes.",
            kind="total",
            metric="seconds",
            unit="seconds",
        ),
        Column(
            name="cost_per_level",
            label="Cost a level",
            description="Every request at list price, retries included. n/a if local or unpriced.",
            metric="cost",
            unit="usd",
            digits=4,
            better="lower",
            brief=True,
        ),
        Column(
            name="cost",
            label="Cost",
            description="The cost of all finished episodes. n/a if local or unpriced.",
            kind="total",
            unit="usd",
            digits=2,
        ),
    ]


def _rate(
    name: str, label: str, description: str, ratio: tuple[str, str], *, brief: bool = False
) -> Column:
    return Column(
        name=name,
        label=label,
        description=description,
        kind="rate",
        metric=ratio[0],
        per=ratio[1],
        better="lower",
        digits=0,
        brief=brief,
    )


def _tokens(name: str, each: str, per: str | None) -> Column:
    return Column(
        name=name,
        label=f"Tokens {each}",
        description=f"Output tokens {each}, thinking and retries included.",
        metric="output_tokens",
        per=per,
        digits=0,
    )


def _seconds(name: str, each: str, per: str | None) -> Column:
    return Column(
        name=name,
        label=f"Time {each}",
        description=f"The wait for replies {each}, retries included. Compare only within a route.",
        metric="seconds",
        per=per,
        unit="seconds",
    )
