"""What a model can be asked for, and how a condition's settings are fitted to that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from puzzlebench import api

Effort = Literal["minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
THREE_EFFORTS = ("low", "medium", "high")

_LEAST_BUDGET = 1024
_ANSWER_ROOM = 1024  # what a budget of our choosing leaves of the cap


@dataclass(frozen=True, kw_only=True)
class Abilities:
    thinking: Literal["never", "optional", "always"] = "optional"
    efforts: Sequence[str] = ()
    budget: Literal["never", "optional", "required"] = "never"
    temperature: Literal["never", "without thinking", "always"] = "always"  # top_p and top_k too
    output_limit: int | None = None


class ThinkingOptions(api.Options):
    """For a model whose abilities we do not know, or have wrong."""

    efforts: tuple[Effort, ...] | None = None
    always_thinks: bool | None = None


def nearest(settings: api.Settings, able: Abilities, options: ThinkingOptions) -> api.Settings:
    """Return the closest settings that the model honours, with the context size unset."""
    able = _corrected(able, options)
    cap = settings.max_tokens and min(settings.max_tokens, able.output_limit or settings.max_tokens)
    thinking, effort = settings.thinking, settings.effort
    budget = _budget(settings, able, cap)
    if able.thinking == "never" or (able.budget == "required" and budget is None):
        thinking, effort = None if thinking is None else False, None
    elif able.thinking == "always" and thinking is False:
        thinking, effort = True, "low"
    calm = thinking is False or able.thinking == "never"
    takes_temperature = able.temperature == "always" or (able.temperature != "never" and calm)
    return api.Settings(
        thinking=thinking,
        effort=None if thinking is False else _nearest_effort(effort, able.efforts),
        thinking_budget=budget,
        max_tokens=cap,
        temperature=settings.temperature if takes_temperature else None,
        top_p=settings.top_p if takes_temperature else None,
        top_k=settings.top_k if takes_temperature else None,
    )


def _corrected(able: Abilities, options: ThinkingOptions) -> Abilities:
    if options.efforts is not None:
        able = replace(able, efforts=options.efforts)
    if options.always_thinks is not None and able.thinking != "never":
        able = replace(able, thinking="always" if options.always_thinks else "optional")
    return able


def _budget(settings: api.Settings, able: Abilities, cap: int | None) -> int | None:
    room = cap or able.output_limit
    budget = settings.thinking_budget
    if budget is None and settings.thinking and able.budget == "required" and room:
        budget = room - _ANSWER_ROOM
    if budget is None or able.budget == "never" or settings.thinking is False:
        return None
    if room and room <= _LEAST_BUDGET:
        return None
    return max(_LEAST_BUDGET, min(budget, room - 1) if room else budget)


def _nearest_effort(effort: str | None, offered: Sequence[str]) -> str | None:
    """Return the closest effort on offer, or None if there is none or `effort` is unknown."""
    rank: dict[str, int] = {name: place for place, name in enumerate(EFFORTS)}
    if effort is None or effort not in rank or not offered:
        return None
    return min(offered, key=lambda name: abs(rank[name] - rank[effort]))
