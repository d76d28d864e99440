"""Nonograms: every clue once, and one answer with a confidence."""

from collections.abc import Iterable

from puzzlebench.api import Condition, Scorer, hookimpl
from puzzlebench_nonogram.conditions import CONDITIONS
from puzzlebench_nonogram.game import Nonogram
from puzzlebench_nonogram.scorer import NonogramScorer


@hookimpl
def puzzlebench_games() -> Iterable[Nonogram]:
    return [Nonogram()]


@hookimpl
def puzzlebench_conditions() -> Iterable[Condition]:
    return CONDITIONS


@hookimpl
def puzzlebench_scorers() -> Iterable[Scorer]:
    return [NonogramScorer()]
