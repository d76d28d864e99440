"""Finds the stored replies that today's reader reads differently, and reopens their episodes."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from puzzlebench.api import Episode, Game, UserError
from puzzlebench.curate.recorded import read_episodes, why_not_replayable
from puzzlebench.curate.rows import lock_idle_rows, refuse_rows_in_use
from puzzlebench.play.loop import Reading
from puzzlebench.play.reading import reader_name
from puzzlebench.play.replay import Position, stored_extras, stored_reading
from puzzlebench.store.database import Database
from puzzlebench.store.schema import CALLS, EPISODES
from puzzlebench.study.plugins import Registry

_REOPENED = "reopened, since a newer reader reads one of its replies differently"
_SET_ASIDE = "set aside, since a newer reader reads an earlier reply differently"


def misread(game: Game[Any], episode: Episode[Any], row: Any) -> Iterator[Position]:
    """Yield each reply in which today's reader finds another answer than the one stored."""
    thinking = row.settings.get("thinking") is not False
    allowed = stored_extras(row.prompt).tries
    for turn in episode.turns:
        tried = {one.attempt: one.answer for one in turn.tries or ()}
        for attempt, call in enumerate(turn.calls, 1):
            was_played = attempt == len(turn.calls) and not turn.fallback
            stored = turn.answer if was_played else tried.get(attempt)
            left = allowed - sum(earlier < attempt for earlier in tried) if allowed else None
            today = Reading.of(game, turn.before, call.reply, thinking=thinking, tries_left=left)
            if (today.answer, today.is_try) != (stored, attempt in tried):
                yield turn.number, attempt


@dataclass
class Reopening:
    """What `reopen` will do to the finished episodes of some rows."""

    row_keys: Collection[str]
    first_misread: dict[str, Position] = field(default_factory=dict)  # by episode
    readers: dict[str, str] = field(default_factory=dict)  # today's, for every episode
    later_calls: int = 0  # those that were built on a misread reply


def plan_reopening(database: Database, registry: Registry, row_keys: Collection[str]) -> Reopening:
    plan = Reopening(row_keys)
    finished = EPISODES.c.row_key.in_(row_keys) & (EPISODES.c.status == "done")
    query = sa.select(EPISODES.c.key).where(finished).order_by(EPISODES.c.level_key)
    with database.read() as connection:
        refuse_rows_in_use(database, connection, row_keys)
        for recorded in read_episodes(connection, connection.scalars(query).all()):
            key = recorded.episode.key
            if why := why_not_replayable(recorded.row, registry):
                raise UserError(f"{recorded.name} cannot be played again: {why}")
            game = registry.games[recorded.row.game]
            if recorded.answered:
                plan.readers[key] = reader_name(game)
            if first := next(misread(game, recorded.replayed(game), recorded.row), None):
                plan.first_misread[key] = first
                plan.later_calls += sum((c.turn, c.attempt) > first for c in recorded.answered)
    return plan


def reopen_episodes(database: Database, plan: Reopening) -> None:
    """Cut each episode back to its first misread reply, which the next run reads afresh.

    The calls after it stay in the database with their cost, marked as failed. Every turn that is
    kept reads the same today, so it is recorded as today's reader's.
    """
    with database.write() as connection:
        lock_idle_rows(database, connection, plan.row_keys)
        for key, reader in plan.readers.items():
            this = (EPISODES.c.key == key) & (EPISODES.c.status == "done")
            stored = connection.execute(
                sa.select(*EPISODES.c["turns", "metrics"]).where(this)
            ).first()
            if stored is None:
                raise UserError("a row changed while you were asked, so nothing was reopened")
            turns = [turn | {"reader": reader} for turn in stored.turns]
            if first := plan.first_misread.get(key):
                _set_aside_calls_after(connection, key, first)
                values = _reopened(turns[: first[0] - 1])
            elif turns != stored.turns:
                values = {"turns": turns, "metrics": _with_reader(stored, reader)}
            else:
                continue
            connection.execute(
                sa.update(EPISODES).where(this).values(updated=time.time(), **values)
            )


def _with_reader(stored: Any, reader: str) -> dict[str, Any]:
    """Return the metrics, naming one reader. A plugin's metric of that name is left alone."""
    ours = ", ".join(sorted({stored_reading(turn).reader for turn in stored.turns}))
    is_ours = stored.metrics.get("readers", ours) == ours
    return {**stored.metrics, "readers": reader} if is_ours else dict(stored.metrics)


def _reopened(turns: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "status": "aborted",
        "outcome": None,
        "problem": _REOPENED,
        "metrics": {},
        "turns": turns,
    }


def _set_aside_calls_after(connection: sa.Connection, key: str, position: Position) -> None:
    later = sa.tuple_(CALLS.c.turn, CALLS.c.attempt) > position
    answered = (CALLS.c.episode_key == key) & CALLS.c.failure.is_(None)
    connection.execute(sa.update(CALLS).where(answered, later).values(failure=_SET_ASIDE))
