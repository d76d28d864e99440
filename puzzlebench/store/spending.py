"""The spending cap, shared by all the workers of a run through its record."""

from dataclasses import dataclass

import sqlalchemy as sa

from puzzlebench.store.schema import RunRecord, table
from puzzlebench.store.workers import WORKERS, Worker, live_workers

RUNS = table(RunRecord)


class CapReached(Exception):
    pass


@dataclass(frozen=True)
class Budget:
    worker: Worker
    cap: float

    def reserve(self, amount: float) -> bool:
        """Set aside a call's worst case. False: it may fit once the calls in flight are settled."""
        worker = self.worker
        with worker.database.write() as connection:
            charged = connection.execute(
                sa.select(RUNS.c.charged)
                .where(RUNS.c.key == worker.run_key)
                .with_for_update(key_share=True)
            ).scalar_one()
            if charged + amount <= self.cap:
                self.move(connection, charged=amount, spent=0, reserved=amount)
                return True
            others = live_workers(worker.database, connection, WORKERS.c.run_key == worker.run_key)
        in_flight = sum(other.reserved for other in others if other.key != worker.key)
        if in_flight and charged - in_flight + amount <= self.cap:
            return False
        raise CapReached(
            f"the spending cap of ${self.cap:g} leaves no room for the next call's worst case "
            "(its prompt plus its output cap); run again, or raise --bench-max-cost"
        )

    def move(
        self, connection: sa.Connection, *, charged: float, spent: float, reserved: float
    ) -> None:
        connection.execute(
            sa.update(RUNS)
            .where(RUNS.c.key == self.worker.run_key)
            .values(charged=RUNS.c.charged + charged, spent=RUNS.c.spent + spent)
        )
        connection.execute(
            sa.update(WORKERS).where(WORKERS.c.key == self.worker.key).values(reserved=reserved)
        )


@dataclass(frozen=True)
class Settlement:
    """Swaps a call's worst case for its cost. With no cost known, the worst case stands."""

    budget: Budget
    reserved: float
    cost: float | None

    def apply(self, connection: sa.Connection) -> None:
        change = 0 if self.cost is None else self.cost - self.reserved
        self.budget.move(connection, charged=change, spent=self.cost or 0, reserved=0)
