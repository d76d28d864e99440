"""What a mock study takes to play, to rescore and to report, and what its report takes to open.

    python -m benchmarks.studies [STUDY ...] [--beside PYTHON]

`--beside` names the interpreter of another install, such as an earlier commit's, which takes turns
with this one. Each time is the CPU of one command, the least of three. Opening a replay is timed if
Chromium is on the PATH.
"""

import argparse
import shutil
import sqlite3
import statistics
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.processes import measured
from puzzlebench.report.folder import FILES, digest


class Study(NamedTuple):
    models: int
    repeats: int = 1
    thinks: bool = False
    conditions: Sequence[str] = ("standard", "think-2k", "think-8k", "think-32k")
    tiers: Mapping[str, str] = {"sokoban": "ladder", "nonogram": "10x10"}  # ten levels of each


STUDIES = {
    "20-rows": Study(5),
    "200-rows": Study(50),
    "six-tiers": Study(
        15, tiers={"sokoban": "ladder fresh-short fresh-long", "nonogram": "5x5 10x10 15x15"}
    ),
    "long-thinking": Study(5, thinks=True),
    "many-episodes": Study(5, repeats=25),
    "images": Study(30, conditions=["image"], tiers={"nonogram": "25x25"}),
}
THINKING_WORDS, THINKER_SHARE = 30_000, 5  # one episode in so many thinks that long on every call
ROUNDS, OPENINGS = 3, 20
# Resolves to the milliseconds from the start of navigation until the transcript is on the page.
WATCH = """window.opened = new Promise((resolve) => new MutationObserver(() => {
    if (document.querySelector(".transcript h3")) resolve(performance.now());
}).observe(document, { childList: true, subtree: true }));"""


class Install(NamedTuple):
    python: str
    folder: Path

    def cpu(self, *arguments: str) -> float:
        return measured([self.python, "-m", "puzzlebench", *arguments], self.folder).cpu


def play(install: Install, study: Study) -> float:
    """Play the study, and return the milliseconds a call beyond what a rerun takes."""
    folder = install.folder
    models = (
        f'[models.mock-{k}]\nprovider = "mock"\nskill = {0.2 + 0.7 * k / study.models}\n'
        f"garbage = 0.1\nconditions = {list(study.conditions)}\n"
        for k in range(study.models)
    )
    (folder / "puzzlebench.toml").write_text("".join(models))
    for game, names in study.tiers.items():
        tiers = "".join(f"[tiers.{name}]\n" for name in names.split())
        (folder / f"{game}.suite.toml").write_text(f'game = "{game}"\n{tiers}')
    suites = [f"{game}.suite.toml" for game in study.tiers]
    first, again = (
        install.cpu("run", *suites, "--bench-no-report", "--bench-levels=10") for _ in "12"
    )
    with closing(sqlite3.connect(folder / "puzzlebench.db")) as database:
        [(calls,)] = database.execute("SELECT count(*) FROM calls")
    for repeat in range(2, study.repeats + 1):
        copy_episodes(folder, repeat)
    if study.thinks:
        words = ["push", "left", "box", "then", "wall", "row", "so", "wait"]
        thinking = " ".join(Random(0).choices(words, k=THINKING_WORDS))
        some = f"SELECT key FROM episodes WHERE rowid % {THINKER_SHARE} = 0"
        execute(folder, f"UPDATE calls SET thinking = '{thinking}' WHERE episode_key IN ({some})")
    return 1000 * (first - again) / calls


def execute(folder: Path, script: str) -> None:
    with closing(sqlite3.connect(folder / "puzzlebench.db")) as database, database:
        database.executescript(script)


def copy_episodes(folder: Path, repeat: int, limit: int = -1) -> None:
    """Store the models' first episodes again, Sokoban's first, as the given repeat."""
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


def one_round(install: Install, study: Study, number: int) -> dict[str, float]:
    folder = install.folder
    shutil.rmtree(folder / "reports", ignore_errors=True)
    figures = {"rescore, s": install.cpu("rescore"), "report, s": install.cpu("report")}
    copy_episodes(folder, study.repeats + number, limit=1)
    figures["after one new episode, s"] = install.cpu("report")
    sizes = {path.name: path.stat().st_size / 1e6 for path in folder.glob("reports/**/*.*")}
    figures["folder, MB"] = sum(sizes.values())
    figures["largest tier's page, MB"] = max(sizes[name] for name in sizes if "tier" in name)
    if shutil.which("chromium"):
        figures["opening a replay, ms"] = opening_time(folder)
    return figures


def show(what: str, figures: list[float]) -> None:
    ratios = [figures[0] / other for other in figures[1:]]
    print(f"  {what:30}", *(f"{figure:10,.2f}" for figure in figures + ratios), flush=True)


def measure(pythons: list[str], root: Path, study: Study) -> None:
    installs = [Install(python, Path(tempfile.mkdtemp(dir=root))) for python in pythons]
    show("a call, ms", [play(install, study) for install in installs])
    rounds = [[one_round(one, study, k) for one in installs] for k in range(1, ROUNDS + 1)]
    for what in rounds[0][0]:
        show(what, [min(one[what] for one in own) for own in zip(*rounds, strict=True)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument("--beside", metavar="PYTHON", nargs=1, default=[])
    given = parser.parse_args()
    for name in given.studies or STUDIES:
        print(name + ": ours, the other's, and the ratio" * len(given.beside))
        with tempfile.TemporaryDirectory() as temporary:
            measure([sys.executable, *given.beside], Path(temporary), STUDIES[name])
