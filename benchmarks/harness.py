"""The harness's own cost, beside Inspect AI's: 1,000 mock cases of five turns.

    python -m benchmarks.harness --peer "PYTHON inspect_overhead.py" [--rounds 3]

Ours plays Boxoban's hard levels with the solver on, both anchors on every level, and every call
committed. Set PUZZLEBENCH_BOXOBAN_DIR to use a clone. The peer is a command that takes numbers of
samples and prints a JSON line for each, with `exit`, `cpu_s` and `peak_rss_mb`.
"""

import argparse
import json
import shlex
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import measured

CASES, TURNS = 1000, 5
# The mock plays an optimal plan, five moves at a time, until its turns run out.
SUITE = f'game = "sokoban"\n[tiers.hard]\nmax_turns = {TURNS}\nmax_plan = 5\n'


@dataclass(frozen=True)
class Cost:
    turns: int
    cpu: float
    megabytes: float

    def a_turn(self, start: "Cost") -> float:
        """Milliseconds of CPU, start-up aside."""
        return 1000 * (self.cpu - start.cpu) / (self.turns - start.turns)


def ours(levels: int) -> list[Cost]:
    """Play one model with the anchors, and then another, which finds the anchors stored."""
    costs = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cost.suite.toml").write_text(SUITE)
        for model in "ab":
            command = [sys.executable, "-m", "puzzlebench", "run", "cost.suite.toml", "--no-report"]
            command += [
                f"--model=mock/{model}",
                "--db=cost.db",
                f"--levels={levels}",
                "-qk",
                "mock",
            ]
            usage = measured(command, folder)
            with closing(sqlite3.connect(Path(folder, "cost.db"))) as database:
                [(calls,)] = database.execute("SELECT count(*) FROM calls")
            costs.append(Cost(calls - sum(one.turns for one in costs), usage.cpu, usage.megabytes))
    return costs


def peer(command: str, samples: int) -> Cost:
    found = json.loads(subprocess.check_output([*shlex.split(command), str(samples)]))
    if found["exit"]:
        raise SystemExit(f"failed: {command}")
    return Cost(samples * TURNS, found["cpu_s"], found["peak_rss_mb"])


def start_up(*arguments: str) -> float:
    return 1000 * min(measured([sys.executable, *arguments]).cpu for _ in range(10))


def least(costs: tuple[Cost, ...]) -> Cost:
    return min(costs, key=lambda cost: cost.cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()

    # Interleaved, so that both meet the same noise.
    rounds = [
        (*ours(1), peer(given.peer, 1), *ours(CASES), peer(given.peer, CASES))
        for _ in range(given.rounds)
    ]
    start, restart, peer_start, first, second, peer_full = map(least, zip(*rounds, strict=True))
    peer_turn = peer_full.a_turn(peer_start)
    print(f"{'':30}{'ours':>8}{'peer':>8}{'ratio':>8}")
    for name, one, other in (
        ("CPU a turn, ms", first.a_turn(start), peer_turn),
        ("with the anchors stored, ms", second.a_turn(restart), peer_turn),
        ("start-up, CPU s", start.cpu, peer_start.cpu),
        ("peak memory, MB", first.megabytes, peer_full.megabytes),
        ("--help, beside `pass`, ms", start_up("-m", "puzzlebench", "--help"), start_up("-c", "")),
    ):
        print(f"{name:30}{one:8.2f}{other:8.2f}{one / other:8.2f}")


if __name__ == "__main__":
    main()
