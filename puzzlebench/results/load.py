"""Reading the store. Never reads a level's data, an episode's turns or a call's texts."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Select, select

from puzzlebench.api import Column
from puzzlebench.results.filters import NO_FILTERS, Filters, anchor_filter, episode_filter
from puzzlebench.results.grouping import grouped
from puzzlebench.results.labels import labelled
from puzzlebench.results.records import Probe, Row, StoredEpisode, StoredLevel
from puzzlebench.results.spending import Spending, load_spending
from puzzlebench.results.standings import GameResults
from puzzlebench.results.tables import tier_table
from puzzlebench.store import schema

_EPISODES = schema.table(schema.EpisodeRecord)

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
    filters: Filters


def load_results(
    connection: Connection, row_keys: Collection[str] | None = None, filters: Filters = NO_FILTERS
) -> Results:
    """Reads the results that match the filters, with the anchors that go with them.

    `row_keys` narrows them to those rows, which are then shown even if they are hidden.
    """
    if row_keys is not None:
        filters = replace(filters, hidden=True)
    chosen = episode_filter(connection, filters)
    if row_keys is not None:
        chosen &= _EPISODES.c.row_key.in_(row_keys)
    episodes = sorted(_episodes(connection, chosen, anchor_filter(filters)), key=_episode_order)
    rows = {episode.row.key: episode.row for episode in episodes}
    by_game = grouped(episodes, lambda episode: episode.row.game)
    stored = connection.execute(select(schema.table(schema.GameRecord))).mappings()
    games = [_game(dict(game), by_game.get(game["name"], []), filters) for game in stored]
    probes = sorted(_values(connection, schema.ProbeRecord, Probe), key=lambda p: p.measured)
    latest = {(probe.model, probe.weights, probe.endpoint): probe for probe in probes}
    return Results(
        games=sorted((game for game in games if game.tiers), key=lambda game: game.name),
        rows=rows,
        unfinished=[episode for episode in episodes if episode.status != "done"],
        spending=load_spending(connection, rows, chosen),
        probes=sorted(latest.values(), key=lambda probe: (probe.model, probe.endpoint)),
        filters=filters,
    )


def load_rows(connection: Connection) -> dict[str, Row]:
    """Every row, labelled, by key."""
    return {row.key: row for row in labelled(_values(connection, schema.RowRecord, Row))}


def _episodes(
    connection: Connection, chosen: ColumnElement[bool], anchors: ColumnElement[bool]
) -> list[StoredEpisode]:
    """The chosen episodes, and those of the anchors on the same tiers under the same rules."""
    rows = load_rows(connection)
    levels = {level.key: level for level in _values(connection, schema.LevelRecord, StoredLevel)}
    query = _select(schema.EpisodeRecord, StoredEpisode)
    query = query.add_columns(_EPISODES.c.row_key, _EPISODES.c.level_key)

    def read(where: ColumnElement[bool]) -> Iterator[StoredEpisode]:
        for found in connection.execute(query.where(where)):
            own = found._asdict()
            row, level = rows[own.pop("row_key")], levels[own.pop("level_key")]
            yield StoredEpisode(row=row, level=level, **own)

    episodes = list(read(chosen))
    played = {(episode.row.rules_key, episode.level.tier) for episode in episodes}
    return episodes + [
        episode
        for episode in read(anchors & ~chosen)
        if (episode.row.rules_key, episode.level.tier) in played
    ]


def _episode_order(episode: StoredEpisode) -> tuple[Any, ...]:
    level = episode.level
    return level.tier, level.position, level.key, episode.row.key, episode.repeat


def _game(
    stored: Mapping[str, Any], episodes: Sequence[StoredEpisode], filters: Filters
) -> GameResults:
    columns = [_column(column, stored["tiers"]) for column in stored["columns"]]
    by_tier = grouped(episodes, lambda episode: episode.level.tier)
    tiers = dict.fromkeys([*stored["tiers"], *by_tier])
    rank_mocks = filters.rank_mocks or not any(e.row.is_real and e.is_done for e in episodes)
    tables = (tier_table(tier, columns, by_tier.get(tier, []), rank_mocks) for tier in tiers)
    return GameResults(
        name=stored["name"],
        description=stored["description"],
        win=stored["win"],
        anchor_descriptions=stored["anchors"],
        columns=columns,
        tiers=[table for table in tables if table],
        rank_mocks=rank_mocks,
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
