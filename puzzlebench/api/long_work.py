"""Runs a long computation, such as a solver's search, so that it can be interrupted."""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import Protocol, TypeVar

Outcome = TypeVar("Outcome")

_NOTICE_SECONDS = 15


class Watcher(Protocol):
    """How the engine hears of long work. It is not part of the public API."""

    def say(self, line: str) -> None: ...

    def watching(self, stop: Callable[[], None], overlaps: bool) -> AbstractContextManager[None]:
        """Entered for as long as the work lasts. To interrupt it, calls `stop` and raises."""


watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def long_work(
    work: Callable[[], Outcome],
    *,
    stop: Callable[[], None],
    describe: Callable[[], str],
    quiet_seconds: float = 3,
    overlaps: bool = False,
) -> Outcome:
    """Return `work()`, which runs on a thread of its own and should release the GIL.

    If it takes more than `quiet_seconds`, the user is shown `describe()` from time to time. On
    Ctrl-C, `stop()` is called and must make `work` return soon; the interruption is then raised.

    With `overlaps`, other cases use the game meanwhile, so their calls need not wait. Give it only
    if `work` is safe beside the game's other methods, and no lock is held around this call.
    """
    future: Future[Outcome] = Future()
    thread = threading.Thread(target=_run, args=(work, future), daemon=True)
    listener, quiet = watcher.get(), quiet_seconds
    with listener.watching(stop, overlaps) if listener else nullcontext():
        thread.start()
        try:
            while not wait([future], quiet).done:
                (listener.say if listener else _say)(describe())
                quiet = _NOTICE_SECONDS
        except BaseException:
            stop()
            thread.join()
            raise
    return future.result()


def _run(work: Callable[[], Outcome], future: Future[Outcome]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def _say(line: str) -> None:
    print("puzzlebench:", "".join(filter(str.isprintable, line)), file=sys.stderr, flush=True)
