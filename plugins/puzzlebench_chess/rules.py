"""A turn: the model makes one move, the tables grade it, and the defender replies."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field

from puzzlebench.api import Level, Options
from puzzlebench_chess.board import Move, Position
from puzzlebench_chess.fen import read_fen
from puzzlebench_chess.solver import best_move, value

DEFAULT_SET = "v1"
# No budget is longer, so no mate that counts could have been denied by the fifty-move rule.
FIFTY_MOVES = 50

Limit = Annotated[int, Field(strict=True, ge=1, le=1000)]

_SPARE_TRIES = 4  # illegal moves allowed, beyond one for each move of the shortest mate


class ChessOptions(Options):
    file: Path | None = None
    set: str = DEFAULT_SET
    max_moves: Limit | None = None  # None: the level's own budget
    max_illegal: Limit | None = None


class Ply(NamedTuple):
    """A move by either side."""

    before: Position
    move: Move


@dataclass(frozen=True, kw_only=True)
class State:
    start: Position
    position: Position
    mate_in: int | None  # the model's distance to mate; None once it has thrown the win away
    moves_left: int
    illegal_left: int
    least_illegal_left: int = 1  # on any level, so that a person can be told it
    history: tuple[Ply, ...] = ()
    rejected: tuple[str, ...] = ()  # the illegal moves tried since the last legal one


def start(level: Level, options: ChessOptions) -> State:
    position = read_fen(level.data["fen"])
    optimal = value(position).mate_in or 0
    return State(
        start=position,
        position=position,
        mate_in=optimal,
        moves_left=options.max_moves or min(2 * optimal + 2, FIFTY_MOVES),
        illegal_left=options.max_illegal or optimal + _SPARE_TRIES,
        least_illegal_left=options.max_illegal or 1 + _SPARE_TRIES,
    )


def play(state: State, answer: str) -> State:
    """Play a legal move in UCI. Any other text counts as an illegal move."""
    move = next((move for move in state.position.legal_moves if move.uci == answer), None)
    if move is None:
        rejected = (*state.rejected, answer)
        left, least = state.illegal_left - 1, max(1, state.least_illegal_left - 1)
        return replace(state, rejected=rejected, illegal_left=left, least_illegal_left=least)
    state = _after(state, move)
    for_defender = value(state.position)
    mate_in = for_defender.mate_in if for_defender.result == "loss" else None
    if mate_in and (defence := best_move(state.position)):
        state = _after(state, defence)
    return replace(state, mate_in=mate_in, moves_left=state.moves_left - 1, rejected=())


def _after(state: State, move: Move) -> State:
    history = (*state.history, Ply(state.position, move))
    return replace(state, position=state.position.after(move), history=history)


def outcome(state: State) -> str | None:
    if state.mate_in == 0:
        return "solved"
    if state.mate_in is None:
        return "blundered"
    return None if state.moves_left and state.illegal_left else "out_of_budget"


def fatal_kind(position: Position) -> str:
    """Say how the win was thrown away, given the position just after the move that did it."""
    if not position.legal_moves:
        return "stalemate"
    if any(
        move.target in position.men and value(position.after(move)).result != "win"
        for move in position.legal_moves
    ):
        return "piece_lost"
    return "drawn_ending" if value(position).result == "draw" else "lost_ending"
