"""Keeps the accounts of the spending cap in the run's record, where all its workers share them."""

from dataclasses import dataclass

import sqlalchemy as sa

from puzzlebench.store.schema import RUNS, WORKERS
from puzzlebench.store.workers import Worker, live_workers

_THE_RUN = RUNS.c.key == sa.bindparam("run")
_CHARGED = RUNS.c.charged + sa.bindparam("more")
# It rounds as `Ledger.room` does. If they disagreed, a call could wait for ever.
_FITS = sa.bindparam("cap", type_=sa.Double) - RUNS.c.charged >= sa.bindparam("more")
_RESERVE = sa.update(RUNS).where(_THE_RUN, _FITS).values(charged=_CHARGED)
_SETTLE = (
    sa.update(RUNS)
    .where(_THE_RUN)
    .values(charged=_CHARGED, spent=RUNS.c.spent + sa.bindparam("cost"))
)
_SET_RESERVED = sa.update(WORKERS).where(WORKERS.c.key == sa.bindparam("worker"))


@dataclass
class Room:
    """The dollars left under the cap."""

    now: float
    at_best: float  # if the calls in flight turn out to cost nothing


class Ledger:
    """One worker's reservations. Each is the worst case of a call that is about to be made."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._reserved: dict[str, float] = {}  # by the call's key

    def reserve(self, connection: sa.Connection, key: str, amount: float, cap: float) -> bool:
        values = {"run": self._worker.run_key, "more": amount, "cap": cap}
        if not connection.execute(_RESERVE, values).rowcount:
            self.forget(connection, key)
            return False
        self._reserved[key] = amount
        self._publish(connection)
        return True

    def forget(self, connection: sa.Connection, *keys: str) -> None:
        """These calls are no longer in flight."""
        if [key for key in keys if self._reserved.pop(key, None) is not None]:
            self._publish(connection)

    def release(self, connection: sa.Connection, key: str) -> None:
        """Give back the reservation of a call that was never made."""
        if key in self._reserved:
            settle(connection, self._worker.run_key, self._reserved[key], 0)
            self.forget(connection, key)

    def room(self, connection: sa.Connection, cap: float) -> Room:
        worker = self._worker
        this_run = sa.select(RUNS.c.charged).where(RUNS.c.key == worker.run_key)
        # Locked, so that no call is settled between the two queries.
        left = cap - connection.execute(this_run.with_for_update(key_share=True)).scalar_one()
        others = (WORKERS.c.run_key == worker.run_key) & (WORKERS.c.key != worker.key)
        theirs = sum(other.reserved for other in live_workers(worker.database, connection, others))
        return Room(left, left + theirs + sum(self._reserved.values()))

    def _publish(self, connection: sa.Connection) -> None:
        values = {"worker": self._worker.key, "reserved": sum(self._reserved.values())}
        connection.execute(_SET_RESERVED, values)


def settle(connection: sa.Connection, run_key: str, reserved: float, cost: float | None) -> None:
    """Swap a call's worst case for its cost. With no cost known, the worst case stands."""
    if cost is not None:
        connection.execute(_SETTLE, {"run": run_key, "more": cost - reserved, "cost": cost})
