"""The Sokoban solvers beside a plain breadth-first search in C, and the generator, in CPU time.

    PUZZLEBENCH_TEST_DATA=FOLDER python -m benchmarks.sokoban_solver

The searches take turns on each batch of levels, so that a busy machine slows them all.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean
from typing import NamedTuple, TypeVar

from puzzlebench_sokoban import fresh
from puzzlebench_sokoban.board import Board
from puzzlebench_sokoban.solver import MOVE_NODES, START_NODES, Solver, search

TARGETS = {"hard": 8, "medium/train": 8, "unfiltered/train": 5}
BATCH = 20
GENERATED = 120
QUEUE_BYTES = 200_000_000
NEAR = 2  # moves within which a Boxoban level counts as being of the same length

T = TypeVar("T")


class Effort(NamedTuple):
    moves: int
    pushes: int
    changes: int  # pushes of another box than the one pushed last


def effort(rows: Sequence[str]) -> Effort:
    board = Board.from_rows(rows)
    moves = Solver(board, MOVE_NODES).best.moves or ""
    position, pushes, changes, last = board.start, 0, 0, None
    for letter in moves:
        after = board.move(position, letter)
        assert after is not None
        if after.boxes != position.boxes:
            pushes += 1
            changes += last not in (None, after.player)
            [last] = set(after.boxes) - set(position.boxes)
        position = after
    return Effort(len(moves), pushes, changes)


def read_boxoban(path: Path) -> list[list[str]]:
    return [block.split("\n")[1:] for block in path.read_text().strip().split("\n\n")]


def timed(work: Callable[[T], object], items: Sequence[T]) -> tuple[float, list[object]]:
    start = time.process_time()
    results = [work(item) for item in items]
    return time.process_time() - start, results


def build_baseline(folder: str) -> Callable[[Board], int]:
    source, library = Path(__file__).with_name("sokoban_bfs.c"), f"{folder}/bfs.so"
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "-O3", "-shared", "-fPIC", source, "-o", library], check=True)
    plain_bfs, queue = ctypes.CDLL(library).plain_bfs, ctypes.create_string_buffer(QUEUE_BYTES)
    return lambda board: int(plain_bfs(board.cells.encode(), queue))


def race(name: str, levels: Sequence[Sequence[str]], baseline: Callable[[Board], int]) -> bool:
    racers: list[Callable[[Board], int]] = [
        baseline,
        lambda board: search(board, board.start, START_NODES).distance,
        lambda board: Solver(board, MOVE_NODES).best.distance,
    ]
    seconds = [0.0] * len(racers)
    for first in range(0, len(levels), BATCH):
        boards = [Board.from_rows(rows) for rows in levels[first : first + BATCH]]
        times, answers = zip(*(timed(racer, boards) for racer in racers), strict=True)
        assert answers[0] == answers[1] == answers[2]
        seconds = [total + more for total, more in zip(seconds, times, strict=True)]
    plain, a_star, table = (1000 * total / len(levels) for total in seconds)
    print(
        f"{name:17} plain {plain:.2f} ms, A* {a_star:.2f} ms, whole table {table:.2f} ms: "
        f"{plain / table:.1f} times faster (target {TARGETS[name]})"
    )
    return plain / table >= TARGETS[name]


def describe_tier(tier: str, boxoban: Sequence[Effort]) -> None:
    load, ours = fresh.levels(tier, "v1").load, []
    start = time.process_time()
    levels = [load(index) for index in range(GENERATED)]
    rate = GENERATED / (time.process_time() - start)
    theirs = []
    for one in (effort(level.data["rows"]) for level in levels):
        if alike := [other for other in boxoban if abs(other.moves - one.moves) <= NEAR]:
            ours.append(one)
            theirs.append([mean(column) for column in zip(*alike, strict=True)])
    moves, pushes, changes = map(mean, zip(*ours, strict=True))
    _, their_pushes, their_changes = map(mean, zip(*theirs, strict=True))
    print(
        f"{tier:12} {rate:5.0f} levels a second; on the {len(ours)} at Boxoban's lengths: "
        f"{moves:.1f} moves, {pushes:.1f} pushes (Boxoban {their_pushes:.1f}), "
        f"{changes:.1f} box changes (Boxoban {their_changes:.1f})"
    )


def main() -> int:
    if not os.environ.get("PUZZLEBENCH_TEST_DATA"):
        sys.exit("set PUZZLEBENCH_TEST_DATA to a folder that holds boxoban/")
    data = Path(os.environ["PUZZLEBENCH_TEST_DATA"]) / "boxoban"
    files = {name: read_boxoban(data / name / "000.txt") for name in TARGETS}
    with tempfile.TemporaryDirectory() as folder:
        baseline = build_baseline(folder)
        met = [race(name, levels, baseline) for name, levels in files.items()]
    boxoban = [effort(rows) for levels in files.values() for rows in levels]
    for tier in fresh.LENGTHS:
        describe_tier(tier, boxoban)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
