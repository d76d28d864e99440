"""Reads the store into `Results`, without the levels' data or the calls' texts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Table, or_, select

from puzzlebench.api import Column, Metrics
from puzzlebench.play.scoring import as_columns_read
from puzzlebench.play.scripted import FUNCTION, IMPORTED
from puzzlebench.results.figures import needs_votes, vote
from puzzlebench.results.filters import NO_FILTERS, Filters, episode_filter, played_in, run_keys
from puzzlebench.results.privacy import (
    EVERYTHING,
    Disclosure,
    Levels,
    concealed,
    concealed_levels,
    concealed_title,
    set_names,
)
from puzzlebench.results.records import (
    Probe,
    Row,
    Run,
    StoredEpisode,
    StoredLevel,
    credited,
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
from puzzlebench.results.standings import GameResults
from puzzlebench.results.tiers import tier_table
from puzzlebench.results.warnings import (
    Backlog,
    backlogs,
    load_not_begun,
    measures_the_cap,
    still_wanted,
)
from puzzlebench.store.schema import CALLS, EPISODES, GAMES, LEVELS, PROBES, ROWS, RUNS
from puzzlebench.study.text import natural

_EPISODE_FIELDS = ("key", "repeat", "status", "outcome", "problem", "metrics", "updated")
_KEYS_A_QUERY = 500
_ENDINGS = ("cap_hits", "refusals", "loops")
_OWN_TIER = "Levels that this study supplied, and not one of the game's own tiers."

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
    columns: Sequence[Column]  # of every game, and those that repeats give in the games loaded


class Corrections:
    """Corrects stored episodes as they are read, so that no database needs a rescore for it."""

    def __init__(self, connection: Connection, rows: Mapping[str, Row]) -> None:
        self.games = {game["name"]: game for game in connection.execute(select(GAMES)).mappings()}
        self.columns = {
            name: [_column(column, game["tiers"]) for column in game["columns"]]
            for name, game in self.games.items()
        }
        # A function that returns only text does not say why a reply ended. Nor does an import.
        self._silent = {key for key, row in rows.items() if row.provider in (FUNCTION, IMPORTED)}
        if self._silent:
            tells = or_(CALLS.c.output_tokens.is_not(None), CALLS.c.stop_reason != "done")
            query = select(EPISODES.c.row_key).join_from(CALLS, EPISODES).distinct()
            own = EPISODES.c.row_key.in_(self._silent)
            self._silent -= set(connection.scalars(query.where(own, tells)))

    def apply(self, row: Row, outcome: str | None, metrics: Metrics) -> tuple[str | None, Metrics]:
        if row.key in self._silent:
            metrics = {name: None if name in _ENDINGS else metrics[name] for name in metrics}
        return credited(outcome, metrics, self.columns.get(row.game, ()))


def load_results(
    connection: Connection,
    filters: Filters = NO_FILTERS,
    disclosure: Disclosure = EVERYTHING,
    *,
    every_game: bool = False,
) -> Results:
    """Read the results that match the filters, with the anchors that go with them.

    Figures are made from all the rows of a game, shown or not. Only `runs` changes which episodes
    count. Games with no row to show are not read, unless `every_game` asks for their `columns`.
    """
    chosen = episode_filter(connection, filters)
    rows = load_rows(connection, disclosure)
    wanted = {row.game for row in rows.values() if every_game or filters.keeps(row)}
    counted = {
        key
        for key, row in rows.items()
        if row.game in wanted and (not row.hidden or filters.keeps(row))
    }
    scope: ColumnElement[bool] = EPISODES.c.row_key.in_(counted)
    if filters.runs:
        scope &= played_in(run_keys(connection, filters.runs))
    calls = load_call_groups(connection, scope)
    rows = _with_calls(rows, calls)
    if filters.description or filters.selection is not None:
        calls = load_call_groups(connection, chosen)

    corrections = Corrections(connection, rows)
    anchors = EPISODES.c.row_key.in_([key for key in counted if rows[key].is_anchor])
    episodes = _episodes(connection, rows, corrections, scope, anchors if filters.runs else None)
    runs = _runs(connection, filters)
    episodes = still_wanted(episodes, runs)
    not_begun = load_not_begun(connection, rows, runs)
    backlog = backlogs(episodes, {at: n for at, n in not_begun.items() if at[0].key in counted})
    games = [
        _game(connection, corrections, name, own, [b for b in backlog if b.row.game == name])
        for name, own in sorted(grouped(episodes, lambda episode: episode.row.game).items())
        if name in corrections.games
    ]
    repeats = [column for game in games for table in game.tiers for column in table.columns]

    shown = _shown(episodes, filters)
    backlog = [each for each in backlog if filters.keeps(each.row, each.tier)]
    by_game = grouped(shown, lambda episode: episode.row.game)
    games = [
        game.narrowed(
            by_game.get(game.name, []),
            [each for each in backlog if each.row.game == game.name],
            filters.rank_mocks,
        )
        for game in games
    ]
    by_run = grouped(calls, lambda group: group.run_key)
    return Results(
        games=[game for game in games if game.tiers],
        rows={episode.row.key: episode.row for episode in shown},
        unfinished=[episode for episode in shown if not episode.is_done],
        backlog=backlog,
        spending=spending_of(calls, rows),
        spending_by_run={r: spending_of(by_run[r.key], rows) for r in runs if r.key in by_run},
        probes=[p for p in _probes(connection) if _shows_model(p.model, rows, filters)],
        filters=filters,
        hidden_rows=0 if filters.hidden else sum(row.hidden for row in rows.values()),
        columns=[*(c for _, own in sorted(corrections.columns.items()) for c in own), *repeats],
    )


def load_rows(connection: Connection, disclosure: Disclosure = EVERYTHING) -> dict[str, Row]:
    """Read every row by key, labelled, and without what `privacy` keeps back."""
    rows = [concealed(row, disclosure) for row in _values(connection, ROWS, Row)]
    return {row.key: row for row in labelled(rows)}


def load_levels(connection: Connection, rows: Mapping[str, Row]) -> Levels:
    """Read every level as results show it, by a row's salt and the level's stored key."""
    names = set_names(connection.scalars(select(ROWS.c.rules)).all())
    levels = {
        level.key: replace(level, title=concealed_title(level.title, names))
        for level in _values(connection, LEVELS, StoredLevel)
    }
    shown = {("", key): level for key, level in levels.items()}
    if any(row.salt for row in rows.values()):
        played = connection.execute(select(*EPISODES.c["row_key", "level_key"]).distinct())
        shown |= concealed_levels((rows[row], levels[level]) for row, level in played)
    return shown


def _with_calls(rows: Mapping[str, Row], calls: Sequence[CallGroup]) -> dict[str, Row]:
    return dict(rows) | {
        key: replace(
            rows[key],
            served=served_models(own),
            refusals=refusal_categories(own),
            replies=sum(group.calls - group.failed for group in own),
            cut_off=sum(group.calls - group.failed for group in own if group.stop_reason == "cap"),
        )
        for key, own in grouped(calls, lambda group: group.row_key).items()
    }


def _shown(episodes: Sequence[StoredEpisode], filters: Filters) -> list[StoredEpisode]:
    """Return the episodes that match, and the anchors' on the same tiers under the same rules."""
    places = {(episode.row, episode.level.tier) for episode in episodes}
    kept = {place for place in places if filters.keeps(*place)}
    played = {(row.rules_key, tier) for row, tier in kept}
    kept |= {
        (row, tier) for row, tier in places if row.is_anchor and (row.rules_key, tier) in played
    }
    return [episode for episode in episodes if (episode.row, episode.level.tier) in kept]


