"""The end of a run: what could not be measured, the leaderboard and the report's path."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
from rich.console import Console

from puzzlebench.api import UserError
from puzzlebench.engine.run import Run
from puzzlebench.pytest_plugin.garbage import lasting_objects
from puzzlebench.pytest_plugin.reporting import LETTERS, result_of
from puzzlebench.store.database import LONG_PATIENCE_SECONDS, Database, StoreFailed
from puzzlebench.study.text import counted, plain
from puzzlebench.tables.terminal import print_leaderboard

DEFAULT_REPORT = Path("reports")
_MOST_REASONS = 20


class Summary:
    def __init__(self, config: pytest.Config, run: Run) -> None:
        self._config, self._run = config, run
        self._statuses: Counter[tuple[bool, str]] = Counter()  # whether a model's, and status
        self._reasons: Counter[tuple[str, str]] = Counter()  # status and message
        self._stopped_by: dict[str, str] = {}  # a model's first fatal message stands for all

    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        result = result_of(report)
        if result is None or result["status"] not in LETTERS:
            return None
        word = result["message"] or result["status"]
        return "passed", LETTERS[result["status"]], plain(word).upper()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        result = result_of(report)
        if result is None:
            return
        self._statuses[result["model"] is not None, result["status"]] += 1
        if result["status"] in ("skipped", "aborted"):
            message = result["message"]
            if result["stops"] == "model":
                message = self._stopped_by.setdefault(result["model"], message)
            self._reasons[result["status"], message] += 1

    def all_skipped(self) -> bool:
        """Anchors that pass must not hide that every model's case was skipped."""
        of_models = [status for is_model, status in self._statuses if is_model]
        return set(of_models or (status for _, status in self._statuses)) == {"skipped"}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None]:
        with _without_aborted_cases(terminalreporter.stats):
            yield
        writer = self._config.get_terminal_writer()
        if self._run.database is not None:
            if not self._run.stopped:
                self._run.database.patience = LONG_PATIENCE_SECONDS
            terminalreporter.write_sep("=", "puzzlebench")
            self._write_leaderboard(self._run.database)
        for line in self._unmeasured():
            writer.line(plain(line), yellow=True)
        if self._run.database is not None and not self._config.option.bench_no_report:
            writer.line("writing the report")
            writer.line(plain(self._write_report(self._run.database)))

    def _write_leaderboard(self, database: Database) -> None:
        writer = self._config.get_terminal_writer()
        console = Console(width=writer.fullwidth, force_terminal=writer.hasmarkup)
        try:
            with console.capture() as captured, lasting_objects():
                print_leaderboard(database, console, self._run.plan.selection)
            writer.write(captured.get())
        except StoreFailed as problem:
            writer.line(plain(f"no leaderboard: {problem}"), red=True)

    def _unmeasured(self) -> Iterator[str]:
        yield from self._run.plan.config.registry.problems
        reasons = self._reasons.most_common()
        for (status, message), count in reasons[:_MOST_REASONS]:
            yield f"{counted(count, 'case')} {status}: {message}"
        if len(reasons) > _MOST_REASONS:
            more = counted(len(reasons) - _MOST_REASONS, "more reason")
            yield f"and {more}; `puzzlebench export episodes` has each aborted case's problem"
        for reason, count in self._run.not_begun().items():
            yield f"{counted(count, 'case')} not begun: {reason}"
        if self._run.stopped or any(status == "aborted" for status, _ in self._reasons):
            yield "Unfinished cases are never scored. The same command resumes them."

    def _write_report(self, database: Database) -> str:
        from puzzlebench.report import build_report

        folder = self._config.option.bench_report or DEFAULT_REPORT
        try:
            config = self._run.plan.config
            page = build_report(database, config.registry, folder, heading=config.report)
        except (UserError, OSError) as problem:
            return f"no report ({problem}); once that is mended, run `puzzlebench report`"
        return f"report: {page.absolute()}"


@contextmanager
def _without_aborted_cases(stats: dict[str, Sequence[object]]) -> Iterator[None]:
    """pytest would print a section for each; one bad key would fill the screen."""
    errors = stats.get("error")
    if errors:
        stats["error"] = [report for report in errors if result_of(report) is None]
    try:
        yield
    finally:
        if errors:
            stats["error"] = errors
