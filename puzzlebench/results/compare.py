"""Finds two rows by name, and compares them on each tier that both played."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from puzzlebench.api import UserError
from puzzlebench.results.load import load_results
from puzzlebench.results.pairs import Comparison, compare_episodes
from puzzlebench.results.records import Row
from puzzlebench.results.standings import GameResults, Standing
from puzzlebench.store.database import Database

SHORTEST_PREFIX = 4


@dataclass(frozen=True)
class GameComparison:
    game: str
    a: Standing
    b: Standing
    tiers: Sequence[tuple[str, Comparison]]


def compare_rows(
    database: Database, a: str, b: str, *, game: str | None = None, tier: str | None = None
) -> list[GameComparison]:
    """Compare two rows in each game that both played.

    Each is named by `model`, `model/condition`, its label, or the start of its key.
    """
    with database.read() as connection:
        games = _chosen(load_results(connection).games, game, tier)
    rows = [standing.row for results in games for standing in _standings(results)]
    for name in (a, b):
        if not _matching(name, rows):
            raise UserError(f'No finished episodes of "{name}". Choose from: {_names(rows)}.')
    pairs = [(results, pair) for results in games if (pair := _pair(results, a, b))]
    sections = [
        GameComparison(results.name, *pair, comparisons)
        for results, pair in pairs
        if (comparisons := list(_comparisons(results, *pair)))
    ]
    if not sections:
        raise UserError(
            f'"{a}" and "{b}" have no scored level in common. Run both on the same tier first.'
        )
    return sections


def _chosen(games: Sequence[GameResults], game: str | None, tier: str | None) -> list[GameResults]:
    if not games:
        raise UserError("The database has no finished episodes. Run a benchmark first.")
    names = [results.name for results in games]
    if game is not None and game not in names:
        raise UserError(f'No results for the game "{game}". Choose from: {", ".join(names)}.')
    games = [results for results in games if game in (None, results.name)]
    tiers = dict.fromkeys(table.name for results in games for table in results.tiers)
    if tier is not None and tier not in tiers:
        raise UserError(f'No results for the tier "{tier}". Choose from: {", ".join(tiers)}.')
    return [replace(g, tiers=[t for t in g.tiers if tier in (None, t.name)]) for g in games]


def _standings(game: GameResults) -> Sequence[Standing]:
    return [*game.standings, *game.anchors]


def _matching(name: str, rows: Sequence[Row]) -> list[Row]:
    """Names come before keys, since a model can be named like the start of a key."""
    named = [row for row in rows if name in (row.model, row.name, row.label)]
    if named or len(name) < SHORTEST_PREFIX:
        return named
    return [row for row in rows if row.key.startswith(name.lower())]


def _pair(game: GameResults, a: str, b: str) -> tuple[Standing, Standing] | None:
    standings = {standing.row: standing for standing in _standings(game)}
    rows_a, rows_b = (_matching(name, list(standings)) for name in (a, b))
    if not rows_a or not rows_b:
        return None
    row_a, row_b = _only(a, rows_a, rows_b), _only(b, rows_b, rows_a)
    if row_a is row_b:
        raise UserError(f'"{a}" and "{b}" are the same row, {row_a.label}. Name two rows.')
    return standings[row_a], standings[row_b]


def _only(name: str, rows: Sequence[Row], rivals: Sequence[Row]) -> Row:
    """An anchor has a row for each set of rules: its rival's rules decide which is meant."""
    rules = {rival.rules_key for rival in rivals}
    rows = [row for row in rows if not row.is_anchor or row.rules_key in rules] or rows
    if len(rows) > 1:
        choices = "; ".join(f"{row.short_key} is {row.label}" for row in rows)
        raise UserError(
            f'"{name}" fits {len(rows)} rows of {rows[0].game}. '
            f"Give --tier, or name one by model/condition or by its key: {choices}."
        )
    return rows[0]


def _names(rows: Sequence[Row]) -> str:
    return ", ".join(sorted({row.name for row in rows}))


def _comparisons(game: GameResults, a: Standing, b: Standing) -> Iterator[tuple[str, Comparison]]:
    tables = [table for table in game.tiers if table.name in a.entries and table.name in b.entries]
    compared = []
    for table in tables:
        if comparison := table.compare(a.entries[table.name], b.entries[table.name]):
            compared.append(table.rank)
            yield table.name, comparison
    column = compared[0] if len(compared) > 1 else None
    alike = column and all(other == column for other in compared)
    if column and alike and (pooled := compare_episodes(column, a.episodes, b.episodes)):
        yield "all these tiers", pooled
