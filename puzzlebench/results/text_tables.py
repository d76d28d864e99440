"""A game's results as tables of text, for the terminal and for Markdown to lay out."""

from collections.abc import Sequence
from dataclasses import dataclass

from puzzlebench.api import Column
from puzzlebench.results.figures import Figure
from puzzlebench.results.flags import Flag
from puzzlebench.results.records import Row
from puzzlebench.results.standings import GameResults, Standing
from puzzlebench.results.tables import Entry, TierTable

# These stand beside every solve rate: a row that often fell back is mostly a random walk.
CAVEATS = ("fallback_rate", "cap_rate")
TIED = "not distinguishable from the first row"


@dataclass(frozen=True)
class Line:
    row: Row
    cells: Sequence[str]
    flags: Sequence[Flag]
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class TextTable:
    title: str
    headings: Sequence[str]
    lines: Sequence[Line]
    essential: int  # how many of the first columns may never be left out
    caption: str = ""


def tier_text(game: GameResults, table: TierTable, *, brief: bool) -> TextTable:
    """`brief` keeps to the brief columns, and to an interval for the rank column alone."""
    first = [*([table.rank] if table.rank else []), *_caveats(table.columns)]
    rest = [c for c in table.columns if c not in first and (c.brief or not brief)]

    def cells(entry: Entry) -> Sequence[str]:
        texts = [str(entry.n)]
        for column in (*first, *rest):
            figure = entry.figures[column.name]
            if column is table.rank:
                texts += [_with_count(figure, entry.n), figure.interval_text]
            elif brief or not figure.interval:
                texts.append(_with_count(figure, entry.n))
            else:
                texts.append(f"{_with_count(figure, entry.n)} [{figure.interval_text}]")
        return texts

    def remarks(entry: Entry) -> Sequence[str]:
        if entry.row.is_anchor or entry is table.entries[0]:
            return []
        comparison = table.compare(table.entries[0], entry)
        return [TIED] if comparison and not comparison.distinguishable else []

    headings = ["n", *(column.label for column in (*first, *rest))]
    if table.rank:
        headings.insert(2, "95% interval")
    lines = [Line(e.row, cells(e), e.flags, remarks(e)) for e in (*table.entries, *table.anchors)]
    return TextTable(f"{game.name}: {table.name}", headings, lines, len(headings) - len(rest))


def overall_text(game: GameResults) -> TextTable | None:
    """The game's leaderboard. None if it would only repeat a tier's table."""
    column = game.overall
    if column is None:
        return None
    if column.kind != "score" and sum(table.rank == column for table in game.tiers) < 2:
        return None
    caveats = _caveats(game.columns)
    tied = game.indistinguishable(game.standings[0]) if game.standings else []

    def line(standing: Standing) -> Line:
        overall = standing.overall
        if overall is None:
            cells = ["", "in progress" if standing.missing else "not ranked", ""]
            cells += [""] * len(caveats)
            return Line(standing.row, cells, standing.flags, [standing.missing_text])
        cells = [str(overall.n), overall.text, overall.interval_text]
        cells += [Figure(caveat, overall.episodes).text for caveat in caveats]
        return Line(standing.row, cells, standing.flags, [TIED] if standing in tied else [])

    headings = ["n", column.label, "95% interval", *(caveat.label for caveat in caveats)]
    lines = [line(standing) for standing in (*game.standings, *game.anchors)]
    return TextTable(f"{game.name}: overall", headings, lines, len(headings), game.basis)


def game_figure_text(game: GameResults, column: Column) -> TextTable:
    """One of `game.game_columns`, for the rows that have it."""

    def line(standing: Standing) -> Line:
        figure = standing.figures[column.name]
        tiers = {episode.level.tier for episode in figure.episodes}
        flags = [f for f in Flag if any(f in standing.entries[tier].flags for tier in tiers)]
        return Line(standing.row, [str(figure.n), figure.text, figure.interval_text], flags)

    standings = [s for s in (*game.standings, *game.anchors) if column.name in s.figures]
    standings.sort(key=lambda s: (s.row.is_anchor, s.figures[column.name].sort_key))
    return TextTable(
        f"{game.name}: {column.label.lower()}",
        ["n", column.label, "95% interval"],
        [line(standing) for standing in standings],
        essential=3,
        caption=column.description,
    )


def _caveats(columns: Sequence[Column]) -> list[Column]:
    return [column for name in CAVEATS for column in columns if column.name == name]


def _with_count(figure: Figure, levels: int) -> str:
    """A rate that applies to only some of the levels says how many: "50% of 4"."""
    partial = figure.column.kind == "rate" and not figure.column.per and 0 < figure.n < levels
    return f"{figure.text} of {figure.n}" if partial else figure.text
