"""Adds Sokoban's own metrics to the grades that every game with a distance gets."""

from puzzlebench.api import Column, DistanceScorer, Episode, Metrics, Turn
from puzzlebench_sokoban.game import Sokoban
from puzzlebench_sokoban.options import PLAN_MOVES, UNLIMITED
from puzzlebench_sokoban.rules import State
from puzzlebench_sokoban.solver import UNKNOWN, UNSOLVABLE, known, status

_HORIZON = "The optimal length, in moves, at which the solve rate on the ladder is 50%."
_ONE_SHOT = Column(
    name="one_shot",
    label="One-shot",
    description="Solved in one turn, out of the levels whose optimal solution fits one plan.",
    kind="rate",
    better="higher",
)
_DEADLOCKED = Column(
    name="deadlocked",
    label="Deadlocked",
    description="Ended in an unsolvable position, out of the levels where that is known.",
    kind="rate",
    better="lower",
    brief=True,
)
_CORNERED = Column(
    name="cornered",
    label="Cornered",
    description='Ended with a box in a corner that is no target, under stop_when = "cornered".',
    kind="rate",
    better="lower",
)
_BOXES_ON_TARGET = Column(
    name="boxes_on_target",
    label="Boxes on target",
    description="The share of boxes on targets at the end. It depends on the stop rule.",
    kind="rate",
    better="higher",
    role="partial",
)


class SokobanScorer(DistanceScorer[State]):
    def __init__(self) -> None:
        super().__init__(Sokoban())
        self.columns = (
            self.column("horizon", description=_HORIZON),
            _ONE_SHOT,
            self.column("at_optimal"),
            _DEADLOCKED,
            _CORNERED,
            _BOXES_ON_TARGET,
            self.column("length_ratio"),
            self.column("optimal_share", role=None),
            self.column("wasted_moves"),
            self.column("closest_approach"),
            self.column("fatal_move"),
            self.column("illegal_rate"),
            self.column("illegal_plan_rate"),
            self.column("moves_before_illegal"),
        )

    def metrics(self, episode: Episode[State]) -> Metrics:
        end, optimal = episode.end, known(episode.start.distance)
        rules, at_once = end.rules, end.distance == 0 and end.turns == 1
        # The solver anchor has no limit, but is counted on the same levels as the models.
        one_plan = PLAN_MOVES if rules.options.max_plan == UNLIMITED else rules.options.max_plan
        cornered = rules.solver.deadlock(end.position) == "corner"
        placed = set(end.position.boxes).intersection(rules.board.targets)
        return {
            **super().metrics(episode),
            "one_shot": at_once if optimal and optimal <= one_plan else None,
            "deadlocked": None if end.distance == UNKNOWN else end.distance == UNSOLVABLE,
            "cornered": cornered if rules.options.stop_when == "cornered" else None,
            "boxes_on_target": len(placed) / len(rules.board.targets),
            "final_status": status(end.distance),
        }

    def turn_metrics(self, turn: Turn[State]) -> Metrics:
        before, after = turn.before, turn.after
        if turn.answer is None:  # `after` still describes the turn before
            after = after._replace(plan="", steps=(), illegal=False)
        solvable = before.distance > 0
        return {
            "plan": after.plan,
            "played": after.played,
            "illegal_move": len(after.steps) + 1 if after.illegal else None,
            **super().turn_metrics(turn),
            "status_before": status(before.distance),
            "status_after": status(after.distance),
            "optimal_continuation": (
                before.rules.solver.solve(before.position).moves if solvable else None
            ),
        }
