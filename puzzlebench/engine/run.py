"""Coordinates a run: plans the selected cases, hands each to a worker, and records its result."""

import platform
import signal
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from puzzlebench.api import Endpoint, RunsInProcess, StartsServers, UserError
from puzzlebench.engine.dispatch import Assignment, Dispatcher, Job, Result
from puzzlebench.engine.pending import collect_unattended
from puzzlebench.engine.plan import Place, Plan, concurrency_advice
from puzzlebench.engine.worker import Worker
from puzzlebench.play.scoring import Scoring
from puzzlebench.store.database import (
    RUN_PATIENCE_SECONDS,
    Database,
    StoreFailed,
    database_location,
    may_exist,
)
from puzzlebench.store.rows import (
    answered_calls,
    correct_plans,
    finished_levels,
    record_game,
    record_rows,
    record_run,
    stored_row,
)
from puzzlebench.store.spending import budget_notices
from puzzlebench.store.workers import refuse_other_hosts, remove_worker, worker_key
from puzzlebench.study.cases import Case, Contestant, name_clashes
from puzzlebench.study.config import Config
from puzzlebench.study.identity import Fields, may_have_older_key
from puzzlebench.study.text import counted

LOCAL_WORKER = "main"
_MEASURED = ("won", "lost", "played", "recorded")
_SAME_SIGNAL_SECONDS = 0.5  # shells and wrappers often pass one signal on twice


