"""Says why a model fails: its skills beside its planning, and what the figures support.

A game declares what to compare with `api.Diagnosis`. docs/diagnosis.md explains the rules.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from math import inf
from typing import Any

from puzzlebench.api import Column, Diagnosis, Game, Metrics, Skill
from puzzlebench.play.scoring import SOLVED
from puzzlebench.results.claims import Comparison, compare_together
from puzzlebench.results.figures import Figure, HorizonFigure
from puzzlebench.results.records import WON_BY_FALLBACK, Row, StoredEpisode
from puzzlebench.results.standings import GameResults, Standing
from puzzlebench.results.warnings import Flag
from puzzlebench.study.text import natural

CauseOfLoss = Callable[[str, Metrics], str]  # from an outcome and metrics

STANDARD = "standard"
# Shares of the way from a skill's chance level to 100%.
WEAK_BELOW = 0.7
SOUND_ABOVE = 0.5
FEWEST_LEVELS = 8
# A condition is said to show no effect only if one larger than this is ruled out.
SMALL_EFFECT = 0.2
# These are about a row's place in a table, which a diagnosis does not show.
_IRRELEVANT_FLAGS = (Flag.OTHER_LEVELS,)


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
    unfinished: Sequence[StoredEpisode] = ()  # the intervals, and so the finding, allow for these

    @cached_property
    def figure(self) -> Figure:
        return Figure(SOLVED, self.episodes, unfinished=self.unfinished)

    @cached_property
    def horizon(self) -> HorizonFigure | None:
        """Of the answers that could be read."""
        column = self.horizon_column and replace(self.horizon_column, answered_only=True)
        return _horizon_of(column, self.figure)

    @cached_property
    def answered(self) -> "SkillCheck":
        """The same check, on the episodes that have a readable answer."""
        own = [e for e in self.episodes if not e.is_unanswered]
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
        """Return whether its rate is surely low, or surely halves within the lengths played."""
        if self.figure.n < FEWEST_LEVELS or self.figure.interval is None:
            return False
        return self.figure.interval.high < self._bar(WEAK_BELOW) or is_limited(self.horizon)

    def _bar(self, share: float) -> float:
        return self.skill.chance + share * (1 - self.skill.chance)


def _horizon_of(column: Column | None, rate: Figure) -> HorizonFigure | None:
    figure = column and HorizonFigure(column, rate.episodes, unfinished=rate.unfinished)
    return figure if figure and figure.fit else None


def is_limited(horizon: HorizonFigure | None) -> bool:
    """Return whether the horizon's interval ends within the lengths played."""
    return bool(horizon and horizon.interval and horizon.interval.high < inf)


def is_undecided(effect: Comparison) -> bool:
    """Return whether the data neither show an effect nor rule out a large one."""
    interval = effect.difference.test.interval
    is_small = interval is not None and max(map(abs, interval)) <= SMALL_EFFECT
    return not (effect.winner or is_small)


@dataclass(frozen=True, kw_only=True, eq=False)
class Planning:
    """A row's play of the tier that the skills are meant to explain."""

    row: Row
    figure: Figure
    floor: Figure | None  # the weakest anchor, on the same levels
    horizon_column: Column | None

    @cached_property
    def horizon(self) -> HorizonFigure | None:
        return _horizon_of(self.horizon_column, self.figure)


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelDiagnosis:
    """One model under one condition."""

    declared: Diagnosis
    skills_game: str
    row: Row  # of the skills game, or of the planning game if it has answered no question
    flags: Sequence[Flag]
    checks: Sequence[SkillCheck]
    planning: Planning | None
    effects: Sequence[Comparison]  # each other condition (A) against its baseline (B), in any game
    suites: Mapping[str, str]  # the file name of each installed game's suite

    @property
    def played(self) -> Sequence[SkillCheck]:
        return [check for check in self.checks if check.finding is not Finding.NOT_PLAYED]

    @property
    def near_chance(self) -> bool:
        """Whether it played several skills, and guessing could account for all its scores."""
        return len(self.played) > 1 and all(check.could_be_chance for check in self.played)

    @property
    def cause(self) -> SkillCheck | None:
        """The first skill that it fails, since the later ones rest on it."""
        failed = (check for check in self.checks if check.finding.is_failure)
        return None if self.near_chance else next(failed, None)

    @property
    def horizons(self) -> Sequence[tuple[str, HorizonFigure]]:
        """Each horizon that it has, with its label."""
        found = [(c.horizon.column.label, c.horizon) for c in self.checks if c.horizon]
        if self.planning and self.planning.horizon:
            found.append(("Planning horizon", self.planning.horizon))
        return found

    @cached_property
    def losses(self) -> Sequence[tuple[str, int]]:
        """What ended its lost episodes of the planning tier, and how many. Commonest first."""
        episodes = self.planning.figure.episodes if self.planning else ()
        return causes_of_loss(episodes, self.declared.cause_of_loss)


def what_lost(episode: StoredEpisode, cause_of: CauseOfLoss) -> str | None:
    """Name what ended a lost episode. Return None for one that was won."""
    if episode.outcome == WON_BY_FALLBACK:  # the game knows no such outcome
        return "no reply was read"
    is_won = episode.metrics.get("solved")
    return None if is_won else cause_of(episode.outcome or "", episode.metrics)


def causes_of_loss(
    episodes: Iterable[StoredEpisode], cause_of: CauseOfLoss
) -> list[tuple[str, int]]:
    """Count what ended the lost episodes, commonest first."""
    causes = Counter(filter(None, (what_lost(episode, cause_of) for episode in episodes)))
    return sorted(causes.items(), key=lambda pair: (-pair[1], pair[0]))


