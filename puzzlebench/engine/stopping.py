"""The flags that end a run: start no further call, or give up those in flight too."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(Exception):
    """The run is ending, so no call may start."""


class CutShort(BaseException):
    """Raised inside a provider's call. It is no Exception, so that an SDK cannot swallow it."""


class Stop:
    """Says whether the run should stop. It has no lock, since signal handlers set its flags."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self.abandoned = False
        self._in_call = False

    def request(self, reason: str) -> None:
        self.reason = self.reason or reason

    def abandon(self) -> None:
        """Give up the calls in flight too. Any thread may ask."""
        self.request("interrupted")
        self.abandoned = True
        if self._in_call:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGALRM)

    def check(self) -> None:
        if self.reason is not None:
            raise Stopped(self.reason)

    @contextmanager
    def alarms(self) -> Iterator[None]:
        """Install the SIGALRM handler, which `deadline` needs."""
        if not on_main_thread():
            yield
            return
        previous = signal.signal(signal.SIGALRM, self._on_alarm)
        try:
            yield
        finally:
            signal.signal(signal.SIGALRM, previous)

    @contextmanager
    def deadline(self, seconds: float) -> Iterator[None]:
        """A wall-clock limit for a call on the main thread. SDK timeouts only measure silence."""
        if not on_main_thread():
            yield
            return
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


def on_main_thread() -> bool:
    """Whether this is the main thread, the only one on which Python handles signals."""
    return threading.current_thread() is threading.main_thread()


@contextmanager
def ending_signals(handle: Callable[[signal.Signals], None]) -> Iterator[None]:
    """Pass Ctrl-C, SIGTERM and SIGHUP to `handle`, so that a run can end gently."""
    previous = {
        number: signal.signal(number, lambda received, _: handle(signal.Signals(received)))
        for number in _ENDING
        # nohup ignores SIGHUP so that the run goes on.
        if on_main_thread()
        and (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN)
    }
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING)  # see `signals_held`
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def signals_held() -> Iterator[None]:
    """A process started in here gets no ending signal until it calls `ending_signals`."""
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)
