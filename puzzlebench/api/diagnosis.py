"""How a game of questions explains a model's failures at another game. See docs/diagnosis.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from puzzlebench.api.scorer import Metrics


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
    """Give it as the attribute `diagnosis` of the game whose tiers are the skills."""

    skills: Sequence[Skill]  # each may rest on those before it
    planning_game: str
    planning_tier: str  # the tier whose boards the questions are about
    planning_levels: int  # how many of its levels a diagnosis should have
    # From the outcome and metrics of a lost level of that game, a few words on what lost it.
    cause_of_loss: Callable[[str, Metrics], str]
