"""The threads on which a case runs, and how work passes between them.

Every case is a coroutine on one asyncio loop. The loop has a thread of its own, so that it works
beside a notebook's loop, and so that a provider may start one. A case awaits blocking work, which
the user's thread, the games' threads, the writer's or a new thread does for it.

Two threads that compute at once pass the GIL to and fro at each statement or call into C, which
doubles the cost of both. So they work in shifts: when the loop has nothing to do, it wakes one
thread and waits for it. It goes on without a thread that is slow, and for a while does not wait for
one that was itself waiting, as for a disk or a server.
"""

import asyncio
import os
import queue
import selectors
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from functools import cache, partial
from heapq import heappop, heappush
from itertools import count
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")

# SIGALRM is pytest-timeout's, and SIGUSR1 and SIGUSR2 are the job schedulers'. This one is also
# ignored by default, so it is harmless if it arrives late.
_CUT_SHORT = signal.SIGURG
_LEVEL_STARTERS = 2  # threads
_MOST_SEARCHES = 4  # at once, since each takes memory
_SHIFT_SECONDS = 0.02  # after which a thread takes no further errand, and a busy loop makes way
_PATIENCE_SECONDS = 0.06  # of the loop, with a shift
_IDLE_SHARE = 0.05  # of its time, the most that the loop spends on a thread that only waits


class Interrupted(Exception):
    """Stands for a KeyboardInterrupt that a plugin raised, which would end the loop."""


class CutShort(BaseException):
    """Raised inside work on the user's thread. It is no Exception, so an SDK cannot swallow it."""


class _Selector(selectors.DefaultSelector):
    """Where the loop goes to sleep. `before` may do other work first, and shorten the sleep."""

    def __init__(self, before: Callable[[float | None], float | None]) -> None:
        super().__init__()
        self._before = before

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        return super().select(self._before(timeout))


class _Loop(asyncio.SelectorEventLoop):
    """A loop that has errands done when it would otherwise sleep."""

    def __init__(self) -> None:
        super().__init__(_Selector(self._run_shifts))
        self.due: dict[Errands, None] = {}  # in the order of their asking
        self._answers: deque[Callable[[], None]] = deque()
        self._is_waiting, self._waited_until = False, 0.0

    def answer(self, callback: Callable[[], None]) -> None:
        """Do as `call_soon_threadsafe` does, but with no system call while the loop waits."""
        self._answers.append(callback)
        if not self._is_waiting:
            self.call_soon_threadsafe(self._take_answers)

    def _run_shifts(self, timeout: float | None) -> float | None:
        is_idle = timeout != 0
        if not (self.due and (is_idle or self.time() - self._waited_until > _SHIFT_SECONDS)):
            return timeout
        due, self.due, self._is_waiting = self.due, {}, True
        for errands in due:
            errands.work_a_shift()
        self._is_waiting, self._waited_until = False, self.time()
        self._take_answers()
        return 0

    def _take_answers(self) -> None:
        while self._answers:
            self._answers.popleft()()


@cache
def loop() -> _Loop:
    """Return the process's loop. It outlives a run, since a user's async client is bound to it."""
    new = _Loop()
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
    return await _done_by(_start_thread, work)


