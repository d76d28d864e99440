"""The calls of one claimed episode. Each is committed before the next is made."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from puzzlebench.api import Call, Reply, Usage
from puzzlebench.play.usage import known_sum
from puzzlebench.store.database import StoreFailed
from puzzlebench.store.rescue import rescue
from puzzlebench.store.schema import CallRecord, EpisodeRecord, table
from puzzlebench.store.spending import Settlement
from puzzlebench.store.workers import Worker

EPISODES, CALLS = table(EpisodeRecord), table(CallRecord)

# Built once: making a statement costs more than running it.
_OURS = (EPISODES.c.key == sa.bindparam("ours")) & (EPISODES.c.epoch == sa.bindparam("our_epoch"))
_STILL_OURS = sa.select(EPISODES.c.epoch).where(_OURS).with_for_update()
_END = sa.update(EPISODES).where(_OURS)
_ADD_CALL = sa.insert(CALLS)
_BLANK_CALL = dict.fromkeys(CALLS.c.keys()) | {"price": {}, "sent": {}, "text": "", "thinking": ""}


class ClaimLost(Exception):
    def __init__(self) -> None:
        super().__init__("another run took this case over while this one was stalled")


@dataclass(frozen=True)
class Answered:
    messages: Sequence[Mapping[str, str]]
    call: Call


class Journal:
    def __init__(self, worker: Worker, key: str, epoch: int) -> None:
        self.key = key
        self.answered: dict[tuple[int, int], Answered] = {}  # before this claim, by turn, attempt
        self.failures: Counter[tuple[int, int]] = Counter()
        self.costs: list[float | None] = []  # of each answered call
        self._cost_of_failures = 0.0
        self._worker = worker
        self._ours = {"ours": key, "our_epoch": epoch}

    def load(self, connection: sa.Connection) -> None:
        stored = connection.execute(sa.select(CALLS).where(CALLS.c.episode_key == self.key))
        for record in stored.mappings():
            self._count(dict(record))
            if record["failure"] is None:
                answered = Answered(record["messages"], as_call(dict(record)))
                self.answered[record["turn"], record["attempt"]] = answered

    def cost(self) -> float | None:
        answered = known_sum(self.costs) if self.costs else None
        return None if answered is None else answered + self._cost_of_failures

    def commit(self, call: Mapping[str, Any], settlement: Settlement | None) -> None:
        record = {**_BLANK_CALL, **call, "episode_key": self.key, "run_key": self._worker.run_key}
        database = self._worker.database
        try:
            with database.write() as connection:
                ours = connection.scalar(_STILL_OURS, self._ours) is not None
                # Kept even if it comes too late, since it was paid for.
                late = {} if ours else {"failure": record["failure"] or str(ClaimLost())}
                connection.execute(_ADD_CALL, record | late)
                if settlement is not None:
                    settlement.apply(connection)
        except StoreFailed:
            if record["failure"] is None:
                rescue(database, record)
            raise
        if not ours:
            raise ClaimLost
        self._count(record)

    def finish(
        self, outcome: str, metrics: Mapping[str, Any], turns: Sequence[Mapping[str, Any]]
    ) -> None:
        self._end(status="done", outcome=outcome, metrics=metrics, turns=turns)

    def abort(self, problem: str, turns: Sequence[Mapping[str, Any]]) -> None:
        self._end(status="aborted", problem=problem, turns=turns)

    def _end(self, **values: Any) -> None:
        values |= {"worker_key": None, "updated": time.time(), **self._ours}
        with self._worker.database.write(durable=False) as connection:
            if not connection.execute(_END, values).rowcount:
                raise ClaimLost

    def _count(self, record: Mapping[str, Any]) -> None:
        if record["failure"] is None:
            self.costs.append(record["cost"])
        else:
            self.failures[record["turn"], record["attempt"]] += 1
            self._cost_of_failures += record["cost"] or 0


def as_call(record: Mapping[str, Any]) -> Call:
    reply = Reply(
        text=record["text"],
        thinking=record["thinking"],
        stop_reason=record["stop_reason"],
        usage=Usage(**{field.name: record[field.name] for field in fields(Usage)}),
        sent=record["sent"],
    )
    return Call(reply, record["seconds"])
