"""Holds a worker's calls to the spending cap and the budget. `store.spending` has the rules."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice

import sqlalchemy as sa

from puzzlebench.engine.stopping import Stop
from puzzlebench.store import spending
from puzzlebench.store.spending import Limits, NoRoom, Reservation
from puzzlebench.store.workers import Worker
from puzzlebench.store.writer import Writer

_OTHER_WORKERS_SECONDS = 0.25  # only the database tells when their calls have been settled
_MOST_AT_ONCE = 1000


class CapReached(Exception):
    pass


@dataclass(frozen=True)
class _Waiter:
    wanted: Reservation
    on_wait: Callable[[], None]
    answer: asyncio.Future[NoRoom | None]


class Budget:
    """Lets a call start only once its worst case has been set aside.

    Hundreds of calls may be waiting, so one task asks the database for all of them together.
    """

    def __init__(self, limits: Limits, lease: Worker, writer: Writer, stop: Stop) -> None:
        self.overruns = 0  # calls of this worker that cost more than their worst case
        self.may_have_room = asyncio.Event()
        self._limits, self._lease = limits, lease
        self._writer, self._stop = writer, stop
        self._waiters: dict[str, _Waiter] = {}  # by the call's key
        self._asking: asyncio.Task[None] | None = None

    async def reserve(self, wanted: Reservation, on_wait: Callable[[], None]) -> None:
        """Wait while the calls in flight may yet leave room. Raises CapReached if they cannot."""
        waiter = _Waiter(wanted, on_wait, asyncio.get_running_loop().create_future())
        self._waiters[wanted.key] = waiter
        self._asking = self._asking or asyncio.create_task(self._ask_for_all())
        self.may_have_room.set()
        try:
            async with self._stop.waiting():
                no_room = await waiter.answer
        except BaseException:
            self._waiters.pop(wanted.key, None)
            with suppress(Exception):
                await self.release(wanted.key)  # it may have been granted meanwhile
            raise
        if no_room:
            raise CapReached(self._explained(no_room))

    async def release(self, key: str) -> None:
        """Give back a reservation that no call has used."""
        await self._writer.write(partial(spending.release, keys=[key]))
        self.may_have_room.set()

    def write_off(self, key: str) -> None:
        """Leave a call's worst case charged, since this run will never learn its cost."""
        self._writer.write_soon(partial(spending.write_off, key=key))

    async def _ask_for_all(self) -> None:
        while self._waiters:
            self.may_have_room.clear()
            if not await self._ask(list(islice(self._waiters.values(), _MOST_AT_ONCE))):
                with suppress(TimeoutError):
                    async with asyncio.timeout(_OTHER_WORKERS_SECONDS):
                        await self.may_have_room.wait()
        self._asking = None

    async def _ask(self, waiters: list[_Waiter]) -> bool:
        """Answer those that can be answered now, and tell whether that was all of them."""
        wanted, is_retry = [waiter.wanted for waiter in waiters], False

        def reserve(connection: sa.Connection) -> dict[str, NoRoom | None]:
            nonlocal is_retry
            if is_retry:  # a commit can succeed and its answer be lost
                spending.release(connection, [one.key for one in wanted])
            is_retry = True
            return spending.reserve(connection, self._lease, self._limits, wanted)

        try:
            answers = await self._writer.write(reserve)
        except Exception as problem:
            for waiter in waiters:
                if self._let_go(waiter):
                    waiter.answer.set_exception(problem)
            return True
        for waiter in waiters:
            if waiter.wanted.key not in answers:
                waiter.on_wait()
            elif self._let_go(waiter):
                waiter.answer.set_result(answers[waiter.wanted.key])
        return len(answers) == len(waiters)

    def _let_go(self, waiter: _Waiter) -> bool:
        """Take a waiter off the list, and tell whether it still waits for its answer."""
        return bool(self._waiters.pop(waiter.wanted.key, None)) and not waiter.answer.done()

    def _explained(self, no_room: NoRoom) -> str:
        parts = "its prompt plus its output cap"
        if no_room.overrun:
            parts += f", and ${no_room.overrun:.3g} that an earlier call cost by passing its own"
        if no_room.in_budget:
            limit = f"the database's budget of ${self._limits.budget:g}"
            remedy = "raise `budget` in the config"
        else:
            limit = f"the spending cap of ${self._limits.cap:g}"
            remedy = "run again, or raise --bench-max-cost"
        return f"{limit} leaves no room for the next call's worst case ({parts}); {remedy}"
