"""Reads the store into `Results`, without the levels' data or the calls' texts."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Table, select

from puzzlebench.api import Column
from puzzlebench.play.scoring import as_columns_read
from puzzlebench.results.figures import needs_votes, vote
from puzzlebench.results.filters import NO_FILTERS, Filters, anchor_filter, episode_filter, run_keys
from puzzlebench.results.privacy import (
    EVERYTHING,
    Disclosure,
    concealed,
    concealed_title,
    set_names,
)
from puzzlebench.results.records import (
    Probe,
    Row,
    Run,
    StoredEpisode,
    StoredLevel,
    grouped,
    labelled,
)
from puzzlebench.results.spending import (
    CallGroup,
    Spending,
    load_call_groups,
    refusal_categories,
    served_models,
    spending_of,
)
from puzzlebench.results.standings import GameResults, tier_table
from puzzlebench.results.warnings import Backlog, CaseCounts, backlogs, load_not_begun
from puzzlebench.store.schema import EPISODES, GAMES, LEVELS, PROBES, ROWS, RUNS

_EPISODE_FIELDS = ("key", "repeat", "status", "outcome", "problem", "metrics", "updated")
_KEYS_A_QUERY = 500
_OWN_TIER = "Levels that this study supplied, and not one of the game's own tiers."

# Pairs of a row's key and a tier.
Selection = Collection[tuple[str, str]]
Value = TypeVar("Value", Row, StoredLevel, Probe, Run)


@dataclass(frozen=True, kw_only=True, eq=False)
class Results:
    games: Sequence[GameResults]  # those with a finished episode, by name
    rows: Mapping[str, Row]  # those with an episode, by key
    unfinished: Sequence[StoredEpisode]  # aborted or running: in no figure
    backlog: Sequence[Backlog]  # the same by row and tier, with the cases that were never begun
    spending: Spending
    spending_by_run: Mapping[Run, Spending]  # the runs that made a call, oldest first
    probes: Sequence[Probe]  # the latest of each model, weights and endpoint
    filters: Filters
    hidden_rows: int  # how many were left out for being hidden


def load_results(
    connection: Connection,
    row_keys: Collection[str] | None = None,
    filters: Filters = NO_FILTERS,
    disclosure: Disclosure = EVERYTHING,
) -> Results:
    """Reads the results that match the filters, with the anchors that go with them.

    `row_keys` narrows them to those rows, which are then shown even if they are hidden.
    """
    if row_keys is not None:
        filters = replace(filters, hidden=True)
    chosen = episode_filter(connection, filters)
    if row_keys is not None:
        chosen &= EPISODES.c.row_key.in_(row_keys)
    calls = load_call_groups(connection, chosen)
    rows = _with_calls(load_rows(connection, disclosure), calls)
    episodes = _episodes(connection, rows, chosen, anchor_filter(filters))
    runs = _runs(connection, filters)
    not_begun = {
        (row, tier): count
        for (row, tier), count in load_not_begun(connection, rows, runs).items()
        if filters.keeps(row, tier) and (row_keys is None or row.key in row_keys)
    }
    by_game = grouped(episodes, lambda episode: episode.row.game)
    games = [
        _game(connection, dict(game), by_game.get(game["name"], []), not_begun, filters)
        for game in connection.execute(select(GAMES)).mappings().all()
    ]
    by_run = grouped(calls, lambda group: group.run_key)
    return Results(
        games=sorted((game for game in games if game.tiers), key=lambda game: game.name),
        rows={episode.row.key: episode.row for episode in episodes},
        unfinished=[episode for episode in episodes if not episode.is_done],
        backlog=backlogs(episodes, not_begun),
        spending=spending_of(calls, rows),
        spending_by_run={r: spending_of(by_run[r.key], rows) for r in runs if r.key in by_run},
        probes=[p for p in _probes(connection) if _shows_model(p.model, rows, filters)],
        filters=filters,
        hidden_rows=0 if filters.hidden else sum(row.hidden for row in rows.values()),
    )


def load_rows(connection: Connection, disclosure: Disclosure = EVERYTHING) -> dict[str, Row]:
    """Read every row by key, labelled, and without what `privacy` keeps back."""
    rows = [concealed(row, disclosure) for row in _values(connection, ROWS, Row)]
    return {row.key: row for row in labelled(rows)}


def load_levels(connection: Connection) -> dict[str, StoredLevel]:
    """Every level by key, with an alias in place of a private set's name in its title."""
    names = set_names(connection.scalars(select(ROWS.c.rules)).all())
    return {
        level.key: replace(level, title=concealed_title(level.title, names))
        for level in _values(connection, LEVELS, StoredLevel)
    }


def _with_calls(rows: Mapping[str, Row], calls: Sequence[CallGroup]) -> dict[str, Row]:
    return dict(rows) | {
        key: replace(rows[key], served=served_models(own), refusals=refusal_categories(own))
        for key, own in grouped(calls, lambda group: group.row_key).items()
    }


