"""Decides when one row may be called better than another. Every table and command asks here.

- Missing cases are not a fair sample, since long episodes are the ones that abort. A difference is
  claimed only if it would stand however the cases that were begun and not finished had ended.
- Comparisons that are shown together share one 5% chance of a false claim, in equal parts
  (Bonferroni's correction). So the caller says `among` how many each one is.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import comb, fsum, isfinite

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
        """Write a difference with its sign.

        Only 0 itself has no sign, so that rounding never hides which side an end is on.
        """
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
    tally = Counter(zip(a.levels.values(), map(b.levels.get, a.levels), strict=True))
    difference = _difference(a.column, frozenset(tally.items()), a.limits, b.limits, among)
    return Comparison(a.episodes[0].row, b.episodes[0].row, difference) if difference else None


def compare_together(pairs: Iterable[tuple[Figure, Figure]]) -> list[Comparison]:
    """Compare each pair that shares a finished level, as one family of comparisons."""
    usable = [(a, b) for a, b in pairs if a.observations.keys() & b.observations.keys()]
    return [found for a, b in usable if (found := compare(a, b, among=len(usable)))]


@lru_cache(maxsize=4096)
def _difference(
    column: Column,
    tally: frozenset[tuple[tuple[LevelValue, LevelValue | None], int]],
    limits_a: Interval,
    limits_b: Interval,
    among: int,
) -> Difference | None:
    """Test A against B, from how many of A's levels have each pair of values."""
    begun = {(a, b): n for (a, b), n in tally if b}
    finished = {(a, b): n for (a, b), n in begun.items() if None not in (a.seen, b.seen)}
    if not finished:
        return None
    span = max(limits_a.high, limits_b.high) - min(limits_a.low, limits_b.low)
    bounded = isfinite(span)
    if not bounded:
        values = [side.seen or 0 for pair in finished for side in pair]
        span = max(values) - min(values) or abs(values[0]) or 1

    seen = _weighted(column, finished, [(a.seen or 0, b.seen or 0) for a, b in finished])
    differences = least = most = _differences(seen)
    unfinished_a = sum(a.unfinished * count for (a, _), count in begun.items())
    unfinished_b = sum(b.unfinished * count for (_, b), count in begun.items())
    if unfinished_a or unfinished_b:
        least = _differences(_weighted(column, begun, [(a.lowest, b.highest) for a, b in begun]))
        most = _differences(_weighted(column, begun, [(a.highest, b.lowest) for a, b in begun]))
    return Difference(
        column=_by_level(column),
        test=PairedTest(
            differences=differences,
            least=least,
            most=most,
            span=span,
            bounded=bounded,
            alpha=ALPHA / among,
        ),
        mean_a=fsum(a * count for a, _, count in seen) / len(differences),
        mean_b=fsum(b * count for _, b, count in seen) / len(differences),
        tiers=sorted({a.tier for a, _ in finished}),
        unfinished=(unfinished_a, unfinished_b),
        among=among,
    )


@lru_cache(maxsize=64)
def _by_level(column: Column) -> Column:
    """Return a column as it is level by level: a total is a mean, and a score is a rate."""
    return replace(column, kind="rate" if column.kind in ("rate", "score") else "mean")


def _weighted(
    column: Column, tally: Mapping[Pair, int], values: Sequence[tuple[float, float]]
) -> list[tuple[float, float, int]]:
    """Return each pair's values and count, weighted so that a score's tiers count equally."""
    sizes: Counter[str] = Counter()
    for (a, _), count in tally.items():
        sizes[a.tier if column.kind == "score" else ""] += count
    weights = {tier: sizes.total() / len(sizes) / size for tier, size in sizes.items()}
    return [
        (a * weights.get(first.tier, 1), b * weights.get(first.tier, 1), count)
        for ((first, _), count), (a, b) in zip(tally.items(), values, strict=True)
    ]


def _differences(values: Sequence[tuple[float, float, int]]) -> list[float]:
    differences: list[float] = []
    for a, b, count in values:
        differences += [round(a - b, 12)] * count
    return differences
