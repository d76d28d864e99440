"""The threads on which a case runs, and how work passes between them.

Every case is a coroutine on one asyncio loop. The loop has a thread of its own, so that it works
beside a notebook's loop, and so that a provider may start one. Nothing blocks it: a case awaits
blocking work, which the user's thread, the games' threads or a new thread does for it.
"""

import asyncio
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import cache, partial
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")

# SIGALRM is pytest-timeout's, and SIGUSR1 and SIGUSR2 are the job schedulers'. This one is also
# ignored by default, so it is harmless if it arrives late.
_CUT_SHORT = signal.SIGURG
_LEVEL_STARTERS = 2  # threads
_MOST_SEARCHES = 4  # at once, since each takes memory


class Interrupted(Exception):
    """Stands for a KeyboardInterrupt that a plugin raised, which would end the loop."""


class CutShort(BaseException):
    """Raised inside work on the user's thread. It is no Exception, so an SDK cannot swallow it."""


@cache
def loop() -> asyncio.AbstractEventLoop:
    """Return the process's loop. It outlives a run, since a user's async client is bound to it."""
    new = asyncio.new_event_loop()
    threading.Thread(target=new.run_forever, name="puzzlebench-loop", daemon=True).start()
    return new


os.register_at_fork(after_in_child=loop.cache_clear)


def on_main_thread() -> bool:
    """Tell whether this is the main thread, the only one on which Python handles signals."""
    return threading.current_thread() is threading.main_thread()


def as_exception(error: BaseException) -> Exception:
    """Return an error that a coroutine can raise without ending its task or the loop."""
    if isinstance(error, Exception):
        return error
    if isinstance(error, KeyboardInterrupt):
        return Interrupted("interrupted")
    return RuntimeError(f"a plugin raised {error!r}")


async def on_thread(work: Callable[[], Outcome]) -> Outcome:
    """Await blocking work on a new thread, which does not keep the process from ending."""
    errands = Errands()
    errands.add_thread()
    try:
        return await errands.run(work)
    finally:
        errands.dismiss_thread()


class Errands:
    """A queue of blocking work, which one or more threads do in order."""

    _serving = threading.local()

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()

    @classmethod
    def of_this_thread(cls) -> "Errands | None":
        return getattr(cls._serving, "errands", None)

    def post(self, work: Callable[[], None]) -> None:
        """Queue work without waiting for it. Any thread or signal handler may call this."""
        self._queue.put(work)

    async def run(self, work: Callable[[], Outcome]) -> Outcome:
        """Await `work()`, which runs in a copy of this task's context."""
        done: asyncio.Future[tuple[Outcome, Exception | None]] = loop().create_future()
        self.post(partial(self._do, done, partial(copy_context().run, work)))
        outcome, error = await done
        if error:
            raise error
        return outcome

    def add_thread(self) -> None:
        threading.Thread(target=self._serve_until_dismissed, daemon=True).start()

    def dismiss_thread(self) -> None:
        """Make one thread leave, once the work queued so far has been taken."""
        self._queue.put(None)

    def _serve_until_dismissed(self) -> None:
        self._serving.errands = self
        while work := self._queue.get():
            work()

    def _do(self, done: asyncio.Future[Any], work: Callable[[], Any]) -> None:
        ending: tuple[Any, Exception | None]
        try:
            ending = work(), None
        except BaseException as error:
            ending = None, as_exception(error)
        done.get_loop().call_soon_threadsafe(_resolve, done, ending)


def _resolve(done: asyncio.Future[Outcome], outcome: Outcome) -> None:
    if not done.cancelled():
        done.set_result(outcome)


class UserThread(Errands):
    """The thread that started the run. Work that is cancelled is cut short, if this is the main
    thread: no other can be interrupted."""

    def __init__(self) -> None:
        super().__init__()
        self._current: asyncio.Future[Any] | None = None
        self._is_interruptible = False

    def serve(self, timeout: float | None = None) -> None:
        """Do the work that comes, until `wake` is called or the time is up."""
        end = None if timeout is None else time.monotonic() + timeout
        while end is None or time.monotonic() < end:
            try:
                work = self._queue.get(timeout=end and max(0, end - time.monotonic()))
            except queue.Empty:
                return
            if work is None:
                return
            work()

    def wake(self) -> None:
        """End `serve`, once the work queued so far is done."""
        self._queue.put(None)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        with ExitStack() as stack:
            if on_main_thread():
                stack.callback(signal.signal, _CUT_SHORT, signal.signal(_CUT_SHORT, self._cut))
                self._is_interruptible = True
            yield

    async def call(self, work: Callable[[], Outcome]) -> Outcome:
        """Await `work()` as `run` does, and cut it short if this is cancelled."""
        given_up: asyncio.Future[None] = loop().create_future()
        try:
            return await self.run(partial(self._unless, given_up, work))
        except asyncio.CancelledError:
            given_up.cancel()
            if self._is_interruptible and self._current is given_up:
                signal.pthread_kill(threading.main_thread().ident or 0, _CUT_SHORT)
            raise

    def _unless(self, given_up: asyncio.Future[None], work: Callable[[], Outcome]) -> Outcome:
        try:
            self._current = given_up
            self._cut()
            return work()
        finally:
            self._current = None

    def _cut(self, *_: object) -> None:
        if self._current is not None and self._current.cancelled():
            self._current = None
            raise CutShort


class GameThreads:
    """Runs rules, readers and scorers one at a time, so that none has to be thread-safe.

    `give_way` is called before each piece of work, and may delay it.
    """

    def __init__(self, give_way: Callable[[], None]) -> None:
        self._give_way = give_way
        self._rules, self._starts = Errands(), Errands()
        self._threads = [self._rules, *[self._starts] * _LEVEL_STARTERS]
        self._lock = threading.RLock()
        self._holder: threading.Thread | None = None
        self._searches = threading.Semaphore(_MOST_SEARCHES)
        for errands in self._threads:
            errands.add_thread()

    async def run(self, work: Callable[[], Outcome]) -> Outcome:
        return await self._rules.run(partial(self.run_here, work))

    async def run_beside(self, work: Callable[[], Outcome]) -> Outcome:
        """Await work that may overlap any other: see `Game.starts_on_any_thread`."""
        return await self._starts.run(work)

    def run_here(self, work: Callable[[], Outcome]) -> Outcome:
        """Do the work on this thread, while no other uses a game."""
        self._give_way()
        with self._lock:
            self._holder = threading.current_thread()
            try:
                return work()
            finally:
                self._holder = None

    @contextmanager
    def standing_aside(self, overlaps: bool) -> Iterator[None]:
        """Let other cases go on while this thread waits for a long search.

        If it has the games to itself, it keeps them unless the search `overlaps`.
        """
        is_holder = self._holder is threading.current_thread()
        if is_holder and not overlaps:
            yield
            return
        with ExitStack() as stack:
            errands = Errands.of_this_thread()
            if errands is not None and errands in self._threads:
                errands.add_thread()
                stack.callback(errands.dismiss_thread)
            if is_holder:
                self._holder = None
                self._lock.release()
                stack.callback(self._hold_again)
            with self._searches:
                yield

    def close(self) -> None:
        for errands in self._threads:
            errands.dismiss_thread()

    def _hold_again(self) -> None:
        self._lock.acquire()
        self._holder = threading.current_thread()
