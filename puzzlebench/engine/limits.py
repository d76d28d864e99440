"""The gate, which alone decides whether a call may start.

A call passes it in steps. `reserve` sets its worst case aside under the spending cap. `admit` waits
until its row and its server can take it. `leave` tells the gate how it ended.

At every step, and through every wait, a call is refused once its row, its model or the run has been
stopped. A stop is a failure that gives the remedy. It comes from a provider, or from the RowWatch
when a row would no longer measure what its label says.
"""

import asyncio
import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass

from puzzlebench.api import CallFailed, ModelUnavailable, Rejected, Reply, RowUnavailable, Throttled
from puzzlebench.engine.budget import Budget
from puzzlebench.engine.dispatch import RowSoFar
from puzzlebench.engine.failures import Overfull
from puzzlebench.engine.stopping import Stop
from puzzlebench.store.episodes import CallFields
from puzzlebench.store.spending import Reservation

_MOST_REJECTIONS = 3
MOST_REFUSALS = 10  # in a row
# A row whose cap nobody chose stops after this many replies, if the cap cut off this share of them.
_TRIAL_REPLIES, _NEARLY_ALL = 16, 0.9
_LONGEST_BACK_OFF = 60
_HEAD_START_SECONDS = 1
_STARTS_AT_ONCE = 16
_DOUBLING_SECONDS = 5
_ROUNDS_TO_REGROW = 20  # by one call, after a server was overfull


class Outdated(Exception):
    """A call has cost more than its worst case since this ticket was given."""


@dataclass(frozen=True)
class Route:
    """Whose call it is, and where it goes."""

    model: str
    row_key: str
    endpoint: str | None

    @property
    def server(self) -> tuple[str, str | None]:
        return self.model, self.endpoint


@dataclass(frozen=True)
class Ticket:
    """The key of a call that may start, and the dollars set aside for it."""

    key: str
    reserved: float | None = None  # None if the model is outside the cap
    overruns: int = 0  # `Budget.overruns` when it was asked for


