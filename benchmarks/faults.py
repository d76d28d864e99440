"""Plays a study under a seeded storm of faults, and checks that none of them did any harm.

    python -m benchmarks.faults [--faults 1000] [--seed 0] [--postgres BIN]

Six studies share the faults: plain calls with and without `-n 2`, and batches with and without it,
on SQLite and on PostgreSQL. Each is run again and again, as a user would, until it ends well. Then:

- it has the episodes of a calm run, and only signals and limits aborted a case on the way;
- no stored call was asked again, and only a kill made an answered one be asked again;
- no request was paid for in two batches;
- by the server's own count, no run passed its cap, and the database did not pass its budget.

The seed fixes the faults and their order. Which call meets which depends on timing.
"""

import argparse
import json
import os
import re
import signal
import sqlite3
import tempfile
import threading
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

import psutil

from tests.support import countdown
from tests.support.bench import Bench, Running, wait_until
from tests.support.model_server import Call, ModelServer, Say
from tests.support.postgres import Server, running_server

# Each call costs nearly its worst case, so a cap that is passed by one call shows.
# The output cap is so high that no margin is set aside on top, which would slow the start.
OUTPUT_CAP, USAGE = 100_000, {"input_tokens": 100, "output_tokens": 99_000}
CALL_COST = 0.0991
CALLS_A_LEVEL = 6  # roughly
MOST_RUNS = 60
CALL_FAULTS = {
    "429": Say("slow down", status=429, headers={"retry-after": "0"}),
    "500": Say("it broke", status=500),
    "cut stream": Say('{"step": 3}', fault="cut", **USAGE),
    "early end": Say('{"step": 3}', fault="early", **USAGE),
}
LINE_FAULTS = {
    "429": Say("slow down", status=429, code="rate_limit_error"),
    "500": Say("it broke", status=500),
    "expired line": Say(fault="expired"),
}
RUN_FAULTS = ("SIGKILL", "SIGINT", "SIGTERM", "database away", "worker killed", "controller killed")
SUBMISSION_FAULTS = ("submission 429", "submission 504", "submission dropped", "vendor down")
# The loopback server lists a batch at once, so there is no need to allow it half a minute.
HASTE = "\nimport puzzlebench.engine.pending\npuzzlebench.engine.pending.DOUBT_SECONDS = 1\n"
FAIR_REASONS = "interrupted|was stopped|leaves no room"
ANSWERS = "SELECT text FROM calls WHERE failure IS NULL"


@dataclass(frozen=True, kw_only=True)
class Study:
    provider: str = "openai-chat"  # the others play in batches
    workers: int = 0
    levels: int = 320
    at_once: int = 256
    faults: int
    seed: int = 0

    @property
    def is_batched(self) -> bool:
        return self.provider != "openai-chat"

    @property
    def call_cost(self) -> float:
        return CALL_COST / 2 if self.is_batched else CALL_COST

    @property
    def cap(self) -> float:
        """Return a cap that leaves room for all the calls at once, and is reached soon after."""
        return round(self.call_cost * self.at_once * 1.5, 2)

    def config(self, server: ModelServer, budget: float | None = None) -> str:
        url = server.url + "/v1" * (self.provider != "anthropic")
        return (f"budget = {budget}\n" if budget else "") + (
            f'[models.tiny]\nprovider = "{self.provider}"\nbase_url = "{url}"\n'
            f'api_key_env = "DUMMY_KEY"\nconcurrency = {self.at_once}\n'
            'price = { input = 1, output = 1 }\nconditions = ["long"]\n'
            f"batch = {str(self.is_batched).lower()}\n"
            f"[conditions.long]\nmax_tokens = {OUTPUT_CAP}\n"
        )

    def start(self, project: Bench, cap: float) -> Running:
        selection = ("suites", "-k", "tiny", f"--bench-levels={self.levels}", "-q")
        return project.start_pytest(*selection, f"--bench-max-cost={cap}", f"-n{self.workers}")


def calm(call: Call) -> Say:
    """Choose a step by the prompt alone, or now and then none. No two replies have one text."""
    rng, mark = Random(call.prompt), uuid.uuid4().hex
    step = {} if rng.random() < 0.2 else {"step": rng.randint(1, 3)}
    return Say(json.dumps({"mark": mark, **step}), **USAGE)


@dataclass
class Span:
    """One run, which is over before the next begins."""

    started: float
    was_killed: bool = False


