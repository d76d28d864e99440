"""The pytest hooks of the process that the user started."""

import threading
from collections.abc import Sequence
from dataclasses import astuple
from functools import partial
from typing import Any

import pytest

from puzzlebench.engine.progress import progress_lines
from puzzlebench.engine.run import Interrupts, Run
from puzzlebench.engine.stopping import ending_signals
from puzzlebench.engine.worker import Worker
from puzzlebench.pytest_plugin.collect import CaseItem, Setup, usage_errors
from puzzlebench.pytest_plugin.reports import ItemRunner, is_watched, wrap_terminal
from puzzlebench.pytest_plugin.screen import Screen, Summary
from puzzlebench.pytest_plugin.xdist import ABANDON, STOP, Link, Node, Scheduler
from puzzlebench.study.cases import Case
from puzzlebench.study.text import plain

_PROGRESS_SECONDS = 60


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
        self._run.on_stop.append(lambda _: self._tell_workers(STOP))
        self._interrupts = Interrupts(self._run, self._say_soon, self._abandon)
        self._summary = Summary(config, self._run)
        self._links: dict[Node, Link] = {}
        self._worker: Worker | None = None  # with no xdist
        self._screen: Screen | None = None
        self._session: pytest.Session | None = None
        self._expected = self._failures = 0
        config.pluginmanager.register(self._summary, "puzzlebench-summary")
        config.add_cleanup(self._run.resources.close)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._run.resources.enter_context(ending_signals(self._interrupts))
        if self._config.pluginmanager.has_plugin("terminalreporter"):
            interval = self._setup.options.progress
            interval = _PROGRESS_SECONDS if interval is None else interval
            screen = partial(Screen, progress=self._progress, interval=interval)
            self._screen = wrap_terminal(self._config, screen)

    def pytest_report_header(self) -> list[str]:
        return [plain(f"puzzlebench: {line}") for line in self._setup.config.registry.problems]

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: list[Any]) -> None:
        self._expected = len(specs)
        if "://" not in self._run.location and not all(spec.popen for spec in specs):
            raise pytest.UsageError("workers on other hosts need --bench-db postgresql://...")

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Node) -> None:
        link = self._links[node] = Link(node, self._say_soon)
        node.workerinput["puzzlebench"] = {
            "config": astuple(self._setup.file),
            "root": str(self._config.rootpath),
            "db": self._run.location,
            "run": self._run.key,
            "versions": self._setup.config.registry.versions,
            "is_watched": is_watched(self._config),
            "channel": link.channel,
        }

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_make_scheduler(self) -> Scheduler:
        return Scheduler(self._config, self._run, self._links, self._expected, self._begin_by_id)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        """With no xdist, this process is the only worker."""
        collection_failed = (
            session.testsfailed and not self._config.option.continue_on_collection_errors
        )
        if self._links or collection_failed:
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
        """After -x, xdist would let the other workers play on, for hours or for money."""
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
            for link in self._links.values():
                link.wait_until_idle()
        if self._screen is not None:
            self._screen.end_progress()
        self._run.collect_batches(self._say, lambda: bool(self._interrupts.times))
        if self._interrupts.times:
            session.exitstatus = pytest.ExitCode.INTERRUPTED
        elif self._run.stopped:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif session.exitstatus == pytest.ExitCode.OK and self._measured_nothing():
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def _begin_by_id(self, nodeids: Sequence[str], workers: int) -> None:
        known = self._setup.cases_by_nodeid()
        self._begin([known.get(nodeid) for nodeid in nodeids], workers)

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
        if self._screen is not None:
            self._screen.line(self._printable(line))

    def _say_soon(self, line: str) -> None:
        """For a signal handler or execnet's thread, neither of which may wait for the terminal."""
        if self._screen is not None:
            self._screen.line_soon(self._printable(line))

    def _printable(self, line: str) -> str:
        return plain(self._run.redactor.message(f"puzzlebench: {line}"))

    def _abandon(self) -> None:
        if self._worker is not None:
            self._worker.stop.abandon()
        self._tell_workers(ABANDON)

    def _tell_workers(self, message: str) -> None:
        def send() -> None:
            for link in list(self._links.values()):
                link.send(message)

        # From a thread, since a signal may have interrupted a write to the same channel.
        threading.Thread(target=send, daemon=True).start()
