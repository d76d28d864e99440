"""Levels of effort, as every vendor names them."""

from collections.abc import Sequence
from typing import Literal, get_args

Effort = Literal["minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
THREE_EFFORTS: tuple[Effort, ...] = ("low", "medium", "high")


def nearest_effort(effort: str | None, offered: Sequence[str]) -> str | None:
    """None if there is no choice to make, or `effort` is not a level at all."""
    rank: dict[str, int] = {name: place for place, name in enumerate(EFFORTS)}
    if effort is None or effort not in rank or not offered:
        return None
    return min(offered, key=lambda name: abs(rank[name] - rank[effort]))
