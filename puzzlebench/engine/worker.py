"""A worker: one process's share of a run, and all that the cases in its hands have in common."""

import asyncio
import gc
import resource
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from puzzlebench.engine.budget import Budget
from puzzlebench.engine.dispatch import Result
from puzzlebench.engine.limits import Gate
from puzzlebench.engine.progress import Activity, snapshot
from puzzlebench.engine.stopping import Stop
from puzzlebench.engine.threads import Errands, GameThreads, UserThread, loop
from puzzlebench.store import workers
from puzzlebench.store.batches import OpenBatches
from puzzlebench.store.database import Database
from puzzlebench.store.spending import Limits
from puzzlebench.store.writer import Writer, restore_rescued
from puzzlebench.study.config import Config
from puzzlebench.study.redaction import Redactor

_MOST_FILES = 65_536
# With Python's default of 700, a thousand calls in flight are scanned over and over.
_GARBAGE_THRESHOLD = 200_000


class Worker:
    """Call `start` for each case and `serve` until they have ended, all on the user's thread.

    `database` is called when the first case needs it. `say` shows a line, from any thread.
    """

    # Set by `open`:
    lease: workers.Worker
    writer: Writer
    gate: Gate
    games: GameThreads

    def __init__(
        self,
        config: Config,
        database: Callable[[], Database],
        *,
        run_key: str,
        name: str,
        max_cost: float | None,
        redactor: Redactor,
        say: Callable[[str], None],
    ) -> None:
        self.config, self.redactor, self.say = config, redactor, say
        self.stop, self.user = Stop(), UserThread()
        self.is_open = self._is_closing = False
        self.activities: set[Activity] = set()
        self.in_play: dict[str, asyncio.Event] = {}  # by episode key; set when it is let go
        self.starting = 0  # cases that have yet to ask their first question
        self.stopped_rows: set[str] = set()  # those for which a case has said why
        self.batchers: dict[str, Any] = {}  # by row
        self.open_batches = OpenBatches()
        self._database, self._max_cost = database, max_cost
        self._run_key, self._name = run_key, name
        self._playing: set[Future[Result]] = set()
        self._in_order: deque[tuple[Future[Result], Callable[[Result], None]]] = deque()
        self._said: set[str] = set()
        self._resources = ExitStack()

    def start(
        self,
        playing: Coroutine[Any, Any, Result],
        then: Callable[[Result], None],
        *,
        in_order: bool = False,
    ) -> None:
        """Run `case.play(...)` on the loop. `serve` gives its result to `then`.

        The results of those that were started `in_order` are given in that order.
        """
        future = asyncio.run_coroutine_threadsafe(playing, loop())
        self._playing.add(future)
        if in_order:
            self._in_order.append((future, then))
        deliver = self._deliver_in_order if in_order else partial(self._deliver, future, then)
        future.add_done_callback(partial(self._ended, deliver))

    def serve(self, timeout: float | None = None) -> None:
        """Do what the cases need of the user's thread, until one of them ends."""
        self.user.serve(timeout)

    def close(self) -> None:
        """Start no further call, and return once those in flight are stored."""
        self.stop.request("the run ended early")
        self._is_closing = True
        with self._resources:
            while self._playing:
                self.serve()

    def open(self) -> None:
        """Join the run in the database, unless that is done. Raises StoreFailed."""
        if self.is_open:
            return
        database, resources = self._database(), self._resources
        restore_rescued(database)
        self.lease = workers.Worker(database, self._run_key, self._name, self._activity)
        resources.callback(self.lease.close)
        commits = Errands(threads=1)
        resources.callback(commits.close)
        self.writer = Writer(
            database,
            commits.run,
            is_patient=lambda: self.stop.reason is None,
            on_wait=partial(
                self.say_once, "the database does not answer; trying again for five minutes"
            ),
        )
        limits, budget = Limits(self._max_cost, self.config.budget), None
        if limits != Limits(None, None):
            budget = Budget(limits, self.lease, self.writer, self.stop)
        self.gate = Gate(self.stop, budget, self.say_once)
        self.games = GameThreads(self.writer.give_way)
        resources.callback(self.games.close)
        resources.enter_context(self.user.interruptible())
        resources.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_GARBAGE_THRESHOLD)
        _allow_many_sockets()
        self.is_open = True

    def interrupt(self) -> None:
        """Stop, and raise KeyboardInterrupt on the user's thread, as a plugin did elsewhere."""
        if self.stop.reason is None:
            self.user.post(_raise_interrupt)
        self.stop.request("interrupted")

    def say_once(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self.say(line)

    def _ended(self, deliver: Callable[[], None], future: Future[Result]) -> None:
        self._playing.discard(future)
        self.user.post(deliver)
        self.user.wake()

    def _deliver(self, future: Future[Result], then: Callable[[Result], None]) -> None:
        if not self._is_closing:
            then(future.result())

    def _deliver_in_order(self) -> None:
        while self._in_order and self._in_order[0][0].done():
            self._deliver(*self._in_order.popleft())

    def _activity(self) -> dict[str, Any]:
        return snapshot(list(self.activities)) | {"stopping": bool(self.stop.reason)}


def _raise_interrupt() -> None:
    raise KeyboardInterrupt


def _allow_many_sockets() -> None:
    """Raise the limit on open files: each call in flight holds one, and 1,024 is a usual limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
