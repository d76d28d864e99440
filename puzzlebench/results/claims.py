"""Two rows compared on the levels that both played."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from puzzlebench.api import Column
from puzzlebench.results.figures import Figure, format_value
from puzzlebench.results.records import Row, StoredEpisode
from puzzlebench.stats.intervals import ALPHA, Interval
from puzzlebench.stats.paired import difference_interval, levels_needed, sign_flip_p
from puzzlebench.study.text import counted


@dataclass(frozen=True, eq=False)
class Comparison:
    """Differences are A less B. There is at least one level."""

    column: Column
    a: Row
    b: Row
    values_a: Sequence[float]  # one a level; for a score, weighted so that tiers count equally
    values_b: Sequence[float]
    tiers: Sequence[str] = ()  # those of the levels

    @property
    def n(self) -> int:
        return len(self.values_a)

    @property
    def swapped(self) -> "Comparison":
        """B against A."""
        return Comparison(self.column, self.b, self.a, self.values_b, self.values_a, self.tiers)

    @cached_property
    def differences(self) -> Sequence[float]:
        return [round(a - b, 12) for a, b in zip(self.values_a, self.values_b, strict=True)]

    @property
    def difference(self) -> float:
        return fmean(self.differences)

    @cached_property
    def interval(self) -> Interval | None:
        return difference_interval(self.differences, rates=self.column.kind == "rate")

    @cached_property
    def p(self) -> float:
        return sign_flip_p(self.differences)

    @property
    def distinguishable(self) -> bool:
        return self.p < ALPHA

    @property
    def winner(self) -> Row | None:
        if not self.distinguishable:
            return None
        return self.a if (self.difference > 0) != (self.column.better == "lower") else self.b

    @property
    def levels_needed(self) -> int | None:
        """To show a difference of the size seen. None if it is shown already, or is 0."""
        needed = None if self.distinguishable else levels_needed(self.differences)
        return needed and int(float(f"{max(needed, self.n * 1.1 + 1):.2g}"))

    @property
    def a_text(self) -> str:
        return format_value(self.column, fmean(self.values_a))

    @property
    def b_text(self) -> str:
        return format_value(self.column, fmean(self.values_b))

    @property
    def difference_text(self) -> str:
        """Such as "+20.0 points"."""
        return self._signed(self.difference) + (" points" if self.column.kind == "rate" else "")

    @property
    def interval_text(self) -> str:
        return " to ".join(map(self._signed, self.interval or ()))

    @property
    def p_text(self) -> str:
        return "p < 0.001" if self.p < 0.001 else f"p = {self.p:.3f}"

    @property
    def sentence(self) -> str:
        levels = counted(self.n, "level")
        if self.winner:
            return f"{self.winner.label} is better, over the {levels} that both played."
        if self.levels_needed is None:
            return f"Not distinguishable on {levels}: their means are equal."
        return (
            f"Not distinguishable on {levels}; a difference of this size would take about "
            f"{self.levels_needed:,}."
        )

    def _signed(self, value: float) -> str:
        """Only 0 itself has no sign, so that rounding never hides which side an end is on."""
        sign = "" if abs(value) < 1e-12 else "-" if value < 0 else "+"
        if self.column.kind == "rate":
            return f"{sign}{100 * abs(value):.{self.column.digits}f}"
        return sign + format_value(self.column, abs(value))


def compare_episodes(
    column: Column, a: Sequence[StoredEpisode], b: Sequence[StoredEpisode]
) -> Comparison | None:
    """Compare two rows' finished episodes. None if no level has a value for both."""
    return compare_figures(Figure(column, a), Figure(column, b))


def compare_figures(a: Figure, b: Figure) -> Comparison | None:
    """Compare two rows' figures of one column. None if no level has a value for both."""
    shared = {key: seen.level.tier for key, seen in a.observations.items() if key in b.observations}
    if not shared:
        return None
    weights = dict.fromkeys(shared.values(), 1.0)
    if a.column.kind == "score":
        weights = {t: len(shared) / len(weights) / n for t, n in Counter(shared.values()).items()}
    values_a, values_b = (
        [weights[tier] * seen[key].amount / seen[key].size for key, tier in shared.items()]
        for seen in (a.observations, b.observations)
    )
    # Level by level, a total is a mean and a score is a rate.
    column = replace(a.column, kind="rate" if a.column.kind in ("rate", "score") else "mean")
    return Comparison(column, a.episodes[0].row, b.episodes[0].row, values_a, values_b, [*weights])
