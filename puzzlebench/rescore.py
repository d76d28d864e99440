"""Recomputing every finished episode from its stored answers, with no model call."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from puzzlebench.api import Call
from puzzlebench.play.replay import UNFINISHED, replay
from puzzlebench.play.scoring import Scoring
from puzzlebench.registry import ANCHOR, Registry
from puzzlebench.store.catalog import LEVELS, ROWS, record_game
from puzzlebench.store.database import Database
from puzzlebench.store.journal import CALLS, EPISODES, as_call
from puzzlebench.store.schema import LevelRecord, RowRecord
from puzzlebench.terminal import counted


@dataclass
class Tally:
    replayed: int = 0
    changed: int = 0
    changes: Counter[str] = field(default_factory=Counter)
    passed_over: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        yield f"{counted(self.replayed, 'episode')} replayed, {self.changed} changed"
        for change, count in sorted(self.changes.items()):
            yield f"  {change} in {counted(count, 'episode')}"
        for why, count in self.passed_over.items():
            yield f"{counted(count, 'episode')} left as stored: {why}"
        for failure in self.failures:
            yield f"FAILED {failure}"


def rescore(database: Database, registry: Registry) -> Tally:
    with database.read() as connection:
        rows = {row.key: RowRecord(**row._asdict()) for row in connection.execute(sa.select(ROWS))}
        # By level, so that a game can reuse what it worked out about one.
        episodes = connection.execute(
            sa.select(EPISODES.c.key, EPISODES.c.row_key)
            .where(EPISODES.c.status == "done")
            .order_by(EPISODES.c.level_key)
        ).all()
    scorings = {
        name: Scoring(game, registry.scorers_for(name))
        for name, game in registry.games.items()
        if any(row.game == name for row in rows.values())
    }
    for scoring in scorings.values():
        record_game(database, scoring.description())

    tally = Tally()
    for key, row_key in episodes:
        row = rows[row_key]
        if row.game not in scorings:
            tally.passed_over[f"{row.game} is not installed"] += 1
        elif row.game_version != scorings[row.game].game.version:
            tally.passed_over[f"played under version {row.game_version} of {row.game}"] += 1
        else:
            _rescore_episode(database, key, row, scorings[row.game], tally)
    return tally


def _rescore_episode(
    database: Database, key: str, row: RowRecord, scoring: Scoring, tally: Tally
) -> None:
    with database.read() as connection:
        stored = connection.execute(sa.select(EPISODES).where(EPISODES.c.key == key)).one()
        level = connection.execute(sa.select(LEVELS).where(LEVELS.c.key == stored.level_key)).one()
        calls = _answered_calls(connection, key)
    tally.replayed += 1
    try:
        episode = replay(scoring.game, LevelRecord(**level._asdict()), row, stored.turns, calls)
        if episode.outcome == UNFINISHED:
            raise ValueError(f"stored as {stored.outcome}, but its answers do not end the level")
        cost = stored.metrics.get("cost")  # at the prices of its day
        metrics = scoring.metrics(episode, cost=cost, anchor=row.kind == ANCHOR)
        turns = scoring.turns(episode.turns)
    except Exception as problem:
        tally.failures.append(f"{level.name}[{row.model}/{row.condition}]: {problem}")
        return

    changes = _differences("metric", stored.metrics, metrics)
    # What a scorer that is no longer installed once gave is kept.
    for turn, old in zip(turns, stored.turns, strict=False):
        changes |= _differences("turn metric", old["metrics"], turn["metrics"])
        turn["metrics"] = old["metrics"] | turn["metrics"]
    if episode.outcome != stored.outcome:
        changes.add(f"outcome {stored.outcome} became {episode.outcome}")
    if not changes:
        return
    tally.changed += 1
    tally.changes.update(f"{row.game}: {change}" for change in changes)
    values = {"outcome": episode.outcome, "metrics": stored.metrics | metrics, "turns": turns}
    with database.write() as connection:
        connection.execute(
            sa.update(EPISODES).where(EPISODES.c.key == key).values(updated=time.time(), **values)
        )


def _answered_calls(connection: sa.Connection, key: str) -> dict[int, list[Call]]:
    query = sa.select(CALLS).where(CALLS.c.episode_key == key, CALLS.c.failure.is_(None))
    calls: dict[int, list[Call]] = {}
    for record in connection.execute(query.order_by(CALLS.c.turn, CALLS.c.attempt)):
        calls.setdefault(record.turn, []).append(as_call(record._asdict()))
    return calls


def _differences(kind: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> set[str]:
    return {
        f"{kind} {name} {'changed' if name in old else 'added'}"
        for name, value in new.items()
        if name not in old or old[name] != value
    }
