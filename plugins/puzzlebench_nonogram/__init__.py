"""Nonograms: every clue once, and one answer with a confidence."""

from collections.abc import Iterable

from puzzlebench.api import Condition, Scorer, hookimpl
from puzzlebench_nonogram.conditions import CONDITIONS
from puzzlebench_nonogram.game import Nonogram
from puzzlebench_nonogram.scorer import NonogramScorer

# The names of the first release. Any other gives way to a plugin's, so add none here.
RESERVED_NAMES = (
    "nonogram", "standard", "direct", "think-2k", "think-8k", "think-24k", "think-32k",
    "think-64k", "think-high", "score", "solved", "lines", "lines_right", "wrong", "unknown",
    "no_grid", "wrong_cells", "unknown_cells", "confidence", "brier", "sure_but_wrong",
    "no_confidence",
)  # fmt: skip


@hookimpl
def puzzlebench_games() -> Iterable[Nonogram]:
    return [Nonogram()]


@hookimpl
def puzzlebench_conditions() -> Iterable[Condition]:
    return CONDITIONS


@hookimpl
def puzzlebench_scorers() -> Iterable[Scorer]:
    return [NonogramScorer()]
