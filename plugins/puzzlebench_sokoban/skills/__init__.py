"""The `skills` game: questions about Sokoban positions that test what a plan needs."""

from collections.abc import Iterable

from puzzlebench.api import Condition, Scorer, hookimpl
from puzzlebench_sokoban.skills.game import Skills
from puzzlebench_sokoban.skills.prompts import conditions
from puzzlebench_sokoban.skills.scorer import SkillsScorer


@hookimpl
def puzzlebench_games() -> Iterable[Skills]:
    return [Skills()]


@hookimpl
def puzzlebench_conditions() -> Iterable[Condition]:
    return conditions()


@hookimpl
def puzzlebench_scorers() -> Iterable[Scorer]:
    return [SkillsScorer()]
