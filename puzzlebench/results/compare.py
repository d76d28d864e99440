"""Compares two rows that a user names, and decides the regression gate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from puzzlebench.api import Column, UserError
from puzzlebench.results.claims import HOW_TO_FINISH, Comparison, Difference, compare
from puzzlebench.results.figures import Figure
from puzzlebench.results.filters import NO_FILTERS, Filters
from puzzlebench.results.load import Results, load_results, load_rows
from puzzlebench.results.records import Row, grouped, matching, names_of, ways_to_name
from puzzlebench.results.standings import GameResults, Standing
from puzzlebench.results.warnings import Backlog
from puzzlebench.store.database import Database
from puzzlebench.study.text import counted

ALL_TIERS = "all these tiers"

Verdict = Literal["worse", "not worse", "too few levels"]


@dataclass(frozen=True)
class TierComparison:
    tier: str  # or the tiers that it takes together
    comparison: Comparison
    decides: bool  # False for a tier that another comparison takes together with others


@dataclass(frozen=True)
class GameComparison:
    game: str
    a: Standing
    b: Standing
    tiers: Sequence[TierComparison]


@dataclass(frozen=True)
class RowComparison:
    games: Sequence[GameComparison]
    # Cases left to either row where the other has played, which no test above allows for.
    untested: Sequence[Backlog]


@dataclass(frozen=True)
class Gate:
    verdict: Verdict
    sentence: str
    levels_needed: int | None = None  # about how many would settle it


def compare_rows(
    database: Database,
    a: str,
    b: str,
    filters: Filters = NO_FILTERS,
    b_from: tuple[Database, Filters] | None = None,
) -> RowComparison:
    """Compare two rows in each game that both played. `b_from` finds B in another database.

    Each is named by `model`, `model/condition`, its label, or the start of its key.
    """
    results_a = _load(database, filters)
    results_b = results_a if b_from is None else _load(*b_from)
    _check_name(a, results_a, database)
    _check_name(b, results_b, database if b_from is None else b_from[0])
    games_b = {game.name: game for game in results_b.games}
    planned = [
        (game.name, pair, parts)
        for game in results_a.games
        if game.name in games_b and (pair := _pair(game, a, games_b[game.name], b))
        if (parts := _parts(game, pair[0].row, games_b[game.name], pair[1].row))
    ]
    if not planned:
        raise UserError(
            f'"{a}" and "{b}" have no scored level in common. Run both on the same tier first.'
        )
    # The comparisons that decide share the 5%. A tier alone must stand out among them all.
    decides = [part.decides for *_, parts in planned for part in parts]
    games = [
        GameComparison(name, *pair, [part.compared(decides) for part in parts])
        for name, pair, parts in planned
    ]
    untested = [
        *_untested(a, results_a, [(game, game.a.row) for game in games], b, results_b),
        *_untested(b, results_b, [(game, game.b.row) for game in games], a, results_a),
    ]
    return RowComparison(games, untested)


def gate(found: RowComparison, margin: float) -> Gate:
    """Decide whether B is shown to be within `margin` points of A, or worse, in every game."""
    deciding = [t.comparison.difference for game in found.games for t in game.tiers if t.decides]
    beyond = [each for each in deciding if not _is_within(each, margin)]
    if any(_is_worse(each) for each in beyond):
        return Gate("worse", "Failed: B is worse than A.")
    if found.untested:
        left = "; ".join(
            f"{each.row.label} has {each.text} on {each.tier}" for each in found.untested
        )
        return Gate("too few levels", f"Cannot tell: {left}. {HOW_TO_FINISH}")
    if not beyond:
        slightly = "worse than A, but " if any(map(_is_worse, deciding)) else ""
        return Gate("not worse", f"Passed: B is {slightly}at most {margin:g} points behind A.")
    doubt = f"Cannot tell whether B is within {margin:g} points of A"
    if unfinished := sum(sum(each.unfinished) for each in beyond):
        cases = counted(unfinished, "case")
        return Gate("too few levels", f"{doubt}: {cases} did not finish. {HOW_TO_FINISH}")
    estimates = [_levels_to_tell(each, margin) for each in beyond]
    if None in estimates:
        return Gate(
            "too few levels", f"{doubt}, and more levels would not. Give a larger --margin."
        )
    needed = max(filter(None, estimates))
    advice = f"It would take about {needed:,} levels that both play. Play them all, then test once."
    return Gate("too few levels", f"{doubt}. {advice}", needed)


def comparison_records(found: RowComparison) -> Iterator[dict[str, Any]]:
    """Yield a flat record for each test. docs/library.md lists the fields."""
    for game in found.games:
        for tier in game.tiers:
            difference = tier.comparison.difference
            test = difference.test
            low, high = test.interval or (None, None)
            yield {
                "game": game.game,
                "tier": tier.tier,
                "column": difference.column.name,
                **_side("a", game.a, difference.mean_a),
                **_side("b", game.b, difference.mean_b),
                "levels": difference.n,
                "difference": test.mean,
                "difference_low": low,
                "difference_high": high,
                "p": test.p,
                "better": ("a" if difference.a_is_ahead else "b") if test.significant else None,
                "levels_needed": difference.levels_needed,
                "decides": tier.decides,
                "a_unfinished": difference.unfinished[0],
                "b_unfinished": difference.unfinished[1],
                "alpha": test.alpha,
            }


def _side(letter: str, standing: Standing, value: float) -> dict[str, Any]:
    return {
        letter: standing.row.label,
        f"{letter}_row": standing.row.shown_key,
        f"{letter}_flags": " ".join(flag.name.lower() for flag in standing.flags) or None,
        f"{letter}_value": value,
    }


def _is_worse(difference: Difference) -> bool:
    return difference.test.significant and difference.a_is_ahead


def _allowed(difference: Difference, margin: float) -> float:
    """Return the margin in the column's own unit. A point of a mean is 1% of A's."""
    is_rate = difference.column.kind == "rate"
    return margin / 100 * (1 if is_rate else abs(difference.mean_a) or difference.test.span)


def _fall(difference: Difference, value: float) -> float:
    """Turn A less B into how far B is behind."""
    return -value if difference.column.better == "lower" else value


def _is_within(difference: Difference, margin: float) -> bool:
    interval = difference.test.interval
    allowed = _allowed(difference, margin)
    return interval is not None and all(_fall(difference, end) <= allowed for end in interval)


def _levels_to_tell(difference: Difference, margin: float) -> int | None:
    """Estimate the levels that would pass or fail B, if it is as far behind as it seems."""
    test, behind = difference.test, _fall(difference, difference.test.mean)
    to_pass = test.levels_to_clear(_allowed(difference, margin) - behind)
    to_fail = test.levels_to_show() if behind > 0 else None
    return difference.rounded_levels(min(filter(None, (to_pass, to_fail)), default=None))


def _load(database: Database, filters: Filters) -> Results:
    with database.read() as connection:
        return load_results(connection, filters)


def _check_name(name: str, results: Results, database: Database) -> None:
    rows = [row for game in results.games for row in _standings(game)]
    if matching(name, rows):
        return
    if left := [each for each in results.backlog if matching(name, [each.row])]:
        cases = "; ".join(f"{each.text} on {each.tier}" for each in left)
        raise UserError(f'"{name}" has finished nothing, and has {cases}. {HOW_TO_FINISH}')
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
    """Pick the one row meant. An anchor has one for each set of rules, and its rival's decide."""
    rules = {rival.rules_key for rival in rivals}
    rows = [row for row in rows if not row.is_anchor or row.rules_key in rules] or rows
    if len(rows) > 1:
        # Rows under the same rules are played on the same tiers, so --tier would not part them.
        has_other_rules = len({row.rules_key for row in rows}) > 1
        remedy = "Give a --tier that only one played" if has_other_rules else "Hide the others"
        raise UserError(
            f'"{name}" fits {len(rows)} rows of {rows[0].game}. '
            f"{remedy}, or name one {ways_to_name(rows)}."
        )
    return rows[0]


