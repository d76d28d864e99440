"""A tier's table: an entry for each row that played it, and the anchors on the same levels."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf

from puzzlebench.api import Column
from puzzlebench.results.claims import Comparison, compare_figures
from puzzlebench.results.figures import (
    Figure,
    RepeatFigure,
    ScoreFigure,
    game_figure,
    repeat_columns,
)
from puzzlebench.results.records import Row, StoredEpisode, StoredLevel, grouped
from puzzlebench.results.warnings import Backlog, CaseCounts, Flag, backlogs, play_flags, readers

# These columns stand beside every solve rate: a row that often fell back is mostly a random walk.
CAVEATS = ("fallback_rate", "cap_rate")


@dataclass(frozen=True, kw_only=True, eq=False)
class Entry:
    """One row on one tier."""

    row: Row
    tier: str
    episodes: Sequence[StoredEpisode]  # finished ones, in order of level and repeat; at least one
    figures: Mapping[str, Figure]  # by column name; one for each of the table's columns
    flags: Sequence[Flag]

    @cached_property
    def level_keys(self) -> frozenset[str]:
        return frozenset(episode.level.key for episode in self.episodes)

    @property
    def n(self) -> int:
        """Levels played. With repeats there are more episodes."""
        return len(self.level_keys)


@dataclass(frozen=True, kw_only=True, eq=False)
class TierTable:
    name: str
    columns: Sequence[Column]  # those with a value in some row, and costs even if all are n/a
    rank: Column | None  # what orders the entries and what a comparison tests
    levels: Sequence[StoredLevel]  # all that an entry or anchor played, in order
    entries: Sequence[Entry]  # models and mocks, best first
    anchors: Sequence[Entry]  # best first, on the levels of the entries that share their rules
    backlog: Sequence[Backlog] = ()  # also of the rows that have finished nothing here

    def compare(self, a: Entry, b: Entry) -> Comparison | None:
        """None if they share no level, or the tier has no rank column."""
        if self.rank is None:
            return None
        return compare_figures(a.figures[self.rank.name], b.figures[self.rank.name])


def tier_table(
    tier: str,
    game_columns: Sequence[Column],
    episodes: Sequence[StoredEpisode],
    rank_mocks: bool = False,
    not_begun: CaseCounts | None = None,
) -> TierTable | None:
    """Builds the table from a tier's episodes, in order of level. None if none is finished."""
    done = _with_matching_anchors([episode for episode in episodes if episode.is_done])
    if not done:
        return None
    by_row = grouped(done, lambda episode: episode.row)
    columns = [
        column
        for column in game_columns
        if column.kind not in ("score", "horizon")
        and (not column.tiers or tier in column.tiers)
        and (column.unit == "usd" or _has_values(column, done))
    ]
    repeats = repeat_columns(tier, by_row.values(), {column.name for column in game_columns})
    backlog = [each for each in backlogs(episodes, not_begun or {}) if each.tier == tier]
    unfinished = {each.row for each in backlog}
    usual = _usual_levels(by_row)
    entries = [
        Entry(
            row=row,
            tier=tier,
            episodes=own,
            figures={
                **{column.name: Figure(column, own) for column in columns},
                **{c.name: RepeatFigure(c, own, estimator) for c, estimator in repeats.items()},
            },
            flags=(
                *play_flags(row, own),
                *([Flag.OTHER_LEVELS] if _level_keys(own) != usual else []),
                *([Flag.UNFINISHED] if row in unfinished else []),
            ),
        )
        for row, own in by_row.items()
    ]
    # A rank column made for this tier comes before one that every tier has.
    ranks = sorted((c for c in columns if c.role == "rank"), key=lambda column: not column.tiers)
    order = [*ranks, *(column for column in columns if column.role == "partial")]
    entries.sort(key=lambda e: ([e.figures[c.name].sort_key for c in order], -e.n, e.row.label))
    if not rank_mocks:
        entries.sort(key=lambda entry: entry.row.is_mock)
    return TierTable(
        name=tier,
        columns=[*columns, *repeats],
        rank=ranks[0] if ranks else None,
        levels=list({episode.level.key: episode.level for episode in done}.values()),
        entries=[entry for entry in entries if not entry.row.is_anchor],
        anchors=[entry for entry in entries if entry.row.is_anchor],
        backlog=backlog,
    )


def named_columns(columns: Sequence[Column], names: Iterable[str]) -> list[Column]:
    """The columns that have these names, in the order of the names."""
    return [column for name in names for column in columns if column.name == name]


def voters(rows: Iterable[Row]) -> list[Row]:
    """The rows that decide which levels are the usual ones: real models, if there are any.

    Otherwise a person who played one level would shrink the models' ranking to that level.
    """
    by_standing = grouped(rows, lambda row: (row.is_anchor, row.is_mock, row.is_person))
    return by_standing[min(by_standing)]


def _with_matching_anchors(episodes: Sequence[StoredEpisode]) -> Sequence[StoredEpisode]:
    played = {(e.row.rules_key, e.level.key) for e in episodes if not e.row.is_anchor}
    return [e for e in episodes if not played or (e.row.rules_key, e.level.key) in played]


def _has_values(column: Column, episodes: Sequence[StoredEpisode]) -> bool:
    metrics = [column.metric or column.name, *([column.per] if column.per else [])]
    return any(all(e.metrics.get(name) is not None for name in metrics) for e in episodes)


def _usual_levels(by_row: Mapping[Row, Sequence[StoredEpisode]]) -> frozenset[str]:
    """The commonest set of levels; of equally common ones, the largest."""
    sets = grouped(voters(by_row), lambda row: _level_keys(by_row[row]))
    return max(sets, key=lambda keys: (len(sets[keys]), len(keys)))


def _level_keys(episodes: Iterable[StoredEpisode]) -> frozenset[str]:
    return frozenset(episode.level.key for episode in episodes)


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
