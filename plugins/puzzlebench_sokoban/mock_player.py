"""How a mock with planted defects sees, follows and searches a Sokoban position."""

from functools import lru_cache
from math import inf, log
from random import Random

from puzzlebench.api import Defects
from puzzlebench_sokoban.board import LETTERS, Board, Position
from puzzlebench_sokoban.pushes import Push, gap_to_targets, pushes_from
from puzzlebench_sokoban.solver import MOVE_NODES, UNSOLVABLE, Solver, solver_for

_MOVES_A_PUSH = 3  # a rough guess, which allows for walking between pushes


def difficulty(distance: int) -> float:
    """0 at the foot of the ladder and 1 at its top, on a log scale. 1 if there is no distance."""
    return log(max(distance, 4) / 4, 32) if distance >= 0 else 1


def as_seen(board: Board, position: Position, defects: Defects, rng: Random) -> Position:
    """Put each piece that is misread on a free square beside it."""
    pieces = [*position.boxes, position.player]
    for index, cell in enumerate(pieces):
        if rng.random() < defects.misreads:
            beside = (cell + step for step in board.steps.values())
            free = [other for other in beside if board.cells[other] != "#" and other not in pieces]
            pieces[index] = rng.choice(free or [cell])
    return Position(tuple(sorted(pieces[:-1])), pieces[-1])


def as_followed(moves: str, defects: Defects, rng: Random) -> str:
    """Replace the moves after the player has lost track by random ones."""
    kept = moves[: defects.loses_track_after]
    return kept + "".join(rng.choices(LETTERS, k=len(moves) - len(kept)))


def plan(solver: Solver, position: Position, defects: Defects, rng: Random) -> str:
    """Return the moves that the player would give. Empty if it sees none."""
    seen = as_seen(solver.board, position, defects, rng)
    if defects.lookahead is None and not defects.blind_to_dead_ends:
        return as_followed(solver.solve(seen).moves or "", defects, rng)
    pushes = pushes_from(solver.board, seen)
    best = min(pushes, key=lambda push: cost_of(solver.board, push, defects), default=None)
    return as_followed(best.moves, defects, rng) if best else ""


def cost_of(board: Board, push: Push, defects: Defects) -> float:
    """Estimate, as the player does, the moves of a solution that starts with this push."""
    return len(push.moves) + moves_left(board, push.after, defects, pushes_made=1)


def moves_left(board: Board, position: Position, defects: Defects, pushes_made: int = 0) -> float:
    """Estimate, as the player does, the moves left. They are infinite if it sees a dead end."""
    blind = defects.blind_to_dead_ends
    if defects.lookahead is not None:
        return _searched(board, position, defects.lookahead - pushes_made, blind)
    distance = solver_for(board, MOVE_NODES).distance(position)
    if distance == UNSOLVABLE and not blind:
        return inf
    return distance if distance >= 0 else _guess(board, position)


@lru_cache(maxsize=20_000)
def _searched(board: Board, position: Position, pushes: int, blind: bool) -> float:
    """Return the best guess that a search of so many pushes finds."""
    if not blind and solver_for(board, MOVE_NODES).deadlock(position):
        return inf
    guess = _guess(board, position)
    if not pushes or not guess:
        return guess
    costs = (
        len(push.moves) + _searched(board, push.after, pushes - 1, blind)
        for push in pushes_from(board, position)
    )
    return min(costs, default=guess if blind else inf)


def _guess(board: Board, position: Position) -> int:
    return _MOVES_A_PUSH * gap_to_targets(board, position)
