"""Sokoban: a model answers with plans, and an optimal solver grades every move."""

from collections.abc import Iterable

from puzzlebench.api import Condition, Scorer, hookimpl
from puzzlebench_sokoban.game import Sokoban
from puzzlebench_sokoban.prompts import conditions
from puzzlebench_sokoban.scorer import SokobanScorer
from puzzlebench_sokoban.variations import variations


@hookimpl
def puzzlebench_games() -> Iterable[Sokoban]:
    return [Sokoban()]


@hookimpl
def puzzlebench_conditions() -> Iterable[Condition]:
    presets = {condition.name: condition for condition in conditions()}
    return [*presets.values(), *variations(presets["standard"])]


@hookimpl
def puzzlebench_scorers() -> Iterable[Scorer]:
    return [SokobanScorer()]
