"""The pytest hooks of the process that the user started."""

import signal
import threading
import time
from contextlib import suppress
from typing import Any

import pytest

from puzzlebench.engine.progress import progress_lines
from puzzlebench.pytest_plugin.run import Run
from puzzlebench.pytest_plugin.scheduler import Node, Scheduler, channel_to
from puzzlebench.pytest_plugin.screen import Screen
from puzzlebench.pytest_plugin.setup import Setup
from puzzlebench.pytest_plugin.signals import ending_signals
from puzzlebench.pytest_plugin.summary import Summary
from puzzlebench.pytest_plugin.worker import ABANDON, STOP, ItemRunner
from puzzlebench.study.text import plain

_PROGRESS_SECONDS = 60
# Shells and wrappers often pass one signal on twice.
_SAME_SIGNAL_SECONDS = 0.5


class Controller:
    def __init__(self, config: pytest.Config, setup: Setup) -> None:
        self._config, self._setup = config, setup
        self._run = Run(config, setup, self._say, lambda: self._tell_workers(STOP))
        self._summary = Summary(config, self._run)
        self._nodes: list[Node] = []
        self._local: ItemRunner | None = None
        self._screen: Screen | None = None
        self._signals: list[float] = []
        self._expected = self._failures = 0
        config.pluginmanager.register(self._summary, "puzzlebench-summary")
        config.add_cleanup(self._run.resources.close)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._run.resources.enter_context(ending_signals(self._on_signal))
        if self._config.pluginmanager.has_plugin("terminalreporter"):
            interval = self._config.option.bench_progress
            writer: Any = self._config.get_terminal_writer()
            self._screen = writer._file = Screen(
                writer._file, self._progress, _PROGRESS_SECONDS if interval is None else interval
            )

    def pytest_report_header(self) -> list[str]:
        return [plain(f"puzzlebench: {line}") for line in self._setup.config.registry.problems]

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: list[Any]) -> None:
        self._expected = len(specs)
        if "://" not in self._run.location and not all(spec.popen for spec in specs):
            raise pytest.UsageError("workers on other hosts need --bench-db postgresql://...")

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Node) -> None:
        node.workerinput["puzzlebench"] = {
            "config": (self._setup.file.name, self._setup.file.text),
            "root": str(self._config.rootpath),
            "db": self._run.location,
            "run": self._run.key,
            "versions": self._setup.config.registry.versions,
            "channel": node.gateway.newchannel(),
        }
        self._nodes.append(node)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_make_scheduler(self) -> Scheduler:
        return Scheduler(self._run, self._expected)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        """With no xdist, be the only worker."""
        collection_failed = (
            session.testsfailed and not self._config.option.continue_on_collection_errors
        )
        if self._nodes or collection_failed:
            return None
        run = self._run
        self._local = local = ItemRunner(
            self._config, self._setup, location=run.location, run_key=run.key, name="main"
        )
        self._config.pluginmanager.register(local, "puzzlebench-worker")
        run.begin([item.nodeid for item in session.items], workers=1)
        while not (session.shouldfail or session.shouldstop) and (job := run.take(workers=1)):
            local.assignment = job.assignment
            self._config.hook.pytest_runtest_protocol(item=session.items[job.index], nextitem=None)
            run.finish(job, local.result)
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """After -x, xdist would let the other workers play on, for hours or for money."""
        self._failures += report.failed
        if report.failed and self._failures == self._config.option.maxfail:
            self._run.stop("stopped by -x or --maxfail")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._screen is not None:
            self._screen.end_progress()
        if self._run.begun and not self._run.finished:
            self._run.stop("the session ended early, as it does when too many workers crash")
        if self._signals:
            session.exitstatus = pytest.ExitCode.INTERRUPTED
        elif self._run.stopped:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif session.exitstatus == pytest.ExitCode.OK and self._measured_nothing():
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def _measured_nothing(self) -> bool:
        asked_for_anchors = self._config.option.keyword or self._config.option.markexpr
        no_model = not self._setup.models_with_cases and not asked_for_anchors
        return no_model or self._summary.all_skipped()

    def _progress(self) -> list[str]:
        return progress_lines(self._run.database, self._run.key) if self._run.database else []

    def _say(self, line: str) -> None:
        if self._screen is not None:
            self._screen.line(plain(self._run.redactor.message(f"puzzlebench: {line}")))

    def _on_signal(self, number: signal.Signals) -> None:
        now = time.monotonic()
        repeated = self._signals and now - self._signals[-1] < _SAME_SIGNAL_SECONDS
        if self._signals and (repeated or number == signal.SIGHUP):
            return
        self._signals.append(now)
        if not self._run.begun:
            raise KeyboardInterrupt  # no call can be in flight
        if len(self._signals) == 1:
            self._run.stop(f"interrupted by {number.name}")
            if self._screen is not None:
                self._screen.line_soon(
                    "puzzlebench: stopping once the calls in flight are answered; "
                    "Ctrl-C again gives them up"
                )
        elif len(self._signals) == 2:
            self._tell_workers(ABANDON)
        else:
            raise KeyboardInterrupt

    def _tell_workers(self, message: str) -> None:
        if self._local is not None and message == ABANDON:
            self._local.stop.abandon()
        elif self._local is not None:
            self._local.stop.request(self._run.stopped or message)
        # From a thread, since a signal may have interrupted a write to the same channel.
        threading.Thread(target=self._send, args=[message], daemon=True).start()

    def _send(self, message: str) -> None:
        for node in self._nodes:
            with suppress(OSError):
                channel_to(node).send(message)
