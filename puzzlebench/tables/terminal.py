"""Prints leaderboards, comparisons and diagnoses in a terminal that may be only 80 columns wide."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import rich.table
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.text import Text

from puzzlebench.results.compare import GameComparison, RowComparison
from puzzlebench.results.diagnosis import ModelDiagnosis
from puzzlebench.results.figures import NOT_AVAILABLE
from puzzlebench.results.filters import Filters, Selection
from puzzlebench.results.load import Results, load_results
from puzzlebench.results.standings import GameResults
from puzzlebench.results.tiers import TierTable
from puzzlebench.results.warnings import Flag
from puzzlebench.store.database import Database
from puzzlebench.study.text import plain
from puzzlebench.tables.diagnosis import commands, conclusion, diagnosis_tables, own_suite_note
from puzzlebench.tables.layout import game_figure_text, leaderboard_text, tier_text
from puzzlebench.tables.model import Line, Table

GAP = 2
NARROWEST_NAME = 16
LONGEST_HEADING = 14  # a longer one is broken over lines
BLANK = {"", NOT_AVAILABLE}


def say(console: Console, text: str, style: str = "") -> None:
    """Print one line as plain text, with no markup and no wrapping."""
    console.print(Text(plain(text), style=style), soft_wrap=True)


def print_leaderboard(
    database: Database, console: Console, selection: Selection | None = None
) -> None:
    """Print the selected rows and tiers, or all, with their anchors. Earlier runs count too."""
    with database.read() as connection:
        filters = Filters(selection=selection, hidden=selection is not None)
        results = load_results(connection, filters)
    if not results.games:
        say(console, "No finished episodes yet.")
    for game in results.games:
        _print_game(_RowPrinter(console), game)
    for line in closing_lines(results):
        say(console, line)


def print_comparison(found: RowComparison, console: Console) -> None:
    for game in found.games:
        say(console, game.game, "bold")
        for line in _comparison_lines(game):
            say(console, line)
        console.print()
    for each in found.untested:
        say(console, f"Not compared: {each.row.label} has {each.text} on {each.tier}.", "yellow")


def print_diagnosis(diagnosis: ModelDiagnosis, console: Console, options: Sequence[str]) -> None:
    """Print a diagnosis. `options` go at the end of each command that is suggested."""
    say(console, f"Diagnosis of {diagnosis.row.label}", "bold")
    for flag in diagnosis.flags:
        say(console, f"[{flag.label}] {flag.description}", "yellow")
    console.print(Text(plain(conclusion(diagnosis))))
    console.print()
    for table in diagnosis_tables(diagnosis):
        print_table(table, console)
    if suggested := commands(diagnosis, options):
        say(console, "For more data, run:", "bold")
        for command in suggested:
            say(console, f"  {command}")
        if note := own_suite_note(suggested):
            console.print(Text(note, style="dim"))
        console.print()


def print_table(table: Table, console: Console) -> None:
    """Print a narrow table of text as it is, with its caption below."""
    say(console, table.title, "bold")
    grid = _grid()
    for heading in table.headings:
        justify: JustifyMethod = "left" if heading.is_text else "right"
        grid.add_column(heading.label, justify=justify, overflow="fold")
    for line in table.lines:
        grid.add_row(*(Text(plain(text)) for text in line.texts))
    console.print(grid)
    if table.caption:
        console.print(Text(plain(table.caption), style="dim"))
    console.print()


class _RowPrinter:
    """Prints tables whose lines are rows, and which share their footnotes."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._notes: dict[str, int] = {}

    def whole(self, table: Table) -> None:
        """Print every column. Those that would break a row's name go on in a block below."""
        self._title(table)
        for widths in self._blocks(table):
            self._block(table, widths)
            self._console.print()

    def short(self, table: Table) -> None:
        """Print the columns that fit, and the anchors' main figures on one line."""
        models = replace(table, lines=[line for line in table.lines if not line.is_anchor])
        self._title(table)
        self._block(models, self._blocks(models)[0])
        figures = [
            f"{line.row.model}{self._marks(line)} {line.texts[1]}"
            for line in table.lines
            if line.row and line.is_anchor
        ]
        if figures:
            say(self._console, f"anchors: {', '.join(figures)}", "dim")
        self._console.print()

    def footnotes(self) -> None:
        for note, mark in self._notes.items():
            say(self._console, f"[{mark}] {note}", "dim")
        if self._notes:
            self._console.print()

    def _title(self, table: Table) -> None:
        say(self._console, table.title, "bold")
        if table.caption:
            say(self._console, table.caption, "dim")

    def _blocks(self, table: Table) -> Sequence[Mapping[int, int]]:
        """Group the columns that fit side by side: each column's index and width."""
        room = self._console.width - max(self._name(line).cell_len for line in table.lines)
        blocks: list[dict[int, int]] = [{}]
        columns = zip(*(line.texts for line in table.lines), strict=True)
        for index, (heading, cells) in enumerate(zip(table.headings, columns, strict=True)):
            if heading.extra and set(cells) <= BLANK:
                continue
            label = heading.label
            unbroken = [label] if len(label) <= LONGEST_HEADING else label.split()
            width = max(map(cell_len, [*unbroken, *cells]))
            if heading.extra and sum(GAP + used for used in (*blocks[-1].values(), width)) > room:
                blocks.append({})
            blocks[-1][index] = width
        return blocks

    def _block(self, table: Table, widths: Mapping[int, int]) -> None:
        grid = _grid()
        grid.add_column(overflow="fold", min_width=NARROWEST_NAME)
        for index, width in widths.items():
            heading = Text(plain(table.headings[index].label))
            grid.add_column(heading, justify="right", width=width, overflow="fold")
        for line in table.only(list(widths)).lines:
            if not set(line.texts) <= BLANK:
                style = "dim" if line.is_anchor else None
                grid.add_row(self._name(line), *map(Text, line.texts), style=style)
        self._console.print(grid)

    def _name(self, line: Line) -> Text:
        assert line.row is not None
        unmarked_mock = Flag.MOCK in line.flags and "mock" not in line.row.model.lower()
        name = plain(line.row.name) + (" (mock)" if unmarked_mock else "")
        return Text.assemble(name, (self._marks(line), "yellow"))

    def _marks(self, line: Line) -> str:
        """Return the numbers of the line's footnotes."""
        flags = [f"{f.label}: {f.description}" for f in line.flags if f is not Flag.MOCK]
        notes = [*(line.row.details if line.row else ()), *flags, *line.notes]
        marks = sorted(self._notes.setdefault(note, len(self._notes) + 1) for note in notes)
        return f" [{','.join(map(str, marks))}]" if marks else ""


