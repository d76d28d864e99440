"""`rescore`: recomputes metrics from the stored answers, and costs from the config's prices."""

import shlex
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from puzzlebench.api import Episode, Prompt
from puzzlebench.curate.recorded import Recorded, read_episodes, why_not_replayable
from puzzlebench.curate.reopen import misread
from puzzlebench.curate.rows import rows_in_use
from puzzlebench.play.loop import Question
from puzzlebench.play.replay import UNFINISHED
from puzzlebench.play.scoring import Scoring, known_sum
from puzzlebench.results.figures import NOT_AVAILABLE, format_usd
from puzzlebench.results.load import load_rows
from puzzlebench.results.records import Row
from puzzlebench.store.database import Database
from puzzlebench.store.episodes import PLAYED_TWICE, USAGE_COLUMNS, as_usage
from puzzlebench.store.rows import record_game
from puzzlebench.store.schema import CALLS, EPISODES, ROWS
from puzzlebench.store.spending import Sums, add_to_account
from puzzlebench.study.conditions import stored_prompt
from puzzlebench.study.config import Config
from puzzlebench.study.identity import stored_messages
from puzzlebench.study.models import ModelConfig
from puzzlebench.study.plugins import Registry
from puzzlebench.study.pricing import Charge, charge
from puzzlebench.study.text import counted, with_progress

_UPDATES_AT_ONCE = 500
_SET_COST = sa.update(CALLS).where(CALLS.c.key == sa.bindparam("call"))
_PRICED_BY_CONFIG = (
    sa.select(EPISODES.c.row_key)
    .join_from(CALLS, EPISODES)
    .where(CALLS.c.price["source"].as_string() == "config")
    .distinct()
)
_SET_RESULT = sa.update(EPISODES).where(
    EPISODES.c.key == sa.bindparam("episode"), EPISODES.c.status == "done"
)


class RulesChanged(Exception):
    """The named level is no longer shown as it was when it was played."""


@dataclass
class Tally:
    """What rescoring did."""

    replayed: int = 0
    changed: int = 0
    changes: Counter[str] = field(default_factory=Counter)
    passed_over: Counter[str] = field(default_factory=Counter)
    misread: Counter[Row] = field(default_factory=Counter)  # replies
    failures: list[str] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        yield f"{counted(self.replayed, 'episode')} replayed, {self.changed} changed"
        for change, count in sorted(self.changes.items()):
            yield f"  {change} in {counted(count, 'episode')}"
        for why, count in self.passed_over.items():
            yield f"{counted(count, 'episode')} left as stored: {why}"
        yield from self._reading_lines()
        for failure in self.failures:
            yield f"FAILED {failure}"

    def _reading_lines(self) -> Iterator[str]:
        total = self.misread.total()
        replies = "1 stored reply" if total == 1 else f"{total} stored replies"
        yield f"today's reader would read {replies} differently"
        rows = sorted(self.misread, key=lambda row: (row.game, row.label))
        for row in rows:
            yield f"  {self.misread[row]} in {row.game} {row.label}, row {row.short_key}"
        if rows:
            command = shlex.join(["puzzlebench", "reopen", *(row.short_key for row in rows)])
            yield f"Their stored answers stand. To play on from those replies: {command}"


@dataclass(frozen=True)
class _Update:
    key: str
    changes: set[str]
    values: Mapping[str, Any]


def rescore_episodes(
    database: Database, registry: Registry, say: Callable[[str], None] = lambda _: None
) -> Tally:
    """Replay every finished episode, and store what has changed. `say` is told of progress."""
    with database.read() as connection:
        rows = load_rows(connection)
        # By level, so that a game can reuse what it worked out about one.
        finished = connection.execute(
            sa.select(EPISODES.c.key, EPISODES.c.row_key)
            .where(EPISODES.c.status == "done")
            .order_by(EPISODES.c.level_key)
        ).all()
    tally = Tally()
    by_game: dict[str, dict[str, Row]] = {}
    for key, row_key in finished:
        row = rows[row_key]
        if why := why_not_replayable(row, registry):
            tally.passed_over[why] += 1
        else:
            by_game.setdefault(row.game, {})[key] = row
    for name, episodes in by_game.items():
        try:
            _GameRescorer(database, registry, name, tally).rescore(episodes, say)
        except RulesChanged as level:
            tally.failures.append(
                f"{name}: its rules or view have changed since {level} was played, so none of its "
                "episodes is rescored; raise the game's `version`"
            )
    return tally


