"""What all the cases of one worker share."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import sqlalchemy as sa

from puzzlebench.engine.budget import Budget
from puzzlebench.engine.flights import Flights
from puzzlebench.engine.progress import Activity, snapshot
from puzzlebench.engine.stopping import Stop
from puzzlebench.engine.tasks import Awaited, Tasks
from puzzlebench.engine.throttle import Throttle
from puzzlebench.engine.watch import ModelWatch
from puzzlebench.store.batches import OpenBatches
from puzzlebench.store.database import Database
from puzzlebench.store.spending import Ledger
from puzzlebench.store.workers import Worker
from puzzlebench.store.writer import Write, Writer
from puzzlebench.study.redaction import Redactor

Outcome = TypeVar("Outcome")


class Services:
    def __init__(
        self,
        database: Database,
        *,
        run_key: str,
        name: str,
        max_cost: float | None,
        redactor: Redactor,
        tasks: Tasks,
        stop: Stop,
        say: Callable[[str], None],
    ) -> None:
        self.redactor, self.tasks, self.stop, self.say = redactor, tasks, stop, say
        self.activities: dict[str, Activity] = {}  # of the cases in play, by episode key
        self.searches: set[Activity] = set()  # the solvers' long ones
        self.worker = Worker(database, run_key, name, self._activity)
        self.writer = Writer(database, tasks.wake)
        self.ledger = Ledger(self.worker)
        self.budget = (
            None if max_cost is None else Budget(max_cost, self.ledger, self.writer, tasks)
        )
        self.flights = Flights(stop)
        self.open_batches = OpenBatches()
        self.watch = ModelWatch(say)
        # By model and endpoint.
        self.throttles: defaultdict[tuple[str, str | None], Throttle] = defaultdict(Throttle)
        self._said: set[str] = set()

    def write(self, apply: Callable[[sa.Connection], Outcome], **options: Any) -> Awaited[Outcome]:
        """Queue a Write for the next commit. Reads use it too, for its retries."""
        done: Future[Outcome] = self.writer.submit(Write(apply, **options))
        return Awaited(done)

    def attend_to_calls(self) -> None:
        """End the calls that are overdue, and commit the replies that have arrived."""
        self.flights.enforce_deadlines()
        self.writer.flush(patient=self.stop.reason is None)
        if self.writer.is_waiting:
            self.say_once("the database does not answer; trying again for five minutes")

    def say_once(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self.say(line)

    def _activity(self) -> dict[str, Any]:
        activities = [*self.activities.values(), *self.searches]
        return snapshot(activities) | {"stopping": bool(self.stop.reason)}
