"""Two players on the same levels. Each function takes one difference a level."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from math import ceil, fsum, sqrt
from statistics import NormalDist, fmean, pvariance

from puzzlebench.stats.intervals import ALPHA, Interval, Z, around, mean_interval

POWER = 0.8
# With fewer levels that differ, no pattern of signs is rare enough.
FEWEST_DIFFERING = 6
_EXACT_STEPS = 20_000
_SAMPLED_FLIPS = 20_000
# Differences are counted in whole parts of the largest. Fractions up to 1/16 come out exact.
_PARTS = 720_720_000


def sign_flip_p(differences: Sequence[float]) -> float:
    """The share of sign patterns whose sum is at least as far from 0 as the one seen.

    Exact where few sums are possible, as with wins and losses; else sampled, with a fixed seed.
    """
    largest = max(map(abs, differences), default=0)
    if not largest:
        return 1.0
    parts = [round(_PARTS * difference / largest) for difference in differences]
    sizes = tuple(sorted(abs(part) for part in parts if part))
    return _share_as_far(sizes, abs(sum(parts)) - len(sizes))  # less what rounding may have added


# A table tests each pair in both orders, and many pairs are alike.
@lru_cache(maxsize=1024)
def _share_as_far(sizes: tuple[int, ...], seen: int) -> float:
    ways = _ways_to_sum(sizes)
    if ways is None:
        return _sampled_p(sizes, seen)
    return sum(count for total, count in ways.items() if abs(total) >= seen) / (1 << len(sizes))


def difference_interval(differences: Sequence[float], *, rates: bool) -> Interval | None:
    """Bonett and Price's interval for a difference of rates, and the paired t interval otherwise.

    It is widened to reach 0 whenever the sign-flip test finds no difference: on few levels the
    test is exact, and these intervals are not.
    """
    interval = _rate_difference(differences) if rates else mean_interval(differences)
    if interval is None or sign_flip_p(differences) < ALPHA:
        return interval
    return Interval(min(interval.low, 0), max(interval.high, 0))


def levels_needed(differences: Sequence[float]) -> int | None:
    """About how many levels would show a difference like this one four times in five.

    None if the mean difference is 0.
    """
    mean = abs(fmean(differences))
    mean_square = fmean(difference**2 for difference in differences)
    if mean <= 1e-9 * sqrt(mean_square):
        return None
    spread = Z * sqrt(mean_square) + NormalDist().inv_cdf(POWER) * sqrt(pvariance(differences))
    differing = [abs(difference) for difference in differences if difference]
    # The sum moves in steps, which costs the test some power: a continuity correction.
    levels = ((spread + sqrt(spread**2 + 4 * mean * min(differing))) / (2 * mean)) ** 2
    return ceil(max(levels, FEWEST_DIFFERING * len(differences) / len(differing)))


def _rate_difference(differences: Sequence[float]) -> Interval:
    """Adds one level that only the first player won, and one that only the second did."""
    levels = len(differences) + 2
    centre = fsum(differences) / levels
    variance = (fsum(difference**2 for difference in differences) + 2) / levels - centre**2
    return around(centre, Z * sqrt(variance / levels)).clipped(-1, 1)


def _ways_to_sum(sizes: Sequence[int]) -> Counter[int] | None:
    """How many sign patterns give each sum, or None if there are too many sums to list."""
    ways = Counter({0: 1})
    for size, count in Counter(sizes).items():
        if len(ways) * count > _EXACT_STEPS:
            return None
        before, ways, patterns = ways, Counter(), 1
        for positive in range(count + 1):
            for total, earlier in before.items():
                ways[total + size * (2 * positive - count)] += earlier * patterns
            patterns = patterns * (count - positive) // (positive + 1)  # the next binomial
    return ways


def _sampled_p(sizes: Sequence[int], seen: int) -> float:
    import numpy as np

    generator = np.random.default_rng(0)
    totals = np.zeros(_SAMPLED_FLIPS, dtype=np.int64)
    for size, count in Counter(sizes).items():
        totals += size * (2 * generator.binomial(count, 0.5, _SAMPLED_FLIPS) - count)
    return (int(np.count_nonzero(abs(totals) >= seen)) + 1) / (_SAMPLED_FLIPS + 1)
