"""Claims episodes and stores their calls.

A claim makes two runs that select a case play it only once. Its holder keeps a `Journal`, in which
each call is committed before it is acted on.
"""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

import sqlalchemy as sa

from puzzlebench.api import Call, Reply, Usage, UserError
from puzzlebench.play.loop import Reading
from puzzlebench.play.replay import Position, StoredTurn
from puzzlebench.play.scoring import known_sum
from puzzlebench.store.database import Database
from puzzlebench.store.leases import live_workers
from puzzlebench.store.schema import (
    CALLS,
    EPISODES,
    LEVELS,
    WORKERS,
    CallRecord,
    EpisodeRecord,
    LevelRecord,
)
from puzzlebench.store.workers import Worker
from puzzlebench.study.identity import Fields, case_key

BLANK_CALL = dict.fromkeys(CALLS.c.keys()) | {"price": {}, "sent": {}, "text": "", "thinking": ""}

# The `failure` of a call that `merge` took from another play of its case. It counts as money spent,
# but is no part of the episode or of its cost.
PLAYED_TWICE = "set aside by a merge, since this case was played in both databases"

CallFields = Mapping[str, Any]

# Built once: making a statement costs more than running it.
_OURS = (EPISODES.c.key == sa.bindparam("ours")) & (EPISODES.c.epoch == sa.bindparam("our_epoch"))
_END = sa.update(EPISODES).where(_OURS)
_THIS = EPISODES.c.key == sa.bindparam("episode")
_LOCK = sa.select(EPISODES).where(_THIS).with_for_update()
_CHANGE = sa.update(EPISODES).where(_THIS)
_ITS_CALLS = sa.select(CALLS).where(CALLS.c.episode_key == sa.bindparam("episode"))
_AMONG = EPISODES.c.key.in_(sa.bindparam("keys", expanding=True))
_EPOCHS = sa.select(*EPISODES.c["key", "epoch"]).where(_AMONG).with_for_update()
_OUTCOMES = sa.select(*EPISODES.c["key", "outcome"]).where(_AMONG)

USAGE_COLUMNS = [field.name for field in fields(Usage)]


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
        for call in connection.execute(_ITS_CALLS, {"episode": self.key}).mappings():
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
        elif call["failure"] != PLAYED_TWICE:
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
    """A claimed episode. Its writes check the epoch, in case another worker has taken over."""

    def __init__(self, worker: Worker, key: str, epoch: int) -> None:
        super().__init__(key)
        self.worker, self.epoch = worker, epoch

    def end(self, connection: sa.Connection, values: Mapping[str, Any]) -> bool:
        """Store the episode's last status and give up the claim. False if the claim was lost."""
        ours = {"ours": self.key, "our_epoch": self.epoch}
        values = {**values, "worker_key": None, "updated": time.time(), **ours}
        return bool(connection.execute(_END, values).rowcount)


def add_calls(connection: sa.Connection, calls: Sequence[tuple[Journal, CallFields]]) -> list[bool]:
    """Store each call, and tell whether its journal's claim still holds."""
    keys = [journal.key for journal, _ in calls]
    epochs: dict[str, int] = dict(connection.execute(_EPOCHS, {"keys": keys}).all())
    held = [epochs.get(journal.key) == journal.epoch for journal, _ in calls]
    # One whose claim was lost is kept all the same, since it was paid for.
    records = [
        call if is_ours else {**call, "failure": call["failure"] or str(ClaimLost())}
        for (_, call), is_ours in zip(calls, held, strict=True)
    ]
    connection.execute(calls[0][0].worker.database.insert_if_new(CallRecord), records)
    return held


def find_outcomes(
    connection: sa.Connection, asked: Sequence[Mapping[str, str]]
) -> list[dict[str, str | None]]:
    """Replace the episodes' keys in each table by their outcomes.

    An unfinished episode's is None, and one that is not stored is left out.
    """
    keys = [key for table in asked for key in table.values()]
    found: dict[str, str | None] = dict(connection.execute(_OUTCOMES, {"keys": keys}).all())
    return [{name: found[key] for name, key in table.items() if key in found} for table in asked]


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


class BatchedCalls(Protocol):
    def note_lines(self, connection: sa.Connection, row_key: str, journal: StoredCalls) -> None:
        """Tell the journal of its episode's calls that are out in a batch."""


class Unclaimed(Enum):
    """Why a case was not claimed."""

    FINISHED = auto()
    HELD = auto()  # another run is playing it
    HELD_FOR_NOW = auto()  # by a worker that is stopping, may be dead, or belongs to this run


@dataclass(frozen=True)
class CaseRecords:
    """The episodes that any row has, or may get, on one level and repeat."""

    worker: Worker
    level: Mapping[str, Any]
    repeat: int

    def key(self, row_key: str) -> str:
        return case_key(row_key, self.level["key"], self.repeat)

    def episode(self, row_key: str, **fields: Any) -> dict[str, Any]:
        return new_episode(self.worker.run_key, row_key, self.level, self.repeat, **fields)


class Claim(NamedTuple):
    """What a case stores before its first call."""

    records: CaseRecords
    anchors: Mapping[str, Fields]  # by row. They need no claim, being free and always the same
    row_key: str | None  # None for an anchor's case, which has nothing more to play
    batches: BatchedCalls


