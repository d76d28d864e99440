"""Lists, hides and deletes rows, and tells which rows a run or a batch is still using."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from puzzlebench.api import UserError
from puzzlebench.play.scripted import ANCHOR
from puzzlebench.results.figures import format_usd
from puzzlebench.results.load import load_levels, load_rows
from puzzlebench.results.records import Row, find_rows
from puzzlebench.store.database import Database
from puzzlebench.store.leases import live_workers
from puzzlebench.store.schema import BATCHES, CALLS, EPISODES, LEVELS, ROWS, RUNS
from puzzlebench.study.text import counted, natural

_MONEY = {"mock": " of mock money", "subscription": " at list price"}
_PLAYING = "a run is playing it; wait for the run to end, or stop it"
_BATCHED = "it has a batch out, which any run collects once it has been answered"


@dataclass(frozen=True)
class Contents:
    """How much is stored under a row."""

    episodes: int = 0
    calls: int = 0
    usd: float | None = None  # None if no call has a cost

    def line(self, row: Row) -> str:
        parts = [counted(self.episodes, "episode"), counted(self.calls, "call")]
        if self.usd is not None:
            parts.append(format_usd(self.usd) + _MONEY.get(row.kind, ""))
        return f"{_title(row)}: {', '.join(parts)}"


def sorted_rows(database: Database, game: str | None = None) -> list[Row]:
    with database.read() as connection:
        rows = list(load_rows(connection).values())
    games = sorted({row.game for row in rows})
    if game is not None and game not in games:
        raise UserError(f'no results for the game "{game}"; choose from: {", ".join(games)}')
    rows = [row for row in rows if game in (None, row.game)]
    return sorted(rows, key=lambda row: (row.game, row.is_anchor, natural(row.name), row.created))


def named_rows(names: Sequence[str], rows: Sequence[Row], every: bool) -> list[Row]:
    return list(dict.fromkeys(row for name in names for row in find_rows(name, rows, every=every)))


def row_contents(database: Database, rows: Sequence[Row]) -> dict[Row, Contents]:
    with database.read() as connection:
        found = _contents(connection, [row.key for row in rows])
    return {row: found[row.key] for row in rows}


def total_contents(contents: Mapping[Row, Contents]) -> str:
    calls = counted(sum(own.calls for own in contents.values()), "call")
    paid = sum(own.usd or 0 for row, own in contents.items() if row.kind == "paid")
    return f"{counted(len(contents), 'row')} with {calls} ({format_usd(paid)} paid)"


def _title(row: Row) -> str:
    return f"{row.short_key}  {row.game}  {row.label}"


def _contents(connection: sa.Connection, row_keys: Collection[str]) -> dict[str, Contents]:
    query = (
        sa.select(
            EPISODES.c.row_key,
            sa.func.count(EPISODES.c.key.distinct()),
            sa.func.count(CALLS.c.key),
            sa.func.sum(CALLS.c.cost),
        )
        .select_from(EPISODES.outerjoin(CALLS))
        .where(EPISODES.c.row_key.in_(row_keys))
        .group_by(EPISODES.c.row_key)
    )
    found = {key: Contents(*sums) for key, *sums in connection.execute(query)}
    return {key: found.get(key, Contents()) for key in row_keys}


def set_hidden(database: Database, rows: Sequence[Row], hidden: bool) -> list[str]:
    """Hide the rows, or show them again, and return a line on each."""
    these = ROWS.c.key.in_([row.key for row in rows])
    with database.write() as connection:
        connection.execute(sa.update(ROWS).where(these).values(hidden=hidden))
    state = "hidden" if hidden else "shown"
    return [
        f"{_title(row)}: {'already' if row.hidden == hidden else 'now'} {state}" for row in rows
    ]


def drop_rows(database: Database, contents: Mapping[Row, Contents]) -> None:
    """Delete rows, with their episodes and calls, in one transaction.

    `contents` is what the user was told that each row holds. If one holds more now, nothing goes.
    """
    agreed = {row.key: own for row, own in contents.items()}
    with database.write() as connection:
        lock_idle_rows(database, connection, agreed)
        for key, now in _contents(connection, agreed).items():
            if (now.episodes, now.calls) != (agreed[key].episodes, agreed[key].calls):
                raise UserError("a row changed while you were asked, so nothing was deleted")
        theirs = EPISODES.c.row_key.in_(agreed)
        _conceal_levels(connection, [row.key for row in contents if row.salt])
        episodes = sa.select(EPISODES.c.key).where(theirs)
        connection.execute(sa.delete(CALLS).where(CALLS.c.episode_key.in_(episodes)))
        connection.execute(sa.delete(EPISODES).where(theirs))
        connection.execute(sa.delete(ROWS).where(ROWS.c.key.in_(agreed)))
        unused = sa.select(LEVELS.c.key).correlate(None).except_(sa.select(EPISODES.c.level_key))
        connection.execute(sa.delete(LEVELS).where(LEVELS.c.key.in_(unused)))
        _forget_plans(connection, agreed)


def _conceal_levels(connection: sa.Connection, private_rows: Collection[str]) -> None:
    """Store these rows' levels as public rows show them.

    Another row may keep one of the levels, and only these rows tell what there is to conceal.
    """
    played = sa.select(EPISODES.c.level_key).where(EPISODES.c.row_key.in_(private_rows))
    if keys := connection.scalars(played.distinct()).all():
        shown = load_levels(connection, load_rows(connection))
        levels = [shown["", key] for key in keys]
        connection.execute(
            sa.update(LEVELS).where(LEVELS.c.key == sa.bindparam("level")),
            [
                {"level": one.key, "position": one.position, "name": one.name, "title": one.title}
                for one in levels
            ],
        )


def _forget_plans(connection: sa.Connection, row_keys: Collection[str]) -> None:
    """Take the rows out of every run's plan.

    A row that is played again must not be judged unfinished by what its old runs selected.
    """
    for key in connection.scalars(sa.select(RUNS.c.key)).all():
        this = RUNS.c.key == key
        planned = connection.scalar(sa.select(RUNS.c.planned).where(this)) or []
        kept = [plan for plan in planned if plan["row"] not in row_keys]
        if kept != planned:
            connection.execute(sa.update(RUNS).where(this).values(planned=kept))


def lock_idle_rows(
    database: Database, connection: sa.Connection, row_keys: Collection[str]
) -> None:
    """Keep runs from adding episodes to the rows until the transaction ends.

    Raises a UserError if one of the rows is in use already.
    """
    these = sa.select(ROWS.c.key).where(ROWS.c.key.in_(row_keys))
    connection.execute(these.order_by(ROWS.c.key).with_for_update())
    refuse_rows_in_use(database, connection, row_keys)


def refuse_rows_in_use(
    database: Database, connection: sa.Connection, row_keys: Collection[str]
) -> None:
    for key, why in rows_in_use(database, connection).items():
        if key in row_keys:
            row = connection.execute(sa.select(ROWS).where(ROWS.c.key == key)).one()
            name = f"{row.model}/{row.condition} ({row.game})"
            raise UserError(f"{name} is in use in {database.name}: {why}")


def rows_in_use(database: Database, connection: sa.Connection) -> dict[str, str]:
    """Return the keys of the rows that may still gain calls or episodes, each with the reason."""
    runs = {worker.run_key for worker in live_workers(connection)}
    plans = connection.scalars(sa.select(RUNS.c.planned).where(RUNS.c.key.in_(runs)))
    played = {plan["row"] for planned in plans for plan in planned or ()}
    claimed = sa.select(EPISODES.c.row_key).where(EPISODES.c.run_key.in_(runs))
    played.update(connection.scalars(claimed.distinct()))
    # A run also plays the anchors of every level that it gives a model.
    games = sa.select(ROWS.c.game).where(ROWS.c.key.in_(played)).correlate(None)
    anchors = sa.select(ROWS.c.key).where(ROWS.c.kind == ANCHOR, ROWS.c.game.in_(games))
    batched = dict.fromkeys(connection.scalars(sa.select(BATCHES.c.row_key)), _BATCHED)
    return batched | dict.fromkeys([*sorted(played), *connection.scalars(anchors)], _PLAYING)
