"""A report of 52,500 episodes beside an earlier release's: files, builds, and opening a replay.

    python -m benchmarks.report_hosting --peer RELEASE/.venv/bin/python

The release plays 1,060 mock episodes, which are then copied as further repeats. Needs Chromium.
"""

import argparse
import shutil
import sqlite3
import statistics
import tempfile
from contextlib import closing
from pathlib import Path
from random import Random

from playwright.sync_api import sync_playwright

from benchmarks.report import MEGABYTE, play, run, write_project
from puzzlebench.report.folder import FILES, digest

EPISODES = 52_500
ROUNDS = 3
OPENINGS = 40
# Resolves to the milliseconds from the start of navigation until the transcript is on the page.
WATCH = """window.opened = new Promise((resolve) => new MutationObserver(() => {
    if (document.querySelector(".transcript h3")) resolve(performance.now());
}).observe(document, { childList: true, subtree: true }));"""


def copy_episodes(folder: Path, repeat: int, limit: int) -> None:
    """Stores up to `limit` first episodes again, with their calls, as the given repeat."""
    with closing(sqlite3.connect(folder / "puzzlebench.db")) as database, database:
        database.executescript(f"""
            CREATE TEMP TABLE e AS SELECT * FROM episodes WHERE repeat = 1 LIMIT {limit};
            CREATE TEMP TABLE c AS SELECT * FROM calls WHERE episode_key IN (SELECT key FROM e);
            UPDATE e SET key = key || '-{repeat}', repeat = {repeat};
            UPDATE e SET updated = updated + 1000 * repeat;
            UPDATE c SET key = key || '-{repeat}', episode_key = episode_key || '-{repeat}';
            INSERT INTO episodes SELECT * FROM e;
            INSERT INTO calls SELECT * FROM c;
        """)


def episodes_in(folder: Path) -> list[tuple[str, str]]:
    with closing(sqlite3.connect(folder / "puzzlebench.db")) as database:
        return database.execute("SELECT level_key, key FROM episodes").fetchall()


def opening_times(folders: list[Path]) -> list[float]:
    """The median milliseconds to open the same addresses in each report."""
    times: list[list[float]] = [[] for _ in folders]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.add_init_script(WATCH)
        for level, episode in Random(0).sample(episodes_in(folders[0]), OPENINGS):
            for folder, own in zip(folders, times, strict=True):
                address = (folder / "reports" / FILES / "replay.html").as_uri()
                page.goto(f"{address}#level={digest(level)}&show={digest(episode)}")
                own.append(page.evaluate("window.opened"))
    return [statistics.median(own) for own in times]


def main(root: Path, peer: str) -> None:
    ours, theirs = root / "ours", root / "theirs"
    theirs.mkdir()
    write_project(theirs)
    play(theirs, "--bench-levels=10", python=peer)
    repeat = 1
    while (missing := EPISODES - len(episodes_in(theirs))) > 0:
        copy_episodes(theirs, repeat := repeat + 1, missing)
    shutil.copytree(theirs, ours)

    def build() -> list[float]:
        return [
            run(ours, "puzzlebench", "report")[0],
            run(theirs, "puzzlebench", "report", python=peer)[0],
        ]

    def show(what: str, figures: list[float]) -> None:
        print(
            f"{what:36}{figures[0]:10,.1f}{figures[1]:10,.1f}{figures[0] / figures[1]:8.2f}",
            flush=True,
        )

    print(f"{f'{EPISODES:,} episodes':36}{'ours':>10}{'release':>10}{'ratio':>8}")
    show("full build, CPU s", build())
    files = [[f for f in (side / "reports").rglob("*") if f.is_file()] for side in (ours, theirs)]
    show("files", [len(own) for own in files])
    show("folder, MB", [sum(file.stat().st_size for file in own) / MEGABYTE for own in files])
    unchanged, one_more = [], []
    for _ in range(ROUNDS):
        unchanged.append(build())
        repeat += 1
        for side in (ours, theirs):
            copy_episodes(side, repeat, 1)
        one_more.append(build())
    show("rebuild, nothing new, CPU s", [min(own) for own in zip(*unchanged, strict=True)])
    show("rebuild, one new episode, CPU s", [min(own) for own in zip(*one_more, strict=True)])
    show("opening a replay, median ms", opening_times([ours, theirs]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, help="the Python that has the release installed")
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), parser.parse_args().peer)
