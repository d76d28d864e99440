"""Hundreds of streamed calls at once from one process, beside Inspect AI.

    python -m benchmarks.in_flight --server "python busy_server.py" --peer "PYTHON in_flight.py"

The server's command takes the seconds, tokens and bursts of a reply, prints its base URL, and gives
`calls`, `peak` and `seconds` (from the first request to the last reply) at `/stats`. The peer's
takes that URL, a number of samples, how many at once, and the word `stream`.
"""

import argparse
import json
import math
import shlex
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from urllib.request import urlopen

from benchmarks.processes import Usage, measured

SECONDS, TOKENS, LEVELS = 10, 500, 100
WORK = [(1000, 256, 20), (1000, 256, 500), (4000, 1024, 20)]  # calls, at once, bursts
MOST_FOR_PEER = 256

Client = Callable[[str, int, int], Usage]


def ours(url: str, calls: int, at_once: int) -> Usage:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.suite.toml").write_text('game = "nonogram"\n[tiers.5x5]\n')
        Path(folder, "puzzlebench.toml").write_text(
            f'[models.m]\nprovider = "openai-chat"\nbase_url = "{url}"\nconcurrency = {at_once}\n'
        )
        command = [sys.executable, "-m", "pytest", "a.suite.toml", "-q", "-k", "openai-chat"]
        command += [f"--bench-levels={LEVELS}", f"--bench-repeats={calls // LEVELS}"]
        ages: list[float] = []
        ended = threading.Event()
        watch = threading.Thread(target=watch_heartbeat, args=(Path(folder, "a.db"), ages, ended))
        watch.start()
        try:
            usage = measured([*command, "--bench-no-report", "--bench-db=a.db"], folder)
        finally:
            ended.set()
            watch.join()
        with closing(sqlite3.connect(Path(folder, "a.db"))) as database:
            [(stored,)] = database.execute("SELECT count(*) FROM calls WHERE failure IS NULL")
    print(f"  {stored} of {calls} calls stored; the heartbeat was at most {max(ages):.1f} s old")
    return usage


def watch_heartbeat(path: Path, ages: list[float], ended: threading.Event) -> None:
    while not ended.wait(0.5):
        uri = f"{path.as_uri()}?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as database:
            ages += [
                time.time() - at for (at,) in database.execute("SELECT heartbeat FROM workers")
            ]


def peer(command: str, url: str, calls: int, at_once: int) -> Usage:
    return measured([*shlex.split(command), url, str(calls), str(at_once), "stream"])


def measure(name: str, client: Client, server: str, calls: int, at_once: int, bursts: int) -> Usage:
    command = [*shlex.split(server), str(SECONDS), str(TOKENS), str(bursts)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as serving:
        try:
            url = serving.stdout.readline().strip()
            usage = client(url, calls, at_once)
            with urlopen(f"{url}/stats") as response:
                stats = json.load(response)
        finally:
            serving.kill()
    ideal = math.ceil(calls / at_once) * SECONDS
    print(
        f"  {name}: {stats['calls']} calls, {stats['peak']} at once; over the ideal, "
        f"{stats['seconds'] / ideal:.2f} at the server and {usage.wall / ideal:.2f} for the whole "
        f"command; CPU {usage.cpu:.1f} s; {usage.megabytes:.0f} MB",
        flush=True,
    )
    return usage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", required=True)
    parser.add_argument("--peer", help="without it, only puzzlebench is measured")
    given = parser.parse_args()
    for work in WORK:
        print("{} calls, {} at once, each in {} bursts".format(*work))
        one = measure("puzzlebench", ours, given.server, *work)
        if given.peer and work[1] <= MOST_FOR_PEER:
            other = measure("peer", partial(peer, given.peer), given.server, *work)
            print(f"  ratios: CPU {one.cpu / other.cpu:.2f}", end=", ")
            print(f"memory {one.megabytes / other.megabytes:.2f}")


if __name__ == "__main__":
    main()
