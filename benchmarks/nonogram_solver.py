"""The nonogram solver and generator beside python-sat, in CPU time.

    PUZZLEBENCH_TEST_DATA=FOLDER python -m benchmarks.nonogram_solver

Both sides start from the same lists of clues in Python, and end with the solution as strings and a
proof that it is the only one. They take turns, so that a busy machine slows both.
"""

import gc
import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, TypeVar

from puzzlebench_nonogram.generator import DEFAULT_SET, RECIPES, TIER_SIZE, generate
from puzzlebench_nonogram.puzzle import Puzzle
from puzzlebench_nonogram.solver import analyse
from tests.plugins.nonogram import sat

SETS = ("line-25x25", "stalled-15x15")
PASSES = 3
BATCH = 25

T = TypeVar("T")


class Seconds(NamedTuple):
    """For one puzzle."""

    ours: float
    encoding: float
    sat: float


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def time_batch(batch: Sequence[dict[str, Any]]) -> Seconds:
    puzzles = [Puzzle(case["rows"], case["columns"]) for case in batch]
    ours, analyses = timed(lambda: [analyse(puzzle) for puzzle in puzzles])
    encoding, formulas = timed(lambda: [sat.encode(p.rows, p.columns) for p in puzzles])
    height, width = puzzles[0].height, puzzles[0].width
    solving, found = timed(lambda: [sat.solutions(clauses, height, width) for clauses in formulas])
    expected = [[case["solution"]] for case in batch]
    if (
        not all(a.unique for a in analyses)
        or not found == [a.solutions for a in analyses] == expected
    ):
        sys.exit("the solvers disagree")
    return Seconds(ours, encoding, solving)


def time_set(path: Path) -> Seconds:
    cases = [json.loads(line) for line in path.read_text().splitlines()]
    passes = []
    for _ in range(PASSES):
        batches = [time_batch(cases[at : at + BATCH]) for at in range(0, len(cases), BATCH)]
        passes.append([sum(part) / len(cases) for part in zip(*batches, strict=True)])
    return Seconds(*map(median, zip(*passes, strict=True)))


def generate_all() -> list[Sequence[str]]:
    return [generate(DEFAULT_SET, tier, index) for tier in RECIPES for index in range(TIER_SIZE)]


def main() -> None:
    if not (data := os.environ.get("PUZZLEBENCH_TEST_DATA")):
        sys.exit("set PUZZLEBENCH_TEST_DATA to the folder that holds nonograms/")
    gc.disable()  # collections over the clauses would be charged to python-sat
    times = {name: time_set(Path(data, "nonograms", f"{name}.jsonl")) for name in SETS}
    for name, (ours, encoding, solving) in times.items():
        whole = encoding + solving
        print(
            f"{name}: {ours * 1e6:.0f} us a puzzle; python-sat {whole * 1e3:.1f} ms, "
            f"{whole / ours:.0f} times as long; "
            f"with its clauses ready {solving * 1e3:.1f} ms, {solving / ours:.0f} times"
        )
    generating = median(timed(generate_all)[0] for _ in range(PASSES))
    _, encoding, solving = times["line-25x25"]
    print(
        f"generating all 600: {generating:.2f} s; python-sat on 200 of the 25x25: "
        f"{200 * (encoding + solving):.2f} s, "
        f"with its clauses ready {200 * solving:.2f} s"
    )


if __name__ == "__main__":
    main()
