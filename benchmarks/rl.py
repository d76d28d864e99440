"""Measures how many Sokoban steps a second the training environment takes on one core.

    python -m benchmarks.rl

Times are CPU time. Each step reads a JSON reply of one random move, plays it, finds the exact
distance and renders the next prompt.
"""

import json
import time
from random import Random

from puzzlebench import rl

TARGET = 5000
STEPS = 10_000
REPLIES = [json.dumps({"reasoning": "A guess.", "moves": move}) for move in "UDLR"]


def measure(env: rl.Env) -> tuple[float, float]:
    """Steps a second without the resets, and with them."""
    rng, resetting = Random(0), 0.0
    env.reset(seed=0)
    start = time.process_time()
    for _ in range(STEPS):
        _, _, terminated, truncated, _ = env.step(rng.choice(REPLIES))
        if terminated or truncated:
            before = time.process_time()
            env.reset()
            resetting += time.process_time() - before
    seconds = time.process_time() - start
    return STEPS / (seconds - resetting), STEPS / seconds


def main() -> None:
    print(f"{'levels':<28}{'steps alone':>12}{'with resets':>13}{'over target':>13}")
    for name, levels, seen in (
        ("100, seen before", 100, 100),
        ("a new one for each episode", None, 0),
    ):
        env = rl.Env("sokoban", "fresh-short", reward="progress", levels=levels, config={})
        for level in range(seen):
            env.reset(options={"level": level})
        alone, whole = measure(env)
        print(f"{name:<28}{alone:>12,.0f}{whole:>13,.0f}{whole / TARGET:>13.2f}")


if __name__ == "__main__":
    main()
