"""How long a run takes, given how many of its calls can be in flight at once."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from puzzlebench.engine.estimate.amounts import Span
from puzzlebench.engine.lanes import Lane, capacity


@dataclass(frozen=True)
class Work:
    lane: Lane
    cases: int
    seconds: Span  # of their calls, one after another


def _at_once(lanes: Collection[Lane], workers: int) -> float:
    """The most calls that these lanes can have in flight together."""
    limits = {lane.model: lane.concurrency or math.inf for lane in lanes}
    slots = capacity(endpoint for lane in lanes for endpoint in lane.endpoints)
    return min(
        sum(limits.values()),
        slots if all(lane.endpoints for lane in lanes) else math.inf,
        workers if all(lane.alone for lane in lanes) else math.inf,
    )


def wall_time(work: Sequence[Work], workers: int) -> Span:
    """The time of the slowest group of cases that share a model, endpoints or the workers."""
    lanes = {one.lane for one in work}
    pools = [set(lane.endpoints) for lane in lanes]
    groups = [
        *([one] for one in work),
        *([one for one in work if one.lane.model == lane.model] for lane in lanes),
        *(
            [one for one in work if one.lane.endpoints and set(one.lane.endpoints) <= pool]
            for pool in (*pools, set().union(*pools))
        ),
        [one for one in work if one.lane.alone],
    ]
    times = [_time(group, workers) for group in groups if group] or [Span()]
    return Span(max(time.low for time in times), max(time.high for time in times))


def _time(group: Sequence[Work], workers: int) -> Span:
    # The calls of one case follow each other, however many could be in flight.
    width = min(_at_once({one.lane for one in group}, workers), sum(one.cases for one in group))
    total = sum((one.seconds for one in group), Span())
    return Span(total.low / width, total.high / width)
