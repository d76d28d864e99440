"""What a report takes to build, to rebuild after one new episode, to store and to open.

    python -m benchmarks.report [STUDY ...]

Mock models play Sokoban and Nonograms. Each time is the CPU of one `puzzlebench report`, the least
of two. Opening a replay is timed if Chromium is on the PATH.
"""

import argparse
import shutil
import sqlite3
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.processes import measured
from puzzlebench.report.folder import FILES, digest


class Study(NamedTuple):
    models: int  # each under four conditions, on ten levels of each game
    repeats: int = 1
    thinks: bool = False


STUDIES = {
    "20-rows": Study(5),
    "200-rows": Study(50),
    "long-thinking": Study(5, thinks=True),
    "many-episodes": Study(5, repeats=25),
}
SUITES = {"sokoban": "ladder", "nonogram": "10x10"}
CONDITIONS = ["standard", "think-2k", "think-8k", "think-32k"]
THINKING_WORDS, THINKER_SHARE = 30_000, 5  # one episode in so many thinks that long on every call
PUZZLEBENCH = [sys.executable, "-m", "puzzlebench"]
ROUNDS, OPENINGS = 2, 20
# Resolves to the milliseconds from the start of navigation until the transcript is on the page.
WATCH = """window.opened = new Promise((resolve) => new MutationObserver(() => {
    if (document.querySelector(".transcript h3")) resolve(performance.now());
}).observe(document, { childList: true, subtree: true }));"""


def play(folder: Path, study: Study) -> None:
    models = (
        f'[models.mock-{k}]\nprovider = "mock"\nskill = {0.2 + 0.7 * k / study.models}\n'
        f"garbage = 0.1\nconditions = {CONDITIONS}\n"
        for k in range(study.models)
    )
    (folder / "puzzlebench.toml").write_text("".join(models))
    for game, tier in SUITES.items():
        (folder / f"{game}.suite.toml").write_text(f'game = "{game}"\n[tiers.{tier}]\n')
    suites = [f"{game}.suite.toml" for game in SUITES]
    measured([*PUZZLEBENCH, "run", *suites, "--no-report", "--levels=10"], folder)
    for repeat in range(2, study.repeats + 1):
        copy_episodes(folder, repeat)
    if study.thinks:
        words = ["push", "left", "box", "then", "wall", "row", "so", "wait"]
        thinking = " ".join(Random(0).choices(words, k=THINKING_WORDS))
        some = f"SELECT key FROM episodes WHERE rowid % {THINKER_SHARE} = 0"
        execute(folder, f"UPDATE calls SET thinking = '{thinking}' WHERE episode_key IN ({some})")


def execute(folder: Path, script: str) -> None:
    with closing(sqlite3.connect(folder / "puzzlebench.db")) as database, database:
        database.executescript(script)


def copy_episodes(folder: Path, repeat: int, limit: int = -1) -> None:
    """Store the models' first episodes again, the ladder's first, as the given repeat."""
    execute(
        folder,
        f"""CREATE TEMP TABLE e AS SELECT episodes.* FROM episodes
            JOIN result_rows ON result_rows.key = row_key WHERE repeat = 1 AND kind = 'mock'
            ORDER BY game DESC, episodes.key LIMIT {limit};
        CREATE TEMP TABLE c AS SELECT * FROM calls WHERE episode_key IN (SELECT key FROM e);
        UPDATE e SET key = key || '-{repeat}', repeat = {repeat}, updated = updated + {repeat}000;
        UPDATE c SET key = key || '-{repeat}', episode_key = episode_key || '-{repeat}';
        INSERT INTO episodes SELECT * FROM e;
        INSERT INTO calls SELECT * FROM c;""",
    )


def opening_time(folder: Path) -> float:
    """Return the median milliseconds to open a replay."""
    from playwright.sync_api import sync_playwright

    with closing(sqlite3.connect(folder / "puzzlebench.db")) as database:
        episodes = database.execute("SELECT level_key, key FROM episodes").fetchall()
    address, times = (folder / "reports" / FILES / "replay.html").as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.add_init_script(WATCH)
        for level, episode in Random(0).sample(episodes, OPENINGS):
            page.goto("about:blank")
            page.goto(f"{address}#level={digest(level)}&show={digest(episode)}")
            times.append(page.evaluate("window.opened"))
    return statistics.median(times)


def show(what: str, figure: float) -> None:
    print(f"  {what:30}{figure:10,.2f}", flush=True)


def measure(folder: Path, study: Study) -> None:
    play(folder, study)
    full, again = [], []
    for round_ in range(1, ROUNDS + 1):
        shutil.rmtree(folder / "reports", ignore_errors=True)
        full.append(measured([*PUZZLEBENCH, "report"], folder).cpu)
        copy_episodes(folder, study.repeats + round_, limit=1)
        again.append(measured([*PUZZLEBENCH, "report"], folder).cpu)
    show("build, s", min(full))
    show("after one new episode, s", min(again))
    sizes = {path.name: path.stat().st_size / 1e6 for path in folder.glob("reports/**/*.*")}
    show("folder, MB", sum(sizes.values()))
    show("largest tier's page, MB", max(sizes[name] for name in sizes if "tier" in name))
    if shutil.which("chromium"):
        show("opening a replay, ms", opening_time(folder))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    for name in parser.parse_args().studies or STUDIES:
        print(name)
        with tempfile.TemporaryDirectory() as temporary:
            measure(Path(temporary), STUDIES[name])
