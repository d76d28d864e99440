"""Applies a corrected `price` in the config to the calls that are stored."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from puzzlebench.play.scoring import known_sum
from puzzlebench.results.figures import NOT_AVAILABLE, format_usd
from puzzlebench.store.curating import rows_in_use
from puzzlebench.store.database import Database
from puzzlebench.store.journal import USAGE_COLUMNS, as_usage
from puzzlebench.store.schema import CALLS, EPISODES, ROWS
from puzzlebench.study.config import Config
from puzzlebench.study.models import ModelConfig
from puzzlebench.study.pricing import Charge, charge
from puzzlebench.study.text import counted

_SET_COST = sa.update(CALLS).where(CALLS.c.key == sa.bindparam("call"))


@dataclass
class _Change:
    """The calls of one row whose price changes, with their total cost before and after."""

    calls: int = 0
    before: float | None = None
    after: float = 0

    def add(self, before: float | None, after: float) -> None:
        self.calls += 1
        self.after += after
        if before is not None:
            self.before = (self.before or 0) + before


def reprice(database: Database, config: Config) -> Iterator[str]:
    """Reprices each row in one transaction, and yields a line for each row that it affects."""
    with database.read() as connection:
        rows = connection.execute(
            sa.select(ROWS).order_by(*ROWS.c["game", "model", "created"])
        ).all()
    for row in rows:
        model = config.models.get(row.model)
        if model is None or (model.provider.name, model.model.id) != (row.provider, row.model_id):
            continue
        if outcome := _reprice_row(database, row, model):
            yield f"{row.model}/{row.condition} ({row.game}): {outcome}"


def _reprice_row(database: Database, row: Any, model: ModelConfig) -> str | None:
    if model.kind == "local":
        return None
    change = _Change()
    with database.write() as connection:
        # A run adds up its episodes' costs as it goes, and would store the old sums.
        in_use = rows_in_use(database, connection).get(row.key)
        for key, calls in _calls_by_episode(connection, row.key):
            charges = {call.key: new for call in calls if (new := _corrected(call, model))}
            if charges and in_use:
                return f"its price is left as stored, since {in_use}"
            if charges:
                _apply(connection, key, calls, charges, change)
        if change.calls and model.kind == "paid":
            connection.execute(sa.update(ROWS).where(ROWS.c.key == row.key).values(kind="paid"))
    if not change.calls:
        return None
    before = NOT_AVAILABLE if change.before is None else format_usd(change.before)
    after = format_usd(change.after) + (" of mock money" if model.kind == "mock" else "")
    return f"{counted(change.calls, 'call')} repriced, from {before} to {after}"


def _calls_by_episode(connection: sa.Connection, row_key: str) -> Iterator[tuple[str, list[Any]]]:
    columns = CALLS.c[
        ("key", "episode_key", "failure", "cost", "price", "batch_key", *USAGE_COLUMNS)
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
    """The call's new charge, if it changes. A list price stays what it was on the day."""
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
    for call_key, new in charges.items():
        change.add(costs[call_key], new.cost)
        costs[call_key] = new.cost
        connection.execute(_SET_COST, {"call": call_key, "cost": new.cost, "price": new.price})
    this = (EPISODES.c.key == key) & (EPISODES.c.status == "done")
    metrics = connection.scalar(sa.select(EPISODES.c.metrics).where(this))
    if metrics is not None:
        # As in a run: unknown if an answered call's cost is, but not for want of a failed one's.
        cost = known_sum(costs[c.key] or 0 if c.failure else costs[c.key] for c in calls)
        values = {"metrics": metrics | {"cost": cost}, "updated": time.time()}
        connection.execute(sa.update(EPISODES).where(this).values(values))
