"""Tests two players on the same levels, from one difference a level."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from math import ceil, exp, fsum, isfinite, sqrt
from operator import itemgetter
from statistics import NormalDist, fmean

from puzzlebench.stats.intervals import ALPHA, Interval, Z, around, mean_interval, z_of

POWER = 0.8
_Z_POWER = NormalDist().inv_cdf(POWER)
_EXACT_STEPS = 20_000
_SAMPLED_FLIPS = 20_000
# Differences are counted in whole parts of the largest. Fractions up to 1/16 come out exact.
_PARTS = 720_720_000


@dataclass(frozen=True, kw_only=True)
class PairedTest:
    """The sign-flip test and its interval, which hold however the unfinished levels end.

    The chance of a sum as high as the one seen only falls when a difference rises. So of all the
    ways in which those levels could end, `least` and `most` are the only two to try.
    """

    differences: Sequence[float]  # on the levels that both finished; at least one
    least: Sequence[float]  # the lowest that each could be, on the levels that both began
    most: Sequence[float]
    span: float  # the width of the range in which a player's values lie
    bounded: bool  # that range is known, and is not just the one seen
    alpha: float = ALPHA

    @cached_property
    def mean(self) -> float:
        return fmean(self.differences)

    @cached_property
    def p(self) -> float:
        """The largest p-value that any ending of the unfinished levels would give."""
        if fsum(self.least) > 0:
            return sign_flip_p(self.least)
        return sign_flip_p(self.most) if fsum(self.most) < 0 else 1.0

    @property
    def significant(self) -> bool:
        return self.p < self.alpha

    @cached_property
    def interval(self) -> Interval | None:
        """The mean difference's 95% interval. None if an unfinished level could give anything.

        It reaches 0 whenever the test finds no difference, so that it claims no more than that.
        """
        if not all(map(isfinite, (*self.least, *self.most))):
            return None
        ends = [self.mean, *self._interval_of(self.least)]
        if self.most != self.least:
            ends += self._interval_of(self.most)
        if not self.significant:
            ends.append(0)
        return Interval(min(ends), max(ends))

    def levels_to_show(self) -> int | None:
        """Estimate the levels on which the test finds this difference four times in five.

        Returns None if the mean difference is 0.
        """
        mean = abs(self.mean)
        if mean <= 1e-9 * sqrt(self._mean_square):
            return None
        spread = z_of(self.alpha) * sqrt(self._mean_square) + _Z_POWER * self._deviation
        differing = [abs(difference) for difference in self.differences if difference]
        # The sum moves in steps, which costs the test some power: a continuity correction.
        levels = ((spread + sqrt(spread**2 + 4 * mean * min(differing))) / (2 * mean)) ** 2
        fewest = fewest_differing(self.alpha) * len(self.differences) / len(differing)
        return ceil(max(levels, fewest))

    def levels_to_clear(self, gap: float) -> int | None:
        """Estimate the levels on which the interval ends within `gap` of the mean, 4 times in 5.

        Returns None if there is no gap.
        """
        if gap <= 1e-9 * self.span:
            return None

        def reach(levels: float) -> float:
            padded = sqrt(self._deviation**2 + 2 * self.span**2 / levels)
            return (Z * padded + _Z_POWER * self._deviation) / sqrt(levels)

        levels = 2.0
        while reach(levels) > gap:
            levels *= 1.02
        return ceil(levels)

    @cached_property
    def _mean_square(self) -> float:
        return fmean([difference**2 for difference in self.differences])

    @cached_property
    def _deviation(self) -> float:
        return sqrt(max(self._mean_square - self.mean**2, 0))

    def _interval_of(self, differences: Sequence[float]) -> Interval:
        """Return Bonett and Price's interval; or for an unbounded mean Student's, if it fits."""
        student = None if self.bounded else mean_interval(differences)
        if student and max(map(abs, student)) <= self.span:
            return student
        # One level is added on which each player has the whole span over the other.
        levels = len(differences) + 2
        centre = fsum(differences) / levels
        squares = fsum([difference**2 for difference in differences]) + 2 * self.span**2
        error = sqrt(max(squares / levels - centre**2, 0) / levels)
        return around(centre, Z * error).clipped(-self.span, self.span)


def fewest_differing(alpha: float) -> int:
    """Return the fewest levels that must differ for any pattern of signs to be rare enough."""
    levels = 1
    while 2 / 2**levels >= alpha:
        levels += 1
    return levels


def sign_flip_p(differences: Sequence[float]) -> float:
    """Return the share of sign patterns whose sum is at least as far from 0 as the one seen.

    Exact where few sums are possible, as with wins and losses; else sampled, with a fixed seed.
    """
    counts = Counter(differences)
    largest = max(map(abs, counts), default=0)
    sizes: Counter[int] = Counter()
    total = 0
    for difference, count in counts.items():
        if difference and (part := round(_PARTS * difference / largest)):
            sizes[abs(part)] += count
            total += part * count
    seen = abs(total) - sizes.total()  # less what rounding may have added
    return _share_as_far(tuple(sorted(sizes.items())), seen) if seen > 0 else 1.0


@lru_cache(maxsize=4096)  # many pairs of a table are alike
def _share_as_far(sizes: tuple[tuple[int, int], ...], seen: int) -> float:
    """Return the p-value, from each size of difference and the number of levels that have it."""
    *others, (size, count) = sorted(sizes, key=itemgetter(1))
    ways = _ways_to_sum(others)
    if ways is None:
        # Sampling cannot give the tiny values that a large table asks for. Hoeffding's bound can.
        bound = 2 * exp(-(seen**2) / (2 * sum(n * each**2 for each, n in sizes)))
        return bound if bound * _SAMPLED_FLIPS < 1 else _sampled_p(sizes, seen)
    # The commonest size need not be listed: it is enough that few of its signs are negative.
    with_fewer_than = [0, *accumulate(_binomials(count))]
    as_high = 0
    for total, patterns in ways.items():
        most_negative = (total + size * count - seen) // (2 * size)
        as_high += patterns * with_fewer_than[min(max(most_negative + 1, 0), count + 1)]
    return 2 * as_high / (1 << sum(n for _, n in sizes))


def _ways_to_sum(sizes: Sequence[tuple[int, int]]) -> dict[int, int] | None:
    """Count the sign patterns that give each sum. Returns None if there are too many sums."""
    ways = {0: 1}
    for size, count in sizes:
        if len(ways) * count > _EXACT_STEPS:
            return None
        before, ways = ways, defaultdict(int)
        for positive, patterns in enumerate(_binomials(count)):
            for total, earlier in before.items():
                ways[total + size * (2 * positive - count)] += earlier * patterns
    return ways


def _binomials(n: int) -> list[int]:
    """Return the number of ways to choose each of 0 to n things from n."""
    row = [1]
    for k in range(n):
        row.append(row[-1] * (n - k) // (k + 1))
    return row


def _sampled_p(sizes: Sequence[tuple[int, int]], seen: int) -> float:
    import numpy as np

    generator = np.random.default_rng(0)
    totals = np.zeros(_SAMPLED_FLIPS, dtype=np.int64)
    for size, count in sizes:
        totals += size * (2 * generator.binomial(count, 0.5, _SAMPLED_FLIPS) - count)
    return (int(np.count_nonzero(abs(totals) >= seen)) + 1) / (_SAMPLED_FLIPS + 1)
