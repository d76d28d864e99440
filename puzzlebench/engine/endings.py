"""Turns whatever ended a case early into its result, and decides what else must stop."""

import traceback

from puzzlebench.api import (
    CallFailed,
    LevelsUnavailable,
    ModelUnavailable,
    Outage,
    Unreachable,
    UserError,
)
from puzzlebench.engine.budget import CapReached
from puzzlebench.engine.dispatch import Result
from puzzlebench.engine.runner import CaseRunner
from puzzlebench.engine.stopping import Stopped
from puzzlebench.store.database import StoreFailed
from puzzlebench.store.episodes import ClaimLost
from puzzlebench.study.cases import Contestant


def early_end(runner: CaseRunner, problem: Exception) -> Result:
    """The result of a case that raised `problem`. The caller must redact its message."""
    if isinstance(problem, LevelsUnavailable | ClaimLost):
        return Result("skipped", str(problem))
    if isinstance(problem, CallFailed):
        return _after_failure(runner, problem)
    if isinstance(problem, CapReached):
        return Result("aborted", str(problem), stops="row")
    if isinstance(problem, Stopped) and not runner.has_begun:
        return Result("unbegun", str(problem), stops="run")
    if isinstance(problem, Stopped | StoreFailed):
        return Result("aborted", str(problem), stops="run")
    if isinstance(problem, UserError):
        return Result("failed", str(problem))
    # Python's own format: pytest's shows arguments and locals, which can hold an API key.
    return Result("failed", "".join(traceback.format_exception(problem)))


def _after_failure(runner: CaseRunner, failure: CallFailed) -> Result:
    assignment, player = runner.assignment, runner.case.player
    model = runner.case.model_and_condition[0]
    where = f" on {assignment.endpoint.name}" if assignment.endpoint else ""
    message = f"{model}{where}: {failure}"
    endpoint_down = assignment.endpoint is not None and isinstance(failure, Unreachable)
    may_move = assignment.can_move and not runner.services.watch.is_stopped(model)
    if may_move and isinstance(failure, Outage | ModelUnavailable):
        return Result("moved", message, stops="endpoint" if endpoint_down else None)
    # A cloud that is out of reach may be back for the next case; a local server will not be.
    local = isinstance(player, Contestant) and player.model.kind == "local"
    server_down = local and not endpoint_down and isinstance(failure, Unreachable)
    if server_down or isinstance(failure, ModelUnavailable):
        return Result("aborted", message, stops="model")
    return Result("aborted", message, stops="endpoint" if endpoint_down else None)
