"""A tier's table: an entry for each row that played it, and the anchors on the same levels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from puzzlebench.api import Column
from puzzlebench.results.backlog import Backlog, CaseCounts, backlogs
from puzzlebench.results.figures import Figure
from puzzlebench.results.flags import Flag, play_flags
from puzzlebench.results.grouping import grouped
from puzzlebench.results.pairs import Comparison, compare_figures
from puzzlebench.results.records import Row, StoredEpisode, StoredLevel
from puzzlebench.results.repeats import RepeatFigure, repeat_columns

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
