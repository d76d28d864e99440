"""Reads what earlier runs can tell an estimate."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa

from puzzlebench.api import Usage
from puzzlebench.store.batches import OpenBatches
from puzzlebench.store.database import Database, database_location, may_exist
from puzzlebench.store.episodes import StoredCalls
from puzzlebench.store.schema import CALLS, EPISODES, LEVELS, PROBES, ROWS
from puzzlebench.store.upgrade import NoResults
from puzzlebench.study.identity import Fields

_TOKENS = ("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens")


@dataclass(frozen=True, eq=False)
class Sample:
    """A finished episode. Its tokens and seconds are the means of its answered calls."""

    tier: str
    calls: int
    seconds: float | None  # None if they all went through batches
    input_tokens: float | None
    cached_tokens: float | None
    cache_write_tokens: float | None
    output_tokens: float | None

    @property
    def usage(self) -> Usage:
        return Usage(**{name: round(getattr(self, name) or 0) for name in _TOKENS})


@contextmanager
def open_or_empty(location: str | None) -> Iterator[Database]:
    """Open the database unchanged. If a run would have to create it, an empty one stands in."""
    location = database_location(location)
    with ExitStack() as stack:
        database = None
        if may_exist(location):
            with suppress(NoResults):
                database = stack.enter_context(closing(Database(location)))
        if database is None:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="puzzlebench-"))
            empty = Database(Path(folder, "empty.db"), create=True)
            database = stack.enter_context(closing(empty))
        yield database


class PastRuns:
    """The rows, half-played cases, finished episodes and speeds that a database holds."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._batches = OpenBatches()
        self._samples: dict[str, list[Sample]] = {}

    def rows(self) -> list[Fields]:
        """Return the stored rows, newest first."""
        with self._database.read() as connection:
            found = connection.execute(sa.select(ROWS).order_by(ROWS.c.created.desc()))
            return [dict(row) for row in found.mappings()]

    def is_begun(self, episode_key: str) -> bool:
        return episode_key in self._unfinished

    def calls(self, episode_key: str) -> StoredCalls:
        stored = StoredCalls(episode_key)
        query = sa.select(EPISODES.c.row_key, EPISODES.c.turns).where(EPISODES.c.key == episode_key)
        with self._database.read() as connection:
            row_key, stored.turns = connection.execute(query).one()
            self._batches.note_lines(connection, row_key, stored)
            stored.load(connection)
        return stored

    def samples(self, row_key: str) -> list[Sample]:
        if row_key not in self._samples:
            seconds = sa.case((CALLS.c.batch_key.is_(None), CALLS.c.seconds))
            means = (sa.cast(sa.func.avg(one), sa.Double) for one in (seconds, *CALLS.c[_TOKENS]))
            query = (
                sa.select(LEVELS.c.tier, sa.func.count(), *means)
                .select_from(EPISODES.join(LEVELS).join(CALLS))
                .where(EPISODES.c.row_key == row_key, EPISODES.c.status == "done")
                .where(CALLS.c.failure.is_(None))
                .group_by(EPISODES.c.key, LEVELS.c.tier)
            )
            with self._database.read() as connection:
                self._samples[row_key] = [Sample(*found) for found in connection.execute(query)]
        return self._samples[row_key]

    def tokens_a_second(self, model: str) -> float | None:
        """Return the output speed that the model's latest probe measured."""
        query = sa.select(PROBES.c.output_tokens_per_second).where(PROBES.c.model == model)
        with self._database.read() as connection:
            speed: float | None = connection.scalar(query.order_by(PROBES.c.measured.desc()))
        return speed

    @cached_property
    def _unfinished(self) -> set[str]:
        with self._database.read() as connection:
            query = sa.select(EPISODES.c.key).where(EPISODES.c.status != "done")
            return set(connection.scalars(query))
