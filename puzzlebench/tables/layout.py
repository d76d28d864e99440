"""Lays out a game's results as tables: a tier's, the leaderboard, and a score's or a horizon's.

The caller chooses the headings, or takes those that suit text. Rows are numbered by their places.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby
from string import ascii_lowercase

from puzzlebench.api import Column
from puzzlebench.results.figures import Figure
from puzzlebench.results.records import grouped
from puzzlebench.results.standings import GameResults, Standing
from puzzlebench.results.tiers import CAVEATS, Entry, TierTable, named_columns
from puzzlebench.results.warnings import Flag
from puzzlebench.tables.model import Heading, Line, Table

TIED = "not distinguishable from the first row"


def tier_lines(game: GameResults, table: TierTable, headings: Sequence[Heading]) -> Table:
    """Lay out a tier's table. If the tier has a rank column, that must be the first heading."""
    names = [heading.column.name for heading in headings if heading.column]
    places = [*tier_places(table), *[""] * len(table.anchors)]
    lines = [
        Line(
            [entry.figures[name] for name in names],
            entry.row,
            entry.flags,
            entry.n,
            place,
            notes=_against_the_first(table, entry),
        )
        for entry, place in zip([*table.entries, *table.anchors], places, strict=True)
    ]
    return Table(f"{game.name}: {table.name}", headings, lines, ranked=table.rank is not None)


def leaderboard_lines(game: GameResults, headings: Sequence[Heading]) -> Table:
    """Lay out the leaderboard. What the game is ranked on, if anything, is the first heading."""
    tied = game.indistinguishable(game.standings[0]) if game.standings else []
    places = [*_leaderboard_places(game.standings), *[""] * len(game.anchors)]
    lines = []
    for standing, place in zip([*game.standings, *game.anchors], places, strict=True):
        episodes = standing.overall.episodes if standing.overall else standing.episodes
        cells: list[Figure | None] = []
        for heading in headings:
            assert heading.column is not None
            if heading.tier:
                entry = standing.entries.get(heading.tier)
                cells.append(entry.figures[heading.column.name] if entry else None)
            elif heading.column == game.overall:
                cells.append(standing.overall)
            elif heading.column.kind in ("score", "horizon"):
                cells.append(standing.figures.get(heading.column.name))
            else:
                cells.append(Figure(heading.column, episodes))
        levels = len({episode.level.key for episode in episodes})
        status = ["not ranked"] if standing.row.is_anchor else [standing.status, standing.shortfall]
        notes = list(filter(None, [TIED if standing in tied else standing.missing_text]))
        lines.append(
            Line(cells, standing.row, standing.flags, levels, place, status=status, notes=notes)
        )
    return Table(f"{game.name}: overall", headings, lines, game.basis, game.overall is not None)


def tier_text(game: GameResults, table: TierTable, *, brief: bool) -> Table:
    """Lay out a tier's table as text. `brief` keeps to the brief columns, and to one interval."""
    headings = _text_headings(table.rank, table.columns, brief)
    return tier_lines(game, table, headings).as_text(brief=brief)


def leaderboard_text(game: GameResults, *, brief: bool) -> Table | None:
    """Lay out the leaderboard as text. Returns None if it would only repeat a tier's table."""
    column = game.overall
    if column is None or not game.ranked_across_tiers:
        return None
    shared = [c for c in game.columns if not c.tiers and any(c in t.columns for t in game.tiers)]
    # A score already says what a rate of its metric would.
    shared = [c for c in shared if (c.kind, c.metric, c.per) != ("rate", column.metric, None)]
    return leaderboard_lines(game, _text_headings(column, shared, brief)).as_text(brief=brief)


def game_figure_text(game: GameResults, column: Column) -> Table:
    """Lay out a score or a horizon as text, with a line for each row that has one."""
    standings = [s for s in (*game.standings, *game.anchors) if column.name in s.figures]
    standings.sort(key=lambda s: (s.row.is_anchor, s.figures[column.name].sort_key))
    lines = []
    for standing in standings:
        figure = standing.figures[column.name]
        tiers = {episode.level.tier for episode in figure.episodes}
        entries = [entry for tier, entry in standing.entries.items() if tier in tiers]
        flags = [flag for flag in Flag if any(flag in entry.flags for entry in entries)]
        lines.append(Line([figure], standing.row, flags, figure.n))
    title = f"{game.name}: {column.label.lower()}"
    table = Table(title, [Heading(column.label, column)], lines, column.description, ranked=True)
    return table.as_text(brief=True)


def tier_places(table: TierTable) -> list[str]:
    """Number the entries from 1. Each group that is not ranked is numbered apart: m1, m2."""

    def main_figure(entry: Entry) -> object:
        return entry.figures[table.rank.name].sort_key if table.rank else entry

    places: list[str] = []
    for group, entries in grouped(table.entries, lambda entry: table.groups[entry.row]).items():
        rank = 1
        for equals in grouped(entries, main_figure).values():
            places += _lettered(f"{group}{rank}", len(equals))
            rank += len(equals)
    return places


def spans(places: Mapping[int, str]) -> str:
    """List places by their index in the table, with runs shortened: "1-4, 7"."""
    parts = []
    for _, run in groupby(enumerate(sorted(places)), lambda pair: pair[1] - pair[0]):
        names = [places[index] for _, index in run]
        parts += [f"{names[0]}\N{EN DASH}{names[-1]}"] if len(names) > 2 else names
    return ", ".join(parts)


def _leaderboard_places(standings: Sequence[Standing]) -> list[str]:
    places = []
    for rank, equals in grouped(standings, lambda standing: standing.rank).items():
        places += _lettered(str(rank), len(equals)) if rank else [""] * len(equals)
    return places


def _lettered(rank: str, rows: int) -> list[str]:
    """Give rows of equal rank a letter each, so that they can be referred to: 1, 2a, 2b, 4."""
    letters = (divmod(index, len(ascii_lowercase)) for index in range(rows))
    return [rank + ascii_lowercase[at] * (laps + 1) for laps, at in letters] if rows > 1 else [rank]


def _against_the_first(table: TierTable, entry: Entry) -> list[str]:
    """Return a note for a row that is not shown to be behind the first. No note claims that."""
    if entry.row.is_anchor or table.rank is None or entry is table.entries[0]:
        return []
    comparison = table.compare(table.entries[0], entry)
    if comparison is None:
        return ["no level in common with the first row"]
    if comparison.winner is entry.row:
        return ["better than the first row on the levels that both played"]
    return [] if comparison.winner else [TIED]


def _text_headings(main: Column | None, columns: Sequence[Column], brief: bool) -> list[Heading]:
    """Put the caveats straight after the main figure."""
    first = [*([main] if main else []), *named_columns(columns, CAVEATS)]
    rest = [c for c in columns if c not in first and (c.brief or not brief)]
    return [Heading(c.label, c, extra=c not in first) for c in (*first, *rest)]
