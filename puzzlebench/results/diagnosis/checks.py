"""Decides whether a row has one skill, lacks it, or has not answered enough to tell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from math import inf

from puzzlebench.api import Column, Skill
from puzzlebench.play.scoring import SOLVED
from puzzlebench.results.figures import Figure, number
from puzzlebench.results.game_figures import HorizonFigure
from puzzlebench.results.pairs import Comparison
from puzzlebench.results.records import StoredEpisode

# Shares of the way from a skill's chance level to 100%.
WEAK_BELOW = 0.7
SOUND_ABOVE = 0.5
FEWEST_LEVELS = 8
# A condition is said to show no effect only if one larger than this is ruled out.
SMALL_EFFECT = 0.2


class Finding(StrEnum):
    NOT_PLAYED = "not played"
    UNCLEAR = "not enough data"
    UNANSWERED = "too few readable answers"
    NEAR_CHANCE = "near chance"
    WEAK = "weak"
    SOUND = "sound"

    @property
    def is_failure(self) -> bool:
        return self in (Finding.NEAR_CHANCE, Finding.WEAK)


@dataclass(frozen=True, eq=False)
class SkillCheck:
    skill: Skill
    episodes: Sequence[StoredEpisode]  # finished ones
    horizon_column: Column | None  # if the skill's tier has a horizon

    @cached_property
    def figure(self) -> Figure:
        return Figure(SOLVED, self.episodes)

    @cached_property
    def horizon(self) -> HorizonFigure | None:
        return horizon_of(self.horizon_column, self.episodes)

    @cached_property
    def answered(self) -> "SkillCheck":
        """The same check, on the episodes that have a readable answer."""
        own = [e for e in self.episodes if number(e, "unreadable_calls") != number(e, "calls")]
        return self if len(own) == len(self.episodes) else replace(self, episodes=own)

    @property
    def unanswered(self) -> int:
        """The episodes in which every reply was cut off or unreadable."""
        return len(self.episodes) - len(self.answered.episodes)

    @property
    def could_be_chance(self) -> bool:
        return self.figure.interval is None or self.figure.interval.low <= self.skill.chance

    @cached_property
    def finding(self) -> Finding:
        """Only answers that could be read count against a skill, since a cap is our setting."""
        if self.figure.interval is None:
            return Finding.NOT_PLAYED
        if self.answered.falls_short():
            return Finding.NEAR_CHANCE if self.answered.could_be_chance else Finding.WEAK
        if self.falls_short():
            return Finding.UNANSWERED
        if self.figure.n >= FEWEST_LEVELS and self.figure.interval.low > self._bar(SOUND_ABOVE):
            return Finding.SOUND
        return Finding.UNCLEAR

    def falls_short(self) -> bool:
        """Whether its rate is surely low, or surely falls to 50% within the lengths played."""
        if self.figure.n < FEWEST_LEVELS or self.figure.interval is None:
            return False
        return self.figure.interval.high < self._bar(WEAK_BELOW) or is_limited(self.horizon)

    def _bar(self, share: float) -> float:
        return self.skill.chance + share * (1 - self.skill.chance)


def horizon_of(column: Column | None, episodes: Sequence[StoredEpisode]) -> HorizonFigure | None:
    figure = column and HorizonFigure(column, episodes)
    return figure if figure and figure.n else None


def is_limited(horizon: HorizonFigure | None) -> bool:
    """Whether the horizon's interval ends within the lengths played."""
    return bool(horizon and horizon.interval and horizon.interval.high < inf)


def is_undecided(effect: Comparison) -> bool:
    """Whether the data neither show an effect nor rule out a large one."""
    is_small = effect.interval is not None and max(map(abs, effect.interval)) <= SMALL_EFFECT
    return not (effect.distinguishable or is_small)
