"""Leaderboards and tier tables, laid out as one kind of table for the templates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import mode

from puzzlebench.api import Column
from puzzlebench.report.places import leaderboard_places, spans, tier_places
from puzzlebench.results import Comparison, Figure, Flag, GameResults, Row, Standing, TierTable
from puzzlebench.results.standings import CAVEATS, named_columns

NOT_COMPARED = "not compared"
# What a figure took. These follow it at once, so that they are on the screen with it.
_PRICES = ("cost_per_level", "seconds_per_level")
_MOST_TIERS_SHOWN = 6

# Two entries of a tier by their indexes, the lower first.
Pairs = Mapping[tuple[int, int], Comparison]


@dataclass(frozen=True)
class Heading:
    column: Column
    tier: str = ""  # in a leaderboard, the one tier that it is about
    n: int = 0  # the levels behind most of its figures, if those are not the row's own
    extra: bool = False  # hidden until the reader switches it on


@dataclass(frozen=True, kw_only=True)
class Line:
    row: Row
    flags: Sequence[Flag]
    place: str
    n: int
    figures: Sequence[Figure | None]  # one for each heading
    tied: str  # the places of the rows that it cannot be told from
    remark: Sequence[str] = ()  # in place of the first figure if there is none, and the reason


@dataclass(frozen=True)
class Table:
    headings: Sequence[Heading]
    lines: Sequence[Line]
    ranked: bool  # on the first heading


def compared_pairs(table: TierTable) -> Pairs:
    pairs = combinations(enumerate(table.entries), 2)
    return {(i, j): found for (i, a), (j, b) in pairs if (found := table.compare(a, b))}


def tier_lines(game: GameResults, table: TierTable, pairs: Pairs) -> Table:
    main = [
        *([table.rank] if table.rank else []),
        *named_columns(table.columns, CAVEATS),
        *_priced(table.columns, [table]),
        *(column for column in table.columns if column.role == "partial"),
        *(column for column in table.columns if column.brief and column.name not in _PRICES),
    ] or table.columns
    columns = list(dict.fromkeys([*main, *table.columns]))
    places = tier_places(game, table)
    alike = {frozenset(pair) for pair, found in pairs.items() if not found.distinguishable}
    compared = {index for pair in pairs for index in pair}

    def tied(own: int) -> str:
        others = (index for index in range(len(places)) if {own, index} in alike)
        return _listed(places, others) if own in compared else NOT_COMPARED

    lines = [
        Line(
            row=entry.row,
            flags=entry.flags,
            place="" if entry.row.is_anchor else places[own],
            n=entry.n,
            figures=[entry.figures[column.name] for column in columns],
            tied=tied(own),
        )
        for own, entry in enumerate([*table.entries, *table.anchors])
    ]
    headings = [Heading(column, extra=column not in main) for column in columns]
    return Table(headings, lines, ranked=table.rank is not None)


def leaderboard(game: GameResults) -> Table:
    overall, standings = game.overall, game.standings
    beside = [*named_columns(game.columns, CAVEATS), *_priced(game.columns, game.tiers)]
    own = [column for column in game.game_columns if column != overall]
    tiers = [(table.name, table.rank) for table in game.tiers if table.rank and len(game.tiers) > 1]
    brief = [column for column in _brief(game) if column not in beside]
    places = leaderboard_places(standings)
    rivals = sum(map(bool, places)) > 1

    def line(standing: Standing, place: str) -> Line:
        episodes = standing.overall.episodes if standing.overall else standing.episodes
        entries = standing.entries
        tied = map(standings.index, game.indistinguishable(standing))
        return Line(
            row=standing.row,
            flags=standing.flags,
            place=place,
            n=len({episode.level.key for episode in episodes}),
            figures=[
                *([standing.overall] if overall else []),
                *(Figure(column, episodes) for column in beside),
                *(standing.figures.get(column.name) for column in own),
                *(entries[t].figures[rank.name] if t in entries else None for t, rank in tiers),
                *(Figure(column, episodes) for column in brief),
            ],
            tied=_listed(places, tied) if rivals else NOT_COMPARED,
            remark=_why_unranked(standing),
        )

    everyone = [*standings, *game.anchors]
    headings = [Heading(column) for column in (overall, *beside) if column]
    for column in own:
        counts = [s.figures[column.name].n for s in everyone if column.name in s.figures]
        headings.append(Heading(column, n=mode(counts)))
    for tier, rank in tiers:
        counts = [s.entries[tier].n for s in everyone if tier in s.entries]
        headings.append(Heading(rank, tier, mode(counts), extra=len(tiers) > _MOST_TIERS_SHOWN))
    headings += (Heading(column, extra=bool(tiers)) for column in brief)
    lines = [*map(line, standings, places), *(line(anchor, "") for anchor in game.anchors)]
    return Table(headings, lines, ranked=overall is not None)


def _priced(columns: Sequence[Column], tables: Sequence[TierTable]) -> list[Column]:
    """The columns of cost and time for which some row has a value."""
    figures = [entry.figures for table in tables for entry in table.entries]
    return [
        column
        for column in named_columns(columns, _PRICES)
        if any(column.name in own and own[column.name].n for own in figures)
    ]


def _brief(game: GameResults) -> list[Column]:
    """The brief columns of every ranked tier, but for totals, which grow with the levels played."""
    ranked = [table for table in game.tiers if table.rank == game.overall] or game.tiers
    ranks = {table.rank for table in game.tiers}
    return [
        column
        for column in game.columns
        if column.brief and column not in ranks and column.kind != "total"
        if all(column in table.columns for table in ranked)
    ]


def _why_unranked(standing: Standing) -> Sequence[str]:
    if standing.row.is_anchor:
        return ["not ranked"]
    return [standing.status, standing.shortfall]


def _listed(places: Sequence[str], indexes: Iterable[int]) -> str:
    return spans({index: places[index] for index in indexes}) or "none"
