"""A case's result as pytest's outcome. Red means that the measurement failed, never that the
model lost."""

import traceback
from collections.abc import Callable
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from puzzlebench.api import UserError
from puzzlebench.engine.assignment import Result
from puzzlebench.pytest_plugin.collect import CaseItem
from puzzlebench.study.redaction import Redactor
from puzzlebench.study.registry import ANCHOR
from puzzlebench.study.text import plain

LETTERS = {"won": "W", "lost": "L", "played": "P", "recorded": "R"}


def run_case(item: CaseItem, play: Callable[[], Result], redactor: Redactor) -> Result | None:
    """Take the item through pytest's protocol. None if something skipped it before play."""
    results: list[Result] = []
    item.play = lambda: results.append(_contained(play, redactor))
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = runtestprotocol(item, log=False, nextitem=None)
    del item.play
    result = results[0] if results else None
    if result is not None:
        reports = _with_result(item, reports, result, redactor)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return result


def run_test(item: pytest.Item) -> None:
    """An ordinary test in the same session. Which item comes next is not known yet."""
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    runtestprotocol(item, nextitem=None)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)


def result_of(report: object) -> dict[str, Any] | None:
    """The fields of the Result that a report carries, and its `model` (None for an anchor)."""
    fields: dict[str, Any] | None = getattr(report, "puzzlebench", None)
    return fields


def _contained(play: Callable[[], Result], redactor: Redactor) -> Result:
    try:
        return play()
    except UserError as error:
        return Result("failed", redactor.message(error))
    except Exception:
        # Python's own format: pytest's shows arguments and locals, which can hold a key.
        return Result("failed", redactor.message(traceback.format_exc()))


def _with_result(
    item: CaseItem, reports: list[pytest.TestReport], result: Result, redactor: Redactor
) -> list[pytest.TestReport]:
    if result.status == "moved":
        return []
    _, call, teardown = reports
    for report in reports:
        report.sections = [(name, redactor.text(text)) for name, text in report.sections]
    model, condition = item.case.model_and_condition
    fields = vars(result) | {"model": None if condition == ANCHOR else model}
    vars(call)["puzzlebench"] = fields
    message = "\n".join(map(plain, result.message.splitlines()))
    if result.status == "skipped":
        call.outcome, call.longrepr = "skipped", (str(item.path), 1, message)
    elif result.status in ("failed", "aborted"):
        call.outcome, call.longrepr = "failed", message
    if result.status != "aborted":
        return reports
    call.when = "setup"  # what pytest, and the tools that read its reports, call an error
    return [call, teardown]
