"""Stores a run's own record, its games and its rows, and looks up what is finished already."""

import platform
import time
import unicodedata
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter

import sqlalchemy as sa

from puzzlebench.store.database import Database
from puzzlebench.store.schema import (
    CALLS,
    EPISODES,
    GAMES,
    LEVELS,
    ROWS,
    RUNS,
    GameRecord,
    RowRecord,
)
from puzzlebench.study.identity import ROW_IDENTITY, Fields, is_same_row, may_have_older_key

# The names and the keys of the levels finished, by row key, tier and repeat.
Finished = dict[tuple[str, str, int], set[str]]

_NO_SERIES: Fields = {"step": None, "series": None}


def record_run(
    database: Database,
    key: str,
    versions: Fields,
    to_play: int,
    max_cost: float | None,
    planned: list[Fields] | None = None,
) -> None:
    values = {"versions": versions, "to_play": to_play, "max_cost": max_cost, "planned": planned}
    with database.write() as connection:
        connection.execute(sa.insert(RUNS).values(key=key, started=time.time(), **values))


def record_run_without_calls(database: Database, packages: Mapping[str, str]) -> str:
    """Store a run that asks no model, such as a person's, and return its key."""
    key = uuid.uuid4().hex
    versions = {"python": platform.python_version(), "packages": packages, "models": {}}
    record_run(database, key, versions, to_play=0, max_cost=None)
    return key


def correct_plans(database: Database, finished: Fields) -> None:
    """Lower the counts of cases that runs planned, where some turned out to be the same case.

    `finished` is a part of a run's `planned`, all of whose cases now have a result.
    """
    place = finished["row"], finished["tier"]
    begun = sa.select(sa.func.count()).select_from(EPISODES.join(LEVELS))
    begun = begun.where(EPISODES.c.row_key == place[0], LEVELS.c.tier == place[1])
    with database.write(durable=False) as connection:
        count = connection.execute(begun).scalar_one()
        if count >= finished["cases"]:
            return
        for key, planned in connection.execute(sa.select(RUNS.c.key, RUNS.c.planned)).all():
            for part in planned or ():
                is_too_many = count < part["cases"] <= finished["cases"]
                if (part["row"], part["tier"]) == place and is_too_many:
                    part["cases"] = count
                    this = sa.update(RUNS).where(RUNS.c.key == key)
                    connection.execute(this.values(planned=planned))


def record_game(database: Database, game: Fields) -> None:
    """Store or update a game's description.

    The columns of a scorer that is no longer loaded are kept, as its stored metrics are. They stop
    ranking the rows, since new episodes have no value for them.
    """
    this = GAMES.c.name == game["name"]
    names = {column["name"] for column in game["columns"]}
    with database.write() as connection:
        connection.execute(database.insert_if_new(GameRecord), game)
        stored = connection.execute(sa.select(GAMES.c["columns"]).where(this)).scalar_one()
        # A `score` has no metric of its own to keep, and would rank the whole game.
        retired = [one for one in stored if one["name"] not in names and one["kind"] != "score"]
        columns = [*game["columns"], *map(_retired, retired)]
        connection.execute(sa.update(GAMES).where(this).values({**game, "columns": columns}))


def _retired(column: Fields) -> Fields:
    return column if column["role"] == "confidence" else column | {"role": None}


def stored_row(database: Database, row: Fields) -> Fields:
    """Return the row, with the key that an earlier release stored it under if there is one.

    That release could store one row under several keys. The one with the most calls is used.
    """
    if not may_have_older_key(row):
        return row
    namesakes = sa.select(ROWS).where(
        *(ROWS.c[n] == row[n] for n in ("game", "model", "condition"))
    )
    with database.read() as connection:
        stored = connection.execute(namesakes.order_by(ROWS.c.created, ROWS.c.key)).mappings()
        keys = [other["key"] for other in stored if is_same_row(row, dict(other))]
        key = max(keys, key=lambda key: _work_done(connection, key), default=row["key"])
    return row | {"key": key}


def _work_done(connection: sa.Connection, row_key: str) -> tuple[int, int]:
    counts = sa.select(sa.func.count(CALLS.c.key), sa.func.count(EPISODES.c.key))
    joined = EPISODES.outerjoin(
        CALLS, CALLS.c.failure.is_(None) & (CALLS.c.episode_key == EPISODES.c.key)
    )
    calls, episodes = connection.execute(
        counts.select_from(joined).where(EPISODES.c.row_key == row_key)
    ).one()
    return calls, episodes


def record_rows(database: Database, rows: Collection[Fields]) -> list[str]:
    """Store the rows. Return a line on each that is hidden, or a new version of a stored one."""
    if not rows:
        return []
    with database.write() as connection:
        stored = [dict(row) for row in connection.execute(sa.select(ROWS)).mappings()]
        # In one order for every run, so that two cannot deadlock.
        ordered = [_NO_SERIES | row for row in sorted(rows, key=itemgetter("key"))]
        connection.execute(database.insert_if_new(RowRecord), ordered)
        _refresh_labels(connection, ordered, stored)
        _refresh_older_rows(connection, {row["key"]: row for row in rows}, stored)
    known = {row["key"] for row in stored}
    current = {row["key"] for row in rows}
    left_behind = [row for row in stored if row["key"] not in current]
    changes = (
        _change(row, left_behind) for row in rows if row["key"] not in known and row["prompt"]
    )
    hidden = [hidden_notice(row) for row in stored if row["hidden"] and row["key"] in current]
    return list(dict.fromkeys(filter(None, [*changes, *hidden, *_look_alike_sets(rows, stored)])))


