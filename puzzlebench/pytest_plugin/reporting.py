"""Takes a case through pytest's protocol, and gives its result as pytest's outcome.

Red means that the measurement failed, never that the model lost.
"""

import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import pytest
from _pytest.runner import call_and_report, runtestprotocol

from puzzlebench.engine.dispatch import Result
from puzzlebench.play.scripted import ANCHOR
from puzzlebench.pytest_plugin.collect import CaseItem
from puzzlebench.study.redaction import Redactor
from puzzlebench.study.text import plain

LETTERS = {"won": "W", "lost": "L", "played": "P", "recorded": "R"}

_HOOKS = ("protocol", "setup", "call", "teardown", "makereport", "logreport")
# These need nothing from a recorded case but its one report.
_INDIFFERENT = (
    *("_pytest.", "puzzlebench.", "_hypothesis_", "huggingface_hub."),
    *("xdist.", "__channelexec__"),  # the second is xdist's module on a worker
)


def is_watched(config: pytest.Config) -> bool:
    """Whether JUnit, a conftest.py or another plugin takes part in each item's phases."""
    hooks = (getattr(config.hook, f"pytest_runtest_{name}") for name in _HOOKS)
    modules = {one.function.__module__ for hook in hooks for one in hook.get_hookimpls()}
    return "_pytest.junitxml" in modules or not all(m.startswith(_INDIFFERENT) for m in modules)


def report_recorded(item: CaseItem) -> None:
    """Report a recorded case without its phases, which would take most of a rerun's time."""
    hook, nodeid = item.config.hook, item.nodeid
    location = (nodeid.partition("::")[0], 0, item.name)
    report = pytest.TestReport(nodeid, location, {}, "passed", None, "call")
    vars(report)["puzzlebench"] = _recorded_fields(*item.case.model_and_condition)
    hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
    hook.pytest_runtest_logreport(report=report)
    hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)


class CaseProtocol:
    """One case's setup, call and teardown.

    A case that shares its worker is set up before it starts, so that a hook can still skip it, and
    has the rest once it has ended. pytest can have only one item set up, so its state is put aside.
    """

    def __init__(self, item: CaseItem, redactor: Redactor) -> None:
        self.item = item
        self.result: Result | None = None  # None if something skipped it before play
        self._redactor = redactor
        self._setup: pytest.TestReport | None = None
        self._set_aside: dict[Any, Any] = {}

    def set_up_early(self) -> bool:
        """Whether the case should be played."""
        state = self.item.session._setupstate
        self._setup = call_and_report(self.item, "setup", log=False)
        self._set_aside, state.stack = state.stack, {}
        return self._setup.passed and not self.item.config.getoption("setuponly")

    def run(self, play: Callable[[], Result] | None) -> None:
        """`play` gives the result. It is None if the case failed or skipped its early setup."""
        item = self.item
        item.play = lambda: setattr(self, "result", play and play())
        if self._setup is None:
            item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
            reports = runtestprotocol(item, log=False, nextitem=None)
        else:
            reports = self._after_early_setup(self._setup, was_played=play is not None)
        del item.play
        for report in reports if self.result is None else self._with_result(reports, self.result):
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)

    def _after_early_setup(
        self, setup: pytest.TestReport, *, was_played: bool
    ) -> list[pytest.TestReport]:
        item, reports = self.item, [setup]
        item.session._setupstate.stack = self._set_aside
        if was_played:
            reports.append(call := call_and_report(item, "call", log=False))
            call.start, call.duration = setup.stop, time.time() - setup.stop
        reports.append(call_and_report(item, "teardown", log=False, nextitem=None))
        if not (self.result and self.result.status in ("moved", "unbegun")):
            item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        return reports

    def _with_result(
        self, reports: list[pytest.TestReport], result: Result
    ) -> list[pytest.TestReport]:
        if result.status in ("moved", "unbegun"):
            return []
        _, call, teardown = reports
        for report in reports:
            report.sections = [(name, self._redactor.text(text)) for name, text in report.sections]
        vars(call)["puzzlebench"] = _fields(result, *self.item.case.model_and_condition)
        message = "\n".join(map(plain, result.message.splitlines()))
        if result.status == "skipped":
            call.outcome, call.longrepr = "skipped", (str(self.item.path), 1, message)
        elif result.status in ("failed", "aborted"):
            call.outcome, call.longrepr = "failed", message
        if result.status != "aborted":
            return reports
        call.when = "setup"  # what pytest, and the tools that read its reports, call an error
        return [call, teardown]


def _fields(result: Result, model: str, condition: str) -> dict[str, Any]:
    return vars(result) | {"model": None if condition == ANCHOR else model}


_recorded_fields = cache(partial(_fields, Result("recorded")))  # pytest keeps every report


def result_of(report: object) -> dict[str, Any] | None:
    """The fields of the Result that a report carries, and its `model` (None for an anchor)."""
    fields: dict[str, Any] | None = getattr(report, "puzzlebench", None)
    return fields
