"""Runs many coroutines in turn on one thread, which alone touches the games and the store.

It is not asyncio, because a notebook is already inside an asyncio loop, and because a provider's
blocking `call` may start such a loop on this thread.
"""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context, copy_context
from typing import Any, Generic, TypeVar

from puzzlebench.engine.stopping import Stop

Outcome = TypeVar("Outcome")

_TICK_SECONDS = 0.02

_Task = tuple[Coroutine[Any, Any, Any], Future[Any], Context]  # as in asyncio, each has a context


class Awaited(Generic[Outcome]):
    """`await Awaited(future)` gives the future's result. Any thread may set that result."""

    def __init__(self, future: Future[Outcome]) -> None:
        self._future = future

    def __await__(self) -> Generator[Future[Outcome], None, Outcome]:
        if not self._future.done():
            yield self._future
        return self._future.result()


class Tasks:
    def __init__(self, stop: Stop) -> None:
        self.unfinished: set[Future[Any]] = set()
        self._stop = stop
        self._woken: queue.SimpleQueue[_Task | None] = queue.SimpleQueue()
        self._new: deque[_Task] = deque()
        self._waiting: list[tuple[Callable[[], bool], Future[None]]] = []
        self._next_poll = 0.0

    @property
    def has_backlog(self) -> bool:
        return bool(self._new)

    def spawn(self, coroutine: Coroutine[Any, Any, Outcome]) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        self.unfinished.add(future)
        self._new.append((coroutine, future, copy_context()))
        return future

    def from_thread(self, context: Context, work: Callable[[], Outcome]) -> Outcome:
        """Called on another thread: have the owning thread do `work`, and wait for it."""

        async def task() -> Outcome:
            return work()

        future: Future[Outcome] = Future()
        self._woken.put((task(), future, context))
        return future.result()

    def wake(self) -> None:
        """End any wait in `run`. Any thread may call this."""
        self._woken.put(None)

    def run(self) -> None:
        """Advance the tasks that can go on, for about one tick. If none can, wait up to a tick."""
        now = time.monotonic()
        if now >= self._next_poll:
            self._next_poll = now + _TICK_SECONDS
            self._poll()
        if not self._new:
            with suppress(queue.Empty):
                self._advance(self._woken.get(timeout=_TICK_SECONDS))
        end = time.monotonic() + _TICK_SECONDS
        # Tasks under way go first, so that their calls do not wait for every new level to start.
        while (self._new or not self._woken.empty()) and time.monotonic() < end:
            self._advance(self._new.popleft() if self._woken.empty() else self._woken.get())

    async def until(self, is_ready: Callable[[], bool], *, stoppable: bool = True) -> None:
        """Wait until `is_ready()`, which is not called again once true. Raises Stopped."""

        def check() -> bool:
            if stoppable:
                self._stop.check()
            return is_ready()

        if not check():
            future: Future[None] = Future()
            self._waiting.append((check, future))
            await Awaited(future)

    async def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        await self.until(lambda: time.monotonic() >= end)

    def _poll(self) -> None:
        waiting, self._waiting = self._waiting, []
        for is_ready, future in waiting:
            try:
                if is_ready():
                    future.set_result(None)
                else:
                    self._waiting.append((is_ready, future))
            except Exception as error:
                future.set_exception(error)

    def _advance(self, task: _Task | None) -> None:
        if task is None:
            return
        coroutine, future, context = task
        try:
            context.run(coroutine.send, None).add_done_callback(lambda _: self._woken.put(task))
        except BaseException as end:
            self.unfinished.discard(future)
            if isinstance(end, StopIteration):
                future.set_result(end.value)
            elif isinstance(end, Exception):
                future.set_exception(end)
            else:
                raise


def on_thread(work: Callable[[], Outcome]) -> Future[Outcome]:
    """Do blocking work on a thread that does not keep the process from ending."""
    future: Future[Outcome] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    return future
