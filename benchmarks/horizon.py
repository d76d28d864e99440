"""How often the horizon's interval covers the truth, and how wide it is.

python benchmarks/horizon.py [--trials N] [--levels N ...] [--plain]

A simulated player of steepness s and lapse rate l solves a level of length x with the chance
(1 - l) / (1 + (x / m) ** s), where m is set so that the chance is 50% at the player's horizon.
The lengths are the ladder's: 30 geometric steps from 4 to 128 moves, repeated.
"""

import argparse
from math import inf, sqrt
from random import Random
from statistics import fmean, median

from puzzlebench.stats.horizon import Horizon, fit_horizon

LADDER = [round(4 * 32 ** (rung / 29)) for rung in range(30)]
LAPSES = (0, 0.05, 0.1, 0.2)
HORIZONS = (8, 23, 64)
STEEPNESS = (1.5, 3, 6)

Fits = dict[tuple[float, float], list[Horizon]]  # by the player's horizon and steepness


def play(
    lengths: list[int], horizon: float, steepness: float, lapse: float, rng: Random
) -> list[bool]:
    odds = 1 - 2 * lapse
    return [rng.random() < (1 - lapse) / (1 + odds * (x / horizon) ** steepness) for x in lengths]


def simulate(levels: int, lapse: float, trials: int, *, plain: bool = False) -> Fits:
    rng = Random(f"{levels} {lapse}")
    lengths = [LADDER[k % len(LADDER)] for k in range(levels)]
    return {
        (horizon, steepness): [
            fit_horizon(lengths, play(lengths, horizon, steepness, lapse, rng), lapses=not plain)
            for _ in range(trials)
        ]
        for horizon in HORIZONS
        for steepness in STEEPNESS
    }


def coverage(fits: Fits) -> list[float]:
    """For each player, the share of intervals that hold its horizon."""
    return [
        fmean(fit.interval.low <= horizon <= fit.interval.high for fit in own)
        for (horizon, _), own in fits.items()
    ]


def factor(fit: Horizon) -> float:
    """The interval is about the horizon divided by this to the horizon times this."""
    return sqrt(fit.interval.high / fit.interval.low) if fit.interval.low else inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=60, help="for each of nine players")
    parser.add_argument("--levels", type=int, nargs="+", default=[30, 60, 120, 240])
    parser.add_argument("--plain", action="store_true", help="fit a curve with no lapse rate")
    arguments = parser.parse_args()
    print(f"levels  lapse  coverage  factor at horizon 23, steepness {STEEPNESS}")
    for levels in arguments.levels:
        for lapse in LAPSES:
            fits = simulate(levels, lapse, arguments.trials, plain=arguments.plain)
            held = coverage(fits)
            factors = "  ".join(f"{median(map(factor, fits[23, s])):.2f}" for s in STEEPNESS)
            figures = f"{lapse:5.0%}  {fmean(held):8.1%}  {factors}"
            print(f"{levels:6}  {figures}", flush=True)


if __name__ == "__main__":
    main()
