"""The pytest hooks of the process that the user started."""

from collections.abc import Sequence
from functools import partial

import pytest

from puzzlebench.engine.progress import progress_lines
from puzzlebench.engine.run import Interrupts, Run
from puzzlebench.engine.stopping import ending_signals
from puzzlebench.engine.worker import Worker
from puzzlebench.pytest_plugin.collect import CaseItem, Setup, usage_errors
from puzzlebench.pytest_plugin.internals import wrap_terminal
from puzzlebench.pytest_plugin.reports import ItemRunner
from puzzlebench.pytest_plugin.screen import Screen, Summary
from puzzlebench.pytest_plugin.xdist import (
    ABANDON,
    STOP,
    Cluster,
    planned_workers,
    start_no_workers,
)
from puzzlebench.study.cases import Case
from puzzlebench.study.text import plain

_NO_TESTS = ("conftest.py", "__init__.py")


class Controller:
    def __init__(self, config: pytest.Config, setup: Setup) -> None:
        self._config, self._setup = config, setup
        options = setup.options
        self._run = Run(
            setup.config,
            options.db,
            max_cost=options.max_cost,
            say=self._say,
            gpus=options.gpus,
            keyword=config.option.keyword,
        )
        self._cluster = Cluster(config, setup, self._run, self._begin, self._say_soon)
        self._run.on_stop.append(lambda _: self._cluster.tell(STOP))
        self._interrupts = Interrupts(self._run, self._say_soon, self._abandon)
        self._summary = Summary(config, self._run)
        self._worker: Worker | None = None  # with no xdist
        self._screen: Screen | None = None
        self._session: pytest.Session | None = None
        self._failures = 0
        self._early_lines: list[str] = []  # said before there is a screen
        config.pluginmanager.register(self._summary, "puzzlebench-summary")
        config.pluginmanager.register(self._cluster, "puzzlebench-cluster")
        config.add_cleanup(self._run.resources.close)
        if planned_workers(config) and self._has_nothing_to_spread():
            start_no_workers(config)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._run.resources.enter_context(ending_signals(self._interrupts))
        if self._config.pluginmanager.has_plugin("terminalreporter"):
            interval = self._setup.options.progress
            screen = partial(Screen, progress=self._progress, interval=interval)
            self._screen = wrap_terminal(self._config, screen)
            for line in self._early_lines:
                self._say(line)

    def pytest_report_header(self) -> list[str]:
        return [plain(f"puzzlebench: {line}") for line in self._setup.config.registry.problems]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        """Play every case in this process, unless xdist has workers."""
        collection_failed = (
            session.testsfailed and not self._config.option.continue_on_collection_errors
        )
        if self._cluster.size or collection_failed:
            return None
        self._session, self._worker = session, self._run.worker()
        self._begin([item.case if isinstance(item, CaseItem) else None for item in session.items])
        try:
            items = ItemRunner(session, self._worker, self._run.finish)
            self._run.play_here(items.start, items.serve)
        finally:
            self._worker.close()
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Stop the run at -x. xdist would let the other workers play on, for hours or for money."""
        self._failures += report.failed
        if report.failed and self._failures == self._config.option.maxfail:
            self._run.stop("stopped by -x or --maxfail")

    def pytest_runtest_logfinish(self) -> None:
        """Another plugin, such as --stepwise, may have asked pytest to stop."""
        if self._session and (reason := self._session.shouldfail or self._session.shouldstop):
            self._run.stop(str(reason))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._run.begun and not self._run.finished:
            self._run.stop("the session ended early, as it does when too many workers crash")
        # xdist is about to kill its workers, whose calls in flight are paid for.
        if len(self._interrupts.times) < 3:
            self._cluster.wait_until_idle()
        if self._screen is not None:
            self._screen.end_progress()
        self._run.collect_batches(self._say, lambda: bool(self._interrupts.times))
        if self._interrupts.times:
            session.exitstatus = pytest.ExitCode.INTERRUPTED
        elif self._run.stopped:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif session.exitstatus == pytest.ExitCode.OK and self._measured_nothing():
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def _has_nothing_to_spread(self) -> bool:
        """Tell whether every item is a case whose result is known, so that workers would idle."""
        folder = self._config.invocation_params.dir
        named = [folder / argument.partition("::")[0] for argument in self._config.args]
        scripts = (path for one in named for path in (one, *one.glob("**/*.py")))
        may_hold_tests = not self._setup.options.suites_only and any(
            path.suffix == ".py" and path.name not in _NO_TESTS for path in scripts
        )
        cases = [case for suite in self._setup.suites.values() for case in suite.cases]
        return not may_hold_tests and self._run.is_settled(cases)

    def _begin(self, cases: Sequence[Case | None], workers: int = 1) -> None:
        with usage_errors():
            self._run.begin(cases, workers)
        for warning in self._setup.warnings:
            self._say(warning)

    def _measured_nothing(self) -> bool:
        asked_for_anchors = self._config.option.keyword or self._config.option.markexpr
        no_model = not self._setup.models_with_cases and not asked_for_anchors
        return no_model or self._summary.all_skipped()

    def _progress(self, room: int) -> list[str]:
        run = self._run
        return progress_lines(run.database, run.key, room) if run.database else []

    def _say(self, line: str) -> None:
        if self._screen is None:
            self._early_lines.append(line)
        else:
            self._screen.line(self._printable(line))

    def _say_soon(self, line: str) -> None:
        """Say it from a signal handler or execnet's thread, which may not wait for the terminal."""
        if self._screen is not None:
            self._screen.line_soon(self._printable(line))

    def _printable(self, line: str) -> str:
        return plain(self._run.redactor.message(f"puzzlebench: {line}"))

    def _abandon(self) -> None:
        if self._worker is not None:
            self._worker.stop.abandon()
        self._cluster.tell(ABANDON)
