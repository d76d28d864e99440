"""Takes each item through pytest's protocol, and gives a case's result as pytest's outcome.

Red means that the measurement failed, never that the model lost.
"""

import time
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import Any

import pytest

from puzzlebench.engine.case import start
from puzzlebench.engine.dispatch import Job, Result
from puzzlebench.engine.worker import Worker
from puzzlebench.play.scripted import ANCHOR
from puzzlebench.pytest_plugin import internals
from puzzlebench.pytest_plugin.collect import CaseItem
from puzzlebench.study.redaction import Redactor
from puzzlebench.study.text import plain

LETTERS = {"won": "W", "lost": "L", "played": "P", "recorded": "R"}
_SKIPPED = ("skipped", "waiting")


class ItemRunner:
    """Runs the items that this process is handed: cases on its worker, and tests as usual.

    `before_report` is told which item the next reports are of. `finish` is given each job that has
    been reported, with its result: None for a test, or for a case that a hook skipped.
    """

    def __init__(
        self,
        session: pytest.Session,
        worker: Worker,
        finish: Callable[[Job, Result | None], None],
        before_report: Callable[[int], None] | None = None,
        *,
        watched_elsewhere: bool = False,
    ) -> None:
        self._is_watched = watched_elsewhere or internals.is_watched(session.config)
        self._session, self._worker = session, worker
        self._finish, self._before_report = finish, before_report
        tests = [item for item in session.items if not isinstance(item, CaseItem)]
        self._next_test = dict(pairwise(tests))
        self._ended: list[Callable[[], None]] = []  # each reports a case
        self._reporting: Callable[[], None] | None = None
        session.config.pluginmanager.register(self, "puzzlebench-items")

    def start(self, job: Job) -> None:
        item = self._session.items[job.index]
        if not isinstance(item, CaseItem):
            self._run_test(job, item)
            return
        if self._is_watched or item.is_marked:
            phases = _Phases(item, self._worker.redactor)
            report = partial(self._report, job, phases)
            if not phases.should_play:
                report(None)
                return
        else:
            report = partial(self._report_briefly, job, item, time.time())
        if job.assignment.known_result:
            report(job.assignment.known_result)
        else:
            start(self._worker, item.case, job.assignment, partial(self._note_end, report))

    def serve(self) -> None:
        """Lend this thread to the worker until a case ends, and report that."""
        # What plugins print meanwhile goes into the next case's report.
        with internals.capturing(self._session.config):
            self._worker.serve()
        ended, self._ended = self._ended, []
        for report in ended:
            report()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self) -> bool | None:
        if self._reporting is None:
            return None
        self._reporting()
        return True

    def _note_end(self, report: Callable[[Result], None], result: Result) -> None:
        self._ended.append(partial(report, result))

    def _announce(self, job: Job) -> None:
        if self._before_report:
            self._before_report(job.index)

    def _run_test(self, job: Job, item: pytest.Item) -> None:
        # Under xdist, the test that the last one expected to follow it may have gone elsewhere.
        internals.tear_down_for(item)
        self._reporting = None
        self._announce(job)
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=self._next_test.get(item))
        self._finish(job, None)

    def _report(self, job: Job, phases: "_Phases", result: Result | None) -> None:
        """Go through the hook, so that other plugins' wrappers see every item."""
        self._reporting = partial(phases.end, result)
        self._announce(job)
        phases.item.config.hook.pytest_runtest_protocol(item=phases.item, nextitem=None)
        self._finish(job, result)

    def _report_briefly(self, job: Job, item: CaseItem, started: float, result: Result) -> None:
        """Report a case that did not fail without its phases, which outlast a mock's play."""
        if result.status not in (*LETTERS, *_SKIPPED):
            self._report(job, _Phases(item, self._worker.redactor), result)
            return
        hook, nodeid = item.config.hook, item.nodeid
        location = (nodeid.partition("::")[0], 0, item.name)
        report = pytest.TestReport(nodeid, location, {}, "passed", None, "call")
        _give_result(report, item, result)
        if not job.assignment.known_result:
            report.start, report.stop = started, time.time()
            report.duration = report.stop - started
            report.sections = _redacted(internals.captured(item.config), self._worker.redactor)
        self._announce(job)
        hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
        hook.pytest_runtest_logreport(report=report)
        hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)
        self._finish(job, result)


class _Phases:
    """One case's setup, call and teardown.

    It is set up before it is played, so that a hook can still skip it, and has the other phases
    once it has ended. pytest can have only one item set up, so each case keeps its own stack.
    """

    def __init__(self, item: CaseItem, redactor: Redactor) -> None:
        self.item, self._redactor = item, redactor
        self._own_stack = partial(internals.setup_stack, item.session, {})
        with self._own_stack():
            self._setup = internals.call_and_report(item, "setup", log=False)
        self.should_play = self._setup.passed and not item.config.getoption("setuponly")

    def end(self, result: Result | None) -> None:
        """Run the other phases, and report them all. `result` is None if it was not played."""
        item, reports = self.item, [self._setup]
        with self._own_stack():
            if result:
                reports.append(call := internals.call_and_report(item, "call", log=False))
                call.start, call.duration = self._setup.stop, time.time() - self._setup.stop
            reports.append(internals.call_and_report(item, "teardown", log=False, nextitem=None))
        if result and not result.is_final:
            return
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        for report in self._with_result(reports, result) if result else reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)

    def _with_result(
        self, reports: list[pytest.TestReport], result: Result
    ) -> list[pytest.TestReport]:
        _, call, teardown = reports
        for report in reports:
            report.sections = _redacted(report.sections, self._redactor)
        _give_result(call, self.item, result)
        if result.status != "aborted":
            return reports
        call.when = "setup"  # what pytest, and the tools that read its reports, call an error
        return [call, teardown]


def _give_result(call: pytest.TestReport, item: CaseItem, result: Result) -> None:
    vars(call)["puzzlebench"] = _fields(
        result.status, result.message, result.stops, *item.case.model_and_condition
    )
    if result.status not in LETTERS:
        message = "\n".join(map(plain, result.message.splitlines()))
        if result.status in _SKIPPED:
            call.outcome, call.longrepr = "skipped", (str(item.path), 1, message)
        else:
            call.outcome, call.longrepr = "failed", message


def _redacted(sections: list[tuple[str, str]], redactor: Redactor) -> list[tuple[str, str]]:
    return [(name, redactor.text(text)) for name, text in sections]


@cache  # pytest keeps every report, so equal ones share this
def _fields(
    status: str, message: str, stops: str | None, model: str, condition: str
) -> dict[str, Any]:
    owner = None if condition == ANCHOR else model
    return {"status": status, "message": message, "stops": stops, "model": owner}


def result_of(report: object) -> dict[str, Any] | None:
    """Return a case's `status`, `message`, `stops` and `model`, which is None for an anchor."""
    fields: dict[str, Any] | None = getattr(report, "puzzlebench", None)
    return fields
