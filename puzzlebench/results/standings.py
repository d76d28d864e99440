"""A game's leaderboard. Rows are ranked only on levels that all the ranked rows played."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf

from puzzlebench.api import Column
from puzzlebench.results.backlog import Backlog
from puzzlebench.results.figures import Figure
from puzzlebench.results.flags import Flag, readers
from puzzlebench.results.game_figures import ScoreFigure, game_figure
from puzzlebench.results.grouping import grouped
from puzzlebench.results.pairs import Comparison, compare_figures
from puzzlebench.results.records import Row, StoredEpisode, StoredLevel
from puzzlebench.results.tables import Entry, TierTable, voters


@dataclass(frozen=True, kw_only=True, eq=False)
class Standing:
    """One row over all the tiers that it played."""

    row: Row
    entries: Mapping[str, Entry]  # by tier
    # By column name: a ScoreFigure or HorizonFigure, if it played a tier of that column.
    figures: Mapping[str, Figure]
    overall: Figure | None  # what `GameResults.basis` describes; None if it is not ranked
    missing: Mapping[str, int]  # for each tier, the levels that it must still play to be ranked
    other_rules: bool = False  # it cannot be ranked, since it did not play by the usual rules
    unfinished: bool = False  # a run selected cases for it that have no result yet
    # From 1, and shared by equal figures. An anchor has none, nor has a mock beside real models.
    rank: int | None = None

    @property
    def episodes(self) -> Sequence[StoredEpisode]:
        return [episode for entry in self.entries.values() for episode in entry.episodes]

    @cached_property
    def flags(self) -> Sequence[Flag]:
        """The flags that the row has on any tier, or over its tiers together."""
        flags = {flag for entry in self.entries.values() for flag in entry.flags}
        if self.unfinished:
            flags.add(Flag.UNFINISHED)
        if len(readers(self.episodes)) > 1:
            flags.add(Flag.MIXED_READERS)
        return [flag for flag in Flag if flag in flags]

    @property
    def status(self) -> str:
        """What stands in place of `overall` if there is none: "in progress" or "not ranked"."""
        return "in progress" if self.missing and self.unfinished else "not ranked"

    @property
    def shortfall(self) -> str:
        """Why it has no `overall`, in a few words. Empty if it has one."""
        if not self.missing:
            return self.missing_text
        return f"played fewer {'levels' if self.missing.keys() <= self.entries.keys() else 'tiers'}"

    @property
    def missing_text(self) -> str:
        """Why it is not ranked, such as "needs 15x15: 2, 20x20: 6". Empty if it is."""
        if self.missing:
            return "needs " + ", ".join(f"{tier}: {n}" for tier, n in self.missing.items())
        return "other rules" if self.other_rules else ""


@dataclass(frozen=True, kw_only=True, eq=False)
class GameResults:
    name: str
    description: str
    win: str | None
    anchor_descriptions: Mapping[str, str]
    columns: Sequence[Column]  # all that are stored
    tiers: Sequence[TierTable]  # those with a finished episode: the built-in ones first
    tier_descriptions: Mapping[str, str] = field(default_factory=dict)
    backlog: Sequence[Backlog] = ()
    rank_mocks: bool = True  # if not, mocks have no rank and are listed after the real models

    @property
    def game_columns(self) -> Sequence[Column]:
        """The `score` and `horizon` columns that some row has a figure for."""
        shown = {name for standing in self._standings for name in standing.figures}
        return [column for column in self._game_columns if column.name in shown]

    @property
    def overall(self) -> Column | None:
        """What the rows are ranked on: the game's score, or else a tier's rank column."""
        scores = [column for column in self._game_columns if column.kind == "score"]
        played = {table.name for table in self.tiers}
        ranks = (table.rank for table in self.tiers if table.rank)
        return next((score for score in scores if played & {*score.tiers}), next(ranks, None))

    @property
    def ranked_across_tiers(self) -> bool:
        """If not, a leaderboard would only repeat one tier's table."""
        column = self.overall
        if column is None:
            return False
        return column.kind == "score" or sum(table.rank == column for table in self.tiers) > 1

    @property
    def basis(self) -> str:
        """A sentence that says what the rows are ranked on."""
        column = self.overall
        if column is None:
            return "This game has no column to rank on."
        if column.kind == "score":
            return (
                f"Ranked by {column.label.lower()}, once the first {max(column.min_levels, 1)} "
                f"levels of each of its {len(column.tiers)} tiers are answered."
            )
        tiers = Counter(level.tier for level in self._common[1])
        levels = ", ".join(f"{tier}: {count}" for tier, count in tiers.items())
        return f'Ranked by "{column.label}" on the levels that most rows played ({levels}).'

    @property
    def standings(self) -> Sequence[Standing]:
        """Models and mocks: the ranked ones in order, then the rest."""
        return [standing for standing in self._standings if not standing.row.is_anchor]

    @property
    def anchors(self) -> Sequence[Standing]:
        return [standing for standing in self._standings if standing.row.is_anchor]

    def compare(self, a: Standing, b: Standing) -> Comparison | None:
        """The paired test of the figure that the rows are ranked on. None if either lacks it."""
        return compare_figures(a.overall, b.overall) if a.overall and b.overall else None

    def indistinguishable(self, standing: Standing) -> Sequence[Standing]:
        """The other ranked rows for which the paired test does not confirm the order shown."""
        if standing.rank is None:
            return []
        rivals = (other for other in self.standings if other.rank and other is not standing)
        return [other for other in rivals if not self._confirmed(standing, other)]

    def _confirmed(self, a: Standing, b: Standing) -> bool:
        # A score takes in levels that the other row did not play, so the test can contradict it.
        comparison = self.compare(a, b)
        ahead = min(a, b, key=_sort_key)
        return a.rank != b.rank and comparison is not None and comparison.winner is ahead.row

    @cached_property
    def _game_columns(self) -> Sequence[Column]:
        return [column for column in self.columns if column.kind in ("score", "horizon")]

    @cached_property
    def _entries(self) -> Mapping[Row, Sequence[Entry]]:
        entries = (entry for table in self.tiers for entry in (*table.entries, *table.anchors))
        return grouped(entries, lambda entry: entry.row)

    @cached_property
    def _common(self) -> tuple[str, Sequence[StoredLevel]]:
        """The rules and levels to rank on: the largest set of levels that most rows played."""
        tables = [table for table in self.tiers if table.rank and table.rank == self.overall]
        tiers = {table.name for table in tables}
        played = {
            row: frozenset(k for entry in entries if entry.tier in tiers for k in entry.level_keys)
            for row, entries in self._entries.items()
        }
        rows = [row for row in played if played[row]]
        if not rows:
            return "", []
        sets = Counter((row.rules_key, played[row]) for row in voters(rows))

        def merit(candidate: tuple[str, frozenset[str]]) -> tuple[int, int]:
            rules, keys = candidate
            covering = sum(n for (other, own), n in sets.items() if other == rules and own >= keys)
            return min(covering, sets.total() // 2 + 1), len(keys)

        rules, keys = max(sets, key=merit)
        return rules, [level for table in tables for level in table.levels if level.key in keys]

    @cached_property
    def _standings(self) -> Sequence[Standing]:
        standings = sorted(
            (self._standing(row, entries) for row, entries in self._entries.items()),
            key=lambda s: (
                not self._ranks(s.row),
                _sort_key(s),
                sum(s.missing.values()),
                s.row.label,
            ),
        )
        keys = [_sort_key(s) for s in standings if self._ranks(s.row)]
        return [
            replace(s, rank=keys.index(_sort_key(s)) + 1) if s.overall and self._ranks(s.row) else s
            for s in standings
        ]

    def _ranks(self, row: Row) -> bool:
        return row.is_real or (row.is_mock and self.rank_mocks)

    def _standing(self, row: Row, entries: Sequence[Entry]) -> Standing:
        episodes = [episode for entry in entries for episode in entry.episodes]
        figures = {column.name: game_figure(column, episodes) for column in self._game_columns}
        overall, missing = self._overall(row, episodes, figures)
        return Standing(
            row=row,
            entries={entry.tier: entry for entry in entries},
            figures={name: figure for name, figure in figures.items() if figure.episodes},
            overall=overall,
            missing=missing,
            other_rules=self.overall is not None and overall is None and not missing,
            unfinished=any(each.row is row for each in self.backlog),
        )

    def _overall(
        self, row: Row, episodes: Sequence[StoredEpisode], figures: Mapping[str, Figure]
    ) -> tuple[Figure | None, Mapping[str, int]]:
        column = self.overall
        if column is None:
            return None, {}
        if isinstance(score := figures.get(column.name), ScoreFigure):
            return score if score.ranked else None, score.missing
        rules, levels = self._common
        if row.rules_key != rules:
            return None, {}
        played = {episode.level.key for episode in episodes}
        if missing := Counter(level.tier for level in levels if level.key not in played):
            return None, missing
        keys = {level.key for level in levels}
        return Figure(column, [episode for episode in episodes if episode.level.key in keys]), {}


def _sort_key(standing: Standing) -> float:
    return standing.overall.sort_key if standing.overall else inf
