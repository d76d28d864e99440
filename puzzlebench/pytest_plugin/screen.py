"""Keeps live progress on the terminal, below whatever pytest writes."""

import os
import shutil
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TextIO

from rich.cells import set_cell_size

from puzzlebench.store.database import StoreFailed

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
        """Every write is flushed."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def line(self, text: str) -> None:
        self.write("\n" * self._mid_line + text + "\n")

    def line_soon(self, text: str) -> None:
        """For signal handlers, which may have interrupted a write."""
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
