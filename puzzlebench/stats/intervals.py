"""95% intervals for rates, means and the tier-averaged score.

Each function takes one amount a level. With `sizes`, the figure is sum(amounts) / sum(sizes), such
as fallbacks a turn, and a level with many turns still counts as one observation.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from math import comb, fsum, isclose, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

ALPHA = 0.05
Z = NormalDist().inv_cdf(1 - ALPHA / 2)


class Interval(NamedTuple):
    low: float
    high: float

    def clipped(self, lowest: float, highest: float) -> "Interval":
        return Interval(*(min(max(end, lowest), highest) for end in self))


class Score(NamedTuple):
    value: float  # from 0 to 100
    half_width: float

    @property
    def interval(self) -> Interval:
        return around(self.value, self.half_width).clipped(0, 100)


def around(centre: float, half_width: float) -> Interval:
    return Interval(centre - half_width, centre + half_width)


def rate_interval(amounts: Sequence[float], sizes: Sequence[float] | None = None) -> Interval:
    """Agresti-Coull's interval, extended to levels that are partly won."""
    centre, variance = _adjusted_rate(amounts, sizes or [1.0] * len(amounts))
    return around(centre, Z * sqrt(variance)).clipped(0, 1)


def mean_interval(
    amounts: Sequence[float], sizes: Sequence[float] | None = None
) -> Interval | None:
    """Student's t interval. None if the levels show no spread: a width of 0 would mislead."""
    sizes = sizes or [1.0] * len(amounts)
    mean, levels = fsum(amounts) / fsum(sizes), len(amounts)
    if all(isclose(amount, mean * size) for amount, size in zip(amounts, sizes, strict=True)):
        return None
    from scipy.special import stdtrit

    error = sqrt(_squared_residuals(amounts, sizes, mean) * levels / (levels - 1)) / fsum(sizes)
    return around(mean, float(stdtrit(levels - 1, 1 - ALPHA / 2)) * error)


def tier_score(tiers: Sequence[Sequence[float]]) -> Score:
    """The mean of the tiers' rates, each tier weighing the same."""
    variance = fsum(_adjusted_rate(tier, [1.0] * len(tier))[1] for tier in tiers)
    return Score(100 * fmean(map(fmean, tiers)), 100 * Z * sqrt(variance) / len(tiers))


def _adjusted_rate(amounts: Sequence[float], sizes: Sequence[float]) -> tuple[float, float]:
    """The rate and its variance, once z^2 / 2 levels won and as many lost are added."""
    # Weighted by size, so that a few long levels among many short ones count as few.
    added_size = fsum(size * size for size in sizes) / fsum(sizes)
    added = Z * Z / 2
    total = fsum(sizes) + 2 * added * added_size
    rate = (fsum(amounts) + added * added_size) / total
    squares = _squared_residuals(amounts, sizes, rate)
    squares += added * _squared_residuals([0, added_size], [added_size] * 2, rate)
    return rate, squares / total**2


def _squared_residuals(amounts: Sequence[float], sizes: Sequence[float], rate: float) -> float:
    return fsum((amount - rate * size) ** 2 for amount, size in zip(amounts, sizes, strict=True))


def pass_at_k(repeats: int, wins: int, k: int) -> float:
    """The unbiased estimate of the chance that at least one of k tries wins. Needs k <= repeats."""
    return 1 - comb(repeats - wins, k) / comb(repeats, k)


def pass_all_k(repeats: int, wins: int, k: int) -> float:
    """The unbiased estimate of pass^k, the chance that all of k tries win. Needs k <= repeats."""
    return comb(wins, k) / comb(repeats, k)


def majority_vote(votes: Sequence[tuple[Hashable, bool]]) -> float:
    """Whether the commonest answer wins, from each answer and whether it won.

    A tie counts as the share of the tied answers that win. With no votes the level is lost.
    """
    counts = Counter(answer for answer, _ in votes)
    most = max(counts.values(), default=0)
    leading = [won for answer, won in votes if counts[answer] == most]
    return sum(leading) / len(leading) if leading else 0.0
