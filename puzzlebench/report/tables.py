"""Chooses the columns of the report's tables, and tests every pair of their rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import mode
from typing import Any

from puzzlebench.api import Column
from puzzlebench.results import Comparison, GameResults, TierTable
from puzzlebench.results.claims import Difference
from puzzlebench.results.tiers import CAVEATS, named_columns
from puzzlebench.tables.layout import leaderboard_lines, spans, tier_lines
from puzzlebench.tables.model import Heading, Table

NOT_COMPARED = "not compared"
# What a figure took. These follow it at once, so that they are on the screen with it.
_PRICES = ("cost_per_level", "seconds_per_level")
_MOST_TIERS_SHOWN = 6

# Two entries of a tier by their indexes, the lower first.
Pairs = Mapping[tuple[int, int], Comparison]


def compared_pairs(table: TierTable) -> Pairs:
    pairs = combinations(enumerate(table.entries), 2)
    return {(i, j): found for (i, a), (j, b) in pairs if (found := table.compare(a, b))}


def tier_figures(game: GameResults, table: TierTable, pairs: Pairs) -> Table:
    main = [
        *([table.rank] if table.rank else []),
        *named_columns(table.columns, CAVEATS),
        *_priced(table.columns, [table]),
        *(column for column in table.columns if column.role == "partial"),
        *(column for column in table.columns if column.brief and column.name not in _PRICES),
    ] or table.columns
    columns = dict.fromkeys([*main, *table.columns])
    laid_out = tier_lines(game, table, [Heading(c.label, c, extra=c not in main) for c in columns])

    # A row's list keeps to its own group, so that a mock or a person changes no model's line.
    groups = [table.groups[entry.row] for entry in table.entries]
    ties: dict[int, list[int]] = {}
    for (i, j), comparison in pairs.items():
        if groups[i] == groups[j]:
            for own, other in ((i, j), (j, i)):
                ties.setdefault(own, []).extend([] if comparison.winner else [other])
    return _with_ties(laid_out, ties)


def leaderboard(game: GameResults) -> Table:
    overall, standings = game.overall, game.standings
    everyone = [*standings, *game.anchors]
    beside = [*named_columns(game.columns, CAVEATS), *_priced(game.columns, game.tiers)]
    headings = [Heading(column.label, column) for column in (overall, *beside) if column]
    for column in game.game_columns:
        if column != overall:
            counts = [s.figures[column.name].n for s in everyone if column.name in s.figures]
            headings.append(Heading(column.label, column, n=mode(counts)))
    tiers = [(table.name, table.rank) for table in game.tiers if table.rank and len(game.tiers) > 1]
    for tier, rank in tiers:
        n = mode(s.entries[tier].n for s in everyone if tier in s.entries)
        headings.append(Heading(tier, rank, tier=tier, n=n, extra=len(tiers) > _MOST_TIERS_SHOWN))
    headings += (Heading(c.label, c, extra=bool(tiers)) for c in _brief(game) if c not in beside)

    indexes = {standing: index for index, standing in enumerate(standings) if standing.rank}
    ties = {i: [indexes[other] for other in game.indistinguishable(s)] for s, i in indexes.items()}
    return _with_ties(leaderboard_lines(game, headings), ties if len(ties) > 1 else {})


def comparison_box(table: TierTable, pairs: Pairs) -> dict[str, Any]:
    """Make the data of a tier's box for comparing two rows, which tables.js puts together.

    Most pairs are alike, so each text is there once. `pairs[i][j - i - 1]` is an index into
    `findings`, each of which is a list of indexes into `texts`.
    """
    texts: dict[str, int] = {}
    findings: dict[tuple[int, ...], int] = {}
    known: dict[tuple[Difference, bool], int] = {}

    def index_of(comparison: Comparison) -> int:
        key = comparison.difference, comparison.a.rules_key == comparison.b.rules_key
        if key not in known:
            finding = tuple(texts.setdefault(text, len(texts)) for text in _finding(*key))
            known[key] = findings.setdefault(finding, len(findings))
        return known[key]

    rows = len(table.entries)
    indexes = [
        [index_of(pairs[i, j]) if (i, j) in pairs else None for j in range(i + 1, rows)]
        for i in range(rows)
    ]
    return {
        "column": table.rank and table.rank.label,
        "labels": [entry.row.label for entry in table.entries],
        "texts": list(texts),
        "findings": list(findings),
        "pairs": indexes,
    }


def _finding(difference: Difference, same_rules: bool) -> list[str]:
    """Return a sentence about {a} and {b}, and then the figures behind it."""
    low, _, high = difference.interval_text.partition(" to ")
    ending = f"{difference.p_text}." + ("" if same_rules else " They played by different rules.")
    sentence = difference.sentence("{a}", "{b}")
    return [sentence, difference.a_text, difference.b_text, difference.text, low, high, ending]


def _with_ties(table: Table, ties: Mapping[int, Sequence[int]]) -> Table:
    def listed(own: int) -> str:
        return spans({index: table.lines[index].place for index in ties[own]}) or "none"

    lines = [
        replace(line, tied=listed(index) if index in ties else NOT_COMPARED)
        for index, line in enumerate(table.lines)
    ]
    return replace(table, lines=lines)


def _priced(columns: Sequence[Column], tables: Sequence[TierTable]) -> list[Column]:
    """Return the columns of cost and time for which some row has a value."""
    figures = [entry.figures for table in tables for entry in table.entries]
    return [
        column
        for column in named_columns(columns, _PRICES)
        if any(column.name in own and own[column.name].n for own in figures)
    ]


def _brief(game: GameResults) -> list[Column]:
    """Return the brief columns of every ranked tier, but for totals, which grow with the levels."""
    ranked = [table for table in game.tiers if table.rank == game.overall] or game.tiers
    ranks = {table.rank for table in game.tiers}
    return [
        column
        for column in game.columns
        if column.brief and column not in ranks and column.kind != "total"
        if all(column in table.columns for table in ranked)
    ]
