"""Logistic regression on one variable with Firth's penalty, and where its curve crosses 50%."""

from collections.abc import Sequence
from math import inf, log

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq, minimize, minimize_scalar

from puzzlebench.stats.intervals import Interval, Z

Floats = NDArray[np.float64]

# The penalty can give the likelihood several peaks, so every search starts from a grid. Both grids
# are for x scaled to run from -1 to 1.
_CROSSINGS = np.linspace(-1, 1, 33)
_STEEPNESS = np.concatenate([[0], np.geomspace(0.05, 2000, 31)])


class FirthFit:
    """logit(y) = intercept + slope * x. A y may be a fraction; x needs two distinct values."""

    def __init__(self, x: Sequence[float], y: Sequence[float]) -> None:
        self._middle, self._radius = (max(x) + min(x)) / 2, (max(x) - min(x)) / 2
        # Levels of one length are pooled, so that thousands of levels cost no more than a ladder.
        distinct, group, self._levels = np.unique(x, return_inverse=True, return_counts=True)
        self._x = (distinct - self._middle) / self._radius
        self._wins = np.bincount(group, weights=y)
        self._height, self._slope = self._peak()
        self.slope = self._slope / self._radius
        self.intercept = self._height - self.slope * self._middle

    def crossing_interval(self) -> Interval:
        """The 95% profile interval of the x at which a falling curve crosses 50%.

        An end that the data leave open within the range of x is infinite.
        """
        height, slope = (self._height, self._slope) if self._slope < 0 else self._flat_peak()
        floor = float(self._likelihood(height, slope)) - Z * Z / 2
        grid = _CROSSINGS
        if abs(height) < abs(slope):
            grid = np.sort(np.append(grid, -height / slope))

        def excess(crossing: float) -> float:
            return self._profile(crossing) - floor

        first = next((k for k in range(len(grid)) if excess(grid[k]) >= 0), None)
        if first is None:
            low, high = (1, inf) if height > 0 else (-inf, -1)
        else:
            last = next(k for k in reversed(range(len(grid))) if excess(grid[k]) >= 0)
            low = -inf if first == 0 else brentq(excess, grid[first - 1], grid[first], xtol=1e-5)
            high = inf if grid[last] == 1 else brentq(excess, grid[last], grid[last + 1], xtol=1e-5)
        return Interval(self._middle + low * self._radius, self._middle + high * self._radius)

    def _likelihood(self, height: Floats | float, slope: Floats | float) -> Floats:
        """The log likelihood plus half the log determinant of the information, for each curve."""
        logit = np.asarray(height)[..., None] + np.asarray(slope)[..., None] * self._x
        log_odds_sum = np.logaddexp(0, logit)
        weights = self._levels * np.exp(logit - 2 * log_odds_sum) + 1e-150
        total = weights.sum(-1)
        centred = self._x - (weights @ self._x / total)[..., None]
        determinant = total * (weights * centred**2).sum(-1)
        result: Floats = logit @ self._wins - log_odds_sum @ self._levels + np.log(determinant) / 2
        return result

    def _peak(self) -> tuple[float, float]:
        slopes = np.concatenate([-_STEEPNESS, _STEEPNESS])
        heights = np.outer(_CROSSINGS, -slopes)
        values = self._likelihood(heights, slopes)
        row, column = np.unravel_index(values.argmax(), values.shape)
        peaks = [
            minimize(lambda curve: -float(self._likelihood(*curve)), start, method="BFGS")
            for start in (self._flat_peak(), (heights[row, column], slopes[column]))
        ]
        height, slope = min(peaks, key=lambda peak: peak.fun).x
        return float(height), float(slope)

    def _flat_peak(self) -> tuple[float, float]:
        wins, levels = self._wins.sum(), self._levels.sum()
        return log((wins + 1) / (levels - wins + 1)), 0.0

    def _profile(self, crossing: float) -> float:
        """The best likelihood of a curve that falls through 50% at `crossing`."""
        values = self._likelihood(_STEEPNESS * crossing, -_STEEPNESS)
        best = int(values.argmax())
        nearby = _STEEPNESS[max(best - 1, 0) : best + 2]
        peak = minimize_scalar(
            lambda steepness: -float(self._likelihood(steepness * crossing, -steepness)),
            bounds=(nearby[0], nearby[-1]),
            method="bounded",
            options={"xatol": 1e-3},
        )
        return max(float(values[best]), -float(peak.fun))
