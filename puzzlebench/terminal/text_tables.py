"""A game's results as tables of text, for the terminal and for Markdown to lay out."""

from collections.abc import Sequence
from dataclasses import dataclass

from puzzlebench.api import Column
from puzzlebench.results.figures import Figure
from puzzlebench.results.flags import Flag
from puzzlebench.results.records import Row
from puzzlebench.results.standings import GameResults, Standing
from puzzlebench.results.tables import CAVEATS, Entry, TierTable, named_columns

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
    essential: int  # how many of the first columns must stay side by side
    caption: str = ""


def tier_text(game: GameResults, table: TierTable, *, brief: bool) -> TextTable:
    """`brief` keeps to the brief columns, and to an interval for the rank column alone."""
    caveats, rest = _beside(table.rank, table.columns, brief)

    def line(entry: Entry) -> Line:
        cells = [str(entry.n)]
        if table.rank:
            figure = entry.figures[table.rank.name]
            cells += [figure_cell(figure, entry.n, brief=True), figure.interval_text]
        cells += [figure_cell(entry.figures[c.name], entry.n, brief) for c in (*caveats, *rest)]
        return Line(entry.row, cells, entry.flags, remarks(entry))

    def remarks(entry: Entry) -> Sequence[str]:
        if entry.row.is_anchor or entry is table.entries[0]:
            return []
        comparison = table.compare(table.entries[0], entry)
        return [TIED] if comparison and not comparison.distinguishable else []

    headings = _headings(table.rank, [*caveats, *rest])
    lines = [line(entry) for entry in (*table.entries, *table.anchors)]
    return TextTable(f"{game.name}: {table.name}", headings, lines, len(headings) - len(rest))


def overall_text(game: GameResults, *, brief: bool) -> TextTable | None:
    """The game's leaderboard. None if it would only repeat a tier's table."""
    column = game.overall
    if column is None or not game.ranked_across_tiers:
        return None
    shared = [c for c in game.columns if not c.tiers and any(c in t.columns for t in game.tiers)]
    # A score already says what a rate of its metric would.
    shared = [c for c in shared if (c.kind, c.metric, c.per) != ("rate", column.metric, None)]
    caveats, rest = _beside(column, shared, brief)
    tied = game.indistinguishable(game.standings[0]) if game.standings else []
    headings = _headings(column, [*caveats, *rest])

    def line(standing: Standing) -> Line:
        overall = standing.overall
        if overall is None:
            cells = ["", standing.status]
            cells += [""] * (len(headings) - len(cells))
            return Line(standing.row, cells, standing.flags, [standing.missing_text])
        cells = [str(overall.n), overall.text, overall.interval_text]
        cells += [
            figure_cell(Figure(c, overall.episodes), overall.n, brief) for c in (*caveats, *rest)
        ]
        return Line(standing.row, cells, standing.flags, [TIED] if standing in tied else [])

    lines = [line(standing) for standing in (*game.standings, *game.anchors)]
    essential = len(headings) - len(rest)
    return TextTable(f"{game.name}: overall", headings, lines, essential, game.basis)


def game_figure_text(game: GameResults, column: Column) -> TextTable:
    """The table of a score or a horizon, with a line for each row that has one."""

    def line(standing: Standing) -> Line:
        figure = standing.figures[column.name]
        tiers = {episode.level.tier for episode in figure.episodes}
        flags = [f for f in Flag if any(f in standing.entries[tier].flags for tier in tiers)]
        return Line(standing.row, [str(figure.n), figure.text, figure.interval_text], flags)

    standings = [s for s in (*game.standings, *game.anchors) if column.name in s.figures]
    standings.sort(key=lambda s: (s.row.is_anchor, s.figures[column.name].sort_key))
    return TextTable(
        f"{game.name}: {column.label.lower()}",
        _headings(column, []),
        [line(standing) for standing in standings],
        essential=3,
        caption=column.description,
    )


def _beside(
    main: Column | None, columns: Sequence[Column], brief: bool
) -> tuple[list[Column], list[Column]]:
    """The caveats, and the other columns to show after them."""
    caveats = named_columns(columns, CAVEATS)
    return caveats, [c for c in columns if c not in (main, *caveats) and (c.brief or not brief)]


def _headings(main: Column | None, others: Sequence[Column]) -> list[str]:
    return ["n", *([main.label, "95% interval"] if main else []), *(c.label for c in others)]


def figure_cell(figure: Figure, levels: int, brief: bool) -> str:
    """A rate that applies to only some of the levels says how many: "50% of 4"."""
    partial = figure.column.kind == "rate" and not figure.column.per and 0 < figure.n < levels
    text = f"{figure.text} of {figure.n}" if partial else figure.text
    return text if brief or not figure.interval else f"{text} [{figure.interval_text}]"
