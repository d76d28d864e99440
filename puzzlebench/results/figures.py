"""Computes a column's figure over some episodes, with its interval, and writes it as text.

`Figure` is a rate, a mean or a total. Its subclasses are a game's score and horizon, and the
columns that repeats give. Rounding never turns "some" into "none", or "most" into "all".
"""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from math import floor, fsum, inf, isfinite, log10
from statistics import fmean, multimode
from typing import Any, NamedTuple, Self

from puzzlebench.api import Column
from puzzlebench.results.records import StoredEpisode, StoredLevel, grouped
from puzzlebench.stats.horizon import Horizon, fit_horizon
from puzzlebench.stats.intervals import (
    Interval,
    Score,
    limited_mean_interval,
    majority_vote,
    pass_all_k,
    pass_at_k,
    tier_score,
)

NOT_AVAILABLE = "n/a"
_UNKNOWN_LIMITS = Interval(-inf, inf)


class Observation(NamedTuple):
    """A level's `metric` and `per`, each averaged over the repeats that have both."""

    level: StoredLevel
    amount: float
    size: float  # 1 for a column with no `per`
    repeats: int


@dataclass(frozen=True, slots=True, eq=False)
class LevelValue:
    """A row's value on a level that it began, and the range in which it could still end."""

    tier: str
    seen: float | None  # None if no repeat has finished
    lowest: float
    highest: float
    unfinished: int


# Equal values are one object, which is quick to hash when every pair of rows is tallied.
_level_value = lru_cache(maxsize=4096)(LevelValue)


@dataclass(frozen=True, eq=False)
class Figure:
    """A `rate` (from 0 to 1), a `mean` or a `total`.

    The value is that of the finished episodes. The interval allows for any ending of `unfinished`.
    """

    column: Column
    episodes: Sequence[StoredEpisode]  # finished ones
    unfinished: Sequence[StoredEpisode] = field(default=(), kw_only=True)

    @classmethod
    def of(cls, column: Column, episodes: Iterable[StoredEpisode]) -> Self:
        """Make the figure of some episodes, finished or not."""
        by_state = grouped(episodes, lambda episode: episode.is_done)
        return cls(column, by_state.get(True, []), unfinished=by_state.get(False, []))

    @cached_property
    def observations(self) -> Mapping[str, Observation]:
        """By level key. A level to which the metric does not apply is absent."""
        metric = self.column.metric or self.column.name
        per = None if self.column.kind in ("total", "score") else self.column.per
        found: dict[str, list[Observation]] = {}
        for episode in self.episodes:
            if self.column.answered_only and episode.is_unanswered:
                continue
            amount, size = number(episode, metric), number(episode, per) if per else 1.0
            if amount is not None and size is not None and size > 0:
                seen = Observation(episode.level, amount, size, 1)
                found.setdefault(episode.level.key, []).append(seen)
        return {key: _averaged(repeats) for key, repeats in found.items()}

    @cached_property
    def limits(self) -> Interval:
        """The range of a level's value. An end that is not known is infinite."""
        column = self.column
        low = -inf if column.lowest is None else column.lowest
        high = inf if column.highest is None else column.highest
        if column.kind in ("rate", "score"):
            low, high = 0, 1
        elif column.role == "confidence":
            low, high = 0, 100
        elif column.unit:
            low = max(low, 0)
        observations = self.observations.values()
        obeyed = all(low * seen.size <= seen.amount <= high * seen.size for seen in observations)
        return Interval(low, high) if obeyed and low < high else _UNKNOWN_LIMITS

    @cached_property
    def levels(self) -> Mapping[str, LevelValue]:
        """By level key: those with a value, and those with an unfinished case."""
        found = {}
        for key, seen in self.observations.items():
            value = seen.amount / seen.size
            found[key] = _level_value(seen.level.tier, value, value, value, 0)
        for level, count in Counter(episode.level for episode in self.unfinished).items():
            so_far = found[level.key].seen if level.key in found else None
            ends: Iterable[float] = self.limits
            if so_far is not None and self._averages_repeats:
                done = self.observations[level.key].repeats
                ends = [(so_far * done + end * count) / (done + count) for end in ends]
            lowest, highest = ends
            found[level.key] = _level_value(level.tier, so_far, lowest, highest, count)
        return found

    def possible(self, not_begun: Mapping[str, int]) -> Interval:
        """Return the range of the value once all cases end, with so many more levels by tier."""
        if self.column.per and (self.unfinished or not_begun):
            return self.limits
        if self.value is not None and not self.unfinished and not not_begun:
            return Interval(self.value, self.value)
        ends = self._ends(self.levels.values(), sum(not_begun.values()))
        return Interval(*map(fmean, ends)) if ends[0] else self.limits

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
        """95%, and within what is possible. Every rate has one, and no total does."""
        if self.value is None or self.column.kind == "total":
            return None
        amounts = [seen.amount for seen in self.observations.values()]
        sizes = [seen.size for seen in self.observations.values()]
        interval = limited_mean_interval(amounts, sizes, self.limits)
        if interval is None or not self.unfinished:
            return interval
        if not all(map(isfinite, self.limits)):
            return None
        for values in self._ends(self.levels.values()):
            extreme = limited_mean_interval(values, [1.0] * len(values), self.limits)
            interval = _covering(interval, extreme or ())
        return interval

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

    @property
    def _averages_repeats(self) -> bool:
        return not self.column.per

    def _ends(
        self, levels: Collection[LevelValue], not_begun: int = 0
    ) -> tuple[list[float], list[float]]:
        """Return the levels' values if all that is open ends at the lowest, and at the highest."""
        lowest = [level.lowest for level in levels] + [self.limits.low] * not_begun
        return lowest, [level.highest for level in levels] + [self.limits.high] * not_begun