class Gate:
    """One worker's gate. Only the loop uses it."""

    def __init__(self, stop: Stop, budget: Budget | None, say: Callable[[str], None]) -> None:
        self.budget = budget
        self._stop, self._say = stop, say
        self._throttles: defaultdict[tuple[str, str | None], Throttle] = defaultdict(Throttle)
        self._first_calls: dict[object, asyncio.Event] = {}  # set when the others may follow
        self._starting = asyncio.Semaphore(_STARTS_AT_ONCE)
        self._rows: dict[str, RowWatch] = {}
        self._stopped_models: dict[str, str] = {}  # why

    def watch(self, row_key: str, so_far: RowSoFar) -> "RowWatch":
        """Return the row's watch. Call this before any other method is given the row."""
        if row_key not in self._rows:
            self._rows[row_key] = RowWatch(deepcopy(so_far), self._say)
        return self._rows[row_key]

    def check(self, route: Route) -> None:
        """Raise if no further call may be made on this route."""
        self._stop.check()
        if route.model in self._stopped_models:
            raise ModelUnavailable(self._stopped_models[route.model], billable=False)
        self._rows[route.row_key].check()

    async def reserve(self, wanted: Reservation, on_wait: Callable[[], None]) -> Ticket:
        """Set a call's worst case aside. Raises CapReached."""
        assert self.budget
        overruns = self.budget.overruns
        await self.budget.reserve(wanted, on_wait)
        return Ticket(wanted.key, wanted.worst_case, overruns)

    async def release(self, ticket: Ticket) -> None:
        """Give back a reservation that no call has used."""
        if self.budget and ticket.reserved is not None:
            await self.budget.release(ticket.key)

    def write_off(self, ticket: Ticket) -> None:
        if self.budget and ticket.reserved is not None and not self._stop.reason:
            self.budget.write_off(ticket.key)

    async def admit(self, route: Route, ticket: Ticket, also_check: Callable[[], None]) -> float:
        """Wait until the call may start, and return when that was. It is then in flight."""

        def check() -> None:
            self.check(route)
            also_check()
            if self.budget and ticket.reserved and ticket.overruns < self.budget.overruns:
                raise Outdated

        row, throttle = self._rows[route.row_key], self.throttle(route)
        for key in (route.server, route):
            await self._follow_the_first(key)
        # Hundreds that began in one pass of the loop would each be timed with the others' set-up.
        # They would then end together too, and leave the server idle while they were stored.
        async with self._starting:
            await asyncio.sleep(0)
        check()
        while row.is_full:
            async with self._stop.waiting():
                await _wait_for(row.has_changed, None)
            check()
        row.in_flight += 1
        try:
            if throttle.has_queue or not throttle.admit():
                async with self._stop.waiting():
                    await throttle.wait_to_admit(check)
        except Exception:
            row.leave()
            raise
        return time.monotonic()

    async def _follow_the_first(self, key: object) -> None:
        """Give a first call a head start, so that a bad key or setting costs only one request."""
        first = self._first_calls.get(key)
        if first is None:
            first = self._first_calls[key] = asyncio.Event()
            asyncio.get_running_loop().call_later(_HEAD_START_SECONDS, first.set)
        elif not first.is_set():
            async with self._stop.waiting():
                await first.wait()

    def leave(self, route: Route, result: object, admitted: float) -> None:
        """Count a call as ended, with its reply or failure. Its record must be committed."""
        self._first_calls[route.server].set()
        self._first_calls[route].set()
        self._rows[route.row_key].leave()
        self.throttle(route).leave(result, admitted)
        if isinstance(result, Overfull):
            self._say(
                f"{route.model}: its server's context is full, so it gets fewer calls at once"
            )
        self.settled()

    def note_cost(self, ticket: Ticket, cost: float | None) -> None:
        """Outdate the tickets that are unused, if this call cost more than its worst case."""
        if self.budget and ticket.reserved is not None and (cost or 0) > ticket.reserved:
            self.budget.overruns += 1

    def settled(self) -> None:
        """Tell the calls that wait for room under the cap that a cost has been stored."""
        if self.budget:
            self.budget.may_have_room.set()

    def throttle(self, route: Route) -> "Throttle":
        return self._throttles[route.server]

    def is_stopped(self, model: str) -> bool:
        return model in self._stopped_models

    def failed(self, route: Route, failure: Exception) -> None:
        """Stop what a failure concerns, if it will meet every further call of a row or model."""
        if isinstance(failure, ModelUnavailable):
            self._stopped_models.setdefault(route.model, str(failure))
        elif isinstance(failure, RowUnavailable):
            self._rows[route.row_key].stop(str(failure))
        elif isinstance(failure, Rejected) and (failure.status or failure.partial):
            self._rows[route.row_key].rejected(str(failure))

    def answered(self, route: Route, call: CallFields) -> None:
        """Count a reply that has been committed."""
        if why := self._rows[route.row_key].answered(route, call):
            self._stopped_models.setdefault(route.model, why)


class RowWatch:
    """Keeps a row to what its label says: one model, and its play rather than our cap."""

    def __init__(self, so_far: RowSoFar, say: Callable[[str], None]) -> None:
        self.in_flight = 0
        self.has_changed = asyncio.Event()
        self._so_far, self._say = so_far, say
        self._stopped: str | None = None  # why
        self._refusals = 0  # in a row
        self._rejections: Counter[str] = Counter()  # by their words
        self._fingerprints: dict[str | None, str] = {}  # the first, by endpoint
        self._has_warned = False
        self._stop_if_only_cut_off()

    @property
    def has_answered(self) -> bool:
        return self._so_far.finished > 0

    @property
    def is_full(self) -> bool:
        """Tell whether the calls in flight will be enough to stop it, if they too are cut off."""
        return self._is_cut_off and self._so_far.replies + self.in_flight >= _TRIAL_REPLIES

    def check(self) -> None:
        if self._stopped is not None:
            raise RowUnavailable(self._stopped, billable=False)

    def stop(self, why: str) -> None:
        self._stopped = self._stopped or why

    def rejected(self, why: str) -> None:
        """Stop a row whose server has given nothing but the same fault, whatever its cause."""
        self._rejections[why] += 1
        if self._rejections[why] >= _MOST_REJECTIONS and not self._so_far.replies:
            self.stop(why)

    def leave(self) -> None:
        self.in_flight -= 1
        self.has_changed.set()

    def vet(self, reply: Reply) -> Reply | CallFailed:
        """Return the reply, or the failure to store in its place if another model wrote it."""
        served, name = self._so_far.served, reply.served_model
        if name and served and name not in served:
            return ModelUnavailable(
                f"the server now answers as {name}, but this row holds {min(served)}. Serve that "
                "model again, or give the new one another name in the config",
                usage=reply.usage,
                partial=reply,
            )
        served.update(filter(None, [name]))
        return reply

    def answered(self, route: Route, call: CallFields) -> str | None:
        """Count a reply. If the whole model should stop, return why."""
        self._so_far.add(call["served_model"], call["stop_reason"])
        self._stop_if_only_cut_off()
        if now := call["fingerprint"]:
            first = self._fingerprints.setdefault(route.endpoint, now)
            if now != first and not self._has_warned:
                self._has_warned = True
                self._say(f"{route.model}: the server's fingerprint changed from {first} to {now}")
        self._refusals = self._refusals + 1 if call["stop_reason"] == "refusal" else 0
        if self._refusals < MOST_REFUSALS:
            return None
        category = f" ({call['refusal']})" if call["refusal"] else ""
        return (
            f"it refused {MOST_REFUSALS} calls in a row{category}. Those are stored and scored; "
            "try another condition, or run again to go on"
        )

    @property
    def _is_cut_off(self) -> bool:
        row = self._so_far
        return bool(row.if_cut_off and row.replies) and row.cut_off >= _NEARLY_ALL * row.replies

    def _stop_if_only_cut_off(self) -> None:
        row = self._so_far
        if self._is_cut_off and row.replies >= _TRIAL_REPLIES:
            self.stop(
                f"{row.cut_off} of its {row.replies} replies were cut off, so this row would "
                f"measure only {row.if_cut_off}"
            )


