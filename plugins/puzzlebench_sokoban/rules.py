"""A turn: a plan runs until an illegal move or the end of the level, and each move is measured."""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from puzzlebench.api import Level
from puzzlebench_sokoban.board import Board, Position
from puzzlebench_sokoban.options import SokobanOptions
from puzzlebench_sokoban.solver import UNKNOWN, UNSOLVABLE, Solver, solver_for


@dataclass(frozen=True)
class Rules:
    """What stays the same throughout a level."""

    board: Board
    solver: Solver
    options: SokobanOptions
    max_turns: int
    max_moves: int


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

    @property
    def played(self) -> str:
        return self.plan[: len(self.steps)]


def start(level: Level, options: SokobanOptions) -> State:
    board = Board.from_rows(level.data["rows"])
    solver = solver_for(board, options.search_nodes)
    optimal = solver.best.distance
    turns, moves = level.data.get("budget") or _budget(optimal)
    rules = Rules(board, solver, options, options.max_turns or turns, options.max_moves or moves)
    return State(rules, board.start, optimal)


def _budget(optimal: int) -> tuple[int, int]:
    if optimal == UNKNOWN:
        return 25, 300
    return max(20, ceil(optimal / 2)), max(200, 5 * optimal)


def play(state: State, plan: str) -> State:
    rules, position, distance = state.rules, state.position, state.distance
    steps, illegal = [], False
    for letter in plan[: min(rules.options.max_plan, rules.max_moves - len(state.history))]:
        moved = rules.board.move(position, letter)
        if moved is None:
            illegal = True
            break
        # A lost position stays lost. A walk can be undone, so after one there is little hope in
        # repeating a search that has just run out.
        if distance >= 0 or (distance == UNKNOWN and moved.boxes != position.boxes):
            distance = rules.solver.distance(moved)
        position = moved
        steps.append(Step(letter, position, distance))
        if distance <= 0 and _is_over(rules, position, distance):
            break
    history = state.history + plan[: len(steps)]
    return State(rules, position, distance, state.turns + 1, history, plan, tuple(steps), illegal)


def _is_over(rules: Rules, position: Position, distance: int) -> bool:
    if distance == UNSOLVABLE and rules.options.stop_when == "cornered":
        return rules.solver.deadlock(position) == "corner"
    return distance in (0, UNSOLVABLE)


def outcome(state: State) -> str | None:
    rules = state.rules
    spent = state.turns >= rules.max_turns or len(state.history) >= rules.max_moves
    if not spent and not _is_over(rules, state.position, state.distance):
        return None
    return {0: "solved", UNSOLVABLE: "deadlocked"}.get(state.distance, "out_of_budget")
