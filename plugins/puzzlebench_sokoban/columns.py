"""How Sokoban's metrics add up into tables."""

from puzzlebench.api import Column

COLUMNS = (
    Column(
        name="horizon",
        label="Horizon",
        description="The optimal length, in moves, at which the solve rate on the ladder is 50%.",
        kind="horizon",
        metric="solved",
        per="optimal",
        tiers=("ladder",),
        better="higher",
        brief=True,
    ),
    Column(
        name="one_shot",
        label="One-shot",
        description="Solved in one turn, out of the levels whose optimal solution fits one plan.",
        kind="rate",
        better="higher",
    ),
    Column(
        name="at_optimal",
        label="At optimal",
        description="Solved in exactly the optimal number of moves.",
        kind="rate",
        better="higher",
    ),
    Column(
        name="deadlocked",
        label="Deadlocked",
        description="Ended in an unsolvable position, out of the levels where that is known.",
        kind="rate",
        better="lower",
        brief=True,
    ),
    Column(
        name="cornered",
        label="Cornered",
        description='Ended with a box in a corner that is no target, under stop_when = "cornered".',
        kind="rate",
        better="lower",
    ),
    Column(
        name="boxes_on_target",
        label="Boxes on target",
        description="The share of boxes on targets at the end. It depends on the stop rule.",
        kind="rate",
        better="higher",
        role="partial",
    ),
    Column(
        name="length_ratio",
        label="Length / optimal",
        description="Moves played over the optimal number, on solved levels.",
        better="lower",
        digits=2,
    ),
    Column(
        name="optimal_share",
        label="Optimal moves",
        description="The share of moves that led closer to a solution, up to the fatal move. "
        "Fallback moves are left out.",
        kind="rate",
        better="higher",
        brief=True,
    ),
    Column(
        name="wasted_moves",
        label="Wasted moves",
        description="Moves that detours added to a level, before any fatal move. "
        "A model that loses early wastes few.",
    ),
    Column(
        name="closest_approach",
        label="Closest approach",
        description="The least distance reached, as a share of the starting one: 0% is solved.",
        kind="rate",
        better="lower",
    ),
    Column(
        name="fatal_move",
        label="Fatal move",
        description="The number of the move that made the level unsolvable, where one did.",
    ),
    Column(
        name="illegal_rate",
        label="Illegal moves",
        description="Illegal moves, out of all that were tried. A plan stops at its first.",
        kind="rate",
        metric="illegal_moves",
        per="tried_moves",
        better="lower",
    ),
    Column(
        name="illegal_plan_rate",
        label="Illegal plans",
        description="The share of plans that an illegal move stopped.",
        kind="rate",
        metric="illegal_moves",
        per="plans",
        better="lower",
    ),
    Column(
        name="moves_before_illegal",
        label="Moves before illegal",
        description="How many moves ran, in the plans that an illegal move stopped.",
    ),
)
