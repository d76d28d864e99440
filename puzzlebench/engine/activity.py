"""What a worker's cases are waiting for, as it is stored for the live display."""

import time
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from puzzlebench.api import LiveCall

Wait = Literal["call", "batch", "back-off", "spending cap", "solver"]

MOST_LISTED = 50


@dataclass(eq=False)
class Activity:
    """One case's present step."""

    model: str  # with its condition
    level: str
    endpoint: str | None
    turn: int = 0
    progress: str = ""
    wait: Wait | None = None
    since: float = 0
    live: LiveCall = field(default_factory=LiveCall)

    def waits_for(self, wait: Wait, live: LiveCall | None = None) -> None:
        self.wait, self.since, self.live = wait, time.time(), live or LiveCall()


def snapshot(activities: list[Activity]) -> dict[str, Any]:
    """Sums by model and kind of wait, and the cases that have waited longest."""
    copies = map(replace, activities)  # the cases go on while the heartbeat's thread reads them
    waiting = sorted((one for one in copies if one.wait), key=lambda one: one.since)
    sums: dict[tuple[str, str | None], dict[str, Any]] = {}
    for one in waiting:
        first = {"model": one.model, "wait": one.wait, "since": one.since, "cases": 0, "tokens": 0}
        total = sums.setdefault((one.model, one.wait), first)
        total["cases"] += 1
        total["tokens"] += one.live.tokens
    listed = ("model", "level", "endpoint", "turn", "progress", "wait", "since")
    return {
        "sums": list(sums.values()),
        "cases": [
            {name: getattr(one, name) for name in listed} | {"tokens": one.live.tokens}
            for one in waiting[:MOST_LISTED]
        ],
    }