def _grid() -> rich.table.Table:
    return rich.table.Table(box=None, padding=(0, 0, 0, GAP), pad_edge=False, header_style="")


def _print_game(printer: _RowPrinter, game: GameResults) -> None:
    overall = leaderboard_text(game, brief=True)
    for table in game.tiers:
        is_short = overall is not None and _summed_up(table, game)
        (printer.short if is_short else printer.whole)(tier_text(game, table, brief=True))
    if overall:
        printer.whole(overall)
    for column in game.game_columns:
        if column != game.overall:
            printer.whole(game_figure_text(game, column))
    printer.footnotes()


def _summed_up(table: TierTable, game: GameResults) -> bool:
    """Return whether the game's leaderboard has all of this tier's rows and brief columns."""
    counted = {
        (standing.row, episode.level.tier)
        for standing in game.standings
        if standing.overall
        for episode in standing.overall.episodes
    }
    return (
        bool(table.rank and table.entries)
        and all((entry.row, table.name) in counted for entry in table.entries)
        and not any(column.brief and column.tiers for column in table.columns)
    )


def closing_lines(results: Results) -> Iterator[str]:
    """Yield what a table leaves out: the cases that are not scored, and the money."""
    if results.unfinished:
        yield f"Begun and not finished in these rows, and so not scored: {len(results.unfinished)}."
    spending = results.spending
    if spending.paid.any_calls or spending.subscription.calls or spending.mock.usd is not None:
        yield f"Cost of these rows on these tiers, over all runs: {spending.text}."


def _comparison_lines(game: GameComparison) -> Iterator[str]:
    for letter, standing in (("A", game.a), ("B", game.b)):
        flags = ", ".join(flag.label for flag in standing.flags)
        yield f"{letter}: {standing.row.label}" + (f" [{flags}]" if flags else "")
    if game.a.row.rules_key != game.b.row.rules_key:
        yield "They played by different rules, which may account for a difference."
    for each in game.tiers:
        found = each.comparison.difference
        interval = f" (95% interval {found.interval_text})" if found.interval_text else ""
        yield ""
        yield f"{each.tier}: {found.column.label}, A {found.a_text}, B {found.b_text}"
        yield f"  A - B = {found.text}{interval}, {found.p_text}"
        yield f"  {each.comparison.sentence}"
