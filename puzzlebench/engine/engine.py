"""The engine plays the cases that one process is given, many at a time. It knows no front end."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

from puzzlebench.api.long_work import watcher
from puzzlebench.engine.batches import Batcher
from puzzlebench.engine.dispatch import Assignment, Result
from puzzlebench.engine.endings import early_end
from puzzlebench.engine.runner import CaseRunner
from puzzlebench.engine.searches import SearchWatcher
from puzzlebench.engine.services import Services
from puzzlebench.engine.stopping import Stop
from puzzlebench.engine.tasks import Tasks
from puzzlebench.store.database import Database, StoreFailed
from puzzlebench.store.writer import restore_rescued
from puzzlebench.study.cases import Case
from puzzlebench.study.config import Config
from puzzlebench.study.redaction import Redactor

_LEVEL_STARTERS = 2  # threads


class Engine:
    """Call `start` for each case and `step` until its future is done, all on one thread.

    `database` is called when the first case needs it. `say` shows a line to the user.
    """

    def __init__(
        self,
        config: Config,
        database: Callable[[], Database],
        *,
        run_key: str,
        name: str,
        max_cost: float | None,
        redactor: Redactor,
        say: Callable[[str], None],
    ) -> None:
        self.stop = Stop()
        self._say = say
        self._config, self._database, self._redactor = config, database, redactor
        self._run_key, self._name, self._max_cost = run_key, name, max_cost
        self._tasks = Tasks(self.stop)
        self._services: Services | None = None
        self._batchers: dict[str, Batcher] = {}
        self._starters = ThreadPoolExecutor(_LEVEL_STARTERS)
        self._capped_rows: set[str] = set()
        self._resources = ExitStack()

    def start(self, case: Case, assignment: Assignment) -> Future[Result]:
        return self._tasks.spawn(self._play(case, assignment))

    def step(self) -> None:
        """Do what can be done now. If that is nothing, wait for a moment or until `wake`."""
        self._tasks.run()
        if self._services:
            self._services.attend_to_calls()

    def wake(self) -> None:
        """Any thread may call this."""
        self._tasks.wake()

    def close(self) -> None:
        """Start no further call, and return once those in flight are stored."""
        self.stop.request("the run ended early")
        with self._resources:
            while self._tasks.unfinished:
                self.step()
            self._starters.shutdown()

    async def _play(self, case: Case, assignment: Assignment) -> Result:
        try:
            services = self._services or self._open()
        except StoreFailed as problem:
            return Result("aborted", self._redactor.message(problem), stops="run")
        watcher.set(SearchWatcher(services, case))  # in this case's own context
        runner = CaseRunner(
            services, self._config, case, assignment, self._batchers, self._starters
        )
        try:
            return await runner.run()
        except Exception as problem:
            result = early_end(runner, problem)
        if result.stops == "row":
            # One error says that the cap was reached. The row's other new cases are not begun.
            if assignment.row_key in self._capped_rows and not runner.has_begun:
                result = replace(result, status="unbegun")
            self._capped_rows.add(assignment.row_key)
        result = replace(result, message=self._redactor.message(result.message))
        if result.stops == "run":
            self.stop.request(result.message)
        return result

    def _open(self) -> Services:
        database = self._database()
        restore_rescued(database)
        self._services = Services(
            database,
            run_key=self._run_key,
            name=self._name,
            max_cost=self._max_cost,
            redactor=self._redactor,
            tasks=self._tasks,
            stop=self.stop,
            say=self._say,
        )
        self._resources.callback(self._services.worker.close)
        self._resources.enter_context(self.stop.alarms())
        return self._services