def diagnoses(
    results: Sequence[GameResults], games: Mapping[str, Game[Any]], *, unasked: bool = False
) -> list[ModelDiagnosis]:
    """Make a diagnosis for each model's row that has answered the questions of an installed game.

    `unasked` adds one for each model that has played only the planning game.
    """
    by_name = {game.name: game for game in results}
    suites = {name: game.suite.name for name, game in games.items() if game.suite}
    found = [
        _diagnosis(declared, name, standing, by_name, suites)
        for name, declared in declared_by(games).items()
        for standing in _subjects(by_name.get(name), by_name.get(declared.planning_game), unasked)
        if not standing.row.is_person
    ]
    return sorted(
        found, key=lambda d: (d.row.is_mock, natural(d.row.model), *_standard_first(d.row))
    )


def declared_by(games: Mapping[str, Game[Any]]) -> dict[str, Diagnosis]:
    """Return the `diagnosis` of each game that has one."""
    found = {name: getattr(game, "diagnosis", None) for name, game in games.items()}
    return {name: each for name, each in found.items() if isinstance(each, Diagnosis)}


def _subjects(
    skills: GameResults | None, planning: GameResults | None, unasked: bool
) -> Iterable[Standing]:
    asked = skills.standings if skills else []
    if not (unasked and planning):
        return asked
    models = {standing.row.model for standing in asked}
    others: dict[str, Standing] = {}
    for standing in sorted(planning.standings, key=lambda s: _standard_first(s.row)):
        if standing.row.model not in models:
            others.setdefault(standing.row.model, standing)
    return [*asked, *others.values()]


def _standard_first(row: Row) -> tuple[bool, bool, float]:
    return row.condition != STANDARD, row.prompt.get("name") != STANDARD, -row.created


def _diagnosis(
    declared: Diagnosis,
    skills_game: str,
    standing: Standing,
    results: Mapping[str, GameResults],
    suites: Mapping[str, str],
) -> ModelDiagnosis:
    row = standing.row
    skills = results.get(skills_game)
    checks = []
    for skill in declared.skills:
        asked = _solved(skills.played_by(row) if skills else (), skill.tier)
        horizon = _horizon_column(skills, skill.tier)
        checks.append(SkillCheck(skill, asked.episodes, horizon, asked.unfinished))
    game, tier = results.get(declared.planning_game), declared.planning_tier
    planner = _planner(game, tier, row) if game else None
    flags = {*standing.flags, *(planner.entries[tier].flags if planner else ())}
    return ModelDiagnosis(
        declared=declared,
        skills_game=skills_game,
        row=row,
        flags=[flag for flag in Flag if flag in flags and flag not in _IRRELEVANT_FLAGS],
        checks=checks,
        planning=_planning(game, tier, planner) if game and planner else None,
        effects=compare_together(p for game in results.values() for p in _contrasts(game, row)),
        suites=suites,
    )


def _solved(episodes: Iterable[StoredEpisode], tier: str) -> Figure:
    return Figure.of(SOLVED, (episode for episode in episodes if episode.level.tier == tier))


def _own(game: GameResults, row: Row) -> list[Standing]:
    """Find the game's rows of the very same model: its weights and options too, not only name."""

    def identity(row: Row) -> object:
        options = json.dumps(row.options, sort_keys=True)
        return row.model, row.provider, row.model_id, row.weights, options

    return [standing for standing in game.standings if identity(standing.row) == identity(row)]


def _planner(game: GameResults, tier: str, row: Row) -> Standing | None:
    """Find the closest row that played the planning tier under the same condition."""
    candidates = [
        s for s in _own(game, row) if s.row.condition == row.condition and tier in s.entries
    ]
    return max(
        candidates,
        key=lambda s: (
            s.row.settings == row.settings,
            s.row.rules == row.rules,
            s.entries[tier].n,
            s.row.created,
        ),
        default=None,
    )


def _planning(game: GameResults, tier: str, planner: Standing) -> Planning:
    entry = planner.entries[tier]
    anchors = [
        _solved((e for e in game.played_by(anchor.row) if e.level.key in entry.level_keys), tier)
        for anchor in game.anchors
        if anchor.row.rules_key == planner.row.rules_key
    ]
    return Planning(
        row=planner.row,
        figure=_solved(game.played_by(planner.row), tier),
        floor=min((f for f in anchors if f.n), key=lambda f: f.value or 0, default=None),
        horizon_column=_horizon_column(game, tier),
    )


def _horizon_column(game: GameResults | None, tier: str) -> Column | None:
    horizons = (column for column in (game.columns if game else ()) if column.kind == "horizon")
    return next((column for column in horizons if not column.tiers or tier in column.tiers), None)


def _contrasts(game: GameResults, row: Row) -> Iterator[tuple[Figure, Figure]]:
    """Yield the solve rate under each of a model's other conditions, with its baseline's."""
    own = _own(game, row)
    for standing in sorted(own, key=lambda standing: standing.row.name_order):
        if standing.row.condition != STANDARD and (baseline := _baseline(standing.row, own)):
            changed, usual = game.played_by(standing.row), game.played_by(baseline.row)
            yield Figure.of(SOLVED, changed), Figure.of(SOLVED, usual)


def _baseline(row: Row, standings: Sequence[Standing]) -> Standing | None:
    """Find the latest row under the same rules that differs only in prompt, or else `standard`."""

    def only_prompt_differs(other: Row) -> bool:
        is_standard = other.prompt.get("name") == STANDARD != row.prompt.get("name")
        return is_standard and other.settings == row.settings

    return max(
        (
            s
            for s in standings
            if s.row.rules_key == row.rules_key
            and (s.row.condition == STANDARD or only_prompt_differs(s.row))
        ),
        key=lambda s: (only_prompt_differs(s.row), s.row.condition == STANDARD, s.row.created),
        default=None,
    )
