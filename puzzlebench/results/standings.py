"""Ranks a game's rows, on its score or else on levels that all the ranked rows played.

A game's figures are made from all of its results. `narrowed` then chooses the rows and tiers to
show, so a filter changes places and which pairs are tested, and never a figure.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf

from puzzlebench.api import Column
from puzzlebench.results.claims import Comparison, compare, pairs_of
from puzzlebench.results.figures import Figure, ScoreFigure, game_figure
from puzzlebench.results.records import Row, StoredEpisode, StoredLevel, grouped
from puzzlebench.results.tiers import (
    GROUPS,
    MOCKS,
    PEOPLE,
    RANKED,
    STOPPED,
    Entry,
    TierTable,
    voters,
)
from puzzlebench.results.warnings import Backlog, Flag, readers


@dataclass(frozen=True, kw_only=True, eq=False)
class Standing:
    """One row over all the tiers that it played."""

    row: Row
    entries: Mapping[str, Entry]  # by tier
    # By column name: a ScoreFigure or HorizonFigure, if it played a tier of that column.
    figures: Mapping[str, Figure]
    # What `GameResults.basis` describes, on the levels that it has begun. None under other rules.
    so_far: Figure | None
    missing: Mapping[str, int]  # for each tier, the levels that it must still finish to be ranked
    other_rules: bool  # it cannot be ranked, since it did not play by the usual rules
    flags: Sequence[Flag]
    # From 1, and shared by equal figures. Only the rows of the game's `RANKED` group have one.
    rank: int | None = None

    @cached_property
    def overall(self) -> Figure | None:
        """The figure to rank it on, once it has one."""
        return None if self.missing or Flag.STOPPED in self.flags else self.so_far

    @property
    def episodes(self) -> Sequence[StoredEpisode]:
        return [episode for entry in self.entries.values() for episode in entry.episodes]

    @property
    def status(self) -> str:
        """What stands in place of `overall` if there is none."""
        if Flag.STOPPED in self.flags:
            return "stopped"
        if self.missing and Flag.UNFINISHED in self.flags:
            return "in progress"
        has_score = isinstance(self.so_far, ScoreFigure)
        return "ranked by tier" if self._lacks_a_tier and not has_score else "not ranked"

    @property
    def shortfall(self) -> str:
        """Why it has no `overall`, in a few words."""
        if Flag.STOPPED in self.flags:
            return "cut off by the cap"
        if not self.missing:
            return self.missing_text
        return f"played fewer {'tiers' if self._lacks_a_tier else 'levels'}"

    @property
    def missing_text(self) -> str:
        """What it lacks, such as "needs 15x15: 2, 20x20: 6". Empty if it lacks nothing."""
        if self.missing:
            return "needs " + ", ".join(f"{tier}: {n}" for tier, n in self.missing.items())
        return "other rules" if self.other_rules else ""

    @property
    def _lacks_a_tier(self) -> bool:
        return not self.missing.keys() <= self.entries.keys()


@dataclass(frozen=True, kw_only=True, eq=False)
class GameResults:
    name: str
    description: str
    win: str | None
    anchor_descriptions: Mapping[str, str]
    columns: Sequence[Column]  # all that are stored
    tiers: Sequence[TierTable]  # those with a finished episode: the built-in ones first
    episodes: Sequence[StoredEpisode]  # finished or not, and all of each anchor's
    backlog: Sequence[Backlog]
    stopped: Collection[Row]  # the rows that measure only the token cap, and have cases left
    tier_descriptions: Mapping[str, str] = field(default_factory=dict)
    rank_mocks: bool = True  # if not, mocks have no rank and are listed after the models
    groups: Mapping[Row, str] = field(default_factory=dict)  # each row's, of `GROUPS`
    narrowed_from: "GameResults | None" = None

    def narrowed(
        self, episodes: Sequence[StoredEpisode], backlog: Sequence[Backlog], rank_mocks: bool
    ) -> "GameResults":
        """Show only the rows and tiers of these episodes, and choose which kind of row to rank."""
        rows = {episode.row for episode in episodes} | {each.row for each in backlog}
        rows = {row for row in rows if not row.is_anchor}
        ranked = set(voters({e.row for e in episodes if e.is_done} & rows))
        rank_mocks = rank_mocks or all(row.precedence for row in ranked)
        groups = {}
        for row in rows:
            if row in self.stopped:
                groups[row] = STOPPED
            elif row.is_mock:
                groups[row] = RANKED if rank_mocks else MOCKS
            else:
                groups[row] = PEOPLE if row.is_person and row not in ranked else RANKED
        by_tier = grouped(episodes, lambda episode: episode.level.tier)
        tables = (
            table.narrowed({e.row for e in by_tier.get(table.name, ())}, groups, backlog)
            for table in self.tiers
        )
        return replace(
            self,
            tiers=[table for table in tables if table],
            episodes=episodes,
            backlog=backlog,
            rank_mocks=rank_mocks,
            groups=groups,
            narrowed_from=self.whole,
        )

    def on_tier(self, table: TierTable) -> "GameResults":
        """Return the game as if it had this one tier, and no score."""
        columns = [column for column in self.columns if column.kind not in ("score", "horizon")]
        return replace(self, columns=columns, tiers=[table], backlog=table.backlog)

    @property
    def whole(self) -> "GameResults":
        """The game before any filter."""
        return self.narrowed_from or self

    def played_by(self, row: Row) -> Sequence[StoredEpisode]:
        """Return a row's episodes, finished or not."""
        return self._by_row.get(row, [])

    @property
    def game_columns(self) -> Sequence[Column]:
        """The `score` and `horizon` columns that some row has a figure for."""
        shown = {name for standing in self._standings for name in standing.figures}
        return [column for column in self._game_columns if column.name in shown]

    @cached_property
    def overall(self) -> Column | None:
        """What the rows are ranked on: the game's score, or else a tier's rank column."""
        deciding = set(voters(self._entries))
        tables = [t for t in self.tiers if any(e.row in deciding for e in (*t.entries, *t.anchors))]
        scores = [column for column in self._game_columns if column.kind == "score"]
        played = {table.name for table in tables}
        ranks = (table.rank for table in tables if table.rank)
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
        """All but the anchors: the ranked ones in order, then the rest."""
        return [standing for standing in self._standings if not standing.row.is_anchor]

    @property
    def anchors(self) -> Sequence[Standing]:
        return [standing for standing in self._standings if standing.row.is_anchor]

    def compare(self, a: Standing, b: Standing) -> Comparison | None:
        """Test two ranked rows, allowing for every pair of ranked rows."""
        if a.overall is None or b.overall is None:
            return None
        return compare(a.overall, b.overall, among=pairs_of(len(self._ranked)))

    def indistinguishable(self, standing: Standing) -> Sequence[Standing]:
        """Return the other ranked rows for which the test does not confirm the order shown."""
        rivals = self._ranked if standing.rank else ()
        return [s for s in rivals if s is not standing and not self._confirmed(standing, s)]

    def _confirmed(self, a: Standing, b: Standing) -> bool:
        if a.rank == b.rank:
            return False
        ahead, behind = (a, b) if (a.rank or 0) < (b.rank or 0) else (b, a)
        if (ahead, behind) not in self._orders:
            # A score takes in levels that the other row did not play, so the test can disagree.
            comparison = self.compare(ahead, behind)
            self._orders[ahead, behind] = comparison is not None and comparison.winner is ahead.row
        return self._orders[ahead, behind]

    @cached_property
    def _orders(self) -> dict[tuple[Standing, Standing], bool]:
        """Whether the test confirms each order that has been asked about."""
        return {}

    @cached_property
    def _ranked(self) -> Sequence[Standing]:
        return [standing for standing in self._standings if standing.rank]

    @cached_property
    def _game_columns(self) -> Sequence[Column]:
        shown = {table.name for table in self.tiers}
        return [
            column
            for column in self.columns
            if column.kind in ("score", "horizon") and (not column.tiers or shown & {*column.tiers})
        ]

    @cached_property
    def _by_row(self) -> Mapping[Row, Sequence[StoredEpisode]]:
        return grouped(self.episodes, lambda episode: episode.row)

    @cached_property
    def _entries(self) -> Mapping[Row, Sequence[Entry]]:
        entries = (entry for table in self.tiers for entry in (*table.entries, *table.anchors))
        return grouped(entries, lambda entry: entry.row)

    @cached_property
    def _common(self) -> tuple[str, Sequence[StoredLevel]]:
        """The rules and levels to rank on: the largest set of levels that most rows began.

        Were it the levels that they finished, those on which cases abort would drop out.
        """
        tiers = [table.name for table in self.tiers if table.rank and table.rank == self.overall]
        begun = {
            row: frozenset(episode.level for episode in own if episode.level.tier in tiers)
            for row, own in self.whole._by_row.items()
            if any(entry.tier in tiers for entry in self.whole._entries.get(row, ()))
        }
        rows = voters(begun)
        rows = [row for row in rows if row not in self.stopped] or rows
        if not rows:
            return "", []
        sets = Counter((row.rules_key, begun[row]) for row in rows)

        def merit(candidate: tuple[str, frozenset[StoredLevel]]) -> tuple[int, int]:
            rules, levels = candidate
            covering = (n for (other, own), n in sets.items() if other == rules and own >= levels)
            return min(sum(covering), sets.total() // 2 + 1), len(levels)

        rules, levels = max(sets, key=merit)
        return rules, sorted(levels, key=lambda level: tiers.index(level.tier))

    @cached_property
    def _standings(self) -> Sequence[Standing]:
        def order(standing: Standing) -> tuple[object, ...]:
            group = GROUPS.index(self.groups.get(standing.row, RANKED))
            missing = sum(standing.missing.values())
            return group, _sort_key(standing), missing, standing.row.name_order

        standings = sorted(map(self._standing, self._entries), key=order)
        ranked = [s for s in standings if s.overall and self.groups.get(s.row) == RANKED]
        keys = [_sort_key(standing) for standing in ranked]
        ranks = {standing: keys.index(key) + 1 for standing, key in zip(ranked, keys, strict=True)}
        return [replace(standing, rank=ranks.get(standing)) for standing in standings]

    def _standing(self, row: Row) -> Standing:
        entries = self.whole._entries[row]
        episodes = [episode for entry in entries for episode in entry.episodes]
        episodes += [episode for episode in self.whole.played_by(row) if not episode.is_done]
        figures = {column.name: game_figure(column, episodes) for column in self._game_columns}
        so_far, missing = self._overall(row, episodes, figures)
        return Standing(
            row=row,
            entries={entry.tier: entry for entry in self._entries[row]},
            figures={name: figure for name, figure in figures.items() if figure.episodes},
            so_far=so_far,
            missing=missing,
            other_rules=self.overall is not None and so_far is None,
            flags=self._flags(row),
        )

    def _flags(self, row: Row) -> list[Flag]:
        """Gather the flags of the tiers that are shown, and of those behind the score."""
        scored = self.overall.tiers if self.overall and self.overall.kind == "score" else ()
        entries = {*self._entries[row], *(e for e in self.whole._entries[row] if e.tier in scored)}
        flags = {flag for entry in entries for flag in entry.flags}
        backlog = [*self.backlog, *(each for each in self.whole.backlog if each.tier in scored)]
        if any(each.row is row for each in backlog):
            flags.add(Flag.UNFINISHED)
        if len(readers([episode for entry in entries for episode in entry.episodes])) > 1:
            flags.add(Flag.MIXED_READERS)
        return [flag for flag in Flag if flag in flags]

    def _overall(
        self, row: Row, episodes: Sequence[StoredEpisode], figures: Mapping[str, Figure]
    ) -> tuple[Figure | None, Mapping[str, int]]:
        column = self.overall
        if column is None:
            return None, {}
        if isinstance(score := figures.get(column.name), ScoreFigure):
            return score, score.missing
        rules, levels = self._common
        if row.rules_key != rules:
            return None, {}
        keys = {level.key for level in levels}
        figure = Figure.of(column, (episode for episode in episodes if episode.level.key in keys))
        finished = {episode.level.key for episode in figure.episodes}
        return figure, Counter(level.tier for level in levels if level.key not in finished)


def _sort_key(standing: Standing) -> float:
    return standing.overall.sort_key if standing.overall else inf
