"""The terminal leaderboard."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from puzzlebench.results.flags import Flag
from puzzlebench.results.formats import NOT_AVAILABLE
from puzzlebench.results.load import Results, Selection, load_results
from puzzlebench.results.records import StoredEpisode
from puzzlebench.results.standings import GameResults
from puzzlebench.results.tables import tier_table
from puzzlebench.results.text_tables import (
    Line,
    TextTable,
    game_figure_text,
    overall_text,
    tier_text,
)
from puzzlebench.store.database import Database
from puzzlebench.terminal import plain

GAP = 2
NARROWEST_NAME = 16
LONGEST_HEADING = 14  # a longer one is broken over lines
BLANK = {"", NOT_AVAILABLE}


def print_leaderboard(
    database: Database, console: Console, selection: Selection | None = None
) -> None:
    """Print the selected rows and tiers, or all, with their anchors. Earlier runs count too."""
    selected = None if selection is None else set(selection)
    row_keys = None if selected is None else {key for key, _ in selected}
    with database.read() as connection:
        results = load_results(connection, row_keys)
    unfinished = [e for e in results.unfinished if _is_selected(e, selected)]
    tables_by_game = [list(_tables(game, unfinished, selected)) for game in results.games]
    if not any(tables_by_game):
        console.print("No finished episodes yet.")
    for tables in tables_by_game:
        notes: dict[str, int] = {}
        for table, whole in tables:
            _print_table(console, table, notes, whole)
        for note, mark in notes.items():
            _say(console, f"[{mark}] {note}", "dim")
        if notes:
            console.print()
    for line in _closing_lines(results, unfinished):
        _say(console, line)


def _is_selected(episode: StoredEpisode, selected: Selection | None) -> bool:
    return selected is None or (episode.row.key, episode.level.tier) in selected


def _tables(
    game: GameResults, unfinished: Sequence[StoredEpisode], selected: Selection | None
) -> Iterator[tuple[TextTable, bool]]:
    """Each table, and whether to print it whole: not a tier's, if a later one sums it up."""
    shown = game if selected is None else _narrowed(game, unfinished, selected)
    # A score and a horizon take in all of a row's tiers, but only show if one was selected.
    tiers = {table.name for table in shown.tiers}
    columns = [c for c in game.game_columns if tiers and (not c.tiers or tiers & {*c.tiers})]
    ranked = game if game.overall in columns else shown
    overall = overall_text(ranked, brief=True)
    summed_up = overall is not None and all(standing.overall for standing in ranked.standings)
    for table in shown.tiers:
        yield tier_text(game, table, brief=True), not summed_up
    if overall:
        yield overall, True
    for column in columns:
        if column != ranked.overall:
            yield game_figure_text(game, column), True


def _narrowed(
    game: GameResults, unfinished: Sequence[StoredEpisode], selected: Selection
) -> GameResults:
    tables = []
    for table in game.tiers:
        entries = [e for e in table.entries if (e.row.key, table.name) in selected]
        entries += [e for e in table.anchors if entries or (e.row.key, table.name) in selected]
        episodes = [episode for entry in entries for episode in entry.episodes]
        episodes += [e for e in unfinished if (e.row.game, e.level.tier) == (game.name, table.name)]
        tables.append(tier_table(table.name, game.columns, episodes))
    return replace(game, tiers=[table for table in tables if table])


def _print_table(console: Console, table: TextTable, notes: dict[str, int], whole: bool) -> None:
    """Columns that would break a row's name go on in a block below, if it is printed `whole`."""
    _say(console, table.title, "bold")
    if table.caption:
        _say(console, table.caption, "dim")
    names = [_name(line, notes) for line in table.lines]
    blocks = _blocks(table, console.width - max(name.cell_len for name in names))
    for widths in blocks if whole else blocks[:1]:
        grid = Table(box=None, padding=(0, 0, 0, GAP), pad_edge=False, header_style="")
        grid.add_column(overflow="fold", min_width=NARROWEST_NAME)
        for index, width in widths.items():
            heading = Text(plain(table.headings[index]))
            grid.add_column(heading, justify="right", width=width, overflow="fold")
        for name, line in zip(names, table.lines, strict=True):
            cells = [line.cells[index] for index in widths]
            if not set(cells) <= BLANK:
                grid.add_row(name, *map(Text, cells), style="dim" if line.row.is_anchor else None)
        console.print(grid)
        console.print()


def _blocks(table: TextTable, room: int) -> list[dict[int, int]]:
    """The columns in groups that fit side by side: each column's index and width."""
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


def _say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(plain(text), style=style), soft_wrap=True)


def _name(line: Line, notes: dict[str, int]) -> Text:
    """The row's name, with the numbers of its footnotes. New ones are added to `notes`."""
    name = plain(line.row.name)
    if Flag.MOCK in line.flags and "mock" not in line.row.model.lower():
        name += " (mock)"
    flags = [f"{f.label}: {f.description}" for f in line.flags if f is not Flag.MOCK]
    own = [*line.row.details, *flags, *line.remarks]
    marks = sorted(notes.setdefault(note, len(notes) + 1) for note in own)
    return Text.assemble(name, (f" [{','.join(map(str, marks))}]" if marks else "", "yellow"))


def _closing_lines(results: Results, unfinished: Sequence[StoredEpisode]) -> Iterator[str]:
    if statuses := Counter(episode.status for episode in unfinished):
        words = {"running": "running or interrupted"}
        counts = ", ".join(f"{n} {words.get(status, status)}" for status, n in statuses.items())
        yield f"Cases not scored: {counts}."
    spending = results.spending
    if spending.paid.calls or spending.subscription.calls or spending.mock.usd is not None:
        yield f"Cost of these rows, over all their runs: {spending.text}."