class Run:
    """Call `begin`, then `play_here` or `take` and `finish`, and in the end close `resources`."""

    def __init__(
        self,
        config: Config,
        db: str | None,
        *,
        max_cost: float | None,
        say: Callable[[str], None],
        gpus: Sequence[int] = (),
        keyword: str = "",  # pytest's `-k`
    ) -> None:
        self.key = uuid.uuid4().hex
        self.location = database_location(db)
        self.redactor = config.redactor(self.location)
        self.plan = Plan(config, self.redactor, max_cost, self._stored_row, gpus=gpus)
        self.database: Database | None = None  # set once the run's cases are planned
        self.stopped: str | None = None
        self.on_stop: list[Callable[[str], None]] = []  # these may run in a signal handler
        self.resources = ExitStack()
        self._gpus, self._say, self._keyword = gpus, say, keyword
        self._opened: Database | None = None
        self._dispatcher: Dispatcher | None = None
        self._repeated: RepeatedLevels | None = None
        self._said: set[object] = set()

    @property
    def begun(self) -> bool:
        return self._dispatcher is not None

    @property
    def dispatcher(self) -> Dispatcher:
        assert self._dispatcher is not None
        return self._dispatcher

    @property
    def finished(self) -> bool:
        if self._dispatcher is None:
            return self.stopped is not None
        is_idle = not self._dispatcher.running
        return is_idle and (self.stopped is not None or not self._dispatcher.waiting)

    def not_begun(self) -> Counter[str]:
        """Count the cases that were never started, by reason."""
        if self._dispatcher is None:
            return Counter()
        stopped = Counter({self.stopped: self._dispatcher.waiting} if self.stopped else {})
        return self._dispatcher.dropped + stopped

    def is_settled(self, cases: Sequence[Case]) -> bool:
        """Tell, before `begin`, whether each of these cases is recorded or cannot be played."""
        if self._gpus or not may_exist(self.location):
            return False
        trial = self.plan.blank()
        try:
            trial.prepare(cases)
            return trial.is_settled(cases, finished_levels(self._open(), list(trial.rows)))
        except UserError:  # `begin` will raise it, if the case is really selected
            return False

    def begin(self, cases: Sequence[Case | None], workers: int = 1) -> None:
        """Plan the cases. None stands for an ordinary test. Raises a UserError for a mistake."""
        if any(cases):
            self._dispatcher = Dispatcher(self._plan(cases, workers))
        else:
            self._dispatcher = Dispatcher(Job(index, Assignment()) for index in range(len(cases)))

    def worker(self) -> Worker:
        """Make a worker in this process, which stops when the run does."""
        worker = Worker(
            self.plan.config,
            self._open,
            run_key=self.key,
            name=LOCAL_WORKER,
            max_cost=self.plan.max_cost,
            redactor=self.redactor,
            say=self._say,
        )
        self.on_stop.append(worker.stop.request)
        return worker

    def play_here(self, start: Callable[[Job], None], serve: Callable[[], None]) -> None:
        """Play every job in this process. `start` or a later `serve` must `finish` each."""
        while not self.finished:
            if job := self.take(LOCAL_WORKER, workers=1):
                start(job)
            else:
                serve()

    def take(self, worker: str, workers: int) -> Job | None:
        return None if self.stopped else self.dispatcher.take(worker, workers)

    def finish(self, job: Job, result: Result | None) -> None:
        """Count a job as ended.

        `result` is None for an ordinary test, or a case that a pytest hook skipped.
        """
        self.dispatcher.finish(job, result)
        if self._repeated:
            self._repeated.note(job, result)
        if result is None or (job.lane is None and result.stops != "run"):
            return
        if result.stops == "run":
            self.stop(result.message)
        elif result.status == "moved":
            retired = f"{result.message}; that endpoint is retired for now, and its cases move"
            self._say_once(job.assignment.endpoint, retired)
        elif result.stops in ("model", "endpoint") and job.lane:
            self._say_once(job.lane.model, f"stopping {result.message}")

    def collect_batches(
        self, say: Callable[[str], None], is_interrupted: Callable[[], bool]
    ) -> None:
        """Collect or name every batch that is still out. Call it once the workers are idle."""
        if self.database is not None:
            with suppress(StoreFailed):  # the run has said so already
                collect_unattended(self.database, self.plan.config, self.key, say, is_interrupted)

    def worker_crashed(self, worker: str) -> None:
        """Release the cases that a crashed worker had claimed, so that others can resume them."""
        if self.database is not None:
            remove_worker(self.database, worker_key(self.key, worker))

    def stop(self, reason: str) -> None:
        if self.stopped is None:
            self.stopped = reason
            for tell in self.on_stop:
                tell(reason)

    def _say_once(self, subject: object, line: str) -> None:
        if subject not in self._said:
            self._said.add(subject)
            self._say(line)

    def _open(self) -> Database:
        if self._opened is None:
            self._opened = Database(
                self.location, create=True, patience=RUN_PATIENCE_SECONDS, say=self._say
            )
            self.resources.callback(self._opened.close)
        return self._opened

    def _stored_row(self, row: Fields) -> Fields:
        return stored_row(self._open(), row) if may_have_older_key(row) else row

    def _plan(self, cases: Sequence[Case | None], workers: int) -> list[Job]:
        plan, config = self.plan, self.plan.config
        selected = [case for case in cases if case]
        plan.started = self._start_servers(selected)
        plan.prepare(selected)

        database = self._open()
        refuse_other_hosts(database, self._say)
        jobs = plan.jobs(cases, finished_levels(database, list(plan.rows)))
        rows_to_play = {job.assignment.row_key for job in jobs if job.lane}
        for row_key, served, stop_reason, count in answered_calls(database, rows_to_play):
            plan.so_far[row_key].add(served, stop_reason, count)
        tiers = dict.fromkeys(case.tier for case in selected)
        for game in {tier.game.name: tier.game for tier in tiers}.values():
            scoring = Scoring(game, config.registry.scorers_for(game.name))
            record_game(database, scoring.description())
        new_rows = record_rows(database, plan.rows.values())
        planned = plan.planned(selected)
        to_play = sum(job.lane is not None for job in jobs)
        record_run(database, self.key, self._versions(), to_play, plan.max_cost, planned)

        self._repeated = RepeatedLevels(database, planned, plan.places(cases), jobs)
        of_cases = [job for job in jobs if cases[job.index]]
        clashes = name_clashes(tiers, config, self._keyword)
        budget = budget_notices(database, config.budget, plan.rows.values())
        for line in (*announcement(plan, of_cases, workers), *budget, *new_rows, *clashes):
            self._say(line)
        self.database = database
        return jobs

    def _start_servers(self, cases: Sequence[Case]) -> Sequence[Endpoint]:
        if not self._gpus:
            return ()
        players = {case.player for case in cases if isinstance(case.player, Contestant)}
        providers = {player.model.provider for player in players}
        able = [provider for provider in providers if isinstance(provider, StartsServers)]
        if len(able) > 1:
            raise UserError("--bench-gpus can serve the models of only one provider in a run")
        if not able:
            if not any(isinstance(provider, RunsInProcess) for provider in providers):
                self._say("--bench-gpus starts nothing: no selected model runs on such a server")
            return ()
        return self.resources.enter_context(able[0].servers(self._gpus))

    def _versions(self) -> dict[str, Any]:
        return {
            "python": platform.python_version(),
            "packages": self.plan.config.registry.versions,
            "models": {name: dict(one.facts.versions) for name, one in self.plan.access.items()},
        }


