"""The cases that a run selected and that have no result yet."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from puzzlebench.results.records import Row, Run, StoredEpisode
from puzzlebench.store.schema import EPISODES, LEVELS

# For each row and tier, a number of cases.
CaseCounts = Mapping[tuple[Row, str], int]


@dataclass(frozen=True)
class Backlog:
    """What one row has left on one tier. None of it is in any figure."""

    row: Row
    tier: str
    episodes: Sequence[StoredEpisode]  # aborted or running
    not_begun: int

    @property
    def aborted(self) -> list[StoredEpisode]:
        return [episode for episode in self.episodes if episode.status == "aborted"]

    @property
    def running(self) -> int:
        """Cases that are being played, or whose run was killed."""
        return len(self.episodes) - len(self.aborted)

    @property
    def text(self) -> str:
        """Such as "1 aborted, 35 not begun"."""
        counts = {
            "aborted": len(self.aborted),
            "running or interrupted": self.running,
            "not begun": self.not_begun,
        }
        return ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)


def backlogs(episodes: Iterable[StoredEpisode], not_begun: CaseCounts) -> list[Backlog]:
    """A backlog for each row and tier that has an unfinished episode or a case not begun."""
    unfinished: dict[tuple[Row, str], list[StoredEpisode]] = {place: [] for place in not_begun}
    for episode in episodes:
        if not episode.is_done:
            unfinished.setdefault((episode.row, episode.level.tier), []).append(episode)
    found = (Backlog(*place, own, not_begun.get(place, 0)) for place, own in unfinished.items())
    return sorted(found, key=lambda backlog: (backlog.row.game, backlog.row.label))


def load_not_begun(
    connection: Connection, rows: Mapping[str, Row], runs: Iterable[Run]
) -> CaseCounts:
    """By how many cases the largest selection of these runs exceeds the stored episodes."""
    planned: dict[tuple[str, str], int] = {}
    for run in runs:
        for part in run.planned or ():
            place = part["row"], part["tier"]
            planned[place] = max(planned.get(place, 0), part["cases"])
    places = EPISODES.c.row_key, LEVELS.c.tier
    query = select(*places, func.count()).join_from(EPISODES, LEVELS).group_by(*places)
    begun = {(key, tier): count for key, tier, count in connection.execute(query)}
    return {
        (rows[key], tier): left
        for (key, tier), cases in planned.items()
        if key in rows and not rows[key].is_anchor
        if (left := cases - begun.get((key, tier), 0)) > 0
    }
