"""The harness's own cost, beside Inspect AI's: 1,000 mock cases of five turns.

    python -m benchmarks.harness --peer "PYTHON inspect_overhead.py"

Ours plays Boxoban's hard levels with the solver on, both anchors on every level, and every call
committed. Set PUZZLEBENCH_BOXOBAN_DIR to use a clone. The peer is a command that takes numbers of
samples and prints a JSON line for each, with `cpu_s` and `wall_s`.
"""

import argparse
import json
import os
import shlex
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

CASES, TURNS, ROUNDS = 1000, 5, 3
# The mock plays an optimal plan, five moves at a time, until its turns run out.
SUITE = f'game = "sokoban"\n[tiers.hard]\nmax_turns = {TURNS}\nmax_plan = 5\n'
WORKER_PEAK = """
import pathlib, re

def pytest_sessionfinish(session):
    if hasattr(session.config, "workerinput"):
        status = pathlib.Path("/proc/self/status").read_text()  # getrusage counts the parent in
        pathlib.Path("peak").write_text(re.search("VmHWM:(.*)kB", status)[1])
"""


@dataclass(frozen=True)
class Cost:
    turns: int
    cpu: float
    wall: float
    megabytes: float

    def a_turn(self, start: "Cost") -> float:
        """Milliseconds of CPU, start-up aside."""
        return 1000 * (self.cpu - start.cpu) / (self.turns - start.turns)


def prepare(folder: str, levels: int, repeats: int) -> list[str]:
    """Write the suite, and give the command that plays it."""
    Path(folder, "cost.suite.toml").write_text(SUITE)
    return [
        *(sys.executable, "-m", "pytest", "cost.suite.toml", "-q", "-k", "mock"),
        *("--bench-model=mock/a", "--bench-no-report", "--bench-db=cost.db"),
        *(f"--bench-levels={levels}", f"--bench-repeats={repeats}"),
    ]


def worker_megabytes(levels: int, repeats: int) -> float:
    """The peak of an xdist worker that plays every case."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "conftest.py").write_text(WORKER_PEAK)
        command = [*prepare(folder, levels, repeats), "-n1"]
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        return int(Path(folder, "peak").read_text()) / 1024


def ours(levels: int, repeats: int = 1) -> Cost:
    """One process that plans, plays and prints the leaderboard."""
    with tempfile.TemporaryDirectory() as folder:
        command = prepare(folder, levels, repeats)
        started = time.monotonic()
        child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.monotonic() - started
        if status:
            raise SystemExit(f"failed: {shlex.join(command)}")
        with closing(sqlite3.connect(Path(folder, "cost.db"))) as database:
            [(turns,)] = database.execute("SELECT count(*) FROM calls")
    return Cost(turns, usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024)


def peer(command: str, samples: int) -> Cost:
    measured = json.loads(subprocess.check_output([*shlex.split(command), str(samples)]))
    if measured["exit"]:
        raise SystemExit(f"failed: {command}")
    return Cost(samples * TURNS, measured["cpu_s"], measured["wall_s"], measured["peak_rss_mb"])


def least(costs: list[Cost]) -> Cost:
    return min(costs, key=lambda cost: cost.cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True)
    command = parser.parse_args().peer

    # Interleaved, so that both meet the same noise.
    rounds = [(ours(1), peer(command, 1), ours(CASES), peer(command, CASES)) for _ in range(ROUNDS)]
    start, peer_start, full, peer_full = (least(list(costs)) for costs in zip(*rounds, strict=True))
    tenfold = ours(CASES, repeats=10)

    print(f"{'':22}{'ours':>8}{'peer':>8}{'ratio':>8}")
    for name, one, other in (
        ("CPU a turn, ms", full.a_turn(start), peer_full.a_turn(peer_start)),
        ("start-up, wall s", start.wall, peer_start.wall),
        ("start-up, CPU s", start.cpu, peer_start.cpu),
        ("peak memory, MB", full.megabytes, peer_full.megabytes),
    ):
        print(f"{name:22}{one:8.2f}{other:8.2f}{one / other:8.2f}")
    print(
        f"ten times the cases: {tenfold.a_turn(start):.2f} ms a turn "
        f"({tenfold.a_turn(start) / full.a_turn(start) - 1:+.0%}), {tenfold.megabytes:.0f} MB "
        f"in one process, {worker_megabytes(CASES, repeats=10):.0f} MB in a worker"
    )


if __name__ == "__main__":
    main()
