"""Leaderboards and tier tables, laid out as one kind of table for the templates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from statistics import mode
from string import ascii_lowercase

from puzzlebench.api import Column
from puzzlebench.results import Comparison, Figure, Flag, GameResults, Row, Standing, TierTable
from puzzlebench.results.grouping import grouped
from puzzlebench.results.text_tables import CAVEATS

NOT_COMPARED = "not compared"

# Two rows by their numbers in a tier's table, the lower first.
Pairs = Mapping[tuple[int, int], Comparison]


@dataclass(frozen=True)
class Heading:
    column: Column
    tier: str = ""  # in a leaderboard, the one tier that it is about
    n: int = 0  # the levels behind most of its figures, if those are not the row's own


@dataclass(frozen=True, kw_only=True)
class Line:
    row: Row
    flags: Sequence[Flag]
    place: str
    n: int
    figures: Sequence[Figure | None]  # one for each heading
    tied: str  # the places of the rows that it cannot be told from
    remark: str = ""  # in place of the first figure, if there is none


@dataclass(frozen=True)
class Table:
    headings: Sequence[Heading]
    lines: Sequence[Line]
    ranked: bool  # on the first heading

    @property
    def leading(self) -> int:
        """How many headings stay together at the front: the ranked one and its caveats."""
        return 1 + sum(heading.column.name in CAVEATS for heading in self.headings[1:])


def compared_pairs(table: TierTable) -> Pairs:
    pairs = combinations(enumerate(table.entries, 1), 2)
    return {(i, j): found for (i, a), (j, b) in pairs if (found := table.compare(a, b))}


def tier_lines(table: TierTable, pairs: Pairs) -> Table:
    partial = [column for column in table.columns if column.role == "partial"]
    first = [*([table.rank] if table.rank else []), *_caveats(table.columns), *partial]
    columns = list(dict.fromkeys([*first, *table.columns]))
    places = [str(number) for number in range(1, len(table.entries) + 1)]
    alike = {frozenset(pair) for pair, found in pairs.items() if not found.distinguishable}
    compared = {number for pair in pairs for number in pair}

    def tied(own: int) -> str:
        others = (index for index in range(len(places)) if {own, index + 1} in alike)
        return _spans(places, others) if own in compared else NOT_COMPARED

    lines = [
        Line(
            row=entry.row,
            flags=entry.flags,
            place="" if entry.row.is_anchor else str(own),
            n=entry.n,
            figures=[entry.figures[column.name] for column in columns],
            tied=tied(own),
        )
        for own, entry in enumerate([*table.entries, *table.anchors], 1)
    ]
    headings = [Heading(column) for column in columns]
    return Table(headings, lines, ranked=table.rank is not None)


def leaderboard(game: GameResults) -> Table:
    overall, standings = game.overall, game.standings
    own = [column for column in game.game_columns if column != overall]
    caveats = _caveats(game.columns)
    tiers = [(table.name, table.rank) for table in game.tiers if table.rank and len(game.tiers) > 1]
    brief = [column for column in _brief(game) if column not in caveats]
    places = _places(standings)
    rivals = sum(map(bool, places)) > 1

    def line(standing: Standing, place: str) -> Line:
        episodes = standing.overall.episodes if standing.overall else standing.episodes
        entries = standing.entries
        tied = [] if standing.row.is_anchor else game.indistinguishable(standing)
        return Line(
            row=standing.row,
            flags=standing.flags,
            place=place,
            n=len({episode.level.key for episode in episodes}),
            figures=[
                *([standing.overall] if overall else []),
                *(Figure(column, episodes) for column in caveats),
                *(standing.figures.get(column.name) for column in own),
                *(entries[t].figures[rank.name] if t in entries else None for t, rank in tiers),
                *(Figure(column, episodes) for column in brief),
            ],
            tied=_spans(places, map(standings.index, tied)) if rivals else NOT_COMPARED,
            remark=_why_unranked(standing),
        )

    everyone = [*standings, *game.anchors]
    headings = [Heading(column) for column in (overall, *caveats) if column]
    for column in own:
        counts = [s.figures[column.name].n for s in everyone if column.name in s.figures]
        headings.append(Heading(column, n=mode(counts)))
    for tier, rank in tiers:
        counts = [s.entries[tier].n for s in everyone if tier in s.entries]
        headings.append(Heading(rank, tier, mode(counts)))
    headings += map(Heading, brief)
    lines = [*map(line, standings, places), *(line(anchor, "") for anchor in game.anchors)]
    return Table(headings, lines, ranked=overall is not None)


def _brief(game: GameResults) -> list[Column]:
    """Those that apply to every ranked tier. A total would grow with the levels played."""
    ranked = [table for table in game.tiers if table.rank == game.overall] or game.tiers
    ranks = {table.rank for table in game.tiers}
    return [
        column
        for column in game.columns
        if column.brief and column not in ranks and column.kind != "total"
        if all(column in table.columns for table in ranked)
    ]


def _caveats(columns: Sequence[Column]) -> list[Column]:
    return [column for name in CAVEATS for column in columns if column.name == name]


def _why_unranked(standing: Standing) -> str:
    if not standing.missing:
        return standing.missing_text
    return "other levels" if standing.row.is_anchor else "in progress"


def _places(standings: Sequence[Standing]) -> list[str]:
    """Rows of equal rank get a letter each, so that they can be referred to: 1, 2a, 2b, 4."""
    places = []
    for rank, equals in grouped(standings, lambda standing: standing.rank).items():
        for index in range(len(equals)):
            laps, letter = divmod(index, len(ascii_lowercase))
            suffix = ascii_lowercase[letter] * (laps + 1) if len(equals) > 1 else ""
            places.append(f"{rank}{suffix}" if rank else "")
    return places


def _spans(places: Sequence[str], indexes: Iterable[int]) -> str:
    """Some of the places, with runs shortened: "1-4, 7"."""
    spans = []
    for _, run in groupby(enumerate(sorted(indexes)), lambda pair: pair[1] - pair[0]):
        names = [places[index] for _, index in run]
        spans += [f"{names[0]}\N{EN DASH}{names[-1]}"] if len(names) > 2 else names
    return ", ".join(spans) or "none"