@dataclass
class Storm:
    """One study's faults, and the record of what its server was asked."""

    study: Study
    project: Bench
    postgres: Server | None
    happened: Counter[str] = field(default_factory=Counter)
    runs: list[Span] = field(default_factory=list)
    peak: int = 0  # of calls in flight
    _in_flight: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _full: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        study, self._rng = self.study, Random(self.study.seed)
        kinds = [*RUN_FAULTS[: None if study.workers else 4], *SUBMISSION_FAULTS * study.is_batched]
        self._large = [kinds[n % len(kinds)] for n in range(max(len(kinds), study.faults // 20))]
        self._rng.shuffle(self._large)
        # Among the first requests, which every study is sure to reach.
        self._says = LINE_FAULTS if study.is_batched else CALL_FAULTS
        places = self._rng.sample(range(study.levels * 4), study.faults - len(self._large))
        self._small = {place: self._rng.choice(list(self._says)) for place in places}
        self._asked = 0
        self.server = ModelServer(["tiny"], self._respond)

    def play(self) -> None:
        """Run under a budget for half the study until it is spent, and then with none."""
        budget = round(self.study.levels * CALLS_A_LEVEL * self.study.call_cost / 2, 2)
        self.project.config(self.study.config(self.server, budget))
        while self._run():
            pass
        spent = self.study.call_cost * len(self.billed())
        assert budget / 4 < spent <= budget, f"${spent:.2f} was spent of a budget of ${budget}"
        self.project.config(self.study.config(self.server))
        while not self._is_done():
            assert self._run() or self._is_done(), "a calm run gets no further"

    def billed(self) -> list[Call]:
        if self.study.is_batched:
            return self.server.batches.paid
        return [call for call in self.server.calls if call.said and call.said.status == 200]

    def run_of(self, call: Call) -> int:
        """Tell a call's run by its key, since the server may read it after that run was killed."""
        if self.study.is_batched:  # whose key must stay the same
            return sum(run.started <= call.started for run in self.runs) - 1
        return int(call.headers["authorization"].rpartition("-")[2])

    def _is_done(self) -> bool:
        done = self.project.query(
            "SELECT count(*) FROM episodes JOIN result_rows ON result_rows.key = row_key"
            " WHERE status = 'done' AND model = 'tiny'"
        )
        return done[0][0] == self.study.levels

    def _respond(self, call: Call) -> Say:
        with self._lock:
            fault = self._small.pop(self._asked, None)
            self.happened.update([fault] if fault else [])
            self._asked += 1
            self._in_flight += 1
            self.peak = max(self.peak, self._in_flight)
            if self.peak >= self.study.at_once or self.study.is_batched:
                self._full.set()
        self._full.wait(120)
        self._full.set()  # even if the crowd never came, which `peak` will show
        if not self.study.is_batched:
            time.sleep(Random(call.prompt).random())
        with self._lock:
            self._in_flight -= 1
        return self._says[fault] if fault else calm(call)

    def _run(self) -> bool:
        """Run the command once. Return whether it met a fault or had a call answered."""
        assert len(self.runs) < MOST_RUNS, "the study does not end"
        if not self.study.is_batched:
            self.project.env["DUMMY_KEY"] = f"dummy-{len(self.runs)}"
        self.runs.append(Span(time.time()))
        heard, has_struck, calls = self._heard(), False, len(self.server.calls)
        run = self.study.start(self.project, self.study.cap)
        while self._large and not self.runs[-1].was_killed:
            if self.study.is_batched:
                heard += self._rng.randint(2, 4)
            else:
                heard += self._rng.randint(self.study.at_once // 4, self.study.at_once // 2)
            if not self._wait_for(heard, run):
                break
            fault, has_struck = self._large.pop(), True
            self.happened[fault] += 1
            self._strike(fault, run)
            if fault in ("SIGINT", "SIGTERM"):
                break
        ended = run.wait(900)
        wait_until(lambda: not _group(run.pid), 900)
        assert "Traceback" not in ended.output, ended.output
        assert "INTERNALERROR" not in ended.output, ended.output
        for reason in re.findall(r"cases? aborted: (.*)", ended.output):
            assert re.search(FAIR_REASONS, reason), f"a fault aborted a case: {reason}"
        return has_struck or len(self.server.calls) > calls

    def _heard(self) -> int:
        return len(self.server.lookups if self.study.is_batched else self.server.calls)

    def _wait_for(self, requests: int, run: Running) -> bool:
        def is_due() -> bool:
            return self._heard() >= requests and (self._full.is_set() or self.study.is_batched)

        wait_until(lambda: is_due() or run.process.poll() is not None, 900)
        return run.process.poll() is None

    def _strike(self, fault: str, run: Running) -> None:
        self.runs[-1].was_killed |= "kill" in fault.lower()
        batches = self.server.batches
        with suppress(ProcessLookupError, IndexError):  # the run has just ended
            match fault:
                case "SIGKILL" | "SIGINT" | "SIGTERM":
                    run.signal_group(getattr(signal, fault))
                case "controller killed":
                    os.kill(run.pid, signal.SIGKILL)
                case "worker killed":
                    os.kill(max(set(_group(run.pid)) - {run.pid} or {run.pid}), signal.SIGKILL)
                case "database away":
                    with database_away(self.project.db, self.postgres):
                        time.sleep(2)
                case "submission dropped":
                    batches.drop += 1
                case "vendor down":
                    self.server.lookup_status = 503
                    time.sleep(1)
                    self.server.lookup_status = None
                case _:
                    batches.refuse.append(int(fault.split()[1]))


@contextmanager
def database_away(location: Path | str, postgres: Server | None) -> Iterator[None]:
    """Restart PostgreSQL, or hold SQLite's lock."""
    if postgres:
        with postgres.stopped():
            yield
    else:
        with closing(sqlite3.connect(location, timeout=60, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            yield


def _group(leader: int) -> list[int]:
    """Return the live processes of a run."""
    found = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getpgid(process.pid) == leader and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process.pid)
    return found


def episodes(project: Bench) -> list[list[str]]:
    """Return what must not depend on how the calls travelled."""
    fields = ("level", "model", "outcome", "turns", "calls", "fallback_turns", "output_tokens")
    return sorted([str(episode[name]) for name in fields] for episode in project.export())


def check(storm: Storm, expected: list[list[str]]) -> None:
    study, project = storm.study, storm.project
    assert episodes(project) == expected, "the episodes are not those of a calm run"
    assert project.query("SELECT count(*) FROM batches") == [(0,)], "a batch is still out"

    for run, calls in Counter(map(storm.run_of, storm.billed())).items():
        assert calls * study.call_cost <= study.cap, f"run {run} passed its cap: {calls} calls"

    answered = defaultdict(list)
    for call in sorted(storm.billed(), key=lambda one: (storm.run_of(one), one.started)):
        if not call.said.fault:
            answered[call.prompt].append(call)
    stored = {text for (text,) in project.query(ANSWERS)}
    for prompt, (*lost, last) in answered.items():
        assert last.said.text in stored, f"its last answer was not stored: {prompt}"
        for call in lost:
            assert call.said.text not in stored, f"stored, and asked again: {prompt}"
            assert not study.is_batched, f"paid for in two batches: {prompt}"
            assert storm.runs[storm.run_of(call)].was_killed, f"lost with no kill: {prompt}"


def new_project(folder: Path) -> Bench:
    folder.mkdir()
    project = Bench(folder)
    project.write("conftest.py", Path(countdown.__file__).read_text() + HASTE)
    project.write("suites/count.suite.toml", 'game = "countdown"\n[tiers.easy]\n')
    project.env["DUMMY_KEY"] = "dummy"
    return project


def calm_episodes(study: Study, folder: Path) -> list[list[str]]:
    study = replace(study, provider="openai-chat", workers=0)
    with ModelServer(["tiny"], calm) as server, closing(new_project(folder)) as project:
        project.config(study.config(server))
        study.start(project, cap=10**6).wait(900).ok()
        return episodes(project)


def weather(
    study: Study, folder: Path, expected: list[list[str]], postgres: Server | None = None
) -> Storm:
    """Play a study through its storm. Raises an AssertionError for any harm that was done."""
    with closing(new_project(folder)) as project:
        if postgres:
            project.db = postgres.new_database()
        storm = Storm(study, project, postgres)
        with storm.server:
            storm.play()
        check(storm, expected)
        return storm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--postgres", type=Path, help="its bin folder; without it, SQLite alone")
    parser.add_argument("--only", type=int, nargs="+", help="the studies to play, from 0")
    parser.add_argument("--keep", type=Path, help="a new folder for the databases and logs")
    options = parser.parse_args()
    ways = [  # provider, workers, and whether on PostgreSQL
        *(("openai-chat", workers, served) for served in (False, True) for workers in (0, 2)),
        ("openai", 0, True),
        ("anthropic", 2, False),
    ]
    total: Counter[str] = Counter()
    with ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(exist_ok=True)
        postgres = options.postgres and stack.enter_context(running_server(options.postgres))
        share = Study(faults=-(-options.faults // len(ways)))
        expected = calm_episodes(share, folder / "calm")
        for number in options.only or range(len(ways)):
            provider, workers, served = ways[number]
            study = replace(share, provider=provider, workers=workers, seed=options.seed + number)
            storm = weather(study, folder / str(number), expected, postgres if served else None)
            total += storm.happened
            database = "PostgreSQL" if storm.postgres else "SQLite"
            crowd = "in batches" if study.is_batched else f"{storm.peak} calls at once"
            print(
                f"{provider}, {crowd}, -n {workers}, {database}: "
                f"{storm.happened.total()} faults in {len(storm.runs)} runs, "
                f"{len(storm.billed()):,} paid calls, no harm",
                flush=True,
            )
    print(
        f"{total.total():,} faults: " + ", ".join(f"{n} {kind}" for kind, n in total.most_common())
    )


if __name__ == "__main__":
    main()
