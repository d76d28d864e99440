"""A scorer for every game: how often does a model give the same answer twice running?"""

from itertools import pairwise
from typing import Any

from puzzlebench import api


class Repetition(api.Scorer):
    name = "repetition"
    columns = (
        api.Column(
            name="repeated",
            label="Repeated",
            description="Turns whose answer was the same as the one before.",
            kind="rate",
            metric="repeated_turns",
            per="turns",
            better="lower",
            brief=True,
        ),
    )

    def metrics(self, episode: api.Episode[Any]) -> api.Metrics:
        pairs = pairwise(turn.answer for turn in episode.turns)
        return {"repeated_turns": sum(first == second for first, second in pairs)}


@api.hookimpl
def puzzlebench_scorers() -> list[api.Scorer]:
    return [Repetition()]
