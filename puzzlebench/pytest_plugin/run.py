"""One run as the controller sees it, with or without xdist: plan, hand out, hear back."""

import platform
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import pytest

from puzzlebench.api import Endpoint, StartsServers, UserError
from puzzlebench.engine.announce import announcement
from puzzlebench.engine.assignment import Assignment, Result
from puzzlebench.engine.dispatch import Dispatcher, Job
from puzzlebench.engine.plan import Plan
from puzzlebench.play.scoring import Scoring
from puzzlebench.pytest_plugin.setup import Setup, usage_errors
from puzzlebench.store.catalog import record_game, record_rows, record_run
from puzzlebench.store.database import Database, database_location
from puzzlebench.store.workers import remove_worker, worker_key
from puzzlebench.study.cases import Case, Contestant, name_clashes


class Run:
    def __init__(
        self,
        config: pytest.Config,
        setup: Setup,
        say: Callable[[str], None],
        stop_workers: Callable[[], None],
    ) -> None:
        self.key = uuid.uuid4().hex
        self.location = database_location(config.option.bench_db)
        self.redactor = setup.config.redactor(self.location)
        self.plan = Plan(setup.config, self.redactor, config.option.bench_max_cost)
        self.database: Database | None = None  # opened once there is a case
        self.stopped: str | None = None
        self.resources = ExitStack()
        self._gpus: Sequence[int] | None = config.option.bench_gpus
        self._setup, self._say, self._stop_workers = setup, say, stop_workers
        self._dispatcher: Dispatcher | None = None
        self._given_up: set[str] = set()

    @property
    def begun(self) -> bool:
        return self._dispatcher is not None

    @property
    def waiting(self) -> int:
        return self._dispatcher.waiting if self._dispatcher else 0

    @property
    def finished(self) -> bool:
        if self._dispatcher is None:
            return self.stopped is not None
        return not self._dispatcher.running and (self.stopped is not None or not self.waiting)

    def begin(self, nodeids: Sequence[str], workers: int) -> None:
        known = self._setup.cases_by_nodeid()
        cases = [known.get(nodeid) for nodeid in nodeids]
        jobs = [Job(index, Assignment()) for index in range(len(cases))]
        if any(cases):
            with usage_errors():
                jobs = self._plan(cases, workers)
        self._dispatcher = Dispatcher(jobs)

    def take(self, workers: int) -> Job | None:
        assert self._dispatcher is not None
        return None if self.stopped else self._dispatcher.take(workers)

    def finish(self, job: Job, result: Result | None) -> None:
        assert self._dispatcher is not None
        self._dispatcher.finish(job, result)
        if result is None or job.assignment.verdict:
            return
        if result.stops == "run":
            self.stop(result.message)
        elif result.status == "moved":
            self._say(f"{result.message}; that endpoint is retired for now, and its cases move")
        elif result.stops and job.lane and job.lane.model not in self._given_up:
            self._given_up.add(job.lane.model)
            self._say(f"stopping {result.message}")

    def crashed(self, job: Job, worker: str, *, again: bool) -> None:
        assert self._dispatcher is not None
        if self.database is not None:
            remove_worker(self.database, worker_key(self.key, worker))
        if again:
            self._dispatcher.requeue(job)
        else:
            self._dispatcher.finish(job, None)

    def stop(self, reason: str) -> None:
        if self.stopped is None:
            self.stopped = reason
            self._stop_workers()

    def _plan(self, cases: Sequence[Case | None], workers: int) -> list[Job]:
        plan, registry = self.plan, self._setup.config.registry
        selected = [case for case in cases if case]
        plan.started = self._start_servers(selected)
        plan.prepare(selected)

        database = Database(self.location, create=True)
        self.resources.callback(database.close)
        tiers = dict.fromkeys(case.tier for case in selected)
        for game in {tier.game.name: tier.game for tier in tiers}.values():
            record_game(database, Scoring(game, registry.scorers_for(game.name)).description())
        new_rows = record_rows(database, plan.rows.values())
        jobs = plan.jobs(cases, database)
        to_play = sum(job.lane is not None for job in jobs)
        record_run(
            database, self.key, self._versions(), to_play, plan.max_cost, plan.planned(selected)
        )

        of_cases = [job for job in jobs if cases[job.index]]
        clashes = name_clashes(tiers, self._setup.config)
        idle = [
            f"{model} has no case: these games have none of its conditions"
            for model in sorted(plan.config.models.keys() - self._setup.models_with_cases)
        ]
        for line in (*announcement(plan, of_cases, workers), *idle, *new_rows, *clashes):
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
            self._say("--bench-gpus starts nothing: no selected model runs on such a server")
            return ()
        return self.resources.enter_context(able[0].servers(self._gpus))

    def _versions(self) -> dict[str, Any]:
        return {
            "python": platform.python_version(),
            "packages": self._setup.config.registry.versions,
            "models": {name: dict(one.facts.versions) for name, one in self.plan.access.items()},
        }