def _episodes(
    connection: Connection,
    rows: Mapping[str, Row],
    chosen: ColumnElement[bool],
    anchors: ColumnElement[bool],
) -> list[StoredEpisode]:
    """The chosen episodes, and those of the anchors on the same tiers under the same rules."""
    levels = load_levels(connection)
    salted: dict[tuple[str, str], StoredLevel] = {}
    query = select(*EPISODES.c[("row_key", "level_key", *_EPISODE_FIELDS)])

    def level_of(row: Row, key: str) -> StoredLevel:
        if (row.salt, key) not in salted:
            salted[row.salt, key] = replace(levels[key], key=row.level_hash(key))
        return salted[row.salt, key]

    def read(where: ColumnElement[bool]) -> Iterator[StoredEpisode]:
        for row_key, level_key, *values in connection.execute(query.where(where)):
            own = dict(zip(_EPISODE_FIELDS, values, strict=True))
            own["metrics"] = as_columns_read(own["metrics"])
            yield StoredEpisode(row=rows[row_key], level=level_of(rows[row_key], level_key), **own)

    episodes = list(read(chosen))
    played = {(episode.row.rules_key, episode.level.tier) for episode in episodes}
    episodes += [e for e in read(anchors & ~chosen) if (e.row.rules_key, e.level.tier) in played]
    return sorted(episodes, key=_episode_order)


def _episode_order(episode: StoredEpisode) -> tuple[Any, ...]:
    level = episode.level
    return level.tier, level.position, level.key, episode.row.key, episode.repeat


def _game(
    connection: Connection,
    stored: Mapping[str, Any],
    episodes: Sequence[StoredEpisode],
    not_begun: CaseCounts,
    filters: Filters,
) -> GameResults:
    columns = [_column(column, stored["tiers"]) for column in stored["columns"]]
    by_tier = {
        tier: _with_votes(connection, own, columns)
        for tier, own in grouped(episodes, lambda episode: episode.level.tier).items()
    }
    not_begun = {place: n for place, n in not_begun.items() if place[0].game == stored["name"]}
    rank_mocks = filters.rank_mocks or not any(e.row.is_real and e.is_done for e in episodes)
    tables = (
        tier_table(tier, columns, by_tier.get(tier, []), rank_mocks, not_begun)
        for tier in dict.fromkeys([*stored["tiers"], *by_tier])
    )
    own_tiers = {tier: _OWN_TIER for tier in by_tier if tier not in stored["tiers"]}
    return GameResults(
        name=stored["name"],
        description=stored["description"],
        win=stored["win"],
        tier_descriptions=own_tiers | (stored["tier_descriptions"] or {}),
        anchor_descriptions=stored["anchors"],
        columns=columns,
        tiers=[table for table in tables if table],
        backlog=backlogs(episodes, not_begun),
        rank_mocks=rank_mocks,
    )


def _with_votes(
    connection: Connection, episodes: Sequence[StoredEpisode], columns: Sequence[Column]
) -> Sequence[StoredEpisode]:
    """A tier's episodes, with their answers if a majority vote can be taken."""
    done = [episode for episode in episodes if episode.is_done]
    if not needs_votes(done):
        return episodes
    votes = {}
    for start in range(0, len(done), _KEYS_A_QUERY):
        keys = [episode.key for episode in done[start : start + _KEYS_A_QUERY]]
        query = select(EPISODES.c.key, EPISODES.c.turns).where(EPISODES.c.key.in_(keys))
        votes.update({key: vote(turns, columns) for key, turns in connection.execute(query)})
    return [replace(episode, vote=votes.get(episode.key)) for episode in episodes]


def _column(stored: Mapping[str, Any], game_tiers: Sequence[str]) -> Column:
    """A field that a later release added is ignored."""
    column = Column(**{f.name: stored[f.name] for f in fields(Column) if f.name in stored})
    tiers = column.tiers or (game_tiers if column.kind == "score" else ())
    return replace(column, metric=column.metric or column.name, tiers=tuple(tiers))


def _runs(connection: Connection, filters: Filters) -> list[Run]:
    runs = sorted(_values(connection, RUNS, Run), key=lambda run: run.started)
    keys = run_keys(connection, filters.runs) if filters.runs else None
    return [run for run in runs if keys is None or run.key in keys]


def _probes(connection: Connection) -> list[Probe]:
    probes = sorted(_values(connection, PROBES, Probe), key=lambda p: p.measured)
    latest = {(probe.model, probe.weights, probe.endpoint): probe for probe in probes}
    return sorted(latest.values(), key=lambda probe: (probe.model, probe.endpoint))


def _shows_model(model: str, rows: Mapping[str, Row], filters: Filters) -> bool:
    """A model is left out with its rows. One that has no row yet shows unless it is filtered."""
    own = [row for row in rows.values() if row.model == model]
    return any(map(filters.keeps, own)) if own else not filters.description


def _values(connection: Connection, table: Table, kind: type[Value]) -> list[Value]:
    """Reads the columns of a table that a dataclass has fields for."""
    names = {field.name for field in fields(kind)}
    query = select(*(column for column in table.c if column.name in names))
    return [kind(**found) for found in connection.execute(query).mappings()]
