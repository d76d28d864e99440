"""The gate, which alone decides whether a call may start.

A call passes it in three steps. `reserve` sets its worst case aside under the spending cap.
`admit` waits until its server can take it. `leave` tells the gate how it ended, which can lower the
server's limit. At every step, and through every wait, a call is refused once its row, its model or
the run has been stopped.
"""

import asyncio
import math
import random
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa

from puzzlebench.api import ModelUnavailable, Throttled
from puzzlebench.engine.stopping import Stop
from puzzlebench.store.episodes import CallFields
from puzzlebench.store.spending import Ledger, Room
from puzzlebench.store.writer import Writer

MOST_REFUSALS = 10  # in a row
_LONGEST_BACK_OFF = 60
_HEAD_START_SECONDS = 1
_DOUBLING_SECONDS = 5
_OTHER_WORKERS_SECONDS = 0.25  # only the database tells when their calls have been settled


class CapReached(Exception):
    pass


@dataclass(frozen=True)
class Route:
    """Whose call it is, and where it goes."""

    model: str
    row_key: str
    endpoint: str | None


@dataclass(frozen=True)
class Ticket:
    """The key of a call that may start, and the dollars set aside for it."""

    key: str
    reserved: float | None  # None if the model is outside the cap


class Gate:
    """One worker's gate. Only the loop uses it."""

    def __init__(self, stop: Stop, budget: "Budget | None", say: Callable[[str], None]) -> None:
        self.budget = budget
        self._stop, self._say = stop, say
        self._throttles: defaultdict[tuple[str, str | None], Throttle] = defaultdict(Throttle)
        self._stopped_models: dict[str, str] = {}  # why
        self._refusals: Counter[str] = Counter()  # by row, since a refusal may be of one prompt
        self._served: dict[tuple[str, str | None, str], str] = {}  # by model, endpoint and field
        self._warned: set[tuple[str, str]] = set()

    def check(self, route: Route) -> None:
        """Raise if no further call may be made on this route."""
        self._stop.check()
        if route.model in self._stopped_models:
            raise ModelUnavailable(self._stopped_models[route.model], billable=False)

    async def reserve(
        self, route: Route, worst_case: float | None, on_wait: Callable[[], None]
    ) -> Ticket:
        """Set a call's worst case aside, unless that is None. Raises CapReached."""
        self.check(route)
        ticket = Ticket(uuid.uuid4().hex, worst_case)
        if self.budget and worst_case is not None:
            await self.budget.reserve(ticket.key, worst_case, on_wait)
        return ticket

    async def release(self, ticket: Ticket) -> None:
        """Give back a reservation that no call has used."""
        if self.budget and ticket.reserved is not None:
            await self.budget.release(ticket.key)

    def write_off(self, ticket: Ticket) -> None:
        if self.budget and ticket.reserved is not None and not self._stop.reason:
            self.budget.write_off(ticket.key)

    async def admit(self, route: Route, also_check: Callable[[], None]) -> None:
        """Wait until the call may start. It then counts as in flight until `leave`."""

        def check() -> None:
            self.check(route)
            also_check()

        throttle = self.throttle(route)
        check()
        if throttle.has_queue or not throttle.admit():
            async with self._stop.waiting():
                await throttle.wait_to_admit(check)

    def leave(self, route: Route, result: object) -> None:
        """Count a call as ended, with its reply or failure. Its record must be committed."""
        self.throttle(route).leave(result)
        self.settled()

    def settled(self) -> None:
        """Tell the calls that wait for room under the cap that a cost has been stored."""
        if self.budget:
            self.budget.may_have_room.set()

    def throttle(self, route: Route) -> "Throttle":
        return self._throttles[route.model, route.endpoint]

    def is_stopped(self, model: str) -> bool:
        return model in self._stopped_models

    def stop_model(self, model: str, why: str) -> None:
        self._stopped_models.setdefault(model, why)

    def answered(self, route: Route, call: CallFields) -> None:
        """Stop a model that refuses call after call, and warn if the served model changes."""
        model, row_key = route.model, route.row_key
        self._refusals[row_key] = (self._refusals[row_key] + 1) * (call["stop_reason"] == "refusal")
        if self._refusals[row_key] >= MOST_REFUSALS:
            category = f" ({call['refusal']})" if call["refusal"] else ""
            self.stop_model(
                model,
                f"it refused {MOST_REFUSALS} calls in a row{category}. Those are stored and "
                "scored; try another condition, or run again to go on",
            )
        for field, name in (("served_model", "served model"), ("fingerprint", "fingerprint")):
            if now := call[field]:
                first = self._served.setdefault((model, call["endpoint"], field), now)
                if now != first and (model, field) not in self._warned:
                    self._warned.add((model, field))
                    self._say(
                        f"{model}: the {name} changed from {first} to {now}, "
                        "so this row may mix two models"
                    )


