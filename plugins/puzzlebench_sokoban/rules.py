"""A turn: a plan runs until an illegal move or the end of the level, and each move is measured.

The "referee" is a fixed, weaker search (see `Solver.referee_knows`). It alone decides a level's
limits and when a lost level ends, so that a better solver changes no stored episode. The
distances that grade the moves may come from a stronger search.
"""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from puzzlebench.api import Level
from puzzlebench_sokoban.board import Board, Position
from puzzlebench_sokoban.options import SokobanOptions
from puzzlebench_sokoban.solver import UNKNOWN, UNSOLVABLE, Solver, solver_for

FLAT_BUDGET = (25, 300)  # turns and moves, where the referee does not know the optimum


class Limit(NamedTuple):
    """A level's number of turns or of moves, which depends on the referee."""

    if_optimum_known: int
    otherwise: int


@dataclass(frozen=True)
class Rules:
    """What stays the same throughout a level."""

    board: Board
    solver: Solver
    options: SokobanOptions
    turns: Limit
    moves: Limit

    @property
    def max_turns(self) -> int:
        return self.capped(max(self.turns), self.turns)

    @property
    def max_moves(self) -> int:
        return self.capped(max(self.moves), self.moves)

    def capped(self, wanted: int, limit: Limit) -> int:
        """Return `wanted`, or the limit if that is less. Ask the referee only if it matters."""
        one, other = min(wanted, limit.if_optimum_known), min(wanted, limit.otherwise)
        return one if one == other or self.solver.referee_knows(self.board.start) else other


class Step(NamedTuple):
    """A move that ran, and where it led."""

    letter: str
    position: Position
    distance: int


class State(NamedTuple):
    rules: Rules
    position: Position
    distance: int
    turns: int = 0
    history: str = ""  # every move that ran
    # The last turn:
    plan: str = ""  # as it was written, however long
    steps: tuple[Step, ...] = ()
    illegal: bool = False  # whether the move after `steps` was
    loss_unseen: bool = False  # the position is unsolvable, but the referee has not proved it

    @property
    def played(self) -> str:
        return self.plan[: len(self.steps)]


def start(level: Level, options: SokobanOptions) -> State:
    board = Board.from_rows(level.data["rows"])
    solver = solver_for(board, options.search_nodes)
    optimal, given = solver.best.distance, level.data.get("budget")
    flat = given or FLAT_BUDGET
    scaled = flat if given or optimal < 0 else (max(20, ceil(optimal / 2)), max(200, 5 * optimal))
    turns = Limit(options.max_turns or scaled[0], options.max_turns or flat[0])
    moves = Limit(options.max_moves or scaled[1], options.max_moves or flat[1])
    unseen = optimal == UNSOLVABLE and not solver.referee_knows(board.start)
    rules = Rules(board, solver, options, turns, moves)
    return State(rules, board.start, optimal, loss_unseen=unseen)


def play(state: State, plan: str) -> State:
    rules, position, distance = state.rules, state.position, state.distance
    steps, illegal, unseen = [], False, state.loss_unseen
    for letter in _within_limits(state, plan):
        moved = rules.board.move(position, letter)
        if moved is None:
            illegal = True
            break
        pushed, position = moved.boxes != position.boxes, moved
        # A lost position stays lost. A walk can be undone, so after one there is little hope in
        # repeating a search that has just run out.
        if distance >= 0 or (pushed and distance == UNKNOWN):
            distance = rules.solver.distance(position)
            unseen = distance == UNSOLVABLE
        if unseen and pushed:
            unseen = not rules.solver.referee_knows(position)
        steps.append(Step(letter, position, distance))
        if distance <= 0 and not unseen and _is_over(rules, position, distance):
            break
    turns, history = state.turns + 1, state.history + plan[: len(steps)]
    return State(rules, position, distance, turns, history, plan, tuple(steps), illegal, unseen)


def simulate(state: State, plan: str) -> State:
    """Run the plan with no solver: unlike `play`, it goes on past a fatal push."""
    board, position = state.rules.board, state.position
    steps, illegal = [], False
    for letter in plan[: state.rules.options.max_plan]:
        moved = board.move(position, letter)
        if moved is None:
            illegal = True
            break
        position = moved
        steps.append(Step(letter, position, UNKNOWN))
        if position.boxes == board.targets:
            break
    history = state.history + plan[: len(steps)]
    return State(state.rules, position, UNKNOWN, state.turns, history, plan, tuple(steps), illegal)


def _within_limits(state: State, plan: str) -> str:
    rules, made = state.rules, len(state.history)
    plan = plan[: rules.options.max_plan]
    if not made and plan == rules.solver.best.moves:  # the solver anchor needs no referee
        return plan[: rules.moves.if_optimum_known]
    return plan[: rules.capped(made + len(plan), rules.moves) - made]


def _is_over(rules: Rules, position: Position, distance: int) -> bool:
    if distance == UNSOLVABLE and rules.options.stop_when == "cornered":
        return rules.solver.deadlock(position) == "corner"
    return distance in (0, UNSOLVABLE)


def _is_spent(state: State) -> bool:
    rules, turns, moves = state.rules, state.turns, len(state.history)
    return (
        rules.capped(turns + 1, rules.turns) <= turns
        or rules.capped(moves + 1, rules.moves) <= moves
    )


def outcome(state: State) -> str | None:
    is_over = not state.loss_unseen and _is_over(state.rules, state.position, state.distance)
    if not is_over and not _is_spent(state):
        return None
    return {0: "solved", UNSOLVABLE: "deadlocked"}.get(state.distance, "out_of_budget")
