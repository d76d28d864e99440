"""Reads and writes the calls of one claimed episode. Each is committed before it is acted on."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import sqlalchemy as sa

from puzzlebench.api import Call, Reply, Usage
from puzzlebench.play.loop import Reading
from puzzlebench.play.replay import Position, StoredTurn
from puzzlebench.play.scoring import known_sum
from puzzlebench.store.schema import CALLS, EPISODES, CallRecord
from puzzlebench.store.workers import Worker

BLANK_CALL = dict.fromkeys(CALLS.c.keys()) | {"price": {}, "sent": {}, "text": "", "thinking": ""}

CallFields = Mapping[str, Any]

# Built once: making a statement costs more than running it.
_OURS = (EPISODES.c.key == sa.bindparam("ours")) & (EPISODES.c.epoch == sa.bindparam("our_epoch"))
_STILL_OURS = sa.select(EPISODES.c.epoch).where(_OURS).with_for_update()
_END = sa.update(EPISODES).where(_OURS)
USAGE_COLUMNS = [field.name for field in fields(Usage)]
_COUNTED = {"preserve_rowcount": True}


class ClaimLost(Exception):
    def __init__(self) -> None:
        super().__init__("another run took this case over while this one was stalled")


class StoredCalls:
    """What an episode can be resumed from."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.turns: Sequence[StoredTurn] = ()  # as they were stored when it was last aborted
        self.answered: dict[Position, CallFields] = {}  # calls that the turn loop has yet to take
        self.in_batch: dict[Position, tuple[str, str]] = {}  # the batch's key and the call's
        self.led_to: dict[Position, Reading | None] = {}  # see play.replay.resumed
        self.failures: Counter[Position] = Counter()
        self.costs: list[float | None] = []  # of each answered call
        self._cost_of_failures = 0.0

    def load(self, connection: sa.Connection) -> None:
        stored = connection.execute(sa.select(CALLS).where(CALLS.c.episode_key == self.key))
        for call in stored.mappings():
            self.note(dict(call))

    def note(self, call: CallFields) -> None:
        """Count a call that has been committed."""
        position = call["turn"], call["attempt"]
        if self.in_batch.get(position, (None, None))[1] == call["key"]:
            del self.in_batch[position]
        if call["failure"] is None:
            self.answered[position] = call
            self.led_to[position] = _previous(call)
            self.costs.append(call["cost"])
        else:
            self.failures[position] += 1
            self._cost_of_failures += call["cost"] or 0

    def note_in_batch(self, batch_key: str, line: CallFields) -> None:
        position = line["turn"], line["attempt"]
        self.in_batch[position] = batch_key, line["key"]
        self.led_to[position] = _previous(line)

    def cost(self) -> float | None:
        answered = known_sum(self.costs) if self.costs else None
        return None if answered is None else answered + self._cost_of_failures


class Journal(StoredCalls):
    def __init__(self, worker: Worker, key: str, epoch: int) -> None:
        super().__init__(key)
        self._worker = worker
        self._ours = {"ours": key, "our_epoch": epoch}

    def is_ours(self, connection: sa.Connection) -> bool:
        return connection.scalar(_STILL_OURS, self._ours) is not None

    def add(self, connection: sa.Connection, call: CallFields) -> tuple[bool, bool]:
        """Store a call. Tells whether the claim still holds, and whether the call was new."""
        ours = self.is_ours(connection)
        if not ours:  # it is kept all the same, since it was paid for
            call = {**call, "failure": call["failure"] or str(ClaimLost())}
        insert = self._worker.database.insert_if_new(CallRecord)
        return ours, bool(connection.execute(insert, call, execution_options=_COUNTED).rowcount)

    def end(self, connection: sa.Connection, values: Mapping[str, Any]) -> bool:
        """Store the episode's last status and give up the claim. False if the claim was lost."""
        values = {**values, "worker_key": None, "updated": time.time(), **self._ours}
        return bool(connection.execute(_END, values).rowcount)


def _previous(call: CallFields) -> Reading | None:
    return Reading(**call["previous"]) if call["previous"] else None


def as_usage(record: CallFields) -> Usage:
    return Usage(**{name: record[name] for name in USAGE_COLUMNS})


def as_call(record: CallFields) -> Call:
    reply = Reply(
        text=record["text"],
        thinking=record["thinking"],
        stop_reason=record["stop_reason"],
        usage=as_usage(record),
        load_seconds=record["load_seconds"] or 0,
        sent=record["sent"],
        served_model=record["served_model"],
        fingerprint=record["fingerprint"],
        refusal=record["refusal"],
        blocks=record["blocks"] or (),
    )
    return Call(reply, record["seconds"], batched=record["batch_key"] is not None)