def claim_cases(connection: sa.Connection, claims: Sequence[Claim]) -> list[Journal | Unclaimed]:
    """Store the cases' levels and anchors, and claim their episodes.

    Each journal has every call that was answered or submitted before.
    """
    database = claims[0].records.worker.database
    connection.execute(database.insert_if_new(LevelRecord), [one.records.level for one in claims])
    anchors = [
        one.records.episode(row_key, status="done", **result)
        for one in claims
        for row_key, result in one.anchors.items()
    ]
    if anchors:
        connection.execute(database.insert_if_new(EpisodeRecord), anchors)
    return [_claim(connection, one) for one in claims]


def _claim(connection: sa.Connection, claim: Claim) -> Journal | Unclaimed:
    records, _, row_key, batches = claim
    if row_key is None:
        return Unclaimed.FINISHED
    worker = records.worker
    new = records.episode(row_key, status="running", worker_key=worker.key, metrics={}, turns=[])
    insert = worker.database.insert_if_new(EpisodeRecord)
    if connection.execute(insert, new, execution_options={"preserve_rowcount": True}).rowcount:
        return Journal(worker, new["key"], epoch=1)
    journal = _take_over(connection, worker, new["key"])
    if isinstance(journal, Journal):
        # In this order, a batch that is collected meanwhile is seen twice and never missed.
        batches.note_lines(connection, row_key, journal)
        journal.load(connection)
    return journal


def new_episode(
    run_key: str, row_key: str, level: Mapping[str, Any], repeat: int, **fields: Any
) -> dict[str, Any]:
    """Make the record of an episode that the store does not hold yet."""
    return {
        "key": case_key(row_key, level["key"], repeat),
        "row_key": row_key,
        "level_key": level["key"],
        "repeat": repeat,
        "run_key": run_key,
        "epoch": 1,
        "updated": time.time(),
        **fields,
    }


def _take_over(connection: sa.Connection, worker: Worker, key: str) -> Journal | Unclaimed:
    episode = connection.execute(_LOCK, {"episode": key}).one()
    if episode.status == "done":
        return Unclaimed.FINISHED
    if episode.status == "running" and episode.worker_key not in (None, worker.key):
        for holder in live_workers(connection, WORKERS.c.key == episode.worker_key):
            brief = holder.run_key == worker.run_key or not worker.sees_at_work(holder)
            return Unclaimed.HELD_FOR_NOW if brief else Unclaimed.HELD
    claim = {"run_key": worker.run_key, "worker_key": worker.key, "epoch": episode.epoch + 1}
    running = {"status": "running", "problem": None, "updated": time.time()}
    connection.execute(_CHANGE, {"episode": key, **claim, **running})
    journal = Journal(worker, key, episode.epoch + 1)
    journal.turns = episode.turns
    return journal


class PlayedElsewhere(UserError):
    def __init__(self) -> None:
        super().__init__("This level was played on in another window, so that move was not made.")


@dataclass
class StoredAttempt:
    """A person's first attempt at a level, stored a turn at a time.

    A person makes no call and may leave a level open for days, so nothing is claimed. Each write
    instead names the version of the episode that it builds on, and fails if another came between.
    """

    database: Database
    key: str
    turns: Sequence[StoredTurn]
    is_done: bool
    epoch: int

    def save(self, turns: Sequence[StoredTurn], **values: Any) -> None:
        ours = (EPISODES.c.key == self.key) & (EPISODES.c.epoch == self.epoch)
        values |= {"turns": turns, "epoch": self.epoch + 1, "updated": time.time()}
        with self.database.write() as connection:
            if not connection.execute(sa.update(EPISODES).where(ours).values(values)).rowcount:
                raise PlayedElsewhere
        self.turns, self.epoch = turns, self.epoch + 1
        self.is_done = values.get("status") == "done"


def first_attempt(database: Database, run_key: str, row_key: str, level: Fields) -> StoredAttempt:
    """Return the row's episode on this level. If there is none, it begins now."""
    new = new_episode(run_key, row_key, level, 1, status="running", metrics={}, turns=[])
    with database.write() as connection:
        connection.execute(database.insert_if_new(LevelRecord), level)
        connection.execute(database.insert_if_new(EpisodeRecord), new)
        found = connection.execute(sa.select(EPISODES).where(EPISODES.c.key == new["key"])).one()
    return StoredAttempt(database, found.key, found.turns, found.status == "done", found.epoch)


def add_anchors(
    database: Database, run_key: str, level: Fields, results: Mapping[str, Fields]
) -> None:
    """Store anchors' outcomes, metrics and turns, given by row key, unless they are stored."""
    with database.write() as connection:
        for row_key, result in results.items():
            episode = new_episode(run_key, row_key, level, 1, status="done", **result)
            connection.execute(database.insert_if_new(EpisodeRecord), episode)


def attempt_outcomes(database: Database, row_key: str, tier: str) -> Sequence[Any]:
    """List the `key`, `position` and `outcome` of each level of a tier that the row has begun."""
    query = (
        sa.select(*LEVELS.c["key", "position"], EPISODES.c.outcome)
        .join_from(EPISODES, LEVELS)
        .where(EPISODES.c.row_key == row_key, LEVELS.c.tier == tier)
    )
    with database.read() as connection:
        return connection.execute(query).all()