class _GameRescorer:
    def __init__(self, database: Database, registry: Registry, game: str, tally: Tally) -> None:
        self._database, self._registry, self._tally = database, registry, tally
        self._game = registry.games[game]
        self._scoring = Scoring(self._game, registry.scorers_for(game))
        self._prompts: dict[Row, Prompt] = {}
        self._misread: Counter[Row] = Counter()

    def rescore(self, episodes: Mapping[str, Row], say: Callable[[str], None]) -> None:
        # Nothing is written until every episode is known to have been played under these rules.
        with self._database.read() as connection:
            recorded = read_episodes(connection, list(episodes))
            watched = with_progress(recorded, len(episodes), f"episodes of {self._game.name}", say)
            found = (self._update(one, episodes[one.episode.key]) for one in watched)
            updates = [update for update in found if update and update.changes]
        record_game(self._database, self._scoring.description())
        for start in range(0, len(updates), _UPDATES_AT_ONCE):
            with self._database.write(durable=False) as connection:
                some = updates[start : start + _UPDATES_AT_ONCE]
                now = time.time()
                values = [{"episode": one.key, "updated": now, **one.values} for one in some]
                connection.execute(_SET_RESULT, values)
        for update in updates:
            self._tally.changes.update(f"{self._game.name}: {change}" for change in update.changes)
        self._tally.replayed += len(episodes)
        self._tally.changed += len(updates)
        self._tally.misread += self._misread

    def _update(self, recorded: Recorded, row: Row) -> _Update | None:
        stored = recorded.episode
        try:
            episode = self._replayed(recorded, row)
            if episode.outcome == UNFINISHED:
                raise ValueError(
                    f"stored as {stored.outcome}, but its answers no longer end the level"
                )
            self._misread[row] += sum(1 for _ in misread(self._game, episode, row))
            cost = stored.metrics.get("cost")  # which only repricing changes
            metrics = self._scoring.metrics(
                episode, cost=cost, anchor=row.is_anchor or row.is_person
            )
            return _difference(stored, episode.outcome, metrics, self._scoring.turns(episode.turns))
        except RulesChanged:
            raise
        except Exception as problem:
            self._tally.failures.append(f"{recorded.name}: {problem}")
            return None

    def _replayed(self, recorded: Recorded, row: Row) -> Episode[Any]:
        """Replay it, and check that each turn still begins with the messages that were answered."""
        if not (row.prompt and recorded.answered):
            return recorded.replayed(self._game)
        if row not in self._prompts:
            self._prompts[row] = stored_prompt(row.prompt, self._registry)
        first_calls = {call.turn: call for call in recorded.answered if call.attempt == 1}

        def check(question: Question) -> None:
            call = first_calls.pop(question.turn, None)
            if call and call.messages != stored_messages(question):
                raise RulesChanged(recorded.level.name)

        return recorded.replayed(self._game, self._prompts[row], check)


def _difference(
    stored: Any, outcome: str, metrics: dict[str, Any], turns: Sequence[dict[str, Any]]
) -> _Update:
    """Describe what changed. Metrics of a scorer that is no longer installed are kept."""
    changes = _changed_metrics("metric", stored.metrics, metrics)
    for turn, old in zip(turns, stored.turns, strict=False):
        changes |= _changed_metrics("turn metric", old["metrics"], turn["metrics"])
        turn["metrics"] = old["metrics"] | turn["metrics"]
    if outcome != stored.outcome:
        changes.add(f"outcome {stored.outcome} became {outcome}")
    values = {"outcome": outcome, "metrics": stored.metrics | metrics, "turns": turns}
    return _Update(stored.key, changes, values)


def _changed_metrics(kind: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> set[str]:
    return {
        f"{kind} {name} {'changed' if name in old else 'added'}"
        for name, value in new.items()
        if name not in old or old[name] != value
    }


@dataclass
class _Change:
    """The calls of one row whose price changes, with their total cost before and after."""

    calls: int = 0
    before: float | None = None
    after: float = 0
    by_run: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))  # the rise

    def add(self, run_key: str, before: float | None, after: float) -> None:
        self.by_run[run_key] += after - (before or 0)
        self.calls += 1
        self.after += after
        if before is not None:
            self.before = (self.before or 0) + before


