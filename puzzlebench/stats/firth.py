"""Fits a logistic curve with a lapse rate and Firth's penalty, and finds where it crosses 50%."""

from collections.abc import Sequence
from functools import lru_cache
from math import inf, log

import numpy as np
from numpy.typing import NDArray

from puzzlebench.stats.intervals import Interval, Z

Floats = NDArray[np.float64]

MAX_LAPSE = 0.3
# A lapse is hard to tell from a gentle slope, and the usual 1.96 then gives a little under 95%.
_Z_WITH_LAPSES = 2.05

# The likelihood can have several peaks, so falling curves are searched on a grid. Crossings and
# steepness are for x scaled to run from -1 to 1.
_LAPSES = np.linspace(0, MAX_LAPSE, 9)
_CROSSINGS = np.linspace(-1, 1, 65)
_STEEPNESS = np.concatenate([[0], np.geomspace(0.1, 1000, 36)])
_MOST_DISTINCT = 129  # more values of x than this are rounded, which bounds time and memory

# For the climb from the grid to the peak: the points for derivatives, and the shares of a step.
_NUDGE, _MOST_STEPS = 1e-3, 100
_AROUND = np.array([(across, up) for across in (-1, 0, 1) for up in (-1, 0, 1)])
_SHARES = np.array([0, *(0.5 ** np.arange(20))])


