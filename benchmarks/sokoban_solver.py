"""The Sokoban solvers beside a plain breadth-first search in C, and the generator, in CPU time.

    PUZZLEBENCH_TEST_DATA=FOLDER python -m benchmarks.sokoban_solver [PART ...]

The parts are boxoban, generator, microban and microban-rest, which takes two minutes and 1 GB.
The searches take turns on each batch of levels, so that a busy machine slows them all.
"""

import ctypes
import os
import resource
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
from puzzlebench_sokoban.collection import split
from puzzlebench_sokoban.drawing import tidy
from puzzlebench_sokoban.native import Meter, NativeBoard, Solution
from puzzlebench_sokoban.searches import MAX_BYTES
from puzzlebench_sokoban.solver import MOVE_NODES, START_NODES, Solver

FILES = ("hard", "medium/train", "unfiltered/train")
PARTS = {"boxoban", "generator", "microban", "microban-rest"}
BATCH = 20
GENERATED = 120
QUEUE_BYTES = 200_000_000
NEAR = 2  # moves within which a Boxoban level counts as being of the same length

T = TypeVar("T")
Result = TypeVar("Result")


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


def read_microban(folder: Path) -> tuple[list[Board], dict[int, int]]:
    """The levels, and by index the lengths that plain breadth-first search could find."""
    entries = split((folder / "Microban.xsb").read_text())
    lines = (folder / "Microban.optimal").read_text().splitlines()
    lengths = {int(index): int(moves) for index, moves in map(str.split, lines)}
    return [Board.from_rows(tidy(entry.lines)) for entry in entries], lengths


def a_star(board: Board) -> Solution:
    return NativeBoard(board).a_star(board.start, Meter().allowing(START_NODES, MAX_BYTES))


def two_ended(board: Board) -> Solution:
    return NativeBoard(board).two_ended(board.start, Meter().allowing(START_NODES, MAX_BYTES))


def referee(board: Board) -> Solution:
    """The 8x8 table, or else A* alone."""
    table = NativeBoard(board).table()
    return table.solve(board.start) if table else a_star(board)


def timed(work: Callable[[T], Result], items: Sequence[T]) -> tuple[float, list[Result]]:
    start = time.process_time()
    results = [work(item) for item in items]
    return time.process_time() - start, results


def build_baseline(folder: str) -> Callable[[Board], int]:
    source, library = Path(__file__).with_name("sokoban_bfs.c"), f"{folder}/bfs.so"
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "-O3", "-shared", "-fPIC", source, "-o", library], check=True)
    plain_bfs, queue = ctypes.CDLL(library).plain_bfs, ctypes.create_string_buffer(QUEUE_BYTES)
    return lambda board: int(plain_bfs(board.cells.encode(), queue))


def race(name: str, levels: Sequence[Sequence[str]], baseline: Callable[[Board], int]) -> None:
    racers: list[Callable[[Board], int]] = [
        baseline,
        lambda board: a_star(board).distance,
        lambda board: two_ended(board).distance,
        lambda board: Solver(board, MOVE_NODES).best.distance,
    ]
    seconds = [0.0] * len(racers)
    for first in range(0, len(levels), BATCH):
        boards = [Board.from_rows(rows) for rows in levels[first : first + BATCH]]
        times, answers = zip(*(timed(racer, boards) for racer in racers), strict=True)
        assert all(one == answers[0] for one in answers)
        seconds = [total + more for total, more in zip(seconds, times, strict=True)]
    plain, *ours = (1000 * total / len(levels) for total in seconds)
    alone, both_ends, table = (f"{ms:.2f} ms ({plain / ms:.1f} times as fast)" for ms in ours)
    print(f"{name:17} plain {plain:.2f} ms, A* {alone}, two-ended {both_ends}, whole table {table}")


def race_on_microban(boards: Sequence[Board], lengths: dict[int, int]) -> None:
    ours = theirs = 0.0
    for index, moves in lengths.items():
        seconds, [found] = timed(lambda board: Solver(board, MOVE_NODES).best, [boards[index]])
        their_seconds, [expected] = timed(referee, [boards[index]])
        assert found == expected
        assert found.distance == moves
        ours, theirs = ours + seconds, theirs + their_seconds
    print(
        f"Microban's {len(lengths)} of known length: {ours:.2f} s, beside {theirs:.2f} s for the "
        f"table and A* alone: {ours / theirs:.2f} of the time, and the same moves"
    )


def solve_rest_of_microban(boards: Sequence[Board], lengths: dict[int, int]) -> None:
    solved = len(lengths)
    for index in sorted(set(range(len(boards))) - set(lengths)):
        seconds, [best] = timed(lambda board: Solver(board, MOVE_NODES).best, [boards[index]])
        solved += best.distance > 0
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        moves = best.distance if best.moves else "unknown"
        print(f"Microban {index + 1}: {moves} moves, {seconds:.1f} s, peak so far {peak:.0f} MB")
    print(f"Microban: {solved} of {len(boards)} solved")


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


def main() -> None:
    if not os.environ.get("PUZZLEBENCH_TEST_DATA"):
        sys.exit("set PUZZLEBENCH_TEST_DATA to a folder that holds boxoban/ and sokoban/")
    data, parts = Path(os.environ["PUZZLEBENCH_TEST_DATA"]), set(sys.argv[1:]) or PARTS
    if parts - PARTS:
        sys.exit(f"the parts are {', '.join(sorted(PARTS))}")
    files = {name: read_boxoban(data / "boxoban" / name / "000.txt") for name in FILES}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder  # a cached answer would take no time
        if "boxoban" in parts:
            baseline = build_baseline(folder)
            for name, levels in files.items():
                race(name, levels, baseline)
        if "microban" in parts:
            race_on_microban(*read_microban(data / "sokoban"))
        if "microban-rest" in parts:
            solve_rest_of_microban(*read_microban(data / "sokoban"))
    if "generator" in parts:
        boxoban = [effort(rows) for levels in files.values() for rows in levels]
        for tier in fresh.LENGTHS:
            describe_tier(tier, boxoban)


if __name__ == "__main__":
    main()
