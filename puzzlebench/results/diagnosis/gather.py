"""Finds the rows that belong to each diagnosis."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from puzzlebench.api import Column, Diagnosis, Game
from puzzlebench.play.scoring import SOLVED
from puzzlebench.results.diagnosis.checks import SkillCheck
from puzzlebench.results.diagnosis.model import ModelDiagnosis, Planning
from puzzlebench.results.figures import Figure
from puzzlebench.results.flags import Flag
from puzzlebench.results.pairs import Comparison, compare_episodes
from puzzlebench.results.records import Row
from puzzlebench.results.standings import GameResults, Standing

STANDARD = "standard"

# These are about a row's place in a table, which a diagnosis does not show.
_IRRELEVANT_FLAGS = (Flag.OTHER_LEVELS,)


def diagnoses(
    results: Sequence[GameResults], games: Mapping[str, Game[Any]], *, unasked: bool = False
) -> list[ModelDiagnosis]:
    """A diagnosis for each model's row that has answered the questions of an installed game.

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
    return sorted(found, key=lambda d: (d.row.is_mock, d.row.model, *_standard_first(d.row)))


def declared_by(games: Mapping[str, Game[Any]]) -> dict[str, Diagnosis]:
    """The `diagnosis` of each game that has one."""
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
    entries = standing.entries if row.game == skills_game else {}
    checks = [
        SkillCheck(
            skill,
            entries[skill.tier].episodes if skill.tier in entries else [],
            _horizon_column(results.get(skills_game), skill.tier),
        )
        for skill in declared.skills
    ]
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
        effects=[effect for game in results.values() for effect in _effects(game, row)],
        suites=suites,
    )


def _own(game: GameResults, row: Row) -> list[Standing]:
    """The game's rows of the very same model: its weights and options too, not only its name."""

    def identity(row: Row) -> object:
        options = json.dumps(row.options, sort_keys=True)
        return row.model, row.provider, row.model_id, row.weights, options

    return [standing for standing in game.standings if identity(standing.row) == identity(row)]


def _planner(game: GameResults, tier: str, row: Row) -> Standing | None:
    """The row that played the planning tier under the same condition. The closest, of several."""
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
        Figure(SOLVED, [e for e in anchor.episodes if e.level.key in entry.level_keys])
        for anchor in game.anchors
        if anchor.row.rules_key == planner.row.rules_key
    ]
    return Planning(
        row=planner.row,
        episodes=entry.episodes,
        floor=min((f for f in anchors if f.n), key=lambda f: f.value or 0, default=None),
        horizon_column=_horizon_column(game, tier),
    )


def _horizon_column(game: GameResults | None, tier: str) -> Column | None:
    horizons = (column for column in (game.columns if game else ()) if column.kind == "horizon")
    return next((column for column in horizons if not column.tiers or tier in column.tiers), None)


def _effects(game: GameResults, row: Row) -> Iterator[Comparison]:
    own = _own(game, row)
    for standing in sorted(own, key=lambda standing: standing.row.label):
        if standing.row.condition != STANDARD and (baseline := _baseline(standing.row, own)):
            yield from filter(
                None, [compare_episodes(SOLVED, standing.episodes, baseline.episodes)]
            )


def _baseline(row: Row, standings: Sequence[Standing]) -> Standing | None:
    """The latest row under the same rules that differs in its prompt alone, or else `standard`."""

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
