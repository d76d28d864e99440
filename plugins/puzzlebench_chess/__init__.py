"""Chess endings: a model must mate, and every move is graded by its exact distance to mate."""

from collections.abc import Iterable

from puzzlebench.api import Condition, Scorer, hookimpl
from puzzlebench_chess.game import Chess
from puzzlebench_chess.prompts import conditions
from puzzlebench_chess.scorer import ChessScorer


@hookimpl
def puzzlebench_games() -> Iterable[Chess]:
    return [Chess()]


@hookimpl
def puzzlebench_conditions() -> Iterable[Condition]:
    return conditions()


@hookimpl
def puzzlebench_scorers() -> Iterable[Scorer]:
    return [ChessScorer()]