class Interrupts:
    """A handler for `stopping.ending_signals`. `say` and `abandon` must be safe to call in one."""

    def __init__(self, run: Run, say: Callable[[str], None], abandon: Callable[[], None]) -> None:
        self.times: list[float] = []
        self._run, self._say, self._abandon = run, say, abandon

    def __call__(self, number: signal.Signals) -> None:
        now = time.monotonic()
        if self.times and (now - self.times[-1] < _SAME_SIGNAL_SECONDS or number == signal.SIGHUP):
            return
        self.times.append(now)
        if not self._run.begun or len(self.times) > 2:
            raise KeyboardInterrupt
        if len(self.times) == 1:
            self._run.stop(f"interrupted by {number.name}")
            self._say("stopping once the calls in flight are answered; Ctrl-C again gives them up")
        else:
            self._abandon()


def announcement(plan: Plan, jobs: Sequence[Job], workers: int) -> Iterator[str]:
    """Yield the counts of cases, and any warnings. `jobs` must not include ordinary tests."""
    known = [job.assignment.known_result for job in jobs if job.assignment.known_result]
    recorded = sum(result.status == "recorded" for result in known)
    counts = f"{len(jobs) - len(known)} to play, {recorded} recorded"
    if len(known) > recorded:
        counts += f", {len(known) - recorded} that cannot be played now"
    yield f"{counted(len(jobs), 'case')}: {counts}"

    reasons = Counter(result.message for result in known if result.status != "recorded")
    for reason, count in reasons.items():
        yield f"not playing {counted(count, 'case')}: {reason}"
    if not plan.config.models:
        yield "no model is configured: run `puzzlebench init`, or give --bench-model PROVIDER/ID"
    for model, access in plan.access.items():
        for endpoint, why in access.passed_over.items():
            yield f"{model} will not use {endpoint}: {why}"
    yield from dict.fromkeys(
        f"{row['model']}/{row['condition']} runs at the nearest settings: {', '.join(row['notes'])}"
        for row in plan.rows.values()
        if row["notes"]
    )
    if changed := plan.changed_levels:
        yield (
            f"{counted(len(changed), 'level')}, such as {min(changed)}, changed since last played. "
            "The tables will count the old and the new; to keep them apart, rename the tier or "
            "raise the game's version"
        )
    yield from concurrency_advice(plan.config, plan.lanes.values(), plan.access, workers)


class RepeatedLevels:
    """Keeps a level that stands twice in a tier from counting as a case not begun.

    A plan counts positions, since loading every level beforehand can be slow, but equal levels
    share one episode. So the count is corrected once each of a row's cases there has a result.
    """

    def __init__(
        self,
        database: Database,
        planned: Iterable[Fields],
        places: Sequence[Place | None],
        jobs: Iterable[Job],
    ) -> None:
        self._database, self._places = database, places
        self._parts = {(part["row"], part["tier"]): part for part in planned}
        self._left = Counter(places)
        for job in jobs:
            self.note(job, job.assignment.known_result)

    def note(self, job: Job, result: Result | None) -> None:
        place = self._places[job.index]
        if result and result.status in _MEASURED and place and place in self._parts:
            self._left[place] -= 1
            if not self._left[place]:
                with suppress(StoreFailed):
                    correct_plans(self._database, self._parts[place])
