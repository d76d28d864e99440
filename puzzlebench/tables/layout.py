"""A game's results as tables of text, for the terminal and for Markdown to lay out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from puzzlebench.api import Column
from puzzlebench.results.export import SummaryLine, is_named, sheet_of, summary_lines
from puzzlebench.results.figures import NOT_AVAILABLE, Figure, format_value
from puzzlebench.results.load import Results
from puzzlebench.results.records import Row, grouped
from puzzlebench.results.standings import (
    CAVEATS,
    Entry,
    GameResults,
    Standing,
    TierTable,
    named_columns,
)
from puzzlebench.results.warnings import Flag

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


_NAMING_FIELDS = ("game", "tier", "model", "condition", "kind", "notes", "flags", "row")
_TIER_FIELDS = ("tier", "flags", "levels", "episodes", "aborted")


@dataclass(frozen=True)
class DocumentLine:
    cells: tuple[str, ...]
    notes: tuple[str, ...]  # what must be said wherever these figures are, such as "mock"
    is_anchor: bool


@dataclass(frozen=True)
class DocumentTable:
    title: str
    caption: str
    headings: Sequence[str]
    is_text: Sequence[bool]  # for each column; the others hold numbers
    lines: Sequence[DocumentLine]

    @cached_property
    def footnotes(self) -> Mapping[str, int]:
        """The lines' notes, numbered in order of appearance."""
        notes = dict.fromkeys(note for line in self.lines for note in line.notes)
        return {note: number for number, note in enumerate(notes, 1)}

    @property
    def marked_column(self) -> int:
        """The column that carries the numbers of the footnotes."""
        return self.headings.index("Model") if "Model" in self.headings else 0

    def marks(self, line: DocumentLine) -> str:
        return ",".join(map(str, sorted(self.footnotes[note] for note in line.notes)))

    def with_notes_column(self) -> "DocumentTable":
        """The same table, with its notes in a last column and no footnotes."""
        lines = [
            replace(line, cells=(*line.cells, "; ".join(line.notes)), notes=())
            for line in self.lines
        ]
        headings, is_text = [*self.headings, "Notes"], [*self.is_text, True]
        return replace(self, headings=headings, is_text=is_text, lines=lines)


def standard_tables(results: Results, *, brief: bool) -> Iterator[DocumentTable]:
    """Yields each game's leaderboard and its tiers' tables.

    `brief` keeps what fits across a printed page: the main figure, its interval and its caveats.
    """
    for game in results.games:
        # With some tiers filtered out, a row that lacks them has not really left them unplayed.
        only_if_ranked = brief or bool(results.filters.tiers)
        for table in _text_tables(game, brief, only_if_ranked):
            width = table.essential if brief else len(table.headings)
            lines = [
                DocumentLine(
                    (line.row.model, line.row.condition, *line.cells[:width]),
                    (
                        *(flag.label for flag in line.flags),
                        *line.row.details,
                        *filter(None, line.remarks),
                    ),
                    line.row.is_anchor,
                )
                for line in table.lines
                if is_named(line.row, results.filters)
            ]
            headings = ["Model", "Condition", *table.headings[:width]]
            if lines:
                is_text = [True, True, *[False] * width]
                yield DocumentTable(table.title, table.caption, headings, is_text, lines)


def _text_tables(game: GameResults, brief: bool, only_if_ranked: bool) -> Iterator[TextTable]:
    ranked = any(standing.overall for standing in game.standings)
    if (ranked or not only_if_ranked) and (overall := overall_text(game, brief=brief)):
        yield overall
    yield from (game_figure_text(game, c) for c in game.game_columns if c != game.overall)
    yield from (tier_text(game, table, brief=brief) for table in game.tiers)


def chosen_tables(results: Results, columns: Sequence[str]) -> list[DocumentTable]:
    """Tables of the summary's named fields: one for each tier, unless `tier` is a column."""
    lines = list(summary_lines(results))
    columns = sheet_of(lines).only(columns).fields
    tables = []
    for game, own in grouped(lines, lambda line: line.entry.row.game).items():
        if _are_of_the_whole_game(own, columns):
            joined = _one_for_each_row(own, columns, results.filters.rank_mocks)
            tables.append(_table(game, joined, columns))
        elif "tier" in columns:
            tables.append(_table(game, own, columns))
        else:
            tiers = grouped(own, lambda line: line.entry.tier)
            tables += [_table(f"{game}: {tier}", same, columns) for tier, same in tiers.items()]
    return tables


def _are_of_the_whole_game(lines: Sequence[SummaryLine], columns: Sequence[str]) -> bool:
    """Whether every chosen figure is one, such as a score, that the summary repeats by tier."""
    of_tiers = (name for line in lines for name in line.figures if name in line.entry.figures)
    by_tier = {*_TIER_FIELDS, *of_tiers}
    return not any(name in by_tier or name.rpartition("_")[0] in by_tier for name in columns)


def _one_for_each_row(
    lines: Sequence[SummaryLine], columns: Sequence[str], rank_mocks: bool
) -> list[SummaryLine]:
    joined = []
    for own in grouped(lines, lambda line: line.entry.row).values():
        flags = [flag for flag in Flag if any(flag in line.entry.flags for line in own)]
        record = {name: value for line in own for name, value in line.record.items()}
        figures = {name: figure for line in own for name, figure in line.figures.items()}
        joined.append(SummaryLine(replace(own[0].entry, flags=flags), record, figures))

    def best_first(line: SummaryLine) -> tuple[bool, bool, list[float]]:
        ranks = [line.figures[name].sort_key for name in columns if name in line.figures]
        row = line.entry.row
        return row.is_anchor, row.is_mock and not rank_mocks, ranks or [float("inf")]

    return sorted(joined, key=best_first)


def _table(title: str, lines: Sequence[SummaryLine], columns: Sequence[str]) -> DocumentTable:
    labels = {name: figure.column.label for line in lines for name, figure in line.figures.items()}
    intervals = any(
        figure.interval
        for line in lines
        for name, figure in line.figures.items()
        if name in columns
    )
    return DocumentTable(
        title,
        "Brackets give 95% intervals." if intervals else "",
        [_heading(name, labels) for name in columns],
        [name in _NAMING_FIELDS for name in columns],
        [_line(line, columns) for line in lines],
    )


def _heading(name: str, labels: Mapping[str, str]) -> str:
    figure, _, part = name.rpartition("_")
    if name not in labels and figure in labels:
        return f"{labels[figure]} ({part})"
    return labels.get(name, name.replace("_", " ").capitalize())


def _line(line: SummaryLine, columns: Sequence[str]) -> DocumentLine:
    """Warnings that have no column of their own become notes, so that none is lost."""
    entry = line.entry
    flags = () if "flags" in columns else (flag.label for flag in entry.flags)
    details = () if "notes" in columns else entry.row.details
    cells = tuple(_cell(line, name) for name in columns)
    return DocumentLine(cells, (*flags, *details), entry.row.is_anchor)


def _cell(line: SummaryLine, name: str) -> str:
    if name in line.figures:
        return figure_cell(line.figures[name], line.entry.n, brief=False)
    value = line.record.get(name)
    figure, _, part = name.rpartition("_")
    if figure in line.figures and part in ("low", "high"):
        return format_value(line.figures[figure].column, None if value == float("inf") else value)
    if value is None:
        return "" if name in _NAMING_FIELDS else NOT_AVAILABLE
    return str(value)
