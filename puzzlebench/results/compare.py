"""Finds two rows by name, and compares them on the levels that both played."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from puzzlebench.api import Column, UserError
from puzzlebench.results.claims import Comparison, compare_episodes
from puzzlebench.results.filters import NO_FILTERS, Filters
from puzzlebench.results.load import load_results, load_rows
from puzzlebench.results.records import Row, grouped, matching, names_of, ways_to_name
from puzzlebench.results.standings import GameResults, Standing
from puzzlebench.stats.paired import FEWEST_DIFFERING
from puzzlebench.store.database import Database

ALL_TIERS = "all these tiers"

Verdict = Literal["worse", "not worse", "too few levels"]


@dataclass(frozen=True)
class PairedTest:
    tier: str  # or the tiers that it takes together
    comparison: Comparison
    decides: bool  # False for a tier that another test takes together with others


@dataclass(frozen=True)
class GameComparison:
    game: str
    a: Standing
    b: Standing
    tests: Sequence[PairedTest]


def compare_rows(
    database: Database,
    a: str,
    b: str,
    filters: Filters = NO_FILTERS,
    b_from: tuple[Database, Filters] | None = None,
) -> list[GameComparison]:
    """Compares two rows in each game that both played. `b_from` finds B in another database.

    Each is named by `model`, `model/condition`, its label, or the start of its key.
    """
    games_a = _games(database, filters)
    games_b = games_a if b_from is None else _games(*b_from)
    _check_name(a, games_a, database)
    _check_name(b, games_b, database if b_from is None else b_from[0])
    sections = []
    for name in sorted(games_a.keys() & games_b.keys()):
        pair = _pair(games_a[name], a, games_b[name], b)
        if pair and (tests := _tests(games_a[name], *pair)):
            sections.append(GameComparison(name, *pair, tests))
    if not sections:
        raise UserError(
            f'"{a}" and "{b}" have no scored level in common. Run both on the same tier first.'
        )
    return sections


def verdict(games: Sequence[GameComparison]) -> Verdict:
    """Whether B is worse than A in any game, with each game's tiers taken together."""
    deciding = [test.comparison for game in games for test in game.tests if test.decides]
    if any(comparison.winner is comparison.a for comparison in deciding):
        return "worse"
    could_tell = any(comparison.n >= FEWEST_DIFFERING for comparison in deciding)
    return "not worse" if could_tell else "too few levels"


def comparison_records(games: Sequence[GameComparison]) -> Iterator[dict[str, Any]]:
    """Yields a flat record for each test. docs/library.md lists the fields."""
    for game in games:
        for test in game.tests:
            found = test.comparison
            low, high = found.interval or (None, None)
            yield {
                "game": game.game,
                "tier": test.tier,
                "column": found.column.name,
                **_side("a", game.a, found.values_a),
                **_side("b", game.b, found.values_b),
                "levels": found.n,
                "difference": found.difference,
                "difference_low": low,
                "difference_high": high,
                "p": found.p,
                "better": found.winner and ("a" if found.winner is found.a else "b"),
                "levels_needed": found.levels_needed,
                "decides": test.decides,
            }


def _side(letter: str, standing: Standing, values: Sequence[float]) -> dict[str, Any]:
    return {
        letter: standing.row.label,
        f"{letter}_row": standing.row.shown_key,
        f"{letter}_flags": " ".join(flag.name.lower() for flag in standing.flags) or None,
        f"{letter}_value": sum(values) / len(values),
    }


def _games(database: Database, filters: Filters) -> dict[str, GameResults]:
    with database.read() as connection:
        return {game.name: game for game in load_results(connection, filters=filters).games}


def _check_name(name: str, games: dict[str, GameResults], database: Database) -> None:
    rows = [row for game in games.values() for row in _standings(game)]
    if matching(name, rows):
        return
    with database.read() as connection:
        if any(row.hidden for row in matching(name, load_rows(connection).values())):
            raise UserError(f'"{name}" is hidden. Unhide it, or ask for hidden rows (--hidden).')
    if not rows:
        raise UserError(f"{database.name} has no finished episodes. Run a benchmark first.")
    raise UserError(f'No finished episodes of "{name}". Choose from: {names_of(rows)}.')


def _standings(game: GameResults) -> dict[Row, Standing]:
    return {standing.row: standing for standing in (*game.standings, *game.anchors)}


def _pair(
    game_a: GameResults, a: str, game_b: GameResults, b: str
) -> tuple[Standing, Standing] | None:
    standings_a, standings_b = _standings(game_a), _standings(game_b)
    rows_a, rows_b = matching(a, standings_a), matching(b, standings_b)
    if not rows_a or not rows_b:
        return None
    row_a, row_b = _only(a, rows_a, rows_b), _only(b, rows_b, rows_a)
    if row_a is row_b:
        raise UserError(f'"{a}" and "{b}" are the same row, {row_a.label}. Name two rows.')
    return standings_a[row_a], standings_b[row_b]


def _only(name: str, rows: Sequence[Row], rivals: Sequence[Row]) -> Row:
    """An anchor has a row for each set of rules: its rival's rules decide which is meant."""
    rules = {rival.rules_key for rival in rivals}
    rows = [row for row in rows if not row.is_anchor or row.rules_key in rules] or rows
    if len(rows) > 1:
        # Rows under the same rules are played on the same tiers, so --tier would not part them.
        has_other_rules = len({row.rules_key for row in rows}) > 1
        remedy = "Give --tier" if has_other_rules else "Hide the others"
        raise UserError(
            f'"{name}" fits {len(rows)} rows of {rows[0].game}. '
            f"{remedy}, or name one {ways_to_name(rows)}."
        )
    return rows[0]


def _tests(game: GameResults, a: Standing, b: Standing) -> list[PairedTest]:
    """A test for each tier, then one for each group of tiers that are ranked on one column."""
    by_tier = {
        table.name: comparison
        for table in game.tiers
        if table.rank and (comparison := _compare(table.rank, [table.name], a, b))
    }
    ranks = {table.name: table.rank for table in game.tiers if table.rank}
    groups = grouped(by_tier, lambda tier: ranks[tier].name).values()
    tests = [PairedTest(tier, found, [tier] in groups) for tier, found in by_tier.items()]
    for tiers in groups:
        column = _pooling_column(game, ranks[tiers[0]], tiers)
        if len(tiers) > 1 and (pooled := _compare(column, tiers, a, b)):
            name = ALL_TIERS if len(groups) == 1 else " and ".join(tiers)
            tests.append(PairedTest(name, pooled, decides=True))
    return tests


def _pooling_column(game: GameResults, rank: Column, tiers: Sequence[str]) -> Column:
    """Tiers count equally where the game's score weighs them so, and levels do elsewhere."""
    score = game.overall
    if score is None or score.kind != "score" or not {*tiers} <= {*score.tiers}:
        return rank
    if {*tiers} == {*score.tiers}:
        return score
    return replace(score, label=f"{score.label} on these tiers alone")


def _compare(column: Column, tiers: Sequence[str], a: Standing, b: Standing) -> Comparison | None:
    episodes_a, episodes_b = (
        [episode for episode in standing.episodes if episode.level.tier in tiers]
        for standing in (a, b)
    )
    comparison = compare_episodes(column, episodes_a, episodes_b)
    if comparison is None or a.row.label != b.row.label:
        return comparison
    # Two databases can each hold a row of one name.
    row_a, row_b = (
        replace(row, details=(*row.details, letter)) for row, letter in ((a.row, "A"), (b.row, "B"))
    )
    return replace(comparison, a=row_a, b=row_b)
