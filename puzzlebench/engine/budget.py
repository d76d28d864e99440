"""Holds the spending cap: a call starts only once its worst case has been set aside."""

import math
import time
from collections.abc import Callable
from functools import partial

import sqlalchemy as sa

from puzzlebench.engine.tasks import Awaited, Tasks
from puzzlebench.store.spending import Ledger, Room
from puzzlebench.store.writer import Write, Writer

_REFRESH_SECONDS = 0.1


class CapReached(Exception):
    pass


class Budget:
    def __init__(self, cap: float, ledger: Ledger, writer: Writer, tasks: Tasks) -> None:
        self._cap, self._ledger = cap, ledger
        self._writer, self._tasks = writer, tasks
        self._room = Room(cap, cap)
        self._looked = 0.0

    async def reserve(self, key: str, amount: float, on_wait: Callable[[], None]) -> None:
        """Wait while the calls in flight may yet leave room. Raises CapReached if they cannot."""
        while not await Awaited(self._writer.submit(Write(partial(self._try, key, amount)))):
            if amount > self._room.at_best:
                raise CapReached(
                    f"the spending cap of ${self._cap:g} leaves no room for the next call's worst "
                    "case (its prompt plus its output cap); run again, or raise --bench-max-cost"
                )
            on_wait()
            await self._tasks.until(partial(self._is_worth_a_try, amount))

    async def release(self, key: str) -> None:
        await Awaited(self._writer.submit(Write(partial(self._ledger.release, key=key))))

    def write_off(self, key: str) -> None:
        """Leave a call's worst case charged, since this run will never learn its cost.

        Otherwise other calls would wait for ever for the room that it might give back.
        """
        self._writer.submit(Write(lambda connection: self._ledger.forget(connection, key)))

    def _try(self, key: str, amount: float, connection: sa.Connection) -> bool:
        if amount < math.inf and self._ledger.reserve(connection, key, amount, self._cap):
            return True
        self._look(connection)
        return False

    def _look(self, connection: sa.Connection) -> None:
        self._room = self._ledger.room(connection, self._cap)
        self._looked = time.monotonic()

    def _is_worth_a_try(self, amount: float) -> bool:
        """Hundreds of calls may be waiting, so they share one look at the database."""
        if time.monotonic() - self._looked > _REFRESH_SECONDS:
            self._looked = time.monotonic()
            self._writer.submit(Write(self._look))
        if amount <= self._room.now:
            self._room.now -= amount
            return True
        return amount > self._room.at_best
