"""The figures that a row has once for a whole game: its score and its horizon."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import inf

from puzzlebench.api import Column
from puzzlebench.results.figures import Figure, Observation
from puzzlebench.results.formats import NOT_AVAILABLE, format_value
from puzzlebench.results.grouping import grouped
from puzzlebench.results.records import StoredEpisode
from puzzlebench.stats.horizon import Horizon, fit_horizon
from puzzlebench.stats.intervals import Interval, Score, tier_score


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
