"""Reading the store. Never reads a level's data, an episode's turns or a call's texts."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from sqlalchemy import Connection, Select, select

from puzzlebench.api import Column
from puzzlebench.results.grouping import grouped
from puzzlebench.results.labels import labelled
from puzzlebench.results.records import Probe, Row, StoredEpisode, StoredLevel
from puzzlebench.results.spending import Spending, load_spending
from puzzlebench.results.standings import GameResults
from puzzlebench.results.tables import tier_table
from puzzlebench.store import schema

# Pairs of a row's key and a tier.
Selection = Collection[tuple[str, str]]
Value = TypeVar("Value", Row, StoredLevel, Probe)


@dataclass(frozen=True, kw_only=True, eq=False)
class Results:
    games: Sequence[GameResults]  # those with a finished episode, by name
    rows: Mapping[str, Row]  # by key
    unfinished: Sequence[StoredEpisode]  # aborted or running: in no figure
    spending: Spending
    probes: Sequence[Probe]  # the latest of each model, weights and endpoint


def load_results(connection: Connection, row_keys: Collection[str] | None = None) -> Results:
    """Everything, or only the given rows and the anchors that go with them."""
    rows = load_rows(connection)
    if row_keys is not None:
        rules = {rows[key].rules_key for key in row_keys if key in rows}
        rows = {
            key: row
            for key, row in rows.items()
            if key in row_keys or (row.is_anchor and row.rules_key in rules)
        }
    episodes = sorted(_episodes(connection, rows), key=_episode_order)
    by_game = grouped(episodes, lambda episode: episode.row.game)
    stored = connection.execute(select(schema.table(schema.GameRecord))).mappings()
    games = [_game(dict(game), by_game.get(game["name"], [])) for game in stored]
    probes = sorted(_values(connection, schema.ProbeRecord, Probe), key=lambda p: p.measured)
    latest = {(probe.model, probe.weights, probe.endpoint): probe for probe in probes}
    return Results(
        games=sorted((game for game in games if game.tiers), key=lambda game: game.name),
        rows=rows,
        unfinished=[episode for episode in episodes if episode.status != "done"],
        spending=load_spending(connection, rows),
        probes=sorted(latest.values(), key=lambda probe: (probe.model, probe.endpoint)),
    )


def load_rows(connection: Connection) -> dict[str, Row]:
    """Every row, labelled, by key."""
    return {row.key: row for row in labelled(_values(connection, schema.RowRecord, Row))}


def _episodes(connection: Connection, rows: Mapping[str, Row]) -> Iterator[StoredEpisode]:
    levels = {level.key: level for level in _values(connection, schema.LevelRecord, StoredLevel)}
    episodes = schema.table(schema.EpisodeRecord).c
    query = _select(schema.EpisodeRecord, StoredEpisode).where(episodes.row_key.in_(rows))
    for found in connection.execute(query.add_columns(episodes.row_key, episodes.level_key)):
        own = found._asdict()
        row, level = rows[own.pop("row_key")], levels[own.pop("level_key")]
        yield StoredEpisode(row=row, level=level, **own)


def _episode_order(episode: StoredEpisode) -> tuple[Any, ...]:
    level = episode.level
    return level.tier, level.position, level.key, episode.row.key, episode.repeat


def _game(stored: Mapping[str, Any], episodes: Sequence[StoredEpisode]) -> GameResults:
    columns = [_column(column, stored["tiers"]) for column in stored["columns"]]
    by_tier = grouped(episodes, lambda episode: episode.level.tier)
    tiers = dict.fromkeys([*stored["tiers"], *by_tier])
    tables = (tier_table(tier, columns, by_tier.get(tier, [])) for tier in tiers)
    return GameResults(
        name=stored["name"],
        description=stored["description"],
        win=stored["win"],
        anchor_descriptions=stored["anchors"],
        columns=columns,
        tiers=[table for table in tables if table],
    )


def _column(stored: Mapping[str, Any], game_tiers: Sequence[str]) -> Column:
    """A field that a later release added is ignored."""
    column = Column(**{f.name: stored[f.name] for f in fields(Column) if f.name in stored})
    tiers = column.tiers or (game_tiers if column.kind == "score" else ())
    return replace(column, metric=column.metric or column.name, tiers=tuple(tiers))


def _values(connection: Connection, record: type[schema.Record], kind: type[Value]) -> list[Value]:
    return [kind(**found) for found in connection.execute(_select(record, kind)).mappings()]


def _select(record: type[schema.Record], kind: type) -> Select[Any]:
    """The columns of a record that a dataclass has fields for."""
    names = {field.name for field in fields(kind)}
    return select(*(column for column in schema.table(record).c if column.name in names))
