"""The side of a session that plays cases."""

import gc
import pickle
import queue
import threading
from contextlib import ExitStack, suppress
from functools import cached_property, partial

import pytest

from puzzlebench.engine.assignment import Assignment, Result
from puzzlebench.engine.runner import CaseRunner
from puzzlebench.engine.stopping import Stop
from puzzlebench.pytest_plugin.collect import CaseItem
from puzzlebench.pytest_plugin.reporting import run_case, run_test
from puzzlebench.pytest_plugin.setup import Setup
from puzzlebench.pytest_plugin.signals import ending_signals
from puzzlebench.store.database import Database, StoreFailed
from puzzlebench.store.rescue import restore_rescued
from puzzlebench.store.workers import Worker

# What the controller may send, beside a pickled Assignment.
STOP, ABANDON = "stop", "abandon"


class ItemRunner:
    """Runs the items that it is handed, in this process."""

    def __init__(
        self, config: pytest.Config, setup: Setup, *, location: str, run_key: str, name: str
    ) -> None:
        self.stop = Stop()
        self.assignment = Assignment()
        self.result: Result | None = None
        self._config, self._setup = config, setup
        self._location, self._run_key, self._name = location, run_key, name
        self._redactor = setup.config.redactor(location)
        self._resources = ExitStack()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        self.result = None
        if not isinstance(item, CaseItem):
            return None
        self.result = run_case(item, partial(self._play, item), self._redactor)
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._resources.close()

    def _play(self, item: CaseItem) -> Result:
        if self.assignment.verdict is not None:
            return self.assignment.verdict
        try:
            runner = self._runner
        except StoreFailed as problem:
            return Result("aborted", self._redactor.message(problem), stops="run")
        return runner.run(item.case, self.assignment)

    @cached_property
    def _runner(self) -> CaseRunner:
        database = Database(self._location)
        self._resources.callback(database.close)
        restore_rescued(database)
        worker = Worker(database, self._run_key, self._name)
        self._resources.callback(worker.close)
        self._resources.enter_context(self.stop.alarms())
        max_cost = self._config.option.bench_max_cost
        return CaseRunner(self._setup.config, worker, self.stop, self._redactor, max_cost)


class RemoteWorker(ItemRunner):
    """An xdist worker. It hears from the controller on a channel of our own, even mid-call."""

    def __init__(self, config: pytest.Config, setup: Setup) -> None:
        given = vars(config)["workerinput"]
        handed = given["puzzlebench"]
        _check_versions(handed["versions"], setup.config.registry.versions)
        super().__init__(
            config, setup, location=handed["db"], run_key=handed["run"], name=given["workerid"]
        )
        self._assignments: queue.SimpleQueue[Assignment] = queue.SimpleQueue()
        self._is_copy = False
        self._channel = handed["channel"]
        self._playing = threading.Lock()
        self._channel.setcallback(self._receive, endmarker=None)
        self._resources.enter_context(
            ending_signals(lambda number: self.stop.request(f"interrupted by {number.name}"))
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> None:
        self._forget_reports()
        gc.collect()  # the deselected items, which are often most of them

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        """Each item comes twice (see the scheduler), and the copy is swallowed."""
        is_copy, self._is_copy = self._is_copy, not self._is_copy
        if is_copy:
            return True
        self.assignment = self._assignments.get()
        self._forget_reports()
        if not super().pytest_runtest_protocol(item):
            run_test(item)
        with suppress(OSError):  # the controller is gone
            self._channel.send(pickle.dumps(self.result))
        return True

    def _play(self, item: CaseItem) -> Result:
        with self._playing:
            return super()._play(item)

    def _forget_reports(self) -> None:
        """A worker's own reporter shows nothing, but holds every report and deselected item."""
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            reporter.stats.clear()

    def _receive(self, message: bytes | str | None) -> None:
        if isinstance(message, bytes):
            self._assignments.put(pickle.loads(message))
        elif message == ABANDON:
            self.stop.abandon()
        else:
            self.stop.request("the run was stopped")
        if message is None:
            # The controller is gone, and execnet ends this process soon after this thread returns.
            # Hold it until the call in flight is committed.
            self._playing.acquire()
            self._playing.release()


def _check_versions(controller: dict[str, str], own: dict[str, str]) -> None:
    for name in controller.keys() & own.keys():
        if controller[name] != own[name]:
            raise pytest.UsageError(
                f"a worker has {name} {own[name]} and the controller {controller[name]}; "
                "install the same version on every host"
            )
