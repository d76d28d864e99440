"""Forecasts the likely calls, tokens and cost of some cases, and how long a run of them takes.

A range comes from the row's finished episodes on that tier. With none, it is a broad guess.
"""

import math
import statistics
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from scipy.special import stdtrit

from puzzlebench.api import Settings, Usage
from puzzlebench.engine.dispatch import Lane, capacity
from puzzlebench.estimate.past_runs import Sample
from puzzlebench.estimate.remainder import UNKNOWN, Amounts, Remainder, Span, exactly
from puzzlebench.study.models import ModelConfig
from puzzlebench.study.pricing import charge

_COVERAGE = 0.95
_FEW = 5  # with fewer episodes than this, their spread says little
_BYTES_A_TOKEN = Span(2, 5)
_PLAIN_REPLY = Span(30, 1000)  # tokens, with thinking off
_UNCAPPED_REPLY = 32_000
_LEAST_THINKING = 0.05  # of the cap
_SECONDS_A_TOKEN = Span(1 / 150, 1 / 20)


@dataclass(frozen=True)
class Forecaster:
    """Forecasts the cases of one row on one tier."""

    configured: ModelConfig
    settings: Settings
    on_this_tier: Sequence[Sample]
    on_any_tier: Sequence[Sample]
    tokens_a_second: float | None  # as `puzzlebench probe` measured

    @property
    def samples(self) -> Sequence[Sample]:
        return self.on_this_tier or self.on_any_tier

    def likely(self, cases: Sequence[Remainder]) -> Amounts:
        if self.on_this_tier:
            return self._measured(cases)
        guess = lru_cache(maxsize=None)(self._guessed)
        reply, seconds = self._reply(), self._seconds_a_call()
        return sum((guess(case, reply, seconds) for case in cases), Amounts())

    def _measured(self, cases: Sequence[Remainder]) -> Amounts:
        samples = self.on_this_tier
        mean = statistics.fmean(sample.calls for sample in samples)
        # In whole episodes: one that is half played counts as a half.
        left = sum(min(max(1, mean - case.paid), case.most_calls) for case in cases) / mean
        calls = _sum_of(left, [sample.calls for sample in samples])
        calls = Span(max(calls.low, sum(not case.is_in_batch for case in cases)), calls.high)
        counted = [one for one in samples if None not in (one.input_tokens, one.output_tokens)]
        tokens = [
            one.calls * ((one.input_tokens or 0) + (one.output_tokens or 0)) for one in counted
        ]
        costs = [(one.calls, self._cost(one.usage)) for one in counted]
        timed = [one.calls * one.seconds for one in samples if one.seconds is not None]
        return Amounts(
            calls,
            _sum_of(left, tokens),
            _sum_of(left, [count * cost for count, cost in costs if cost is not None]),
            _sum_of(left, timed) if timed else calls * self._seconds_a_call(),
        )

    def _guessed(self, case: Remainder, reply: Span, seconds: Span) -> Amounts:
        """Guess a range from one short call to a long one for every turn and try."""
        least = [(case.prompt / _BYTES_A_TOKEN.high, reply.low)] * (not case.is_in_batch)
        most = [(prompt, reply.high) for prompt in _long_prompts(case, reply.high)] or least
        calls = Span(len(least), len(most))
        tokens = Span(*(sum(map(sum, sizes)) for sizes in (least, most)))
        dollars = Span(*(self._total_cost(sizes) for sizes in (least, most)))
        if case.turns is None:
            calls, tokens, dollars = calls + UNKNOWN, tokens + UNKNOWN, dollars + UNKNOWN
        return Amounts(calls, tokens, dollars, calls * seconds)

    def _reply(self) -> Span:
        """Return the output tokens of one call."""
        cap = self.settings.max_tokens or _UNCAPPED_REPLY
        if seen := [one.output_tokens for one in self.samples if one.output_tokens is not None]:
            return _around(statistics.fmean(seen)).at_most(cap)
        if self.settings.thinking is False:
            return _PLAIN_REPLY.at_most(cap)
        return Span(cap * _LEAST_THINKING, cap)

    def _seconds_a_call(self) -> Span:
        if seen := [one.seconds for one in self.samples if one.seconds is not None]:
            return _around(statistics.fmean(seen))
        speed = self.tokens_a_second
        return self._reply() * (exactly(1 / speed) if speed else _SECONDS_A_TOKEN)

    def _total_cost(self, calls: Sequence[tuple[float, float]]) -> float:
        if not calls:
            return 0
        prompt, reply = (round(statistics.fmean(sizes)) for sizes in zip(*calls, strict=True))
        return len(calls) * (self._cost(Usage(input_tokens=prompt, output_tokens=reply)) or 0)

    def _cost(self, usage: Usage) -> float | None:
        """Price it as of today, and not as the stored calls were priced."""
        priced = charge(self.configured, usage, batch=self.configured.keys.batch)
        return priced.cost if priced else None


def _long_prompts(case: Remainder, reply: float) -> Iterator[float]:
    dense = _BYTES_A_TOKEN.low
    return (size / dense for size in case.prompts(1 + case.tries, reply * dense))


def _around(value: float) -> Span:
    return Span(value / 2, value * 2)


def _sum_of(episodes: float, seen: Sequence[float]) -> Span:
    """Return the prediction interval for the total of so many more episodes like those seen."""
    if not seen:
        return UNKNOWN
    if len(seen) < _FEW:
        doubt = 1 + 3 / len(seen)
        return Span(episodes * min(seen) / doubt, episodes * max(seen) * doubt)
    spread = statistics.stdev(seen) * math.sqrt(episodes + episodes**2 / len(seen))
    margin = float(stdtrit(len(seen) - 1, (1 + _COVERAGE) / 2)) * spread
    total = episodes * statistics.fmean(seen)
    return Span(max(total - margin, episodes * min(seen) / 2), total + margin)


@dataclass(frozen=True)
class Work:
    """Some cases that wait in one lane."""

    lane: Lane
    cases: int
    seconds: Span  # of their calls, one after another


def _at_once(lanes: Collection[Lane], workers: int) -> float:
    """Return the most calls that these lanes can have in flight together."""
    limits = {lane.model: lane.concurrency or math.inf for lane in lanes}
    slots = capacity(endpoint for lane in lanes for endpoint in lane.endpoints)
    return min(
        sum(limits.values()),
        slots if all(lane.endpoints for lane in lanes) else math.inf,
        workers if all(lane.alone for lane in lanes) else math.inf,
    )


def wall_time(work: Sequence[Work], workers: int) -> Span:
    """Return the time of the slowest group of cases that share a model, endpoints or workers."""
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