def _episodes(
    connection: Connection,
    rows: Mapping[str, Row],
    corrections: Corrections,
    chosen: ColumnElement[bool],
    anchors: ColumnElement[bool] | None,
) -> list[StoredEpisode]:
    """Read the chosen episodes, and those of `anchors` on the same tiers under the same rules."""
    levels = load_levels(connection, rows)
    query = select(*EPISODES.c[("row_key", "level_key", *_EPISODE_FIELDS)])

    def read(where: ColumnElement[bool]) -> Iterator[StoredEpisode]:
        for row_key, level_key, *values in connection.execute(query.where(where)):
            own = dict(zip(_EPISODE_FIELDS, values, strict=True))
            row, metrics = rows[row_key], as_columns_read(own["metrics"])
            own["outcome"], own["metrics"] = corrections.apply(row, own["outcome"], metrics)
            yield StoredEpisode(row=row, level=levels[row.salt, level_key], **own)

    episodes = list(read(chosen))
    if anchors is not None:
        played = {(episode.row.rules_key, episode.level.tier) for episode in episodes}
        others = read(anchors & ~chosen)
        episodes += [e for e in others if (e.row.rules_key, e.level.tier) in played]
    return sorted(episodes, key=_episode_order)


def _episode_order(episode: StoredEpisode) -> tuple[Any, ...]:
    level = episode.level
    return level.tier, level.position, level.key, episode.row.key, episode.repeat


def _game(
    connection: Connection,
    corrections: Corrections,
    name: str,
    episodes: Sequence[StoredEpisode],
    backlog: Sequence[Backlog],
) -> GameResults:
    """Make a game's tables from all of its episodes."""
    stored, columns = corrections.games[name], corrections.columns[name]
    by_tier = {
        tier: _with_votes(connection, own, columns)
        for tier, own in grouped(episodes, lambda episode: episode.level.tier).items()
    }
    stopped = {each.row for each in backlog if measures_the_cap(each.row)}
    tables = (
        tier_table(tier, columns, by_tier.get(tier, []), backlog, stopped)
        for tier in dict.fromkeys([*stored["tiers"], *sorted(by_tier, key=natural)])
    )
    own_tiers = {tier: _OWN_TIER for tier in by_tier if tier not in stored["tiers"]}
    return GameResults(
        name=name,
        description=stored["description"],
        win=stored["win"],
        tier_descriptions=own_tiers | (stored["tier_descriptions"] or {}),
        anchor_descriptions=stored["anchors"],
        columns=columns,
        tiers=[table for table in tables if table],
        episodes=episodes,
        backlog=backlog,
        stopped=stopped,
    )


def _with_votes(
    connection: Connection, episodes: Sequence[StoredEpisode], columns: Sequence[Column]
) -> Sequence[StoredEpisode]:
    """Return a tier's episodes, with their answers if a majority vote can be taken."""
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
    """Read a stored column, ignoring any field that a later release added."""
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
    """Return whether to show a model: with its rows, or if it has none, unless it is filtered."""
    own = [row for row in rows.values() if row.model == model]
    return any(map(filters.keeps, own)) if own else not filters.description


def _values(connection: Connection, table: Table, kind: type[Value]) -> list[Value]:
    """Read the columns of a table that a dataclass has fields for."""
    names = {field.name for field in fields(kind)}
    query = select(*(column for column in table.c if column.name in names))
    return [kind(**found) for found in connection.execute(query).mappings()]
