"""A rerun of 50,000 recorded cases, beside an earlier version's.

    python -m benchmarks.rerun --earlier PYTHON

PYTHON is the interpreter of an environment that has the earlier version. That version plays eight
mocks and both anchors on 1,000 levels, five times. Each version then runs the same command again on
its own copy of the database.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import measured

ROUNDS = 2
SUITE = 'game = "sokoban"\n[tiers.fresh-short]\nmax_turns = 1\n'
ARGUMENTS = [
    *("-m", "pytest", "a.suite.toml", "-q", "--bench-levels=1000", "--bench-repeats=5"),
    *(f"--bench-model=mock/m{number}" for number in range(8)),
    "--bench-no-report",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--earlier", required=True, metavar="PYTHON")
    pythons = {"earlier": parser.parse_args().earlier, "now": sys.executable}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.suite.toml").write_text(SUITE)
        commands = [
            [python, *ARGUMENTS, f"--bench-db={name}.db"] for name, python in pythons.items()
        ]
        measured(commands[0], folder)
        shutil.copy(Path(folder, "earlier.db"), Path(folder, "now.db"))
        rounds = [[measured(command, folder) for command in commands] for _ in range(ROUNDS)]
    earlier, now = (min(runs, key=lambda run: run.cpu) for runs in zip(*rounds, strict=True))
    print(f"{'':12}{'earlier':>9}{'now':>9}{'ratio':>9}")
    for name in ("wall", "cpu", "megabytes"):
        before, after = getattr(earlier, name), getattr(now, name)
        print(f"{name:12}{before:9.1f}{after:9.1f}{after / before:9.2f}")


if __name__ == "__main__":
    main()
