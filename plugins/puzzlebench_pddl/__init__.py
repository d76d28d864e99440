"""PDDL planning: a model gives a plan for any STRIPS problem, and a search grades every step."""

from collections.abc import Iterable

from puzzlebench.api import Condition, Scorer, hookimpl
from puzzlebench_pddl.game import Pddl, PddlScorer
from puzzlebench_pddl.prompts import conditions


@hookimpl
def puzzlebench_games() -> Iterable[Pddl]:
    return [Pddl()]


@hookimpl
def puzzlebench_conditions() -> Iterable[Condition]:
    return conditions()


@hookimpl
def puzzlebench_scorers() -> Iterable[Scorer]:
    return [PddlScorer()]