def back_off(tries: int, asked: float | None) -> float:
    """Return the seconds to wait after this many failed tries. `asked` is a Retry-After."""
    wait = min(2.0 ** min(tries - 1, 10), _LONGEST_BACK_OFF) if asked is None else asked
    return wait * random.uniform(1, 1.25)  # so that the callers do not all return at once


class Throttle:
    """Limits a model's calls to one server to what that server has lately been taking.

    When a call is throttled, the limit falls to the number still in flight. It then grows, slowly
    at first and ever faster. The very first call has a head start, so that a bad key or a spent
    quota costs one request and not hundreds.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.throttled_rounds = 0  # in a row, in which the server took no call at all
        self.times_given_up = 0  # that the callers have run out of retries together
        self._clock = clock
        self._in_flight = 0
        self._limit = math.inf
        self._resume_at = 0.0
        self._is_probing = False  # the server's limit is unknown, so each answer raises ours
        self._is_first = True
        self._head_start_ends = 0.0
        self._queue = asyncio.Lock()  # held by the call that has waited longest
        self._has_left = asyncio.Event()

    @property
    def has_queue(self) -> bool:
        return self._queue.locked()

    def admit(self) -> bool:
        """Count a call as in flight if it may start now, and tell whether it may."""
        now = self._clock()
        if now < self._next_start():
            return False
        if self._is_first:
            self._is_first, self._head_start_ends = False, now + _HEAD_START_SECONDS
        self._in_flight += 1
        return True

    async def wait_to_admit(self, check: Callable[[], None]) -> None:
        """Admit calls in the order of their coming. `check` raises to refuse this one."""
        async with self._queue:
            check()
            while not self.admit():
                await _wait_for(self._has_left, self._next_start() - self._clock())
                check()

    def leave(self, result: object) -> None:
        self._in_flight -= 1
        self._head_start_ends = 0
        self._has_left.set()
        if not isinstance(result, Exception):
            self.throttled_rounds = 0
            self._limit += self._is_probing
        elif isinstance(result, Throttled):
            self._limit = max(1, self._in_flight)
            self._is_probing = not self._in_flight
            self.throttled_rounds += self._is_probing
            # While other calls are in flight, the lower limit is itself the back-off.
            is_pause_due = result.retry_after is not None or self._is_probing
            pause = back_off(self.throttled_rounds, result.retry_after) if is_pause_due else 0
            self._resume_at = max(self._resume_at, self._clock() + pause)

    def give_up(self) -> None:
        """End the cases that have been throttled so far. Later ones get their own retries."""
        self.throttled_rounds = 0
        self.times_given_up += 1

    def _next_start(self) -> float:
        """Return when the limit will have grown to allow one more call, if none leaves."""
        doublings = math.log2(max(1, (self._in_flight + 1) / self._limit))
        grown = self._resume_at + _DOUBLING_SECONDS * math.sqrt(doublings)
        return max(grown, self._head_start_ends)


class Budget:
    """Holds the spending cap: a call starts only once its worst case has been set aside."""

    def __init__(self, cap: float, ledger: Ledger, writer: Writer, stop: Stop) -> None:
        self.may_have_room = asyncio.Event()
        self._cap, self._ledger = cap, ledger
        self._writer, self._stop = writer, stop
        self._queue = asyncio.Lock()  # held by the call that has waited longest

    async def reserve(self, key: str, amount: float, on_wait: Callable[[], None]) -> None:
        """Wait while the calls in flight may yet leave room. Raises CapReached if they cannot."""
        if await self._is_reserved(key, amount):
            return
        on_wait()
        async with self._stop.waiting():
            await self._queue.acquire()
        try:
            self.may_have_room.clear()
            while not await self._is_reserved(key, amount):
                async with self._stop.waiting():
                    if not self.may_have_room.is_set():
                        await _wait_for(self.may_have_room, _OTHER_WORKERS_SECONDS)
                self.may_have_room.clear()
        finally:
            self._queue.release()

    async def release(self, key: str) -> None:
        await self._writer.write(partial(self._ledger.release, key=key))
        self.may_have_room.set()

    def write_off(self, key: str) -> None:
        """Leave a call's worst case charged, since this run will never learn its cost.

        Otherwise other calls would wait for ever for the room that it might give back.
        """
        self._writer.write_soon(lambda connection: self._ledger.forget(connection, key))

    async def _is_reserved(self, key: str, amount: float) -> bool:
        room = await self._writer.write(partial(self._try, key, amount))
        if room is not None and amount > room.at_best:
            raise CapReached(
                f"the spending cap of ${self._cap:g} leaves no room for the next call's worst "
                "case (its prompt plus its output cap); run again, or raise --bench-max-cost"
            )
        return room is None

    def _try(self, key: str, amount: float, connection: sa.Connection) -> Room | None:
        """Reserve the amount, or else return the room that there is."""
        if amount < math.inf and self._ledger.reserve(connection, key, amount, self._cap):
            return None
        return self._ledger.room(connection, self._cap)


async def _wait_for(event: asyncio.Event, seconds: float) -> None:
    """Wait until the event is next set, or for this long."""
    event.clear()
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