def _start_thread(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()


async def _done_by(
    hand_over: Callable[[Callable[[], None]], None], work: Callable[[], Outcome]
) -> Outcome:
    """Await `work()`, which another thread runs in a copy of this task's context."""
    done: asyncio.Future[tuple[Outcome, Exception | None]] = loop().create_future()
    hand_over(partial(_do, done, partial(copy_context().run, work)))
    outcome, error = await done
    if error:
        raise error
    return outcome


def _do(done: asyncio.Future[Any], work: Callable[[], Any]) -> None:
    ending: tuple[Any, Exception | None]
    try:
        ending = work(), None
    except BaseException as error:
        ending = None, as_exception(error)
    loop().answer(partial(_resolve, done, ending))


def _resolve(done: asyncio.Future[Outcome], outcome: Outcome) -> None:
    if not done.cancelled():
        done.set_result(outcome)


class Errands:
    """A queue of blocking work for one or more threads. A second helps only a slow first."""

    _serving = threading.local()
    _asked = count()

    def __init__(self, threads: int) -> None:
        self._errands: list[tuple[float, int, Callable[[], None]]] = []  # a heap
        self._queue: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._threads = self._free = threads  # only the loop counts those that have no shift
        self._wait_again_at = 0.0
        self._is_closed = False
        for _ in range(threads):
            _start_thread(self._serve_until_dismissed)

    @classmethod
    @contextmanager
    def relieved(cls) -> Iterator[None]:
        """Let the loop go on, and another thread do this one's errands, while it waits."""
        errands: Errands | None = getattr(cls._serving, "errands", None)
        if errands is None:
            yield
            return
        _start_thread(errands._serve_until_dismissed)
        loop().answer(partial(errands._count_free, 1))
        cls._serving.shift_over.set()
        try:
            yield
        finally:
            loop().answer(partial(errands._count_free, -1))
            errands._queue.put(None)

    async def run(self, work: Callable[[], Outcome], rank: float = 0) -> Outcome:
        """Await `work()`. The lowest rank goes first, and equal ones keep their order."""
        if self._is_closed:
            raise RuntimeError("the run has ended")
        return await _done_by(partial(self._add, rank), work)

    def work_a_shift(self) -> None:
        """Wake a free thread, and wait for it unless it is slow. Only the loop calls this."""
        if self._errands and self._free > 0:
            over, is_awaited = threading.Event(), time.monotonic() >= self._wait_again_at
            self._free -= 1
            self._queue.put(partial(self._shift, over, is_awaited))
            if not (is_awaited and over.wait(_PATIENCE_SECONDS)):
                self._ask_for_a_shift()  # of a second thread

    def close(self) -> None:
        self._is_closed = True
        for _ in range(self._threads):
            self._queue.put(None)

    def _add(self, rank: float, errand: Callable[[], None]) -> None:
        heappush(self._errands, (rank, next(self._asked), errand))
        self._ask_for_a_shift()

    def _count_free(self, more: int) -> None:
        self._free += more
        self._ask_for_a_shift()

    def _ask_for_a_shift(self) -> None:
        if self._errands and self._free > 0:
            loop().due[self] = None

    def _shift(self, over: threading.Event, is_awaited: bool) -> None:
        self._serving.shift_over, began, cpu = over, time.monotonic(), time.thread_time()
        try:
            with suppress(IndexError):
                while time.monotonic() < began + _SHIFT_SECONDS and not over.is_set():
                    heappop(self._errands)[-1]()
        finally:
            idle = time.monotonic() - began - (time.thread_time() - cpu)
            # Beside a running loop, a thread that waits for the GIL would look idle too.
            if is_awaited and idle > _SHIFT_SECONDS / 2:
                self._wait_again_at = began + min(idle, _PATIENCE_SECONDS) / _IDLE_SHARE
            loop().answer(partial(self._count_free, 1))
            over.set()

    def _serve_until_dismissed(self) -> None:
        self._serving.errands = self
        while work := self._queue.get():
            work()


class UserThread(Errands):
    """The thread that started the run. Work that is cancelled is cut short, if this is the main
    thread: no other can be interrupted."""

    def __init__(self) -> None:
        super().__init__(threads=0)
        self._free = 1
        self._current: asyncio.Future[Any] | None = None
        self._is_interruptible = False

    def post(self, work: Callable[[], None]) -> None:
        """Queue work without waiting for it. Any thread or signal handler may call this."""
        self._queue.put(work)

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
        self._rules, self._starts = Errands(threads=1), Errands(_LEVEL_STARTERS)
        self._lock = threading.RLock()
        self._holder: threading.Thread | None = None
        self._searches = threading.Semaphore(_MOST_SEARCHES)

    async def run(self, work: Callable[[], Outcome], rank: float) -> Outcome:
        return await self._rules.run(partial(self.run_here, work), rank)

    async def run_beside(self, work: Callable[[], Outcome], rank: float) -> Outcome:
        """Await work that may overlap any other: see `Game.starts_on_any_thread`."""
        return await self._starts.run(work, rank)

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
        with Errands.relieved(), ExitStack() as stack:
            if is_holder:
                self._holder = None
                self._lock.release()
                stack.callback(self._hold_again)
            with self._searches:
                yield

    def close(self) -> None:
        self._rules.close()
        self._starts.close()

    def _hold_again(self) -> None:
        self._lock.acquire()
        self._holder = threading.current_thread()
