"""Measures the training tools in CPU time: Sokoban's steps and levels, and rewards.

    python -m benchmarks.rl [--peer PYTHON]

Each step reads a JSON reply of one random move, plays it, finds the exact distance and renders the
next prompt. PYTHON is the interpreter of an environment that has TextArena and NumPy.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Callable
from functools import partial
from random import Random

from puzzlebench import rl
from puzzlebench.rl.task import make_task

LEVELS, REWARDS, THINKING_LINES = 2000, 20, 2600
ORDERS = {"10x10, four boxes": {}, "6x6, two boxes": {"size": 6, "boxes": 2, "length": [4, 12]}}
TEXTARENA = """
import time
from textarena.envs.Sokoban.env import SokobanEnv

env, start = SokobanEnv(dim_room=(6, 6), num_boxes=2), time.process_time()
for seed in range(200):
    env.reset(num_players=1, seed=seed)
print(200 / (time.process_time() - start))
"""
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


def rate(work: Callable[[], object], count: int) -> float:
    start = time.process_time()
    work()
    return count / (time.process_time() - start)


def print_levels(name: str, order: dict[str, object]) -> None:
    load = make_task("sokoban", "fresh-short", "standard", config={}, **order).levels.load
    load(0)  # which also makes the benchmark's levels, to leave them out
    alone = rate(lambda: list(map(load, range(LEVELS))), LEVELS)
    whole = rate(partial(rl.dataset, "sokoban", "fresh-short", LEVELS, config={}, **order), LEVELS)
    print(f"{name}: {alone:,.0f} levels a second alone, and {whole:,.0f} through dataset")


def print_reward(game: str, tier: str, answer: dict[str, object]) -> None:
    """Score a reply of about 30,000 tokens, in which prose and rows of cells alternate."""
    rng, lines = Random(0), []
    for _ in range(THINKING_LINES):
        row, cells = rng.randrange(1, 16), "".join(rng.choices("#.?", k=15))
        prose = f"Row {row} has the clue 3 4 2, so the middle run covers cells {row} to {row + 2}."
        lines.append(rng.choice([prose, f"Row {row}: {cells}", "Wait, let me check that again."]))
    reply = "\n".join([*lines, "", json.dumps(answer)])
    [record] = rl.dataset(game, tier, 1, config={})
    rl.reward([reply], [record["level"]])
    speed = rate(partial(rl.reward, [reply] * REWARDS, [record["level"]] * REWARDS), REWARDS)
    print(f"{game}: a reward for {len(reply):,} characters takes {1000 / speed:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", metavar="PYTHON")
    peer = parser.parse_args().peer
    for name, levels, seen in (("100 levels, seen before", 100, 100), ("new levels", None, 0)):
        env = rl.Env("sokoban", "fresh-short", reward="progress", levels=levels, config={})
        for level in range(seen):
            env.reset(options={"level": level})
        print("{}: {:,.0f} steps a second, and {:,.0f} with resets".format(name, *measure(env)))
    for name, order in ORDERS.items():
        print_levels(name, order)
    if peer:
        theirs = float(subprocess.check_output([peer, "-c", TEXTARENA]).split()[-1])
        print(f"TextArena at 6x6, two boxes: {theirs:,.0f} levels a second")
    print_reward("sokoban", "fresh-short", {"moves": "UDLR"})
    print_reward("nonogram", "15x15", {"grid": ["#.#" * 5] * 15})


if __name__ == "__main__":
    main()
