"""What the front page shows beside the leaderboards."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from puzzlebench.results import Results, Row, Standing, StoredEpisode
from puzzlebench.results.grouping import grouped

Matrix = Mapping[tuple[str, str], Mapping[str, Sequence[Standing]]]


@dataclass(frozen=True)
class InProgress:
    row: Row
    missing: str  # what it must still play to be ranked
    running: int


def model_matrix(results: Results) -> Matrix:
    """For each model (its name and kind), its rows in each game, best first."""
    standings = [standing for game in results.games for standing in game.standings]
    by_model = grouped(standings, lambda standing: (standing.row.model, standing.row.kind))
    return {model: grouped(own, lambda s: s.row.game) for model, own in by_model.items()}


def in_progress(results: Results) -> Iterator[InProgress]:
    """Rows that lack levels, have cases running, or have yet to finish one."""
    standings = {s.row: s for game in results.games for s in game.standings}
    unfinished = grouped(results.unfinished, lambda episode: episode.row)
    for row in dict.fromkeys([*standings, *unfinished]):
        standing = standings.get(row)
        running = sum(episode.status == "running" for episode in unfinished.get(row, []))
        if not row.is_anchor and (standing is None or standing.missing or running):
            missing = standing.missing_text if standing else "no case is finished"
            yield InProgress(row, missing, running)


def aborted_cases(results: Results) -> Sequence[Sequence[StoredEpisode]]:
    """By row and tier, since an outage aborts cases by the hundred."""
    aborted = (episode for episode in results.unfinished if episode.status == "aborted")
    return list(grouped(aborted, lambda episode: (episode.row, episode.level.tier)).values())


def scored_episodes(results: Results) -> list[StoredEpisode]:
    """Those of models and mocks."""
    return [e for game in results.games for standing in game.standings for e in standing.episodes]
