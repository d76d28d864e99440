"""One column's figure over some episodes."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import floor, fsum, inf, isfinite, log10
from statistics import multimode
from typing import Any, NamedTuple

from puzzlebench.api import Column
from puzzlebench.results.records import StoredEpisode, StoredLevel, grouped
from puzzlebench.stats.horizon import Horizon, fit_horizon
from puzzlebench.stats.intervals import (
    Interval,
    Score,
    majority_vote,
    mean_interval,
    pass_all_k,
    pass_at_k,
    rate_interval,
    tier_score,
)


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


class ScoreFigure(Figure):
    """From 0 to 100. It has no value until every tier is played: easy tiers alone would flatter."""

    @cached_property
    def missing(self) -> Mapping[str, int]:
        """For each tier that falls short, how many of its first levels are still to answer."""
        first = range(self.column.min_levels)
        lacking = {
            tier: len(set(first) - {seen.level.position for seen in found}) if found else len(first)
            for tier, found in self._tiers.items()
        }
        return {
            tier: count or 1 for tier, count in lacking.items() if count or not self._tiers[tier]
        }

    @property
    def ranked(self) -> bool:
        return not self.missing

    @cached_property
    def value(self) -> float | None:
        return self._score.value if self._score else None

    @cached_property
    def interval(self) -> Interval | None:
        return self._score.interval if self._score else None

    @property
    def text(self) -> str:
        return format_value(self.column, self.value) if self.ranked else "not ranked"

    @cached_property
    def _tiers(self) -> Mapping[str, Sequence[Observation]]:
        found = grouped(self.observations.values(), lambda seen: seen.level.tier)
        return {tier: found.get(tier, []) for tier in self.column.tiers}

    @cached_property
    def _score(self) -> Score | None:
        tiers = [[seen.amount for seen in found] for found in self._tiers.values()]
        return tier_score(tiers) if tiers and self.ranked else None


class HorizonFigure(Figure):
    """`value` is None unless the curve crosses 50% within the lengths played; `text` then gives
    the bound, such as "> 128". An open end of `interval` is 0 or infinity."""

    @cached_property
    def points(self) -> Sequence[tuple[float, float]]:
        """Each level's length and rate, shortest first."""
        return sorted((seen.size, seen.amount) for seen in self.observations.values())

    @cached_property
    def fit(self) -> Horizon | None:
        """To draw it: `fit.curve.rate_at(length)`, for lengths within `fit.played`."""
        return fit_horizon(*zip(*self.points, strict=True)) if self.points else None

    @cached_property
    def value(self) -> float | None:
        return self.fit.length if self.fit and self.fit.kind == "within" else None

    @cached_property
    def interval(self) -> Interval | None:
        return self.fit.interval if self.fit else None

    @property
    def text(self) -> str:
        if self.fit is None:
            return NOT_AVAILABLE
        if self.fit.kind == "unclear":
            return "unclear"
        if self.fit.kind == "within":
            return format_value(self.column, self.value)
        return f"{'>' if self.fit.kind == 'above' else '<'} {self.fit.length:g}"

    @property
    def interval_text(self) -> str:
        if self.fit is None:
            return ""
        low, high = (format_value(self.column, end) for end in self.fit.interval)
        if self.fit.interval.high == inf:
            return f"{low} or more" if self.fit.interval.low else "any length"
        return f"{low} to {high}" if self.fit.interval.low else f"{high} or less"

    @property
    def sort_key(self) -> float:
        return -self.fit.length if self.fit and self.fit.length else inf


def game_figure(column: Column, episodes: Sequence[StoredEpisode]) -> Figure:
    """The `score` or `horizon` of those episodes that are in the column's tiers."""
    kind = ScoreFigure if column.kind == "score" else HorizonFigure
    return kind(column, [e for e in episodes if not column.tiers or e.level.tier in column.tiers])


# Offered besides each row's own number of repeats.
_ROUND_KS = (2, 3, 4, 5, 10, 20, 50, 100)

# A level's value from its repeats, or None if it has too few.
Estimator = Callable[[Sequence[StoredEpisode]], float | None]


@dataclass(frozen=True, eq=False)
class RepeatFigure(Figure):
    """A rate whose value on each level comes from all of that level's repeats together."""

    estimator: Estimator

    @cached_property
    def observations(self) -> Mapping[str, Observation]:
        return {
            key: Observation(repeats[0].level, value, 1.0, len(repeats))
            for key, repeats in _by_level(self.episodes).items()
            if (value := self.estimator(repeats)) is not None
        }


