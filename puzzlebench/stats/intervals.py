"""Computes 95% intervals for rates, means and the tier-averaged score, and pass@k and its kin.

An interval takes one amount a level. With `sizes`, the figure is sum(amounts) / sum(sizes), such
as fallbacks a turn, and a level with many turns still counts as one observation.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from math import comb, fsum, inf, isclose, isfinite, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

ALPHA = 0.05


def z_of(alpha: float) -> float:
    """Return the half width, in standard errors, of an interval that misses this often."""
    return NormalDist().inv_cdf(1 - alpha / 2)


Z = z_of(ALPHA)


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
    """Return Agresti-Coull's interval, extended to levels that are partly won."""
    centre, variance = _adjusted_rate(amounts, sizes or [1.0] * len(amounts))
    return around(centre, Z * sqrt(variance)).clipped(0, 1)


def mean_interval(
    amounts: Sequence[float], sizes: Sequence[float] | None = None
) -> Interval | None:
    """Return Student's t interval; or None if the levels agree, as a width of 0 would mislead."""
    sizes = sizes or [1.0] * len(amounts)
    mean, levels = fsum(amounts) / fsum(sizes), len(amounts)
    if all(isclose(amount, mean * size) for amount, size in zip(amounts, sizes, strict=True)):
        return None
    from scipy.special import stdtrit

    error = sqrt(_squared_residuals(amounts, sizes, mean) * levels / (levels - 1)) / fsum(sizes)
    return around(mean, float(stdtrit(levels - 1, 1 - ALPHA / 2)) * error)


def limited_mean_interval(
    amounts: Sequence[float], sizes: Sequence[float], limits: Interval
) -> Interval | None:
    """Return the interval of a mean whose values lie within `limits`, and stay within them.

    Between two finite limits a mean is a rate on another scale. An infinite limit is one that is
    not known, so an interval that passes every value seen on that side could be impossible, and
    there is none.
    """
    span = limits.high - limits.low
    pairs = list(zip(amounts, sizes, strict=True))
    if isfinite(span):
        shares = [(amount - limits.low * size) / span for amount, size in pairs]
        return Interval(*(limits.low + end * span for end in rate_interval(shares, sizes)))
    interval = mean_interval(amounts, sizes)
    if interval is None:
        return None
    values = [amount / size for amount, size in pairs]
    if limits.low == -inf and interval.low < min(values):
        return None
    if limits.high == inf and interval.high > max(values):
        return None
    return interval.clipped(*limits)


def tier_score(tiers: Sequence[Sequence[float]]) -> Score:
    """Return the mean of the tiers' rates, each tier weighing the same."""
    variance = fsum(_adjusted_rate(tier, [1.0] * len(tier))[1] for tier in tiers)
    return Score(100 * fmean(map(fmean, tiers)), 100 * Z * sqrt(variance) / len(tiers))


def _adjusted_rate(amounts: Sequence[float], sizes: Sequence[float]) -> tuple[float, float]:
    """Return the rate and its variance, once z^2 / 2 levels won and as many lost are added."""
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
    """Estimate, without bias, the chance that at least one of k tries wins. Needs k <= repeats."""
    return 1 - comb(repeats - wins, k) / comb(repeats, k)


def pass_all_k(repeats: int, wins: int, k: int) -> float:
    """Estimate, without bias, pass^k: the chance that all of k tries win. Needs k <= repeats."""
    return comb(wins, k) / comb(repeats, k)


def majority_vote(votes: Sequence[tuple[Hashable, bool]]) -> float:
    """Return whether the commonest answer wins, from each answer and whether it won.

    A tie counts as the share of the tied answers that win. With no votes the level is lost.
    """
    counts = Counter(answer for answer, _ in votes)
    most = max(counts.values(), default=0)
    leading = [won for answer, won in votes if counts[answer] == most]
    return sum(leading) / len(leading) if leading else 0.0
