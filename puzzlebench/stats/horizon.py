"""Estimates a horizon: the length at which a solve rate falls to 50%."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, inf, log, tanh
from typing import Literal

from puzzlebench.stats.intervals import Interval


@dataclass(frozen=True)
class Curve:
    """rate = (1 - lapse) * logistic(intercept + slope * log(length))."""

    intercept: float
    slope: float
    lapse: float = 0  # the share of levels lost however short they are

    def rate_at(self, length: float) -> float:
        return (1 - self.lapse) * (1 + tanh((self.intercept + self.slope * log(length)) / 2)) / 2


@dataclass(frozen=True, kw_only=True)
class Horizon:
    """A fitted horizon. Nothing is extrapolated beyond the lengths played.

    | kind      | the curve, over the lengths played | `length`        |
    |-----------|------------------------------------|-----------------|
    | `within`  | falls through 50%                  | where it does   |
    | `above`   | stays above 50%                    | the longest     |
    | `below`   | stays below 50%                    | the shortest    |
    | `unclear` | rises through 50%, or stays on it  | None            |

    In `interval`, 0 stands for "below the shortest" and infinity for "above the longest".
    """

    kind: Literal["within", "above", "below", "unclear"]
    length: float | None
    interval: Interval
    played: Interval  # the shortest and the longest length
    curve: Curve | None  # None if all levels have one length


def fit_horizon(
    lengths: Sequence[float], rates: Sequence[float], *, lapses: bool = True
) -> Horizon:
    """Fit each level's positive length to the share of its repeats that were solved.

    With `lapses`, the curve allows for a player who loses some of even the shortest levels.
    """
    from puzzlebench.stats.firth import MAX_LAPSE, FirthFit, logit_at_half

    played = Interval(min(lengths), max(lengths))
    curve, interval = None, Interval(0, inf)
    first = last = sum(rates) / len(rates)
    if played.low < played.high:
        fit = FirthFit([log(length) for length in lengths], rates, MAX_LAPSE if lapses else 0)
        curve = Curve(fit.intercept, fit.slope, fit.lapse)
        interval = Interval(*map(exp, fit.crossing_interval()))
        first, last = (round(curve.rate_at(length), 6) for length in played)

    if curve and first > 0.5 > last and 0 < sum(rates) < len(rates):
        length = exp((logit_at_half(curve.lapse) - curve.intercept) / curve.slope)
        return Horizon(kind="within", length=length, interval=interval, played=played, curve=curve)
    if min(rates) == 1 or (first > 0.5 and last >= 0.5):
        interval = Interval(interval.low, inf)
        return Horizon(
            kind="above", length=played.high, interval=interval, played=played, curve=curve
        )
    if max(rates) == 0 or (first <= 0.5 and last < 0.5):
        interval = Interval(0, interval.high)
        return Horizon(
            kind="below", length=played.low, interval=interval, played=played, curve=curve
        )
    return Horizon(kind="unclear", length=None, interval=interval, played=played, curve=curve)
