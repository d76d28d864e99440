"""How a run ends early: first no further call starts, and then those in flight are given up."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from typing import Any

from puzzlebench.engine.threads import loop, on_main_thread

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_replaced: list[dict[signal.Signals, Any]] = []  # the handlers that ours stand in for


class Stopped(Exception):
    """The run is ending, so no call may start."""


class Stop:
    """Ends a worker's waits. Any thread or signal handler may `request` or `abandon`."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self.abandoned = False
        self.listeners: set[Callable[[], None]] = set()  # each is called on the loop at a stop
        self._loop = loop()
        self._waits: set[asyncio.Timeout] = set()
        self._calls: set[asyncio.Timeout] = set()

    def request(self, reason: str) -> None:
        """Start no further call, and end every wait but those for calls in flight."""
        self.reason = self.reason or reason
        self._loop.call_soon_threadsafe(self._end_waits)

    def abandon(self) -> None:
        """Give up the calls in flight too."""
        self.abandoned = True
        self.request("interrupted")

    def check(self) -> None:
        if self.reason is not None:
            raise Stopped(self.reason)

    def waiting(self) -> AbstractAsyncContextManager[None]:
        """Guard a wait that a stop ends by raising Stopped."""
        self.check()
        return self._scope(self._waits, None)

    def calling(self, seconds: float | None = None) -> AbstractAsyncContextManager[None]:
        """Guard a call. Raises TimeoutError after `seconds`, and Stopped if it is given up."""
        if self.abandoned:
            self.check()
        return self._scope(self._calls, seconds)

    async def sleep(self, seconds: float) -> None:
        async with self.waiting():
            await asyncio.sleep(seconds)

    @asynccontextmanager
    async def _scope(
        self, scopes: set[asyncio.Timeout], seconds: float | None
    ) -> AsyncIterator[None]:
        scope = asyncio.timeout(seconds)
        scopes.add(scope)
        try:
            async with scope:
                yield
        except TimeoutError:
            if scopes is self._waits:
                self.check()
            elif self.abandoned:
                raise Stopped("interrupted during a call") from None
            raise
        finally:
            scopes.discard(scope)

    def _end_waits(self) -> None:
        for scope in self._waits | (self._calls if self.abandoned else set()):
            if not scope.expired():
                scope.reschedule(0)
        for listener in list(self.listeners):
            listener()


@contextmanager
def ending_signals(handle: Callable[[signal.Signals], None]) -> Iterator[None]:
    """Pass Ctrl-C, SIGTERM and SIGHUP to `handle`, so that a run can end gently."""

    def handler(number: int, _: object) -> None:
        handle(signal.Signals(number))

    previous = {
        number: signal.signal(number, handler)
        for number in _ENDING
        # nohup ignores SIGHUP so that the run goes on.
        if on_main_thread()
        and (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN)
    }
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING)  # see `signals_held`
    _replaced.append(previous)
    try:
        yield
    finally:
        if previous in _replaced:  # it is not in a forked child
            _replaced.remove(previous)
        for number, earlier in previous.items():
            signal.signal(number, earlier)


@contextmanager
def signals_held() -> Iterator[None]:
    """Keep ending signals from a process that is started here, until it calls `ending_signals`."""
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _restore_in_child() -> None:
    """Let a model's forked helpers die of SIGTERM, but outlive the Ctrl-C that waits for them."""
    while _replaced:
        for number, earlier in _replaced.pop().items():
            signal.signal(number, _ignore if number == signal.SIGINT else earlier)


def _ignore(*_: object) -> None:
    """Unlike SIG_IGN, this is not passed on to a program that the child executes."""


os.register_at_fork(after_in_child=_restore_in_child)
