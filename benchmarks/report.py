"""How the report's cost grows from 1,000 to 10,000 episodes, and what a rerun costs.

    python benchmarks/report.py

Mock models play both built-in games for real. Each figure is one `puzzlebench report` process.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from random import Random

SUITES = {"sokoban": ("fresh-short", "ladder"), "nonogram": ("10x10", "15x15")}
MODELS = 6
CONDITIONS = ["standard", "think-2k", "think-8k", "think-32k"]
LEVELS = (10, 50, 100)  # in each tier
THINKING_WORDS = 30_000
THINKER_SHARE = 25  # one episode in so many thinks that long on every call
MEGABYTE = 1_000_000
ROUNDS = 3


def write_project(folder: Path) -> None:
    models = (
        f'[models.mock-{k}]\nprovider = "mock"\nskill = {0.2 + 0.7 * k / MODELS}\n'
        f"garbage = 0.1\nconditions = {CONDITIONS}\n"
        for k in range(MODELS)
    )
    (folder / "puzzlebench.toml").write_text("".join(models))
    for game, tiers in SUITES.items():
        tables = "".join(f"[tiers.{tier}]\n" for tier in tiers)
        (folder / f"{game}.suite.toml").write_text(f'game = "{game}"\n{tables}')


def run(folder: Path, *arguments: str, python: str = sys.executable) -> tuple[float, float]:
    """The CPU seconds and peak megabytes of one Python process."""
    command = [python, "-m", *arguments]
    environment = os.environ | {"PUZZLEBENCH_DB": str(folder / "puzzlebench.db")}
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(arguments)}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return usage.ru_utime + usage.ru_stime, peak / MEGABYTE


def play(folder: Path, *options: str, python: str = sys.executable) -> None:
    suites = [f"{game}.suite.toml" for game in SUITES]
    run(folder, "pytest", *suites, "--bench-no-report", *options, python=python)


def add_long_thinking(folder: Path) -> None:
    words = ["push", "left", "box", "then", "wall", "row", "so", "wait"]
    thinking = " ".join(Random(0).choices(words, k=THINKING_WORDS))
    with closing(sqlite3.connect(folder / "puzzlebench.db")) as database, database:
        database.execute(
            "UPDATE calls SET thinking = ? WHERE episode_key IN"
            " (SELECT key FROM episodes WHERE rowid % ? = 0)",
            (thinking, THINKER_SHARE),
        )


def count_episodes(folder: Path) -> int:
    with closing(sqlite3.connect(folder / "puzzlebench.db")) as database:
        return int(database.execute("SELECT count(*) FROM episodes").fetchone()[0])


def build(folder: Path, out: str, what: str) -> float:
    seconds, memory = run(folder, "puzzlebench", "report", "--out", out)
    front = (folder / out / "index.html").stat().st_size / MEGABYTE
    size = sum(file.stat().st_size for file in (folder / out).rglob("*")) / MEGABYTE
    figures = f"{seconds:7.1f} {memory:10.0f} {front:14.2f} {size:10.0f}"
    print(f"{what:22} {count_episodes(folder):8,} {figures}", flush=True)
    return seconds


def rerun_and_full_build(folder: Path, earlier: str) -> tuple[float, float]:
    shutil.copytree(folder / earlier, folder / "copy")
    rerun = build(folder, "copy", "rerun, one new episode")
    shutil.rmtree(folder / "copy")
    full = build(folder, "copy", "full build")
    shutil.rmtree(folder / "copy")
    return rerun, full


def main(folder: Path) -> None:
    write_project(folder)
    print(f"{'':22} episodes   CPU s  memory MB  front page MB  folder MB")
    full = []
    for levels in LEVELS:
        play(folder, f"--bench-levels={levels}")
        add_long_thinking(folder)
        out = f"report-{levels}"
        full.append((count_episodes(folder), build(folder, out, "full build")))
    unchanged = build(folder, out, "rerun, nothing new")
    # On the ladder, where it costs most, since every horizon is fitted again. Anchors play too.
    play(folder, "--bench-repeats=2", "-k", "ladder-005 and mock-3 and standard")
    # Interleaved, so that both meet the same noise.
    rounds = [rerun_and_full_build(folder, out) for _ in range(ROUNDS)]
    one_more, afresh = map(min, zip(*rounds, strict=True))

    print()
    for (few, quick), (many, slow) in pairwise(full):
        each = 1000 * (slow - quick) / (many - few)
        print(f"from {few:,} to {many:,} episodes: {each:.1f} ms for each further one")
    (few, quick), (many, slow) = full[0], full[-1]
    print(f"{many / few:.1f} times the episodes take {slow / quick:.1f} times as long")
    print(f"a rerun over a full build: {one_more / afresh:.3f} (target: under 0.20)")
    print(f"with nothing new: {unchanged / afresh:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
