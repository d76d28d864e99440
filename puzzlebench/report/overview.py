"""What the front page shows beside the leaderboards."""

from collections.abc import Mapping, Sequence

from puzzlebench.results import Results, Standing, StoredEpisode
from puzzlebench.results.records import grouped

Matrix = Mapping[tuple[str, str], Mapping[str, Sequence[Standing]]]


def model_matrix(results: Results) -> Matrix:
    """For each model (its name and kind), its rows in each game, best first."""
    standings = [standing for game in results.games for standing in game.standings]
    by_model = grouped(standings, lambda standing: (standing.row.model, standing.row.kind))
    return {model: grouped(own, lambda s: s.row.game) for model, own in by_model.items()}


def aborted_cases(results: Results) -> Sequence[Sequence[StoredEpisode]]:
    """By row and cause, since an outage aborts cases by the hundred."""
    aborted = (episode for backlog in results.backlog for episode in backlog.aborted)
    return list(grouped(aborted, lambda episode: (episode.row, episode.problem)).values())


def scored_episodes(results: Results) -> list[StoredEpisode]:
    """The finished episodes of every row but the anchors."""
    return [e for game in results.games for standing in game.standings for e in standing.episodes]
