"""Ctrl-C, SIGTERM and SIGHUP end a run gently."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def ending_signals(handle: Callable[[signal.Signals], None]) -> Iterator[None]:
    previous = {
        number: signal.signal(number, lambda received, _: handle(signal.Signals(received)))
        for number in _ENDING
        # nohup ignores SIGHUP so that the run goes on.
        if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN)
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
