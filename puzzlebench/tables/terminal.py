"""Laying out tables of text in a terminal that may be only 80 columns wide."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from puzzlebench.results.compare import GameComparison
from puzzlebench.results.diagnosis import ModelDiagnosis
from puzzlebench.results.figures import NOT_AVAILABLE
from puzzlebench.results.load import Results, Selection, load_results
from puzzlebench.results.records import StoredEpisode
from puzzlebench.results.standings import GameResults, TierTable, tier_table
from puzzlebench.results.warnings import Flag
from puzzlebench.store.database import Database
from puzzlebench.study.text import plain
from puzzlebench.tables.diagnosis import (
    DiagnosisTable,
    commands,
    diagnosis_tables,
    own_suite_note,
    verdict,
)
from puzzlebench.tables.layout import Line, TextTable, game_figure_text, overall_text, tier_text

GAP = 2
NARROWEST_NAME = 16
LONGEST_HEADING = 14  # a longer one is broken over lines
BLANK = {"", NOT_AVAILABLE}


def say(console: Console, text: str, style: str = "") -> None:
    """Prints one line as plain text, with no markup and no wrapping."""
    console.print(Text(plain(text), style=style), soft_wrap=True)


class TablePrinter:
    """Prints tables that share their footnotes."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._notes: dict[str, int] = {}

    def whole(self, table: TextTable) -> None:
        """Columns that would break a row's name go on in a block below."""
        self._title(table)
        for widths in self._blocks(table):
            self._block(table, widths)
            self._console.print()

    def short(self, table: TextTable) -> None:
        """The columns that fit, and the anchors' main figures on one line."""
        models = replace(table, lines=[line for line in table.lines if not line.row.is_anchor])
        self._title(table)
        self._block(models, self._blocks(models)[0])
        if anchors := [line for line in table.lines if line.row.is_anchor]:
            figures = (f"{a.row.model}{self._marks(a)} {a.cells[1]}" for a in anchors)
            say(self._console, f"anchors: {', '.join(figures)}", "dim")
        self._console.print()

    def footnotes(self) -> None:
        for note, mark in self._notes.items():
            say(self._console, f"[{mark}] {note}", "dim")
        if self._notes:
            self._console.print()

    def _title(self, table: TextTable) -> None:
        say(self._console, table.title, "bold")
        if table.caption:
            say(self._console, table.caption, "dim")

    def _blocks(self, table: TextTable) -> Sequence[Mapping[int, int]]:
        """The columns in groups that fit side by side: each column's index and width."""
        room = self._console.width - max(self._name(line).cell_len for line in table.lines)
        blocks: list[dict[int, int]] = [{}]
        for index, heading in enumerate(table.headings):
            cells = [line.cells[index] for line in table.lines]
            essential = index < table.essential
            if not essential and set(cells) <= BLANK:
                continue
            unbroken = [heading] if len(heading) <= LONGEST_HEADING else heading.split()
            width = max(map(cell_len, [*unbroken, *cells]))
            if not essential and sum(GAP + used for used in (*blocks[-1].values(), width)) > room:
                blocks.append({})
            blocks[-1][index] = width
        return blocks

    def _block(self, table: TextTable, widths: Mapping[int, int]) -> None:
        grid = Table(box=None, padding=(0, 0, 0, GAP), pad_edge=False, header_style="")
        grid.add_column(overflow="fold", min_width=NARROWEST_NAME)
        for index, width in widths.items():
            heading = Text(plain(table.headings[index]))
            grid.add_column(heading, justify="right", width=width, overflow="fold")
        for line in table.lines:
            cells = [line.cells[index] for index in widths]
            if not set(cells) <= BLANK:
                style = "dim" if line.row.is_anchor else None
                grid.add_row(self._name(line), *map(Text, cells), style=style)
        self._console.print(grid)

    def _name(self, line: Line) -> Text:
        unmarked_mock = Flag.MOCK in line.flags and "mock" not in line.row.model.lower()
        name = plain(line.row.name) + (" (mock)" if unmarked_mock else "")
        return Text.assemble(name, (self._marks(line), "yellow"))

    def _marks(self, line: Line) -> str:
        """The numbers of the line's footnotes."""
        flags = [f"{f.label}: {f.description}" for f in line.flags if f is not Flag.MOCK]
        notes = [*line.row.details, *flags, *line.remarks]
        marks = sorted(self._notes.setdefault(note, len(self._notes) + 1) for note in notes)
        return f" [{','.join(map(str, marks))}]" if marks else ""


def print_leaderboard(
    database: Database, console: Console, selection: Selection | None = None
) -> None:
    """Print the selected rows and tiers, or all, with their anchors. Earlier runs count too."""
    selected = None if selection is None else set(selection)
    row_keys = None if selected is None else {key for key, _ in selected}
    with database.read() as connection:
        results = load_results(connection, row_keys)
    unfinished = [e for e in results.unfinished if _is_selected(e, selected)]
    games = [(game, _narrowed(game, unfinished, selected)) for game in results.games]
    if not any(shown.tiers for _, shown in games):
        say(console, "No finished episodes yet.")
    for game, shown in games:
        _print_game(TablePrinter(console), game, shown)
    for line in _closing_lines(results, unfinished):
        say(console, line)


