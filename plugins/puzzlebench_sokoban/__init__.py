"""Sokoban: a model answers with plans, and an optimal solver grades every move."""

from collections.abc import Iterable

from puzzlebench.api import Condition, Scorer, hookimpl
from puzzlebench_sokoban.game import Sokoban
from puzzlebench_sokoban.prompts import conditions
from puzzlebench_sokoban.scorer import SokobanScorer
from puzzlebench_sokoban.variations import variations

# The names of the first release. Any other gives way to a plugin's, so add none here.
RESERVED_NAMES = (
    "sokoban", "standard", "coords", "roomy", "coached", "think-2k", "think-8k", "think-24k",
    "think-32k", "think-64k", "think-high", "horizon", "optimal", "one_shot", "at_optimal",
    "deadlocked", "cornered", "boxes_on_target", "length_ratio", "optimal_share", "wasted_moves",
    "closest_approach", "fatal_move", "illegal_rate", "illegal_moves", "tried_moves",
    "illegal_plan_rate", "plans", "moves_before_illegal",
)  # fmt: skip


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