@dataclass(frozen=True)
class _Part:
    """A comparison still to be made, once it is known how many there are."""

    tier: str
    a: Figure
    b: Figure
    decides: bool

    def compared(self, all_decide: Sequence[bool]) -> TierComparison:
        found = compare(self.a, self.b, among=sum(all_decide) if self.decides else len(all_decide))
        assert found is not None
        if found.a.label == found.b.label:  # two databases can each hold a row of one name
            a = replace(found.a, details=(*found.a.details, "A"))
            found = replace(found, a=a, b=replace(found.b, details=(*found.b.details, "B")))
        return TierComparison(self.tier, found, self.decides)


def _parts(game_a: GameResults, a: Row, game_b: GameResults, b: Row) -> list[_Part]:
    """Plan a test for each tier, then one for each group of tiers that rank on one column."""

    def part(name: str, column: Column, tiers: Sequence[str], decides: bool) -> _Part:
        sides = (game_a.played_by(a), game_b.played_by(b))
        first, second = (Figure.of(column, (e for e in s if e.level.tier in tiers)) for s in sides)
        return _Part(name, first, second, decides)

    ranks = {table.name: table.rank for table in (*game_b.tiers, *game_a.tiers) if table.rank}
    alone = [part(tier, column, [tier], decides=True) for tier, column in ranks.items()]
    begun = [each for each in alone if each.a.levels.keys() & each.b.levels.keys()]
    groups = grouped([each.tier for each in begun], lambda tier: ranks[tier].name).values()
    parts = [replace(each, decides=[each.tier] in groups) for each in begun]
    for tiers in groups:
        if len(tiers) > 1:
            name = ALL_TIERS if len(groups) == 1 else " and ".join(tiers)
            parts.append(part(name, _pooling_column(game_a, ranks[tiers[0]], tiers), tiers, True))
    return [each for each in parts if each.a.observations.keys() & each.b.observations.keys()]


def _pooling_column(game: GameResults, rank: Column, tiers: Sequence[str]) -> Column:
    """Choose the column for a test across tiers: the score, if they are all among its tiers."""
    score = game.overall
    if score is None or score.kind != "score" or not {*tiers} <= {*score.tiers}:
        return rank
    if {*tiers} == {*score.tiers}:
        return score
    return replace(score, label=f"{score.label} on these tiers alone")


def _untested(
    name: str,
    results: Results,
    compared: Sequence[tuple[GameComparison, Row]],
    rival: str,
    rival_results: Results,
) -> list[Backlog]:
    """Find one side's cases that were never begun, or are on a tier that gave no test."""
    rivals = matching(rival, rival_results.rows.values())
    contested = {
        (game.name, episode.level.tier)
        for game in rival_results.games
        for row in rivals
        for episode in game.played_by(row)
    }
    chosen = {game.game: row for game, row in compared}
    tested = {(game.game, each.tier) for game, _ in compared for each in game.tiers}
    return [
        each
        for each in results.backlog
        if matching(name, [each.row]) and chosen.get(each.row.game, each.row) is each.row
        if (each.row.game, each.tier) in contested
        if each.not_begun or (each.row.game, each.tier) not in tested
    ]