def _look_alike_sets(rows: Iterable[Fields], stored: Iterable[Fields]) -> Iterator[str]:
    """Warn of a new `set` whose name looks like a stored one, without showing either."""

    def names(of: Iterable[Fields]) -> set[str]:
        return {name for row in of if isinstance(name := row["rules"].get("set"), str)}

    known = names(stored)
    if set(map(_as_it_looks, names(rows) - known)) & set(map(_as_it_looks, known)):
        yield (
            "this run's `set` differs from one in the database only in its spaces, dashes, case "
            "or accents, so it has other levels and starts new rows; if that is not meant, stop "
            "and copy the earlier name exactly"
        )


def _as_it_looks(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def hidden_notice(row: Fields) -> str:
    return (
        f"{row['model']}/{row['condition']} ({row['game']}) is hidden, so no table or export shows "
        f"its results or their cost; to show it: puzzlebench unhide {row['key'][:8]}"
    )


def _refresh_labels(
    connection: sa.Connection, rows: Sequence[Fields], stored: Sequence[Fields]
) -> None:
    """Update what is not in a row's key, and so may have changed since it was stored."""
    before = {row["key"]: row for row in stored}
    for row in rows:
        labels = {name: row[name] for name in _NO_SERIES}
        if row["kind"] == "paid":  # a model that is given a price shows its spending from then on
            labels["kind"] = "paid"
        old = before.get(row["key"], row)
        if any(old[name] != value for name, value in labels.items()):
            connection.execute(sa.update(ROWS).where(ROWS.c.key == row["key"]), labels)


def _refresh_older_rows(
    connection: sa.Connection, rows: Mapping[str, Fields], stored: Sequence[Fields]
) -> None:
    """Rewrite the rows that `stored_row` found, with their sets sorted and their tokens struck out.

    Rows that had the same rules get the sorted ones too, so that they are still ranked together.
    """
    for old in stored:
        row = rows.get(old["key"])
        if row is None or not may_have_older_key(row):
            continue
        this = sa.update(ROWS).where(ROWS.c.key == old["key"])
        connection.execute(this.values(options=row["options"]))
        peers = [one["key"] for one in stored if one["rules"] == old["rules"] != row["rules"]]
        alike = sa.update(ROWS).where(ROWS.c.key.in_(peers), ROWS.c.game == row["game"])
        connection.execute(alike.values(rules=row["rules"]))


def _change(row: Fields, stored: Iterable[Fields]) -> str | None:
    differences = [
        [word for name, word in ROW_IDENTITY.items() if old[name] != row[name]]
        for old in stored
        if all(old[name] == row[name] for name in ("game", "model", "condition"))
    ]
    if not differences:
        return None
    fewest = min(differences, key=len)
    return (
        f"{row['model']}/{row['condition']} starts a new {row['game']} row, apart from its "
        f"earlier results. What differs: {', '.join(fewest)}"
    )


def last_request(database: Database, provider: str, model: str) -> Fields:
    """Return what was sent with a model's latest answered call, or nothing if it has made none."""
    query = (
        sa.select(CALLS.c.sent)
        .select_from(CALLS.join(EPISODES).join(ROWS))
        .where(ROWS.c.provider == provider, ROWS.c.model == model, CALLS.c.failure.is_(None))
        .order_by(CALLS.c.started.desc())
        .limit(1)
    )
    with database.read() as connection:
        return connection.scalar(query) or {}


def finished_levels(database: Database, row_keys: Collection[str]) -> Finished:
    query = (
        sa.select(EPISODES.c.row_key, LEVELS.c.tier, EPISODES.c.repeat, LEVELS.c.name, LEVELS.c.key)
        .join(LEVELS)
        .where(EPISODES.c.row_key.in_(row_keys), EPISODES.c.status == "done")
    )
    finished: Finished = {}
    with database.read() as connection:
        for row_key, tier, repeat, *name_and_key in connection.execute(query):
            finished.setdefault((row_key, tier, repeat), set()).update(name_and_key)
    return finished


def answered_calls(
    database: Database, row_keys: Collection[str]
) -> Sequence[tuple[str, str | None, str, int]]:
    """Count these rows' answered calls, by row, served model and stop reason."""
    kind = (EPISODES.c.row_key, CALLS.c.served_model, CALLS.c.stop_reason)
    query = (
        sa.select(*kind, sa.func.count())
        .select_from(EPISODES.join(CALLS))
        .where(EPISODES.c.row_key.in_(row_keys), CALLS.c.failure.is_(None))
        .group_by(*kind)
    )
    with database.read() as connection:
        return [
            (row, served, stop, count) for row, served, stop, count in connection.execute(query)
        ]
