"""What a run writes and looks up before it plays: itself, its games and its rows."""

import time
from collections.abc import Collection, Iterable

import sqlalchemy as sa

from puzzlebench.store.database import Database
from puzzlebench.store.journal import EPISODES
from puzzlebench.store.schema import GameRecord, LevelRecord, RowRecord, table
from puzzlebench.store.spending import RUNS
from puzzlebench.study.identity import ROW_IDENTITY, Fields

GAMES, ROWS, LEVELS = table(GameRecord), table(RowRecord), table(LevelRecord)

# The names and the keys of the levels finished, by row key, tier and repeat.
Finished = dict[tuple[str, str, int], set[str]]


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


def record_game(database: Database, game: Fields) -> None:
    """Columns of a scorer that is not loaded now stay, as its stored metrics do."""
    this = GAMES.c.name == game["name"]
    names = {column["name"] for column in game["columns"]}
    with database.write() as connection:
        connection.execute(database.insert_if_new(GameRecord), game)
        stored = connection.execute(sa.select(GAMES.c["columns"]).where(this)).scalar_one()
        columns = [*game["columns"], *(column for column in stored if column["name"] not in names)]
        connection.execute(sa.update(GAMES).where(this).values({**game, "columns": columns}))


def record_rows(database: Database, rows: Collection[Fields]) -> list[str]:
    """Store the rows, and say which are new versions of a row that is already there."""
    if not rows:
        return []
    with database.write() as connection:
        stored = [dict(row) for row in connection.execute(sa.select(ROWS)).mappings()]
        # In one order for every run, so that two cannot deadlock.
        ordered = sorted(rows, key=lambda row: row["key"])
        connection.execute(database.insert_if_new(RowRecord), ordered)
        # A model that is given a price keeps its row, and its spending must show from then on.
        for row in ordered:
            if row["kind"] == "paid":
                connection.execute(
                    sa.update(ROWS).where(ROWS.c.key == row["key"]), {"kind": "paid"}
                )
    known = {row["key"] for row in stored}
    current = {row["key"] for row in rows}
    left_behind = [row for row in stored if row["key"] not in current]
    changes = (
        _change(row, left_behind) for row in rows if row["key"] not in known and row["prompt"]
    )
    return list(dict.fromkeys(filter(None, changes)))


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
