"""An xdist worker. It takes its cases from a channel of our own, on which it can be reached even
in the middle of a call, and can hold many at once."""

import gc
import pickle
import threading
from collections import deque
from contextlib import ExitStack, suppress
from typing import Any

import pytest

from puzzlebench.engine.dispatch import Assignment, Job
from puzzlebench.engine.engine import Engine
from puzzlebench.engine.stopping import ending_signals
from puzzlebench.pytest_plugin.collect import Setup, lasting_objects
from puzzlebench.pytest_plugin.items import ItemRunner
from puzzlebench.store.database import RUN_PATIENCE_SECONDS, Database

# The controller sends one of these, or a pickled job: its number, its item's id and its Assignment.
# A worker sends a line for the user, or a pickled job number and Result.
STOP, ABANDON = "stop", "abandon"


class RemoteWorker:
    def __init__(self, config: pytest.Config, setup: Setup) -> None:
        given = vars(config)["workerinput"]
        handed = given["puzzlebench"]
        _check_versions(handed["versions"], setup.config.registry.versions)
        self._config, self._channel = config, handed["channel"]
        self._redactor = setup.config.redactor(handed["db"])
        self._is_watched: bool = handed["is_watched"]
        self._resources = ExitStack()
        self._engine = Engine(
            setup.config,
            lambda: self._open(handed["db"]),
            run_key=handed["run"],
            name=given["workerid"],
            max_cost=config.option.bench_max_cost,
            redactor=self._redactor,
            say=self._send,
        )
        self._inbox: deque[tuple[int, str, Assignment]] = deque()
        self._is_dismissed = False
        self._playing = threading.Lock()
        self._channel.setcallback(self._receive, endmarker=None)
        stop = self._engine.stop
        self._resources.enter_context(
            ending_signals(lambda number: stop.request(f"interrupted by {number.name}"))
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        """In place of xdist's loop, which holds one item and will not start it without the next."""
        self._forget_reports()
        gc.unfreeze()
        with lasting_objects():
            gc.collect()  # the deselected items, which are often most of them
        plugins = self._config.pluginmanager.get_plugins()
        xdist: Any = next(one for one in plugins if type(one).__name__ == "WorkerInteractor")
        xdist.channel.setcallback(self._dismiss, endmarker=None)
        with self._playing:
            try:
                self._play(session, xdist)
            finally:
                self._engine.close()
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._resources.close()

    def _play(self, session: pytest.Session, xdist: Any) -> None:
        # By id, since a plugin may have shuffled each worker's items differently.
        indices = {item.nodeid: index for index, item in enumerate(session.items)}
        items = ItemRunner(
            session,
            self._engine,
            self._redactor,
            lambda index: setattr(xdist, "item_index", index),
            watched_elsewhere=self._is_watched,
        )
        numbers: dict[Job, int] = {}
        while not self._is_dismissed or self._inbox or numbers:
            if self._inbox:
                number, nodeid, assignment = self._inbox.popleft()
                numbers[job := Job(indices[nodeid], assignment)] = number
                items.start(job)
            for job, result in items.step(wait=not self._inbox):
                self._send(pickle.dumps((numbers.pop(job), result)))
                xdist.sendevent("runtest_protocol_complete", item_index=job.index, duration=0)
                self._forget_reports()

    def _open(self, location: str) -> Database:
        database = Database(location, patience=RUN_PATIENCE_SECONDS)
        self._resources.callback(database.close)
        return database

    def _forget_reports(self) -> None:
        """A worker's own reporter shows nothing, but holds every report and deselected item."""
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            reporter.stats.clear()

    def _send(self, message: bytes | str) -> None:
        with suppress(OSError):  # the controller is gone
            self._channel.send(message)

    def _dismiss(self, command: object) -> None:
        """xdist itself sends only the order to shut down once the cases in hand are done."""
        self._is_dismissed = True
        self._engine.wake()

    def _receive(self, message: bytes | str | None) -> None:
        if isinstance(message, bytes):
            self._inbox.append(pickle.loads(message))
        elif message == ABANDON:
            self._engine.stop.abandon()
        else:
            self._engine.stop.request("the run was stopped")
        self._engine.wake()
        if message is None:
            # The controller is gone, and execnet ends this process soon after this thread returns.
            # Hold it until the calls in flight are committed.
            self._is_dismissed = True
            with self._playing:
                pass


def _check_versions(controller: dict[str, str], own: dict[str, str]) -> None:
    for name in controller.keys() & own.keys():
        if controller[name] != own[name]:
            raise pytest.UsageError(
                f"a worker has {name} {own[name]} and the controller {controller[name]}; "
                "install the same version on every host"
            )
