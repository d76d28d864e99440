"""A tier's outcomes, a square for each episode."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from puzzlebench.report import links
from puzzlebench.results import Figure, Flag, Row, StoredEpisode, StoredLevel, TierTable
from puzzlebench.results.figures import in_words
from puzzlebench.results.records import grouped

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
    levels: Sequence[StoredLevel]
    lines: Sequence[GridLine]
    key: Sequence[Square]
    values: bool  # the squares hold the rank column's figure, since the game has no win


def outcome_grid(table: TierTable, win: str | None) -> Grid:
    """Builds the grid, including rows and levels whose only episodes are aborted or running."""
    finished = [episode for entry in (*table.entries, *table.anchors) for episode in entry.episodes]
    unfinished = [episode for backlog in table.backlog for episode in backlog.episodes]
    signs = _signs(sorted({episode.outcome or "" for episode in finished} - {win}))
    rank = table.rank if win is None else None

    def square(episode: StoredEpisode) -> Square:
        link = "" if episode.status == "running" else links.episode_link(episode)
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
    return Grid(levels, lines, ordered, values=rank is not None)


def _rows(table: TierTable) -> Mapping[Row, Sequence[Flag]]:
    rows = {entry.row: entry.flags for entry in table.entries}
    for row in (backlog.row for backlog in table.backlog if not backlog.row.is_anchor):
        rows.setdefault(row, [*([Flag.MOCK] if row.is_mock else []), Flag.UNFINISHED])
    return rows | {entry.row: entry.flags for entry in table.anchors}


def _signs(outcomes: Sequence[str]) -> Mapping[str, str]:
    """As few of each outcome's first letters as tell it from the others."""
    signs = {}
    for outcome in outcomes:
        length = 1
        while any(o != outcome and o[:length] == outcome[:length] for o in outcomes):
            length += 1
        signs[outcome] = outcome[:length]
    return signs
