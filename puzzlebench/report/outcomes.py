"""A tier's outcomes, a square for each episode."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from puzzlebench.report import links
from puzzlebench.results import Entry, Figure, Flag, Row, StoredEpisode, StoredLevel, TierTable
from puzzlebench.results.diagnosis import CauseOfLoss, what_lost
from puzzlebench.results.figures import in_words
from puzzlebench.results.privacy import Disclosure
from puzzlebench.results.records import grouped

_SIDE_BY_SIDE = 4  # replay.js shows no more
_WON = "✓"
_UNSCORED = {"aborted": "!", "running": "…"}


@dataclass(frozen=True)
class Square:
    sign: str
    meaning: str
    style: str
    link: str


@dataclass(frozen=True)
class GridLine:
    row: Row
    flags: Sequence[Flag]
    cells: Sequence[Sequence[Square]]  # the repeats of each level


@dataclass(frozen=True)
class Grid:
    levels: Mapping[StoredLevel, str]  # each with the link to its replays, if it has any
    lines: Sequence[GridLine]
    key: Sequence[Square]
    values: bool  # the squares hold the rank column's figure, since the game has no win


def outcome_grid(table: TierTable, win: str | None, disclosure: Disclosure) -> Grid:
    """Build the grid, including rows and levels whose only episodes are aborted or running."""
    finished = [episode for entry in (*table.entries, *table.anchors) for episode in entry.episodes]
    unfinished = [episode for backlog in table.backlog for episode in backlog.episodes]
    signs = _signs(sorted({episode.outcome or "" for episode in finished} - {win}))
    rank = table.rank if win is None else None

    def has_replay(episode: StoredEpisode) -> bool:
        return episode.status != "running" and disclosure.shows(episode.row)

    def square(episode: StoredEpisode) -> Square:
        link = links.replay([episode]) if has_replay(episode) else ""
        if not episode.is_done:
            return Square(_UNSCORED[episode.status], episode.status, "unscored", link)
        outcome = episode.outcome or ""
        if outcome == win:
            return Square(_WON, in_words(outcome), "won", link)
        sign = Figure(rank, [episode]).text.removesuffix(".0") if rank else signs[outcome]
        return Square(sign, in_words(outcome), "", link)

    in_order = sorted([*finished, *unfinished], key=lambda episode: episode.repeat)
    cells = grouped(in_order, lambda episode: (episode.row, episode.level))
    levels = sorted({level for _, level in cells}, key=lambda level: (level.position, level.key))
    lines = [
        GridLine(row, flags, [list(map(square, cells.get((row, at), []))) for at in levels])
        for row, flags in _rows(table).items()
    ]
    shown = (each for line in lines for cell in line.cells for each in cell)
    key = {each.sign: each for each in shown if each.style or not rank}
    ordered = sorted(
        key.values(), key=lambda each: (["won", "", "unscored"].index(each.style), each.sign)
    )
    replays = grouped(filter(has_replay, [*finished, *unfinished]), lambda e: e.level)
    linked = {
        at: links.replay(_side_by_side(replays[at])) if at in replays else "" for at in levels
    }
    return Grid(linked, lines, ordered, values=rank is not None)


def _side_by_side(episodes: Sequence[StoredEpisode]) -> Sequence[StoredEpisode]:
    """Choose the best row of each model, then anchors, other rows, repeats and aborted cases."""
    models: set[str] = set()

    def priority(episode: StoredEpisode) -> tuple[bool, ...]:
        seen = episode.row.model in models
        models.add(episode.row.model)
        return not episode.is_done, episode.repeat > 1, seen

    return sorted(episodes, key=priority)[:_SIDE_BY_SIDE]


def _rows(table: TierTable) -> Mapping[Row, Sequence[Flag]]:
    rows = {entry.row: entry.flags for entry in table.entries}
    for row in (backlog.row for backlog in table.backlog if not backlog.row.is_anchor):
        rows.setdefault(row, [*([Flag.MOCK] if row.is_mock else []), Flag.UNFINISHED])
    return rows | {entry.row: entry.flags for entry in table.anchors}


def _signs(outcomes: Sequence[str]) -> Mapping[str, str]:
    """Take as few of each outcome's first letters as tell it from the others."""
    signs = {}
    for outcome in outcomes:
        length = 1
        while any(o != outcome and o[:length] == outcome[:length] for o in outcomes):
            length += 1
        signs[outcome] = outcome[:length]
    return signs


_SUFFIX = "_kind"


@dataclass(frozen=True)
class KindTable:
    title: str
    note: str
    rest: str  # the heading for episodes of no kind
    lines: Sequence[tuple[Entry, Counter[object]]]  # episodes of no kind are counted under None

    @cached_property  # each line of the table asks
    def kinds(self) -> Sequence[str]:
        """Commonest first."""
        totals = sum((counts for _, counts in self.lines), Counter[object]())
        return [kind for kind, _ in totals.most_common() if isinstance(kind, str)]


def kind_tables(table: TierTable, cause_of_loss: CauseOfLoss | None) -> list[KindTable]:
    """Count what ended the lost episodes, if the game can say, and then each `*_kind` metric."""
    entries = [*table.entries, *table.anchors]
    losses = [_losses(entries, cause_of_loss)] if cause_of_loss else []
    return [each for each in (*losses, *_by_metric(entries)) if each.kinds]


def _losses(entries: Sequence[Entry], cause_of_loss: CauseOfLoss) -> KindTable:
    def count(entry: Entry) -> Counter[object]:
        return Counter(what_lost(episode, cause_of_loss) for episode in entry.episodes)

    # A person who gives up is stored as giving no answer, which would read as unreadable replies.
    lines = [(entry, count(entry)) for entry in entries if not entry.row.is_person]
    return KindTable("What ended the lost episodes", "Each has one cause.", "solved", lines)


def _by_metric(entries: Sequence[Entry]) -> Iterator[KindTable]:
    episodes = [episode for entry in entries for episode in entry.episodes]
    names = {name for episode in episodes for name in episode.metrics}
    for metric in sorted(name for name in names if name.endswith(_SUFFIX)):
        note = f"The number of episodes, won or lost, with each value of the metric {metric}."
        if any(e.metrics.get("fallback_turns") and e.metrics.get(metric) for e in episodes):
            note += " Turns that the game played, because no reply could be read, count too."
        counts = [Counter[object](e.metrics.get(metric) for e in own.episodes) for own in entries]
        lines = list(zip(entries, counts, strict=True))
        yield KindTable(f"Episodes by {in_words(metric)}", note, "none", lines)
