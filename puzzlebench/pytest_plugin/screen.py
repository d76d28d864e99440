"""What a run shows: live progress below pytest's letters, and the results at the end."""

import os
import shutil
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TextIO

import pytest
from rich.cells import set_cell_size
from rich.console import Console

from puzzlebench.api import UserError
from puzzlebench.engine.run import Run
from puzzlebench.pytest_plugin.collect import lasting_objects, load_setup
from puzzlebench.pytest_plugin.reports import LETTERS, result_of
from puzzlebench.results import Filters, load_results
from puzzlebench.store.database import LONG_PATIENCE_SECONDS, Database, StoreFailed
from puzzlebench.study.plugins import PROJECT
from puzzlebench.study.presets import Preset
from puzzlebench.study.text import counted, plain
from puzzlebench.tables.citation import citation_lines
from puzzlebench.tables.terminal import closing_lines, print_leaderboard

_ERASE_BELOW, _DOWN, _UP, _SAVE, _RESTORE = "\x1b[J", "\x1bD", "\x1bM", "\x1b7", "\x1b8"
_TICK_SECONDS = 0.25
_REDRAW_SECONDS = 1


class Screen:
    """Stands in for pytest's output file. A terminal that has hung up must not end the run, whose
    calls in flight are still worth keeping, so write errors are dropped."""

    def __init__(
        self, file: TextIO, progress: Callable[[int], Sequence[str]], interval: float
    ) -> None:
        file.flush()
        # A copy, because pytest redirects the original while a case runs.
        self._file = _duplicate(file)
        self._progress = progress
        self._live = file.isatty() and os.environ.get("TERM") != "dumb"
        self._interval = _REDRAW_SECONDS if self._live and interval else interval
        self._notices: deque[str] = deque()
        self._lock = threading.Lock()
        self._drawn = self._mid_line = False
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._refresh, daemon=True)
        self._thread.start()

    def write(self, text: str) -> None:
        with self._lock:
            self._emit(_ERASE_BELOW * self._drawn + text)
            self._drawn = False
            if text:
                self._mid_line = not text.endswith("\n")

    def flush(self) -> None:
        """Do nothing, since every write is flushed."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def line(self, text: str) -> None:
        self.write("\n" * self._mid_line + text + "\n")

    def line_soon(self, text: str) -> None:
        """Queue a line. This is for signal handlers, which may have interrupted a write."""
        self._notices.append(text)

    def end_progress(self) -> None:
        self._closing.set()
        self._thread.join()
        self._show_notices()
        self.write("")

    def _emit(self, text: str) -> None:
        with suppress(OSError):
            self._file.write(text)
            self._file.flush()

    def _show_notices(self) -> None:
        while self._notices:
            self.line(self._notices.popleft())

    def _refresh(self) -> None:
        due, lines = time.monotonic() + self._interval, []
        while not self._closing.wait(_TICK_SECONDS):
            self._show_notices()
            refreshed = bool(self._interval) and time.monotonic() >= due
            if refreshed:
                with suppress(StoreFailed):
                    lines = list(self._progress(max(1, self._size()[1] - 3)))
                due = time.monotonic() + self._interval
            if lines and self._live and (refreshed or not self._drawn):
                self._draw(lines)
            elif lines and refreshed:
                self.line("\n".join(lines))

    def _draw(self, lines: Sequence[str]) -> None:
        columns, rows = self._size()
        shown = [set_cell_size(line, columns - 1).rstrip() for line in lines[: max(1, rows - 3)]]
        # Scroll first, so that the saved position is still right afterwards.
        room = _DOWN * len(shown) + _UP * len(shown)
        with self._lock:
            self._emit(_ERASE_BELOW + room + _SAVE + "\n" + "\n".join(shown) + _RESTORE)
            self._drawn = True

    def _size(self) -> tuple[int, int]:
        with suppress(OSError):
            if all(size := os.get_terminal_size(self._file.fileno())):
                return size
        return shutil.get_terminal_size()


def _duplicate(file: TextIO) -> TextIO:
    try:
        return os.fdopen(os.dup(file.fileno()), "w", encoding=file.encoding, errors="replace")
    except OSError:  # not a real file: pytest is running inside another program
        return file


_MOST_REASONS = 20


class Summary:
    """Ends a run with what could not be measured, the leaderboard and the report's path."""

    def __init__(self, config: pytest.Config, run: Run) -> None:
        self._config, self._run = config, run
        self._setup = load_setup(config)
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
        if result["status"] in ("waiting", "skipped", "aborted"):
            message = result["message"]
            if result["stops"] == "model":
                message = self._stopped_by.setdefault(result["model"], message)
            self._reasons[result["status"], message] += 1

    def all_skipped(self) -> bool:
        """Tell whether every model's case was skipped, whatever the anchors did."""
        of_models = [status for is_model, status in self._statuses if is_model]
        return set(of_models or (status for _, status in self._statuses)) == {"skipped"}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None]:
        with _without_aborted_cases(terminalreporter.stats):
            yield
        writer, preset = self._config.get_terminal_writer(), self._setup.preset
        cited = preset if preset and preset.horizon else None
        if self._run.database is not None:
            if not self._run.stopped:
                self._run.database.patience = LONG_PATIENCE_SECONDS
            terminalreporter.write_sep("=", "puzzlebench")
            if not cited:
                self._write_leaderboard(self._run.database)
        for line in self._unmeasured():
            writer.line(plain(line), yellow=True)
        if self._run.database is not None and not self._setup.options.no_report:
            writer.line("writing the report")
            writer.line(plain(self._write_report(self._run.database)))
        if self._run.database is not None and cited:
            for line in self._citation(self._run.database, cited):
                writer.line(plain(line))

    def _citation(self, database: Database, preset: Preset) -> list[str]:
        filters = Filters(selection=self._run.plan.selection, hidden=True)
        try:
            with database.read() as connection:
                results = load_results(connection, filters)
        except StoreFailed as problem:
            return [f"no results: {problem}"]
        release = self._setup.config.registry.versions[PROJECT]
        lines = list(citation_lines(results, preset, release, self._setup.options.repeats))
        return [*closing_lines(results), "", *(lines or ["No finished episodes yet."])]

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

        folder = self._setup.options.report
        try:
            config = self._run.plan.config
            page = build_report(database, config.registry, folder, heading=config.report)
        except (UserError, OSError) as problem:
            return f"no report ({problem}); once that is mended, run `puzzlebench report`"
        return f"report: {page.absolute()}"


@contextmanager
def _without_aborted_cases(stats: dict[str, Sequence[object]]) -> Iterator[None]:
    """Keep aborted cases out of pytest's summary.

    pytest would print a section for each; one bad key would fill the screen.
    """
    errors = stats.get("error")
    if errors:
        stats["error"] = [report for report in errors if result_of(report) is None]
    try:
        yield
    finally:
        if errors:
            stats["error"] = errors
