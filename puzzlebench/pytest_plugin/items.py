"""Runs the pytest items that this process is handed: cases through the engine, tests as usual."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

import pytest

from puzzlebench.engine.dispatch import Job, Result
from puzzlebench.engine.engine import Engine
from puzzlebench.pytest_plugin.collect import CaseItem
from puzzlebench.pytest_plugin.reporting import CaseProtocol, is_watched, report_recorded
from puzzlebench.study.redaction import Redactor


class ItemRunner:
    """An engine.run.LocalWorker. `before_report` is told which item the next reports are of."""

    def __init__(
        self,
        session: pytest.Session,
        engine: Engine,
        redactor: Redactor,
        before_report: Callable[[int], None] = lambda index: None,
        *,
        watched_elsewhere: bool = False,
    ) -> None:
        self._is_watched = watched_elsewhere or is_watched(session.config)
        self._session, self._engine, self._redactor = session, engine, redactor
        self._before_report = before_report
        self._current: Callable[[], None] | None = None
        self._played: deque[tuple[Job, CaseProtocol, Future[Result]]] = deque()
        self._ended: list[tuple[Job, Result | None]] = []
        session.config.pluginmanager.register(self, "puzzlebench-items")

    def start(self, job: Job) -> None:
        item, assignment = self._session.items[job.index], job.assignment
        if not isinstance(item, CaseItem):
            self._report(job, None)
            return
        verdict = assignment.verdict
        if verdict and verdict.status == "recorded" and not (self._is_watched or item.is_marked):
            self._before_report(job.index)
            report_recorded(item)
            self._ended.append((job, verdict))
            return
        protocol = CaseProtocol(item, self._redactor)
        if verdict:
            self._report(job, protocol, lambda: verdict)
        elif assignment.alone:
            self._report(job, protocol, partial(self._play_alone, item, job))
        elif protocol.set_up_early():
            future = self._engine.start(item.case, assignment)
            future.add_done_callback(lambda _: self._played.append((job, protocol, future)))
        else:
            self._report(job, protocol)

    def step(self, *, wait: bool = True) -> list[tuple[Job, Result | None]]:
        if wait and not self._ended:
            self._engine.step()
        while self._played:
            job, protocol, future = self._played.popleft()
            self._report(job, protocol, future.result)
        ended, self._ended = self._ended, []
        return ended

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self) -> bool | None:
        if self._current is None:
            return None
        self._current()
        return True

    def _report(
        self, job: Job, protocol: CaseProtocol | None, play: Callable[[], Result] | None = None
    ) -> None:
        """Through the hook, so that other plugins' wrappers see every item."""
        self._current = partial(protocol.run, play) if protocol else None
        self._before_report(job.index)
        item = self._session.items[job.index]
        self._session.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
        self._ended.append((job, protocol.result if protocol else None))

    def _play_alone(self, item: CaseItem, job: Job) -> Result:
        future = self._engine.start(item.case, job.assignment)
        while not future.done():
            self._engine.step()
        return future.result()
