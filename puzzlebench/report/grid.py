"""A tier's outcomes, a square for each episode."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from puzzlebench.report import links
from puzzlebench.results import Entry, Figure, StoredEpisode, TierTable
from puzzlebench.results.formats import in_words
from puzzlebench.results.grouping import grouped

_WON = "✓"
_UNSCORED = {"aborted": "!", "running": "…"}


@dataclass(frozen=True)
class Square:
    sign: str
    meaning: str
    style: str
    link: str


@dataclass(frozen=True)
class Grid:
    lines: Sequence[tuple[Entry, Sequence[Sequence[Square]]]]  # a list of repeats for each level
    key: Sequence[Square]
    values: bool  # the squares hold the rank column's figure, since the game has no win


def outcome_grid(table: TierTable, win: str | None, unfinished: Sequence[StoredEpisode]) -> Grid:
    entries = [*table.entries, *table.anchors]
    finished = [episode for entry in entries for episode in entry.episodes]
    signs = _signs(sorted({episode.outcome or "" for episode in finished} - {win}))
    rank = table.rank if win is None else None

    def square(episode: StoredEpisode) -> Square:
        link = "" if episode.status == "running" else links.episode_link(episode)
        if episode.status != "done":
            return Square(_UNSCORED[episode.status], episode.status, "unscored", link)
        outcome = episode.outcome or ""
        if outcome == win:
            return Square(_WON, in_words(outcome), "won", link)
        sign = Figure(rank, [episode]).text.removesuffix(".0") if rank else signs[outcome]
        return Square(sign, in_words(outcome), "", link)

    in_order = sorted([*finished, *unfinished], key=lambda episode: episode.repeat)
    cells = grouped(in_order, lambda episode: (episode.row, episode.level.key))
    lines = [
        (entry, [list(map(square, cells.get((entry.row, at.key), []))) for at in table.levels])
        for entry in entries
    ]
    shown = (each for _, line in lines for cell in line for each in cell)
    key = {each.sign: each for each in shown if each.style or not rank}
    ordered = sorted(
        key.values(), key=lambda each: (["won", "", "unscored"].index(each.style), each.sign)
    )
    return Grid(lines, ordered, values=rank is not None)


def _signs(outcomes: Sequence[str]) -> Mapping[str, str]:
    """As few of each outcome's first letters as tell it from the others."""
    signs = {}
    for outcome in outcomes:
        length = 1
        while any(o != outcome and o[:length] == outcome[:length] for o in outcomes):
            length += 1
        signs[outcome] = outcome[:length]
    return signs
