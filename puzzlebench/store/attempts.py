"""Stores a person's first attempt at a level, a turn at a time.

A person makes no model call and may leave a level open for days, so nothing is claimed. Each write
instead names the version of the episode that it builds on, and fails if another came between.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from puzzlebench.api import UserError
from puzzlebench.play.replay import StoredTurn
from puzzlebench.store.claims import new_episode
from puzzlebench.store.database import Database
from puzzlebench.store.schema import EPISODES, LEVELS, EpisodeRecord, LevelRecord
from puzzlebench.study.identity import Fields


class PlayedElsewhere(UserError):
    def __init__(self) -> None:
        super().__init__("This level was played on in another window, so that move was not made.")


@dataclass
class StoredAttempt:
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
    """The row's episode on this level. If there is none, it begins now."""
    new = new_episode(run_key, row_key, level, 1, status="running", metrics={}, turns=[])
    with database.write() as connection:
        connection.execute(database.insert_if_new(LevelRecord), level)
        connection.execute(database.insert_if_new(EpisodeRecord), new)
        found = connection.execute(sa.select(EPISODES).where(EPISODES.c.key == new["key"])).one()
    return StoredAttempt(database, found.key, found.turns, found.status == "done", found.epoch)


def add_anchors(
    database: Database, run_key: str, level: Fields, results: Mapping[str, Fields]
) -> None:
    """`results` holds an outcome, metrics and turns by row key. Stored ones are left alone."""
    with database.write() as connection:
        for row_key, result in results.items():
            episode = new_episode(run_key, row_key, level, 1, status="done", **result)
            connection.execute(database.insert_if_new(EpisodeRecord), episode)


def attempt_outcomes(database: Database, row_key: str, tier: str) -> dict[int, str | None]:
    """The outcome at each position of a tier that the row has begun. None if it is unfinished."""
    query = (
        sa.select(LEVELS.c.position, EPISODES.c.outcome)
        .join_from(EPISODES, LEVELS)
        .where(EPISODES.c.row_key == row_key, LEVELS.c.tier == tier)
        .order_by(EPISODES.c.updated)
    )
    with database.read() as connection:
        return dict(connection.execute(query).all())
