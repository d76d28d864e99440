"""Recomputing every finished episode from its stored answers, with no model call."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from puzzlebench.api import Call, Episode, Prompt
from puzzlebench.play.replay import UNFINISHED, replay
from puzzlebench.play.scoring import Scoring
from puzzlebench.store.catalog import LEVELS, ROWS, record_game
from puzzlebench.store.database import Database
from puzzlebench.store.journal import CALLS, EPISODES, as_call
from puzzlebench.store.schema import LevelRecord, RowRecord
from puzzlebench.study.identity import message_data
from puzzlebench.study.prompts import stored_prompt
from puzzlebench.study.registry import ANCHOR, Registry
from puzzlebench.study.text import counted


class RulesChanged(Exception):
    pass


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


@dataclass(frozen=True)
class _Update:
    key: str
    changes: set[str]
    values: Mapping[str, Any]


def rescore(database: Database, registry: Registry) -> Tally:
    with database.read() as connection:
        rows = {row.key: RowRecord(**row._asdict()) for row in connection.execute(sa.select(ROWS))}
        # By level, so that a game can reuse what it worked out about one.
        finished = connection.execute(
            sa.select(EPISODES.c.key, EPISODES.c.row_key)
            .where(EPISODES.c.status == "done")
            .order_by(EPISODES.c.level_key)
        ).all()
    tally = Tally()
    by_game: dict[str, dict[str, RowRecord]] = {}
    for key, row_key in finished:
        row = rows[row_key]
        if row.game not in registry.games:
            tally.passed_over[f"{row.game} is not installed"] += 1
        elif row.game_version != registry.games[row.game].version:
            tally.passed_over[f"played under version {row.game_version} of {row.game}"] += 1
        else:
            by_game.setdefault(row.game, {})[key] = row
    for name, episodes in by_game.items():
        scoring = Scoring(registry.games[name], registry.scorers_for(name))
        try:
            _rescore_game(database, registry, scoring, episodes, tally)
        except RulesChanged as level:
            tally.failures.append(
                f"{name}: its rules or view have changed since {level} was played, so none of its "
                "episodes is rescored; raise the game's `version`"
            )
    return tally


def _rescore_game(
    database: Database,
    registry: Registry,
    scoring: Scoring,
    episodes: Mapping[str, RowRecord],
    tally: Tally,
) -> None:
    # Nothing is written until every episode is known to have been played under these rules.
    found = (
        _rescored(database, registry, key, row, scoring, tally) for key, row in episodes.items()
    )
    updates = [update for update in found if update and update.changes]
    record_game(database, scoring.description())
    for update in updates:
        with database.write(durable=False) as connection:
            this = sa.update(EPISODES).where(EPISODES.c.key == update.key)
            connection.execute(this.values(updated=time.time(), **update.values))
        tally.changes.update(f"{scoring.game.name}: {change}" for change in update.changes)
    tally.replayed += len(episodes)
    tally.changed += len(updates)


def _rescored(
    database: Database, registry: Registry, key: str, row: RowRecord, scoring: Scoring, tally: Tally
) -> _Update | None:
    with database.read() as connection:
        stored = connection.execute(sa.select(EPISODES).where(EPISODES.c.key == key)).one()
        level = connection.execute(sa.select(LEVELS).where(LEVELS.c.key == stored.level_key)).one()
        answered = sa.select(CALLS).where(CALLS.c.episode_key == key, CALLS.c.failure.is_(None))
        records = connection.execute(answered.order_by(CALLS.c.turn, CALLS.c.attempt)).all()
    calls: dict[int, list[Call]] = {}
    for record in records:
        calls.setdefault(record.turn, []).append(as_call(record._asdict()))
    try:
        episode = replay(scoring.game, LevelRecord(**level._asdict()), row, stored.turns, calls)
        if records and not _shows_the_same(
            scoring, episode, stored_prompt(row.prompt, registry), records
        ):
            raise RulesChanged(level.name)
        if episode.outcome == UNFINISHED:
            raise ValueError(f"stored as {stored.outcome}, but its answers no longer end the level")
        cost = stored.metrics.get("cost")  # at the prices of its day
        metrics = scoring.metrics(episode, cost=cost, anchor=row.kind == ANCHOR)
        return _update(stored, episode.outcome, metrics, scoring.turns(episode.turns))
    except RulesChanged:
        raise
    except Exception as problem:
        tally.failures.append(f"{level.name}[{row.model}/{row.condition}]: {problem}")
        return None


def _shows_the_same(
    scoring: Scoring, episode: Episode[Any], prompt: Prompt, calls: Sequence[Any]
) -> bool:
    """Whether each replayed state still gives the prompt that the model answered."""
    shown = {call.turn: call.messages for call in calls if call.attempt == 1}
    return all(
        shown[turn.number]
        == [message_data(one) for one in prompt.messages(scoring.game.view(turn.before))]
        for turn in episode.turns
        if turn.number in shown
    )


def _update(
    stored: Any, outcome: str, metrics: dict[str, Any], turns: Sequence[dict[str, Any]]
) -> _Update:
    """What a scorer that is no longer installed once gave is kept."""
    changes = _differences("metric", stored.metrics, metrics)
    for turn, old in zip(turns, stored.turns, strict=False):
        changes |= _differences("turn metric", old["metrics"], turn["metrics"])
        turn["metrics"] = old["metrics"] | turn["metrics"]
    if outcome != stored.outcome:
        changes.add(f"outcome {stored.outcome} became {outcome}")
    values = {"outcome": outcome, "metrics": stored.metrics | metrics, "turns": turns}
    return _Update(stored.key, changes, values)


def _differences(kind: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> set[str]:
    return {
        f"{kind} {name} {'changed' if name in old else 'added'}"
        for name, value in new.items()
        if name not in old or old[name] != value
    }
