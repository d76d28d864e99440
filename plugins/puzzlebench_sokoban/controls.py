"""How a person plays: one move a turn, with the arrow keys."""

from types import MappingProxyType

from puzzlebench.api import Arrows
from puzzlebench_sokoban.options import UNLIMITED
from puzzlebench_sokoban.replies import write_plan
from puzzlebench_sokoban.rules import State

PROTOCOL = "one move a turn, sees each result, no turn limit"
# The limit on turns assumes plans of many moves. The limit on moves is the same as a model's.
OPTIONS = MappingProxyType({"max_plan": 1, "max_turns": UNLIMITED})

_GOAL = (
    "Push every box onto a target, in as few moves as you can. You cannot pull a box or undo a "
    "move, and a push that makes the level impossible loses it."
)


def controls(state: State) -> Arrows:
    """Return the page's controls, less the limit on moves, which would give the optimum away."""
    up, down, left, right = (write_plan(letter, "") for letter in "UDLR")
    return Arrows(
        goal=_GOAL,
        status=f"Moves: {len(state.history)}",
        warning="That way is blocked, so it counts as an illegal move." if state.illegal else "",
        up=up,
        down=down,
        left=left,
        right=right,
    )
