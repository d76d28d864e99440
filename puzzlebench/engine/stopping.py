"""Stopping: no further call once asked, and a way out of a call that is in flight."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_POLL_SECONDS = 0.05


class Stopped(Exception):
    """The run is ending, so no call may start."""


class CutShort(BaseException):
    """Raised inside a provider's call. No Exception, so that an SDK cannot swallow it."""


class Stop:
    """Plain flags and polling: these are set from signal handlers, where a lock can deadlock."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self.abandoned = False
        self._in_call = False

    def request(self, reason: str) -> None:
        self.reason = self.reason or reason

    def abandon(self) -> None:
        """Give up the call in flight too. Any thread may ask."""
        self.request("interrupted")
        self.abandoned = True
        if self._in_call:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGALRM)

    def check(self) -> None:
        if self.reason is not None:
            raise Stopped(self.reason)

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, _POLL_SECONDS))

    @contextmanager
    def alarms(self) -> Iterator[None]:
        """Needed around any use of `deadline`."""
        previous = signal.signal(signal.SIGALRM, self._on_alarm)
        try:
            yield
        finally:
            signal.signal(signal.SIGALRM, previous)

    @contextmanager
    def deadline(self, seconds: float) -> Iterator[None]:
        """A wall-clock limit for any provider. SDK timeouts only measure silence."""
        self._in_call = True
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            yield
        finally:
            self._in_call = False
            signal.setitimer(signal.ITIMER_REAL, 0)

    def _on_alarm(self, number: int, frame: FrameType | None) -> None:
        if self._in_call:
            self._in_call = False
            raise CutShort
