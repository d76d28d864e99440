"""Which 36 levels of the ladder give the narrowest interval for the planning horizon.

python benchmarks/quick_preset.py [--players N]

Each design meets the same simulated players, those of horizon.py: a horizon drawn evenly on a log
scale from 5 to 100 moves, a steepness of 1.5, 3 or 6, and a lapse rate of 0 or 0.1. A design is
judged by the mean log width of its intervals, shown as the factor on each side of the horizon. An
end that stays open counts as 2 or 256 moves, an octave beyond the ladder.

The preset `quick` plays the ladder's first 36, which other runs of that tier play too. That is
right for as long as no design here is clearly better.
"""

import argparse
from math import exp, log, sqrt
from random import Random
from statistics import fmean, stdev

from horizon import LADDER, STEEPNESS, play
from scipy.stats import beta

from puzzlebench.stats.horizon import fit_horizon
from puzzlebench_sokoban.fresh import RUNGS

LEVELS = 36
LAST = len(LADDER) - 1


def spread(a: float, b: float) -> list[int]:
    """Place the rungs at the quantiles of a beta distribution."""
    return [round(LAST * beta.ppf((k + 0.5) / LEVELS, a, b)) for k in range(LEVELS)]


def evenly(rungs: int) -> list[int]:
    return [round(LAST * (k % rungs) / (rungs - 1)) for k in range(LEVELS)]


DESIGNS = {
    "the ladder's first 36": sorted(RUNGS[k % len(RUNGS)] for k in range(LEVELS)),
    "even": spread(1, 1),
    "more at the ends": spread(0.6, 0.6),
    "more in the middle": spread(1.5, 1.5),
    "mostly in the middle": spread(3, 3),
    "more short ones": spread(1, 1.5),
    "more long ones": spread(1.5, 1),
    "six lengths": sorted(evenly(6)),
    "twelve lengths": sorted(evenly(12)),
}


def trial(rungs: list[int], player: int) -> tuple[float, bool]:
    """Return the log width of one player's interval, and whether it holds the true horizon."""
    rng = Random(player)
    horizon, lengths = 5 * 20 ** rng.random(), [LADDER[rung] for rung in rungs]
    solved = play(lengths, horizon, rng.choice(STEEPNESS), rng.choice((0, 0.1)), rng)
    low, high = fit_horizon(lengths, solved).interval
    return log(min(high, 256) / max(low, 2)), low <= horizon <= high


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--players", type=int, default=1200)
    players = range(parser.parse_args().players)
    trials = {name: [trial(rungs, one) for one in players] for name, rungs in DESIGNS.items()}
    widths = {name: [width for width, _ in own] for name, own in trials.items()}
    ranked = sorted(widths, key=lambda name: fmean(widths[name]))
    print(f"{'design':24}factor  coverage  log width above the best's")
    for name in ranked:
        excess = [a - b for a, b in zip(widths[name], widths[ranked[0]], strict=True)]
        print(
            f"{name:24}{exp(fmean(widths[name]) / 2):6.2f}{fmean(c for _, c in trials[name]):10.1%}"
            f"  {fmean(excess):.3f} (standard error {stdev(excess) / sqrt(len(excess)):.3f})"
        )


if __name__ == "__main__":
    main()
