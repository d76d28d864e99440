"""The columns that a tier gains when levels are repeated: pass@k, pass^k and the majority vote."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import multimode
from typing import Any

from puzzlebench.api import Column
from puzzlebench.results.figures import Figure, Observation, number
from puzzlebench.results.grouping import grouped
from puzzlebench.results.records import StoredEpisode
from puzzlebench.stats.repeats import majority_vote, pass_all_k, pass_at_k

# Offered besides each row's own number of repeats.
_ROUND_KS = (2, 3, 4, 5, 10, 20, 50, 100)

# A level's value from its repeats, or None if it has too few.
Estimator = Callable[[Sequence[StoredEpisode]], float | None]


@dataclass(frozen=True, eq=False)
class RepeatFigure(Figure):
    """A rate whose value on each level comes from all of that level's repeats together."""

    estimator: Estimator

    @cached_property
    def observations(self) -> Mapping[str, Observation]:
        return {
            key: Observation(repeats[0].level, value, 1.0, len(repeats))
            for key, repeats in _by_level(self.episodes).items()
            if (value := self.estimator(repeats)) is not None
        }


def repeat_columns(
    tier: str, rows: Collection[Sequence[StoredEpisode]], taken: Collection[str]
) -> dict[Column, Estimator]:
    """The columns for a tier, from each row's finished episodes. None has a name in `taken`."""
    counts = {_usual_repeats(own) for own in rows if not own[0].row.is_anchor} - {0, 1}
    if not counts:
        return {}
    ks = sorted(counts | {k for k in _ROUND_KS if k < max(counts)})
    voted = any(episode.vote is not None for own in rows for episode in own)

    def column(name: str, label: str, description: str, k: int) -> Column:
        return Column(
            name=f"{name}_{k}",
            label=f"{label}{k}",
            description=f"{description} Levels with fewer than {k} repeats are left out.",
            kind="rate",
            metric="solved",
            tiers=(tier,),
            better="higher",
            digits=0,
            brief=k == min(counts),
        )

    columns: dict[Column, Estimator] = {}
    for k in ks:
        text = f"The chance that at least one of {k} tries solves a level."
        columns[column("pass_at", "pass@", text, k)] = partial(_from_wins, pass_at_k, k)
    for k in ks:
        text = f"The chance that all of {k} tries solve a level."
        columns[column("pass_all", "pass^", text, k)] = partial(_from_wins, pass_all_k, k)
    for k in sorted(counts) if voted else ():
        text = f"Levels that the commonest answer of the first {k} tries solves. Ties are shared."
        columns[column("majority_of", "Majority of ", text, k)] = partial(_majority, k)
    return {column: estimator for column, estimator in columns.items() if column.name not in taken}


def needs_votes(episodes: Sequence[StoredEpisode]) -> bool:
    """Whether a tier's finished episodes have repeats, and each is a single answer."""
    return any(episode.repeat > 1 for episode in episodes) and all(
        (number(episode, "turns") or 0) <= 1 for episode in episodes
    )


def vote(turns: Sequence[Mapping[str, Any]], columns: Sequence[Column]) -> str | None:
    """An episode's one answer, less any stated confidence. None if the model gave none."""
    if not turns or turns[0]["fallback"] or turns[0]["answer"] is None:
        return None
    answer = turns[0]["answer"]
    if isinstance(answer, dict):
        confidences = {column.metric for column in columns if column.role == "confidence"}
        answer = {name: part for name, part in answer.items() if name not in confidences}
    return json.dumps(answer, sort_keys=True)


def _by_level(episodes: Sequence[StoredEpisode]) -> Mapping[str, Sequence[StoredEpisode]]:
    scored = (episode for episode in episodes if number(episode, "solved") is not None)
    return grouped(scored, lambda episode: episode.level.key)


def _usual_repeats(episodes: Sequence[StoredEpisode]) -> int:
    return max(multimode(map(len, _by_level(episodes).values())), default=0)


def _from_wins(
    estimate: Callable[[int, int, int], float], k: int, repeats: Sequence[StoredEpisode]
) -> float | None:
    wins = sum(bool(episode.metrics["solved"]) for episode in repeats)
    return estimate(len(repeats), wins, k) if len(repeats) >= k else None


def _majority(k: int, repeats: Sequence[StoredEpisode]) -> float | None:
    votes = [(e.vote, bool(e.metrics["solved"])) for e in repeats[:k] if e.vote is not None]
    return majority_vote(votes) if len(repeats) >= k else None
