"""The terminal leaderboard."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.console import Console

from puzzlebench.results.load import Results, Selection, load_results
from puzzlebench.results.records import StoredEpisode
from puzzlebench.results.standings import GameResults
from puzzlebench.results.tables import TierTable, tier_table
from puzzlebench.store.database import Database
from puzzlebench.terminal.printing import TablePrinter, say
from puzzlebench.terminal.text_tables import game_figure_text, overall_text, tier_text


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
