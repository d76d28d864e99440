"""Takes each item through pytest's protocol, and gives a case's result as pytest's outcome.

Red means that the measurement failed, never that the model lost. All use of pytest's internals for
running items is in this file.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import pairwise
from typing import Any, TextIO, TypeVar

import pytest
from _pytest.runner import call_and_report

from puzzlebench.engine.case import start
from puzzlebench.engine.dispatch import Job, Result
from puzzlebench.engine.worker import Worker
from puzzlebench.play.scripted import ANCHOR
from puzzlebench.pytest_plugin.collect import CaseItem
from puzzlebench.study.redaction import Redactor
from puzzlebench.study.text import plain

File = TypeVar("File")

LETTERS = {"won": "W", "lost": "L", "played": "P", "recorded": "R"}

_HOOKS = ("protocol", "setup", "call", "teardown", "makereport", "logreport")
# These need nothing from a case but its one report.
_INDIFFERENT = (
    *("_pytest.", "puzzlebench.", "_hypothesis_", "huggingface_hub."),
    *("xdist.", "__channelexec__"),  # the second is xdist's module on a worker
)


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
        self._is_watched = watched_elsewhere or is_watched(session.config)
        self._session, self._worker = session, worker
        self._finish, self._before_report = finish, before_report
        tests = [item for item in session.items if not isinstance(item, CaseItem)]
        self._next_test = dict(pairwise(tests))
        self._ended: list[tuple[Job, _Phases, Result]] = []
        self._reporting: Callable[[], None] | None = None
        session.config.pluginmanager.register(self, "puzzlebench-items")

    def start(self, job: Job) -> None:
        item, verdict = self._session.items[job.index], job.assignment.verdict
        if not isinstance(item, CaseItem):
            self._run_test(job, item)
        elif verdict and verdict.status == "recorded" and not (self._is_watched or item.is_marked):
            self._announce(job)
            _report_recorded(item)
            self._finish(job, verdict)
        elif not (phases := _Phases(item, self._worker.redactor)).should_play:
            self._report(job, phases, None)
        elif verdict:
            self._report(job, phases, verdict)
        else:
            start(self._worker, item.case, job.assignment, partial(self._note_end, job, phases))

    def serve(self) -> None:
        """Wait until the worker needs this thread, and report the cases that have ended."""
        with _capturing(self._session.config):
            self._worker.serve()
        ended, self._ended = self._ended, []
        for job, phases, result in ended:
            self._report(job, phases, result)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self) -> bool | None:
        if self._reporting is None:
            return None
        self._reporting()
        return True

    def _note_end(self, job: Job, phases: "_Phases", result: Result) -> None:
        self._ended.append((job, phases, result))

    def _announce(self, job: Job) -> None:
        if self._before_report:
            self._before_report(job.index)

    def _run_test(self, job: Job, item: pytest.Item) -> None:
        # Under xdist, the test that the last one expected to follow it may have gone elsewhere.
        self._session._setupstate.teardown_exact(item)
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


class _Phases:
    """One case's setup, call and teardown.

    It is set up before it is played, so that a hook can still skip it, and has the other phases
    once it has ended. pytest can have only one item set up, so each case keeps its own stack.
    """

    def __init__(self, item: CaseItem, redactor: Redactor) -> None:
        self.item, self._redactor = item, redactor
        self._stack: dict[Any, Any] = {}
        with self._own_stack():
            self._setup = call_and_report(item, "setup", log=False)
        self.should_play = self._setup.passed and not item.config.getoption("setuponly")

    def end(self, result: Result | None) -> None:
        """Run the other phases, and report them all. `result` is None if it was not played."""
        item, reports = self.item, [self._setup]
        with self._own_stack():
            if result:
                reports.append(call := call_and_report(item, "call", log=False))
                call.start, call.duration = self._setup.stop, time.time() - self._setup.stop
            reports.append(call_and_report(item, "teardown", log=False, nextitem=None))
        if result and not result.is_final:
            return
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        for report in self._with_result(reports, result) if result else reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)

    @contextmanager
    def _own_stack(self) -> Iterator[None]:
        state = self.item.session._setupstate
        others, state.stack = state.stack, self._stack
        try:
            yield
        finally:
            state.stack = others

    def _with_result(
        self, reports: list[pytest.TestReport], result: Result
    ) -> list[pytest.TestReport]:
        _, call, teardown = reports
        for report in reports:
            report.sections = [(name, self._redactor.text(text)) for name, text in report.sections]
        vars(call)["puzzlebench"] = _fields(result, *self.item.case.model_and_condition)
        message = "\n".join(map(plain, result.message.splitlines()))
        if result.status in ("skipped", "waiting"):
            call.outcome, call.longrepr = "skipped", (str(self.item.path), 1, message)
        elif result.status in ("failed", "aborted"):
            call.outcome, call.longrepr = "failed", message
        if result.status != "aborted":
            return reports
        call.when = "setup"  # what pytest, and the tools that read its reports, call an error
        return [call, teardown]


@contextmanager
def _capturing(config: pytest.Config) -> Iterator[None]:
    """Capture what plugins print while cases are played. It goes to the next case's report."""
    capture = config.pluginmanager.get_plugin("capturemanager")
    if capture:
        capture.resume_global_capture()
    try:
        yield
    finally:
        if capture:
            capture.suspend_global_capture()


def wrap_terminal(config: pytest.Config, wrap: Callable[[TextIO], File]) -> File:
    """Put `wrap(file)` in place of the file to which pytest writes."""
    writer: Any = config.get_terminal_writer()
    writer._file = wrapped = wrap(writer._file)
    return wrapped


def is_watched(config: pytest.Config) -> bool:
    """Tell whether JUnit, a conftest.py or another plugin takes part in each item's phases."""
    hooks = (getattr(config.hook, f"pytest_runtest_{name}") for name in _HOOKS)
    modules = {one.function.__module__ for hook in hooks for one in hook.get_hookimpls()}
    return "_pytest.junitxml" in modules or not all(m.startswith(_INDIFFERENT) for m in modules)


def _report_recorded(item: CaseItem) -> None:
    """Report a recorded case without its phases, which would take most of a rerun's time."""
    hook, nodeid = item.config.hook, item.nodeid
    location = (nodeid.partition("::")[0], 0, item.name)
    report = pytest.TestReport(nodeid, location, {}, "passed", None, "call")
    vars(report)["puzzlebench"] = _recorded_fields(*item.case.model_and_condition)
    hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
    hook.pytest_runtest_logreport(report=report)
    hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)


def _fields(result: Result, model: str, condition: str) -> dict[str, Any]:
    return vars(result) | {"model": None if condition == ANCHOR else model}


_recorded_fields = cache(partial(_fields, Result("recorded")))  # pytest keeps every report


def result_of(report: object) -> dict[str, Any] | None:
    """Return the fields of the Result that a report carries, and its `model` (None: an anchor)."""
    fields: dict[str, Any] | None = getattr(report, "puzzlebench", None)
    return fields
