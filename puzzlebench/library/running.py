"""`puzzlebench.run`: plays a selection of cases from a script or a notebook, with no pytest."""

import math
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from functools import partial
from numbers import Integral, Real
from types import ModuleType

from puzzlebench.api import UserError
from puzzlebench.engine.case import start
from puzzlebench.engine.dispatch import Job, Result
from puzzlebench.engine.progress import progress_lines
from puzzlebench.engine.run import Interrupts, Run
from puzzlebench.engine.stopping import ending_signals
from puzzlebench.library.results import Names, Results, as_names
from puzzlebench.library.selection import (
    Models,
    Source,
    check_functions,
    chosen_cases,
    chosen_config,
)
from puzzlebench.store.database import StoreFailed
from puzzlebench.study.cases import Breadth, Case
from puzzlebench.study.config_tables import MAX_LEVELS
from puzzlebench.study.plugins import BrokenContract, Registry, contribution_of, load_registry
from puzzlebench.study.text import counted, plain

_PROGRESS_SECONDS = 30
_MOST_REASONS = 5


def run(
    models: Models | None = None,
    *,
    game: Names = None,
    tier: Names = None,
    condition: Names = None,
    levels: int | None = None,
    repeats: int = 1,
    max_cost: float | None = None,
    config: Source | None = None,
    suite: Source | None = None,
    db: str | os.PathLike[str] | None = None,
    plugins: Iterable[object] = (),
    progress: bool = True,
) -> Results:
    """Play the selected cases, and return their results.

    It uses the same rows, resume and spending cap as the command, so a recorded case makes no call.
    A model is a name in the config, a "PROVIDER/ID", a function from chat messages to text, or a
    dict from names to functions or to tables like `[models.NAME]`. `config` and `suite` are files,
    or their tables as dicts. `plugins` are modules or objects with puzzlebench's hooks.

    Raises `puzzlebench.api.UserError` for a mistake in the arguments, or if no case could be
    played. Other cases that could not be measured are listed on standard error. On Ctrl-C it waits
    for the calls in flight, and then raises KeyboardInterrupt.
    """
    _check_numbers(levels, repeats, max_cost)
    levels, repeats = levels and int(levels), int(repeats)
    max_cost = None if max_cost is None else float(max_cost)
    registry = _registry_with(plugins)
    chosen = chosen_config(config, models, registry)
    breadth = Breadth(as_names(condition), levels, repeats)
    cases = chosen_cases(chosen, suite, as_names(game), as_names(tier), breadth)
    check_functions(chosen, db)

    def say(line: str) -> None:
        line = current.redactor.message(line).replace("--bench-max-cost", "max_cost")
        print("puzzlebench:", "\n".join(map(plain, line.splitlines())), file=sys.stderr)

    tell = say if progress else lambda line: None
    current = Run(chosen, None if db is None else os.fspath(db), max_cost=max_cost, say=tell)
    tally = _Tally(current, cases, tell)
    interrupts = Interrupts(current, tell, tally.worker.stop.abandon)
    with current.resources, ending_signals(interrupts), closing(tally.worker):
        current.begin(cases)
        current.play_here(tally.start, tally.serve)
        current.collect_batches(say, lambda: bool(interrupts.times))

    problems = [*chosen.registry.problems, *tally.problems()]
    if tally.ended and all(status in ("skipped", "failed") for status, _ in tally.ended):
        raise UserError("\n".join(problems).replace("--bench-max-cost", "max_cost"))
    for problem in problems:
        say(problem)
    if interrupts.times:
        raise KeyboardInterrupt
    return Results(current.location, current.plan.selection)


def _check_numbers(levels: int | None, repeats: int, max_cost: float | None) -> None:
    for name, count in (("levels", 1 if levels is None else levels), ("repeats", repeats)):
        if not isinstance(count, Integral) or not 1 <= int(count) <= MAX_LEVELS:
            raise UserError(f"{name}: {count!r} is not a whole number from 1 to {MAX_LEVELS}")
    if max_cost is not None and not (isinstance(max_cost, Real) and 0 <= max_cost < math.inf):
        raise UserError(f"max_cost: {max_cost!r} is not an amount such as 2.50")


def _registry_with(plugins: Iterable[object]) -> Registry:
    if not isinstance(plugins, Iterable):
        raise UserError("plugins: give a list, such as [my_module]")
    plugins = list(plugins)
    # The folder's conftest.py is loaded anyway, and would clash with itself.
    conftests = [
        one for one in plugins if isinstance(one, ModuleType) and one.__name__.endswith("conftest")
    ]
    registry = load_registry(conftests)
    for plugin in (one for one in plugins if one not in conftests):
        try:
            registry.add(contribution_of(plugin))
        except BrokenContract as problem:
            raise UserError(f"plugins: {problem}") from None
    return registry


class _Tally:
    """Plays a run's jobs in this process, shows their progress, and counts how they end."""

    def __init__(self, run: Run, cases: Sequence[Case], say: Callable[[str], None]) -> None:
        self.worker = run.worker()
        self.ended: Counter[tuple[str, str]] = Counter()  # by status and message
        self._run, self._cases, self._say = run, cases, say
        self._progress_due = time.monotonic() + _PROGRESS_SECONDS

    def start(self, job: Job) -> None:
        if job.assignment.known_result:
            self._finish(job, job.assignment.known_result)
        else:
            start(self.worker, self._cases[job.index], job.assignment, partial(self._finish, job))

    def serve(self) -> None:
        self.worker.serve(max(0, self._progress_due - time.monotonic()))
        if time.monotonic() >= self._progress_due and self._run.database:
            self._progress_due = time.monotonic() + _PROGRESS_SECONDS
            with suppress(StoreFailed):
                self._say("\n".join(progress_lines(self._run.database, self._run.key, room=5)))

    def _finish(self, job: Job, result: Result) -> None:
        if result.is_final:
            self.ended[result.status, result.message] += 1
        self._run.finish(job, result)

    def problems(self) -> list[str]:
        reasons = [
            f"{counted(count, 'case')} {status}: {message}"
            for (status, message), count in self.ended.most_common()
            if status in ("waiting", "skipped", "aborted", "failed")
        ]
        unbegun = self._run.not_begun().items()
        return [
            *reasons[:_MOST_REASONS],
            *[f"and {len(reasons) - _MOST_REASONS} more reasons"] * (len(reasons) > _MOST_REASONS),
            *(f"{counted(count, 'case')} not begun: {reason}" for reason, count in unbegun),
        ]