class FirthFit:
    """y = (1 - lapse) * logistic(intercept + slope * x).

    A y may be a fraction. x needs two distinct values. With `max_lapse` 0 it is Firth's own fit.
    """

    def __init__(
        self, x: Sequence[float], y: Sequence[float], max_lapse: float = MAX_LAPSE
    ) -> None:
        self._middle, self._radius = (max(x) + min(x)) / 2, (max(x) - min(x)) / 2
        scaled = (np.array(x) - self._middle) / self._radius
        if len(set(x)) > _MOST_DISTINCT:
            scaled = np.round(scaled * (_MOST_DISTINCT // 2)) / (_MOST_DISTINCT // 2)
        self._x, group, counts = np.unique(scaled, return_inverse=True, return_counts=True)
        self._levels = counts.astype(np.float64)
        self._wins = np.bincount(group, weights=y)
        log_odds, rest = _grid_terms(tuple(self._x), tuple(self._levels))
        self._grid = (log_odds @ self._wins + rest)[max_lapse >= _LAPSES]
        self._z = _Z_WITH_LAPSES if max_lapse else Z
        self._height, self._slope, self.lapse = self._peak()
        self.slope = self._slope / self._radius
        self.intercept = self._height - self.slope * self._middle

    def crossing_interval(self) -> Interval:
        """Return the 95% profile interval of the x at which a falling curve crosses 50%.

        An end that the data leave open within the range of x is infinite.
        """
        falls = self._slope < 0
        peak = (self._height, self._slope, self.lapse) if falls else self._flat_peak()
        crossings, profile = _CROSSINGS, _peaks_between_points(self._grid).max(axis=0)
        best = max(self._likelihood(*peak), profile.max())
        excess = peak[0] - logit_at_half(peak[2])
        if abs(excess) < abs(peak[1]):
            place = np.searchsorted(crossings, -excess / peak[1])
            crossings = np.insert(crossings, place, -excess / peak[1])
            profile = np.insert(profile, place, best)
        # This is nearly linear on each side of the peak, so it can be interpolated.
        errors = np.sqrt(2 * (best - profile))

        def end(inner: int, outer: int) -> float:
            return float(np.interp(self._z, errors[[inner, outer]], crossings[[inner, outer]]))

        inside = np.flatnonzero(errors <= self._z)
        if inside.size:
            first, last = inside[0], inside[-1]
            low = -inf if first == 0 else end(first, first - 1)
            high = inf if last == len(crossings) - 1 else end(last, last + 1)
        else:
            low, high = (1, inf) if excess > 0 else (-inf, -1)
        return Interval(self._middle + low * self._radius, self._middle + high * self._radius)

    def _likelihood(self, height: float, slope: float, lapse: float) -> float:
        log_odds, rest = _terms(height + slope * self._x, lapse, self._x, self._levels)
        return float(log_odds @ self._wins + rest)

    def _peak(self) -> tuple[float, float, float]:
        """Find the best curve's height, slope and lapse.

        It may rise, or cross 50% outside the grid.
        """
        which, crossing, steepness = np.unravel_index(self._grid.argmax(), self._grid.shape)
        lapse, slope = float(_LAPSES[which]), -_STEEPNESS[steepness]
        on_grid = (logit_at_half(lapse) - slope * _CROSSINGS[crossing], slope, lapse)
        flat = self._flat_peak()
        clearly_falls = self._grid.max() > self._likelihood(*flat) + Z * Z / 2
        peaks = [self._climb(*start) for start in ([on_grid] if clearly_falls else [flat, on_grid])]
        return max(peaks, key=lambda peak: self._likelihood(*peak))

    def _climb(self, height: float, slope: float, lapse: float) -> tuple[float, float, float]:
        """Go uphill by Newton's method, each time by the best of several lengths of step."""

        def likelihoods(curves: Floats) -> Floats:
            logits = curves[:, :1] + curves[:, 1:] * self._x
            log_odds, rest = _terms(logits, lapse, self._x, self._levels)
            return log_odds @ self._wins + rest

        at = np.array([height, slope])
        for _ in range(_MOST_STEPS):
            near = likelihoods(at + _NUDGE * _AROUND).reshape(3, 3)
            rise = np.array([near[2, 1] - near[0, 1], near[1, 2] - near[1, 0]]) / (2 * _NUDGE)
            twist = (near[2, 2] - near[2, 0] - near[0, 2] + near[0, 0]) / 4
            bends = [[near[:, 1] @ (1, -2, 1), twist], [twist, near[1] @ (1, -2, 1)]]
            sizes, axes = np.linalg.eigh(np.array(bends) / _NUDGE**2)
            # With every bend taken as downward, the step leads uphill even far from a peak.
            step = axes @ (rise @ axes / np.maximum(abs(sizes), 1e-6))
            tried = at + _SHARES[:, None] * step
            at, before = tried[likelihoods(tried).argmax()], at
            if abs(at - before).max() < 1e-5:
                break
        return float(at[0]), float(at[1]), lapse

    def _flat_peak(self) -> tuple[float, float, float]:
        wins, levels = self._wins.sum(), self._levels.sum()
        return log((wins + 1) / (levels - wins + 1)), 0.0, 0.0


def logit_at_half(lapse: float) -> float:
    """Return the value of intercept + slope * x at which a curve with this lapse is at 50%."""
    return -log(1 - 2 * lapse)


def _terms(logit: Floats, lapse: float, x: Floats, levels: Floats) -> tuple[Floats, Floats]:
    """Return two arrays for curves given by their logits at x.

    The penalised log likelihood of each is `first @ wins + second`.

    The penalty is half the log determinant of the information in the curve without its lapse. With
    the lapse in it, the penalty would count against lapses, and intervals would miss more often.
    """
    odds = np.exp(np.clip(logit, -100, 100))
    win, loss = (1 - lapse) * odds / (1 + odds), (1 + lapse * odds) / (1 + odds)
    weights = levels * odds / (1 + odds) ** 2
    total = weights.sum(-1)
    centred = x - (weights @ x / total)[..., None]
    determinant = total * (weights * centred**2).sum(-1) + 1e-300
    return np.log(win / loss), np.log(loss) @ levels + np.log(determinant) / 2


@lru_cache(maxsize=2)
def _grid_terms(x: tuple[float, ...], levels: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Return `_terms` by lapse, crossing and steepness.

    Rows that played the same levels share them.
    """
    points, counts = np.array(x), np.array(levels)
    logits = _STEEPNESS[:, None] * (_CROSSINGS[:, None, None] - points)
    terms = [_terms(logits + logit_at_half(lapse), lapse, points, counts) for lapse in _LAPSES]
    return np.stack([first for first, _ in terms]), np.stack([second for _, second in terms])


def _peaks_between_points(values: Floats) -> Floats:
    """Find the maximum along the last axis, by a parabola around the highest value."""
    highest = values.argmax(-1)[..., None]
    centre = np.clip(highest, 1, values.shape[-1] - 2)
    before, middle, after = (np.take_along_axis(values, centre + k, -1) for k in (-1, 0, 1))
    bend = np.maximum(2 * middle - before - after, 1e-12)
    gain = np.where(highest == centre, (after - before) ** 2 / (8 * bend), 0)
    peaks: Floats = values.max(-1) + gain[..., 0]
    return peaks
