"""How to tell why a model fails at a game. It is data, stored with the results as columns are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Skill:
    """A tier of questions that tests one thing which planning needs."""

    tier: str
    ability: str  # completes "It can ...": "read the board"
    defect: str  # completes "It ...": "misreads the board"
    chance: float  # the share of its levels that a guess gets right
    levels: int  # how many levels a diagnosis should have


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """Give it as the attribute `diagnosis` of both games that it names."""

    planning_game: str
    planning_tier: str  # the tier whose boards the questions are about
    skills_game: str
    skills: Sequence[Skill]  # each may rest on those before it
    loss_metric: str  # the metric of the planning game that says what lost a level
    losses: Mapping[str, str]  # each value of that metric, and its label