def repeat_columns(
    tier: str, rows: Collection[Sequence[StoredEpisode]], taken: Collection[str]
) -> dict[Column, Estimator]:
    """The columns for a tier, from each row's finished episodes. None has a name in `taken`."""
    counts = {_usual_repeats(own) for own in rows if not own[0].row.is_anchor} - {0, 1}
    if not counts:
        return {}
    ks = sorted(counts | {k for k in _ROUND_KS if k < max(counts)})
    voted = any(episode.vote is not None for own in rows for episode in own)

    def column(name: str, label: str, description: str, k: int) -> Column:
        return Column(
            name=f"{name}_{k}",
            label=f"{label}{k}",
            description=f"{description} Levels with fewer than {k} repeats are left out.",
            kind="rate",
            metric="solved",
            tiers=(tier,),
            better="higher",
            digits=0,
            brief=k == min(counts),
        )

    columns: dict[Column, Estimator] = {}
    for k in ks:
        text = f"The chance that at least one of {k} tries solves a level."
        columns[column("pass_at", "pass@", text, k)] = partial(_from_wins, pass_at_k, k)
    for k in ks:
        text = f"The chance that all of {k} tries solve a level."
        columns[column("pass_all", "pass^", text, k)] = partial(_from_wins, pass_all_k, k)
    for k in sorted(counts) if voted else ():
        text = f"Levels that the commonest answer of the first {k} tries solves. Ties are shared."
        columns[column("majority_of", "Majority of ", text, k)] = partial(_majority, k)
    return {column: estimator for column, estimator in columns.items() if column.name not in taken}


def needs_votes(episodes: Sequence[StoredEpisode]) -> bool:
    """Whether a tier's finished episodes have repeats, and each is a single answer."""
    return any(episode.repeat > 1 for episode in episodes) and all(
        (number(episode, "turns") or 0) <= 1 for episode in episodes
    )


def vote(turns: Sequence[Mapping[str, Any]], columns: Sequence[Column]) -> str | None:
    """An episode's one answer, less any stated confidence. None if the model gave none."""
    if not turns or turns[0]["fallback"] or turns[0]["answer"] is None:
        return None
    answer = turns[0]["answer"]
    if isinstance(answer, dict):
        confidences = {column.metric for column in columns if column.role == "confidence"}
        answer = {name: part for name, part in answer.items() if name not in confidences}
    return json.dumps(answer, sort_keys=True)


def _by_level(episodes: Sequence[StoredEpisode]) -> Mapping[str, Sequence[StoredEpisode]]:
    scored = (episode for episode in episodes if number(episode, "solved") is not None)
    return grouped(scored, lambda episode: episode.level.key)


def _usual_repeats(episodes: Sequence[StoredEpisode]) -> int:
    return max(multimode(map(len, _by_level(episodes).values())), default=0)


def _from_wins(
    estimate: Callable[[int, int, int], float], k: int, repeats: Sequence[StoredEpisode]
) -> float | None:
    wins = sum(bool(episode.metrics["solved"]) for episode in repeats)
    return estimate(len(repeats), wins, k) if len(repeats) >= k else None


def _majority(k: int, repeats: Sequence[StoredEpisode]) -> float | None:
    votes = [(e.vote, bool(e.metrics["solved"])) for e in repeats[:k] if e.vote is not None]
    return majority_vote(votes) if len(repeats) >= k else None


NOT_AVAILABLE = "n/a"


def in_words(name: str) -> str:
    """An outcome or a metric, for a reader."""
    return name.replace("_", " ")


def format_value(column: Column, value: float | None) -> str:
    if value is None:
        return NOT_AVAILABLE
    if column.kind == "rate":
        return format_percent(value, column.digits)
    if column.unit == "usd":
        return format_usd(value)
    if column.unit == "seconds":
        return format_seconds(value)
    return f"{value:z,.{0 if column.kind == 'total' and value % 1 == 0 else column.digits}f}"


def format_percent(rate: float, digits: int = 0) -> str:
    step, percent = 10**-digits, 100 * rate
    if percent > 1e-9 and round(percent, digits) == 0:
        return f"<{step:.{digits}f}%"
    if percent < 100 - 1e-9 and round(percent, digits) == 100:
        return f">{100 - step:.{digits}f}%"
    return f"{percent:z.{digits}f}%"


def format_usd(amount: float) -> str:
    """Cents, or two significant digits of a smaller amount."""
    digits = max(2, 1 - floor(log10(abs(amount)))) if amount else 2
    return f"{'-' if amount < 0 else ''}${abs(amount):,.{min(digits, 8)}f}"


def format_seconds(seconds: float) -> str:
    if abs(seconds) >= 7200:
        return f"{seconds / 3600:,.1f} h"
    if abs(seconds) >= 120:
        return f"{seconds / 60:.1f} min"
    return "<0.1 s" if 0 < seconds < 0.05 else f"{seconds:z.1f} s"
