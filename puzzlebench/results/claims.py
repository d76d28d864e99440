"""Decides when one row may be called better than another. Every table and command asks here.

- Missing cases are not a fair sample, since long episodes are the ones that abort. A difference is
  claimed only if it would stand however the cases that were begun and not finished had ended.
- Comparisons that are shown together share one 5% chance of a false claim, in equal parts
  (Bonferroni's correction). So the caller says `among` how many each one is.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import comb, isfinite
from statistics import fmean

from puzzlebench.api import Column
from puzzlebench.results.figures import Figure, LevelValue, format_value
from puzzlebench.results.records import Row
from puzzlebench.stats.intervals import ALPHA, Interval
from puzzlebench.stats.paired import PairedTest, sign_flip_p
from puzzlebench.study.text import counted

HOW_TO_FINISH = "Run the same selection again to finish them."

Pair = tuple[LevelValue, LevelValue]


@dataclass(frozen=True, kw_only=True, eq=False)
class Difference:
    """A less B on the levels that both played, whoever they are. Like pairs of rows share one."""

    column: Column  # a rate or a mean
    test: PairedTest
    mean_a: float
    mean_b: float
    tiers: Sequence[str]  # those of the levels
    unfinished: tuple[int, int]  # A's and B's cases, on the levels that both began
    among: int

    @property
    def n(self) -> int:
        return len(self.test.differences)

    @property
    def begun(self) -> int:
        return len(self.test.least)

    @property
    def a_is_ahead(self) -> bool:
        return (self.test.mean > 0) != (self.column.better == "lower")

    @cached_property
    def levels_needed(self) -> int | None:
        """The levels that would show a difference of this size. None if these would, or it is 0."""
        if sign_flip_p(self.test.differences) < self.test.alpha:
            return None
        return self.rounded_levels(self.test.levels_to_show())

    def rounded_levels(self, levels: int | None) -> int | None:
        """Round an estimate to two digits, and to clearly more than were played."""
        return levels and int(float(f"{max(levels, self.n * 1.1 + 1):.2g}"))

    @property
    def a_text(self) -> str:
        return format_value(self.column, self.mean_a)

    @property
    def b_text(self) -> str:
        return format_value(self.column, self.mean_b)

    @property
    def text(self) -> str:
        """Such as "+20.0 points"."""
        return self._signed(self.test.mean) + (" points" if self.column.kind == "rate" else "")

    @property
    def interval_text(self) -> str:
        return " to ".join(map(self._signed, self.test.interval or ()))

    @property
    def p_text(self) -> str:
        """Such as "p = 0.020", with a warning where that looks small and is not small enough."""
        p = self.test.p
        text = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
        if any(self.unfinished):
            text += " at worst"
        if self.test.alpha <= p < ALPHA:
            text += f", which is too weak among {self.among:,} comparisons"
        return text

    def sentence(self, a: str, b: str) -> str:
        """Say what the test supports, of rows with these names."""
        levels = counted(self.n, "level")
        counts = zip((a, b), self.unfinished, strict=True)
        cases = " and ".join(f"{counted(count, 'case')} of {row}" for row, count in counts if count)
        if self.test.significant:
            whatever = f", however the unfinished {cases} may end" if cases else ""
            better = a if self.a_is_ahead else b
            return f"{better} is better, over the {levels} that both played{whatever}."
        if cases:
            return (
                f"Not distinguishable on {levels}: {cases} did not finish, and those that did "
                f"are not a fair sample. {HOW_TO_FINISH}"
            )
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


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two rows, and the difference between them."""

    a: Row
    b: Row
    difference: Difference

    @property
    def winner(self) -> Row | None:
        """The row that is shown to be better, if either is."""
        if not self.difference.test.significant:
            return None
        return self.a if self.difference.a_is_ahead else self.b

    @property
    def sentence(self) -> str:
        return self.difference.sentence(self.a.label, self.b.label)


def pairs_of(rows: int) -> int:
    """Count the comparisons that a table of so many rows makes."""
    return max(comb(rows, 2), 1)


def compare(a: Figure, b: Figure, *, among: int) -> Comparison | None:
    """Compare two rows' figures of one column. Returns None if both finished no level."""
    shared = a.levels.keys() & b.levels.keys()
    pairs = zip(map(a.levels.__getitem__, shared), map(b.levels.__getitem__, shared), strict=True)
    limits = Interval(min(a.limits.low, b.limits.low), max(a.limits.high, b.limits.high))
    difference = _difference(a.column, frozenset(Counter(pairs).items()), limits, among)
    return Comparison(a.episodes[0].row, b.episodes[0].row, difference) if difference else None


def compare_together(pairs: Iterable[tuple[Figure, Figure]]) -> list[Comparison]:
    """Compare each pair that shares a finished level, as one family of comparisons."""
    usable = [(a, b) for a, b in pairs if a.observations.keys() & b.observations.keys()]
    return [found for a, b in usable if (found := compare(a, b, among=len(usable)))]


@lru_cache(maxsize=4096)
def _difference(
    column: Column, tally: frozenset[tuple[Pair, int]], limits: Interval, among: int
) -> Difference | None:
    begun = [pair for pair, count in tally for _ in range(count)]
    finished = [(a, b) for a, b in begun if a.seen is not None and b.seen is not None]
    if not finished:
        return None
    values_a = [a.seen or 0 for a, _ in finished]
    values_b = [b.seen or 0 for _, b in finished]
    span = limits.high - limits.low
    bounded = isfinite(span)
    if not bounded:
        values = [*values_a, *values_b]
        span = max(values) - min(values) or abs(values[0]) or 1

    weights, begun_weights = _weights(column, finished), _weights(column, begun)
    test = PairedTest(
        differences=_weighted([a - b for a, b in zip(values_a, values_b, strict=True)], weights),
        least=_weighted([a.lowest - b.highest for a, b in begun], begun_weights),
        most=_weighted([a.highest - b.lowest for a, b in begun], begun_weights),
        span=span,
        bounded=bounded,
        alpha=ALPHA / among,
    )
    return Difference(
        # Level by level, a total is a mean and a score is a rate.
        column=replace(column, kind="rate" if column.kind in ("rate", "score") else "mean"),
        test=test,
        mean_a=fmean(values_a, weights),
        mean_b=fmean(values_b, weights),
        tiers=sorted({a.tier for a, _ in finished}),
        unfinished=(sum(a.unfinished for a, _ in begun), sum(b.unfinished for _, b in begun)),
        among=among,
    )


def _weights(column: Column, pairs: Sequence[Pair]) -> list[float]:
    """Weigh the levels so that tiers count equally in a score, and levels do elsewhere."""
    if column.kind != "score":
        return [1.0] * len(pairs)
    sizes = Counter(a.tier for a, _ in pairs)
    return [len(pairs) / len(sizes) / sizes[a.tier] for a, _ in pairs]


def _weighted(values: Sequence[float], weights: Sequence[float]) -> list[float]:
    return [round(value * weight, 12) for value, weight in zip(values, weights, strict=True)]