def _is_selected(episode: StoredEpisode, selected: Selection | None) -> bool:
    return selected is None or (episode.row.key, episode.level.tier) in selected


def _print_game(printer: TablePrinter, game: GameResults, shown: GameResults) -> None:
    # A score and a horizon take in all of a row's tiers, but only show if one was selected.
    tiers = {table.name for table in shown.tiers}
    columns = [c for c in game.game_columns if tiers and (not c.tiers or tiers & {*c.tiers})]
    ranked = game if game.overall in columns else shown
    overall = overall_text(ranked, brief=True)
    for table in shown.tiers:
        short = overall is not None and _summed_up(table, ranked)
        (printer.short if short else printer.whole)(tier_text(game, table, brief=True))
    if overall:
        printer.whole(overall)
    for column in columns:
        if column != ranked.overall:
            printer.whole(game_figure_text(game, column))
    printer.footnotes()


def _summed_up(table: TierTable, game: GameResults) -> bool:
    """Whether the game's leaderboard has all of this tier's rows and brief columns."""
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


def _narrowed(
    game: GameResults, unfinished: Sequence[StoredEpisode], selected: Selection | None
) -> GameResults:
    if selected is None:
        return game
    tables: list[TierTable | None] = []
    for table in game.tiers:
        entries = [e for e in table.entries if (e.row.key, table.name) in selected]
        entries += [e for e in table.anchors if entries or (e.row.key, table.name) in selected]
        if len(entries) == len(table.entries) + len(table.anchors):
            tables.append(table)
            continue
        episodes = [episode for entry in entries for episode in entry.episodes]
        episodes += [e for e in unfinished if (e.row.game, e.level.tier) == (game.name, table.name)]
        not_begun = {(b.row, b.tier): b.not_begun for b in game.backlog}
        tables.append(tier_table(table.name, game.columns, episodes, game.rank_mocks, not_begun))
    return replace(game, tiers=[table for table in tables if table])


def _closing_lines(results: Results, unfinished: Sequence[StoredEpisode]) -> Iterator[str]:
    if statuses := Counter(episode.status for episode in unfinished):
        words = {"running": "running or interrupted"}
        counts = ", ".join(f"{n} {words.get(status, status)}" for status, n in statuses.items())
        yield f"Cases not scored: {counts}."
    spending = results.spending
    if spending.paid.calls or spending.subscription.calls or spending.mock.usd is not None:
        yield f"Cost of these rows, over all their runs: {spending.text}."


def print_comparison(games: Sequence[GameComparison], console: Console) -> None:
    for game in games:
        say(console, game.game, "bold")
        for line in _lines(game):
            say(console, line)
        console.print()


def _lines(game: GameComparison) -> Iterator[str]:
    for letter, standing in (("A", game.a), ("B", game.b)):
        flags = ", ".join(flag.label for flag in standing.flags)
        yield f"{letter}: {standing.row.label}" + (f" [{flags}]" if flags else "")
    if game.a.row.rules_key != game.b.row.rules_key:
        yield "They played by different rules, which may account for a difference."
    for test in game.tests:
        tier, found = test.tier, test.comparison
        interval = f" (95% interval {found.interval_text})" if found.interval else ""
        yield ""
        yield f"{tier}: {found.column.label}, A {found.a_text}, B {found.b_text}"
        yield f"  A - B = {found.difference_text}{interval}, {found.p_text}"
        yield f"  {found.sentence}"


def print_diagnosis(diagnosis: ModelDiagnosis, console: Console, options: Sequence[str]) -> None:
    """`options` go at the end of each command that is suggested."""
    say(console, f"Diagnosis of {diagnosis.row.label}", "bold")
    for flag in diagnosis.flags:
        say(console, f"[{flag.label}] {flag.description}", "yellow")
    console.print(Text(plain(verdict(diagnosis))))
    for table in diagnosis_tables(diagnosis):
        console.print()
        say(console, table.title, "bold")
        console.print(_grid(table))
        if table.note:
            console.print(Text(plain(table.note), style="dim"))
    if suggested := commands(diagnosis, options):
        console.print()
        say(console, "For more data, run:", "bold")
        for command in suggested:
            say(console, f"  {command}")
        if note := own_suite_note(suggested):
            console.print(Text(note, style="dim"))
    console.print()


def _grid(table: DiagnosisTable) -> Table:
    grid = Table(box=None, padding=(0, 0, 0, GAP), pad_edge=False, header_style="")
    for heading in table.headings:
        is_words = heading in ("", "Finding")
        grid.add_column(heading, justify="left" if is_words else "right", overflow="fold")
    for line in table.lines:
        grid.add_row(*(Text(plain(cell)) for cell in line))
    return grid