def back_off(tries: int, asked: float | None) -> float:
    """Return the seconds to wait after this many failed tries. `asked` is a Retry-After."""
    wait = min(2.0 ** min(tries - 1, 10), _LONGEST_BACK_OFF) if asked is None else asked
    return wait * random.uniform(1, 1.25)  # so that the callers do not all return at once


class Throttle:
    """Limits a model's calls to one server to what that server has lately been taking.

    When a call is throttled, the limit falls to the number still in flight. It then grows, slowly
    at first and ever faster, since a call that is turned away costs nothing. One that is dropped
    part-way costs its work and its neighbours', so that halves a ceiling which hardly grows.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.throttled_rounds = 0  # in a row, in which the server took no call at all
        self.times_given_up = 0  # that the callers have run out of retries together
        self._clock = clock
        self._in_flight = 0
        self._limit = math.inf
        self._resume_at = 0.0
        self._is_probing = False  # the server's limit is unknown, so each answer raises ours
        self._ceiling = math.inf
        self._halved_at = -math.inf
        self._queue = asyncio.Lock()  # held by the call that has waited longest
        self._has_left = asyncio.Event()

    @property
    def has_queue(self) -> bool:
        return self._queue.locked()

    def admit(self) -> bool:
        """Count a call as in flight if it may start now, and tell whether it may."""
        if self._clock() < self._next_start():
            return False
        self._in_flight += 1
        return True

    async def wait_to_admit(self, check: Callable[[], None]) -> None:
        """Admit calls in the order of their coming. `check` raises to refuse this one."""
        async with self._queue:
            check()
            while not self.admit():
                seconds = self._next_start() - self._clock()
                await _wait_for(self._has_left, seconds if seconds < math.inf else None)
                check()

    def leave(self, result: object, admitted: float) -> None:
        # The calls that were dropped together count once.
        if isinstance(result, Overfull) and admitted > self._halved_at and self._in_flight > 1:
            self._ceiling, self._halved_at = self._in_flight // 2, self._clock()
            self.throttled_rounds = 0
        self._in_flight -= 1
        self._has_left.set()
        if not isinstance(result, Exception):
            self.throttled_rounds = 0
            self._limit += self._is_probing
            self._ceiling += 1 / (_ROUNDS_TO_REGROW * self._ceiling)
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
        if self._in_flight + 1 > self._ceiling:
            return math.inf
        doublings = math.log2(max(1, (self._in_flight + 1) / self._limit))
        return self._resume_at + _DOUBLING_SECONDS * math.sqrt(doublings)


async def _wait_for(event: asyncio.Event, seconds: float | None) -> None:
    """Wait until the event is next set, or for this long."""
    event.clear()
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