def reprice(database: Database, config: Config) -> Iterator[str]:
    """Reprice each row in one transaction, and yield a line for each row that it affects."""
    with database.read() as connection:
        rows = connection.execute(
            sa.select(ROWS).order_by(*ROWS.c["game", "model", "created"])
        ).all()
        priced_by_config = set(connection.scalars(_PRICED_BY_CONFIG))
    for row in rows:
        model = config.models.get(row.model)
        if model is None or (model.provider.name, model.model.id) != (row.provider, row.model_id):
            continue
        if model.price is None and row.key not in priced_by_config:
            continue
        if outcome := _reprice_row(database, row, model):
            yield f"{row.model}/{row.condition} ({row.game}): {outcome}"


def _reprice_row(database: Database, row: Any, model: ModelConfig) -> str | None:
    if model.kind == "local":
        return None
    change = _Change()
    with database.write() as connection:
        for key, calls in _calls_by_episode(connection, row.key):
            charges = {call.key: new for call in calls if (new := _corrected(call, model))}
            if not charges:
                continue
            # A run adds up its episodes' costs as it goes, and would store the old sums.
            if not change.calls and (in_use := rows_in_use(database, connection).get(row.key)):
                return f"its price is left as stored, since {in_use}"
            _apply(connection, key, calls, charges, change)
        if change.calls and model.kind == "paid":
            connection.execute(sa.update(ROWS).where(ROWS.c.key == row.key).values(kind="paid"))
            for run_key, more in change.by_run.items():
                add_to_account(connection, run_key, row.key, model.kind, Sums(spent=more))
    if not change.calls:
        return None
    before = NOT_AVAILABLE if change.before is None else format_usd(change.before)
    after = format_usd(change.after) + (" of mock money" if model.kind == "mock" else "")
    return f"{counted(change.calls, 'call')} repriced, from {before} to {after}"


def _calls_by_episode(connection: sa.Connection, row_key: str) -> Iterator[tuple[str, list[Any]]]:
    columns = CALLS.c[
        ("key", "episode_key", "run_key", "failure", "cost", "price", "batch_key", *USAGE_COLUMNS)
    ]
    query = (
        sa.select(*columns)
        .join_from(CALLS, EPISODES)
        .where(EPISODES.c.row_key == row_key)
        .order_by(*CALLS.c["episode_key", "turn", "attempt"])
    )
    with connection.execute(query.execution_options(yield_per=500)) as found:
        for key, calls in groupby(found, lambda call: call.episode_key):
            yield key, list(calls)


def _corrected(call: Any, model: ModelConfig) -> Charge | None:
    """Return the call's new charge, if it changes. A list price stays as it was on the day."""
    if model.price is None and call.price.get("source") != "config":
        return None
    new = charge(model, as_usage(call._mapping), batch=call.batch_key is not None)
    return new if new and (new.cost, new.price) != (call.cost, call.price) else None


def _apply(
    connection: sa.Connection,
    key: str,
    calls: Sequence[Any],
    charges: dict[str, Charge],
    change: _Change,
) -> None:
    costs = {call.key: call.cost for call in calls}
    runs = {call.key: call.run_key for call in calls}
    for call_key, new in charges.items():
        change.add(runs[call_key], costs[call_key], new.cost)
        costs[call_key] = new.cost
        connection.execute(_SET_COST, {"call": call_key, "cost": new.cost, "price": new.price})
    this = (EPISODES.c.key == key) & (EPISODES.c.status == "done")
    metrics = connection.scalar(sa.select(EPISODES.c.metrics).where(this))
    if metrics is not None:
        # As in a run: unknown if an answered call's cost is, but not for want of a failed one's.
        own = (call for call in calls if call.failure != PLAYED_TWICE)
        cost = known_sum(costs[c.key] or 0 if c.failure else costs[c.key] for c in own)
        values = {"metrics": metrics | {"cost": cost}, "updated": time.time()}
        connection.execute(sa.update(EPISODES).where(this).values(values))
