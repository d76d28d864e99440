"""How often the horizon's interval covers the truth, and how many levels a precision takes.

python benchmarks/horizon.py [--trials N] [--levels N ...]

A simulated player of horizon h and steepness s solves a level of length x with the chance
1 / (1 + (x / h) ** s). The levels run geometrically from 4 to 128 moves, as a ladder's do.
"""

import argparse
from math import inf, sqrt
from random import Random
from statistics import fmean, median

from puzzlebench.stats.horizon import Horizon, fit_horizon

HORIZONS = (8, 23, 64)
STEEPNESS = (1.5, 3, 6)


def play(levels: int, horizon: float, steepness: float, rng: Random) -> Horizon:
    lengths = [round(4 * 32 ** (k / (levels - 1))) for k in range(levels)]
    solved = [rng.random() < 1 / (1 + (length / horizon) ** steepness) for length in lengths]
    return fit_horizon(lengths, solved)


def factor(fit: Horizon) -> float:
    """The interval is about the horizon divided by this to the horizon times this."""
    return sqrt(fit.interval.high / fit.interval.low) if fit.interval.low else inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100, help="for each player")
    parser.add_argument("--levels", type=int, nargs="+", default=[15, 30, 60, 120, 240])
    arguments = parser.parse_args()
    print("levels  steepness  coverage  " + "  ".join(f"factor at {h:<2}" for h in HORIZONS))
    for levels in arguments.levels:
        for steepness in STEEPNESS:
            rng = Random(f"{levels} {steepness}")
            fits = {
                horizon: [play(levels, horizon, steepness, rng) for _ in range(arguments.trials)]
                for horizon in HORIZONS
            }
            covered = fmean(f.interval.low <= h <= f.interval.high for h in fits for f in fits[h])
            factors = "  ".join(f"{median(map(factor, fits[h])):12.2f}" for h in HORIZONS)
            print(f"{levels:6}  {steepness:9}  {covered:8.1%}  {factors}", flush=True)


if __name__ == "__main__":
    main()
