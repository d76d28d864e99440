"""One column's figure over some episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum, inf, isfinite
from typing import NamedTuple

from puzzlebench.api import Column
from puzzlebench.results.formats import format_value
from puzzlebench.results.records import StoredEpisode, StoredLevel
from puzzlebench.stats.intervals import Interval, mean_interval, rate_interval


class Observation(NamedTuple):
    """A level's `metric` and `per`, each averaged over the repeats that have both."""

    level: StoredLevel
    amount: float
    size: float  # 1 for a column with no `per`
    repeats: int


@dataclass(frozen=True, eq=False)
class Figure:
    """A `rate` (from 0 to 1), a `mean` or a `total`."""

    column: Column
    episodes: Sequence[StoredEpisode]

    @cached_property
    def observations(self) -> Mapping[str, Observation]:
        """By level key. A level to which the metric does not apply is absent."""
        metric = self.column.metric or self.column.name
        per = None if self.column.kind in ("total", "score") else self.column.per
        found: dict[str, list[Observation]] = {}
        for episode in self.episodes:
            amount, size = number(episode, metric), number(episode, per) if per else 1.0
            if amount is not None and size is not None and size > 0:
                seen = Observation(episode.level, amount, size, 1)
                found.setdefault(episode.level.key, []).append(seen)
        return {key: _averaged(repeats) for key, repeats in found.items()}

    @property
    def n(self) -> int:
        """The levels behind the figure. It can be fewer than the row played."""
        return len(self.observations)

    @property
    def left_out(self) -> int:
        """The episodes that have no value for it."""
        return len(self.episodes) - sum(seen.repeats for seen in self.observations.values())

    @cached_property
    def value(self) -> float | None:
        observations = self.observations.values()
        if not observations:
            return None
        if self.column.kind == "total":
            return fsum(seen.amount * seen.repeats for seen in observations)
        return fsum(seen.amount for seen in observations) / fsum(seen.size for seen in observations)

    @cached_property
    def interval(self) -> Interval | None:
        """95%. Every rate has one; a total has none, nor has a mean of levels that all agree."""
        if self.value is None or self.column.kind == "total":
            return None
        amounts = [seen.amount for seen in self.observations.values()]
        sizes = [seen.size for seen in self.observations.values()]
        if self.column.kind == "rate" and 0 <= self.value <= 1:
            return rate_interval(amounts, sizes)
        interval = mean_interval(amounts, sizes)
        lowest = 0 if min(amounts) >= 0 else -inf
        highest = 100 if self.column.role == "confidence" else inf
        return interval.clipped(lowest, highest) if interval else None

    @property
    def text(self) -> str:
        """Such as "70.0%", "$0.012" or "n/a". A cost or time with unknown parts is "≥ $1.20"."""
        text = format_value(self.column, self.value)
        adds_up = self.column.kind == "total" and self.column.unit
        return f"≥ {text}" if adds_up and self.n and self.left_out else text

    @property
    def interval_text(self) -> str:
        """Such as "39.2% to 89.7%", or "" if there is no interval."""
        return " to ".join(format_value(self.column, end) for end in self.interval or ())

    @property
    def sort_key(self) -> float:
        """Lowest for the best figure, and highest for none."""
        if self.value is None:
            return inf
        return round(self.value if self.column.better == "lower" else -self.value, 12)


def number(episode: StoredEpisode, metric: str) -> float | None:
    value = episode.metrics.get(metric)
    return float(value) if isinstance(value, (int, float)) and isfinite(value) else None


def _averaged(repeats: Sequence[Observation]) -> Observation:
    if len(repeats) == 1:  # the usual case, and a report has a hundred thousand
        return repeats[0]
    levels, amounts, sizes, _ = zip(*repeats, strict=True)
    count = len(repeats)
    return Observation(levels[0], fsum(amounts) / count, fsum(sizes) / count, count)
