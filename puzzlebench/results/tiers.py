"""Builds a tier's table: an entry for each row that played it, and the anchors on its levels."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from puzzlebench.api import Column
from puzzlebench.results.claims import Comparison, compare, pairs_of
from puzzlebench.results.figures import Estimator, Figure, RepeatFigure, repeat_columns
from puzzlebench.results.records import Row, StoredEpisode, StoredLevel, grouped
from puzzlebench.results.warnings import Backlog, Flag, play_flags

# These columns stand beside every solve rate: a row that often fell back is mostly a random walk.
CAVEATS = ("fallback_rate", "cap_rate")
# The groups in which rows are listed, in order. Only the first is ranked.
RANKED, PEOPLE, MOCKS, STOPPED = GROUPS = ("", "p", "m", "s")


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
        return _level_keys(self.episodes)

    @property
    def n(self) -> int:
        """Levels played. With repeats there are more episodes."""
        return len(self.level_keys)


@dataclass(frozen=True, kw_only=True, eq=False)
class TierTable:
    name: str
    columns: Sequence[Column]  # those with a value in some row, and costs even if all are n/a
    rank: Column | None  # what orders the entries and what a comparison tests
    entries: Sequence[Entry]  # all but the anchors: group by group, and best first
    anchors: Sequence[Entry]  # best first, on the levels of the entries that share their rules
    backlog: Sequence[Backlog] = ()  # also of the rows that have finished nothing here
    groups: Mapping[Row, str] = field(default_factory=dict)  # each entry's, of `GROUPS`

    @cached_property
    def levels(self) -> Sequence[StoredLevel]:
        """All that an entry or an anchor played, in order."""
        levels = {e.level for entry in (*self.entries, *self.anchors) for e in entry.episodes}
        return sorted(levels, key=lambda level: (level.position, level.key))

    def compare(self, a: Entry, b: Entry) -> Comparison | None:
        """Test two entries, allowing for every pair in their groups.

        Returns None if they share no level, or the tier has no rank column.
        """
        if self.rank is None:
            return None
        rows = sum(self._sizes[group] for group in {self.groups[a.row], self.groups[b.row]})
        return compare(a.figures[self.rank.name], b.figures[self.rank.name], among=pairs_of(rows))

    def narrowed(
        self, shown: Collection[Row], groups: Mapping[Row, str], backlog: Sequence[Backlog]
    ) -> "TierTable | None":
        """Keep the entries of some rows as they are. Returns None if that leaves nothing."""
        entries = [entry for entry in self.entries if entry.row in shown]
        entries.sort(key=lambda entry: GROUPS.index(groups[entry.row]))
        anchors = [entry for entry in self.anchors if entry.row in shown]
        if entries:
            rules = {row.rules_key for row in shown if not row.is_anchor}
            anchors = [entry for entry in anchors if entry.row.rules_key in rules]
        own = [each for each in backlog if each.tier == self.name]
        table = replace(self, entries=entries, anchors=anchors, backlog=own, groups=groups)
        return table if entries or anchors else None

    @cached_property
    def _sizes(self) -> Counter[str]:
        return Counter(self.groups[entry.row] for entry in self.entries)


def tier_table(
    tier: str,
    game_columns: Sequence[Column],
    episodes: Sequence[StoredEpisode],
    backlog: Sequence[Backlog],
    stopped: Collection[Row],
) -> TierTable | None:
    """Build the table from a tier's episodes, in order of level. Returns None if none finished."""
    episodes = _with_matching_anchors(episodes)
    done = [episode for episode in episodes if episode.is_done]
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
    unfinished = {each.row: each.episodes for each in backlog if each.tier == tier}
    begun = {row: _level_keys([*own, *unfinished.get(row, ())]) for row, own in by_row.items()}
    usual = _usual_levels(begun)
    entries = []
    for row, own in by_row.items():
        flags = set(play_flags(row, own))
        if begun[row] != usual:
            flags.add(Flag.OTHER_LEVELS)
        if row in unfinished:
            flags.add(Flag.UNFINISHED)
        if row in stopped:
            flags.add(Flag.STOPPED)
        figures = _figures(columns, repeats, own, unfinished.get(row, ()), flags)
        ordered = tuple(flag for flag in Flag if flag in flags)
        entries.append(Entry(row=row, tier=tier, episodes=own, figures=figures, flags=ordered))

    # A rank column made for this tier comes before one that every tier has.
    ranks = sorted((c for c in columns if c.role == "rank"), key=lambda column: not column.tiers)
    order = [*ranks, *(column for column in columns if column.role == "partial")]
    entries.sort(
        key=lambda e: ([e.figures[c.name].sort_key for c in order], -e.n, e.row.name_order)
    )
    return TierTable(
        name=tier,
        columns=[*columns, *repeats],
        rank=ranks[0] if ranks else None,
        entries=[entry for entry in entries if not entry.row.is_anchor],
        anchors=[entry for entry in entries if entry.row.is_anchor],
    )


def named_columns(columns: Sequence[Column], names: Iterable[str]) -> list[Column]:
    """Return the columns that have these names, in the order of the names."""
    return [column for name in names for column in columns if column.name == name]


def voters(rows: Iterable[Row]) -> list[Row]:
    """Return the rows that decide which levels count: the models, if there are any.

    Otherwise a mock, or a person who played one level, would change a model's figures.
    """
    by_precedence = grouped(rows, lambda row: row.precedence)
    return by_precedence[min(by_precedence)] if by_precedence else []


def _figures(
    columns: Sequence[Column],
    repeats: Mapping[Column, Estimator],
    done: Sequence[StoredEpisode],
    unfinished: Sequence[StoredEpisode],
    flags: Collection[Flag],
) -> dict[str, Figure]:
    """Make an entry's figures. Those that rows are judged on allow for its unfinished cases."""
    figures: dict[str, Figure] = {}
    for column in columns:
        is_judged = column.role == "rank" or column.metric == "solved"
        figures[column.name] = Figure(column, done, unfinished=unfinished if is_judged else ())
    drawn = [] if Flag.IDENTICAL_REPEATS in flags else done
    for column, estimator in repeats.items():
        figures[column.name] = RepeatFigure(column, drawn, estimator, unfinished=unfinished)
    return figures


def _with_matching_anchors(episodes: Sequence[StoredEpisode]) -> Sequence[StoredEpisode]:
    """Keep each anchor to the levels that the voters under its rules began, if there are any."""
    by_rules = grouped((e for e in episodes if not e.row.is_anchor), lambda e: e.row.rules_key)
    levels = {}
    for rules, own in by_rules.items():
        deciding = set(voters({episode.row for episode in own}))
        levels[rules] = _level_keys(episode for episode in own if episode.row in deciding)
    return [
        e
        for e in episodes
        if not e.row.is_anchor
        or e.row.rules_key not in levels
        or e.level.key in levels[e.row.rules_key]
    ]


def _has_values(column: Column, episodes: Sequence[StoredEpisode]) -> bool:
    metrics = [column.metric or column.name, *([column.per] if column.per else [])]
    return any(all(e.metrics.get(name) is not None for name in metrics) for e in episodes)


def _usual_levels(begun: Mapping[Row, frozenset[str]]) -> frozenset[str]:
    """Return the commonest set of levels; of equally common ones, the largest."""
    sets = Counter(begun[row] for row in voters(begun))
    return max(sets, key=lambda keys: (sets[keys], len(keys)))


def _level_keys(episodes: Iterable[StoredEpisode]) -> frozenset[str]:
    return frozenset(episode.level.key for episode in episodes)