def _covering(interval: Interval, values: Iterable[float]) -> Interval:
    ends = [*interval, *values]
    return Interval(min(ends), max(ends))


def number(episode: StoredEpisode, metric: str) -> float | None:
    """Return a metric's value, or None if it is not a finite number."""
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
        if self._score is None:
            return None
        interval = self._score.interval
        if self.unfinished:
            for tiers in self._ends_by_tier({}):
                interval = _covering(interval, tier_score(tiers).interval)
        return interval

    def possible(self, not_begun: Mapping[str, int]) -> Interval:
        low, high = (100 * fmean(map(fmean, tiers)) for tiers in self._ends_by_tier(not_begun))
        return Interval(low, high)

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

    def _ends_by_tier(self, not_begun: Mapping[str, int]) -> list[list[list[float]]]:
        by_tier = grouped(self.levels.values(), lambda level: level.tier)
        ends = [self._ends(by_tier.get(t, []), not_begun.get(t, 0)) for t in self.column.tiers]
        return [[low or [0] for low, _ in ends], [high or [1] for _, high in ends]]


class HorizonFigure(Figure):
    """`value` is None unless the curve crosses 50% within the lengths played; `text` then gives
    the bound, such as "> 128". An open end of `interval` is 0 or infinity."""

    @cached_property
    def points(self) -> Sequence[tuple[float, float]]:
        """Each level's length and rate, shortest first. Empty if no reply was ever read."""
        if all(episode.is_unanswered for episode in self.episodes):
            return []
        return sorted((seen.size, seen.amount) for seen in self.observations.values())

    @cached_property
    def fit(self) -> Horizon | None:
        """To draw it: `fit.curve.rate_at(length)`, for lengths within `fit.played`."""
        return _fitted(*self.points) if self.points else None

    @cached_property
    def value(self) -> float | None:
        return self.fit.length if self.fit and self.fit.kind == "within" else None

    @cached_property
    def interval(self) -> Interval | None:
        if self.fit is None:
            return None
        interval = self.fit.interval
        # An unfinished episode has no stored length, so it is put where it would count for most.
        open_levels = len({episode.level.key for episode in self.unfinished})
        if open_levels:
            for extreme in ((self.fit.played.low, 0), (self.fit.played.high, 1)):
                fit = _fitted(*self.points, *[extreme] * open_levels)
                interval = _covering(interval, fit.interval)
        return interval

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
        if self.interval is None:
            return ""
        low, high = (format_value(self.column, end) for end in self.interval)
        if self.interval.high == inf:
            return f"{low} or more" if self.interval.low else "any length"
        return f"{low} to {high}" if self.interval.low else f"{high} or less"

    @property
    def sort_key(self) -> float:
        return -self.fit.length if self.fit and self.fit.length else inf


@lru_cache(maxsize=256)  # many rows solve the same levels
def _fitted(*points: tuple[float, float]) -> Horizon:
    return fit_horizon(*zip(*points, strict=True))


def game_figure(column: Column, episodes: Sequence[StoredEpisode]) -> Figure:
    """Make the `score` or `horizon` of those episodes, finished or not, in the column's tiers."""
    kind = ScoreFigure if column.kind == "score" else HorizonFigure
    return kind.of(
        column, (e for e in episodes if not column.tiers or e.level.tier in column.tiers)
    )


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

    @property
    def _averages_repeats(self) -> bool:
        return False


def repeat_columns(
    tier: str, rows: Collection[Sequence[StoredEpisode]], taken: Collection[str]
) -> dict[Column, Estimator]:
    """Make a tier's columns from each row's finished episodes.

    None has a name in `taken`, since a stored game may have a plugin's column of that name.
    """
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
    """Return whether a tier's finished episodes have repeats, and each is a single answer."""
    return any(episode.repeat > 1 for episode in episodes) and all(
        (number(episode, "turns") or 0) <= 1 for episode in episodes
    )


def vote(turns: Sequence[Mapping[str, Any]], columns: Sequence[Column]) -> str | None:
    """Return an episode's one answer, less any stated confidence; or None if it has none."""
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


def in_words(name: str) -> str:
    """Write the name of an outcome or a metric for a reader."""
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
    """Write cents, or two significant digits of a smaller amount."""
    digits = max(2, 1 - floor(log10(abs(amount)))) if amount else 2
    return f"{'-' if amount < 0 else ''}${abs(amount):,.{min(digits, 8)}f}"


def format_seconds(seconds: float) -> str:
    if abs(seconds) >= 7200:
        return f"{seconds / 3600:,.1f} h"
    if abs(seconds) >= 120:
        return f"{seconds / 60:.1f} min"
    return "<0.1 s" if 0 < seconds < 0.05 else f"{seconds:z.1f} s"
