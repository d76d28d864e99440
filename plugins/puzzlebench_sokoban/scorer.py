"""Grades every move of an episode against the solver's distances."""

from collections.abc import Sequence
from typing import NamedTuple

from puzzlebench.api import Episode, Metrics, Scorer, Turn
from puzzlebench_sokoban.columns import COLUMNS
from puzzlebench_sokoban.options import PLAN_MOVES, UNLIMITED
from puzzlebench_sokoban.rules import State, Step
from puzzlebench_sokoban.solver import UNKNOWN, UNSOLVABLE, known, status


class SolverBug(Exception):
    """Play has contradicted the solver, so no distance can be trusted."""


class Move(NamedTuple):
    before: int  # the distance to a solution before the move
    step: Step
    fallback: bool


class SokobanScorer(Scorer):
    name = "sokoban"
    game = "sokoban"
    columns = COLUMNS

    def metrics(self, episode: Episode[State]) -> Metrics:
        turns = [turn for turn in episode.turns if turn.answer is not None]  # a person can give up
        moves = [move for turn in turns for move in _moves(turn)]
        return {
            **_result(episode),
            **_grades(moves, episode.start.distance),
            **_fatal_move(moves, episode.end),
            **_legality([turn.after for turn in turns if not turn.fallback]),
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
            "distance_before": known(before.distance),
            "distance_after": known(after.distance),
            "status_before": status(before.distance),
            "status_after": status(after.distance),
            "distances": " ".join(
                [str(d) if (d := step.distance) >= 0 else status(d) for step in after.steps]
            ),
            "optimal_continuation": (
                before.rules.solver.solve(before.position).moves if solvable else None
            ),
        }


def _moves(turn: Turn[State]) -> list[Move]:
    moves, distance = [], turn.before.distance
    for step in turn.after.steps:
        moves.append(Move(distance, step, turn.fallback))
        distance = step.distance
    return moves


def _result(episode: Episode[State]) -> Metrics:
    end, optimal = episode.end, known(episode.start.distance)
    rules, solved, moves = end.rules, end.distance == 0, len(end.history)
    if solved and optimal and moves < optimal:
        raise SolverBug(
            f"{end.history} solves {episode.level.data['rows']} in {moves} moves, "
            f"but the solver's optimum is {optimal}"
        )
    # The solver anchor has no limit, but is counted on the same levels as the models.
    one_plan = PLAN_MOVES if rules.options.max_plan == UNLIMITED else rules.options.max_plan
    cornered = rules.solver.deadlock(end.position) == "corner"
    placed = set(end.position.boxes).intersection(rules.board.targets)
    return {
        "optimal": optimal,
        "moves": moves,
        "one_shot": (solved and end.turns == 1) if optimal and optimal <= one_plan else None,
        "at_optimal": (solved and moves == optimal) if optimal else None,
        "length_ratio": moves / optimal if solved and optimal else None,
        "deadlocked": None if end.distance == UNKNOWN else end.distance == UNSOLVABLE,
        "cornered": cornered if rules.options.stop_when == "cornered" else None,
        "boxes_on_target": len(placed) / len(rules.board.targets),
        "final_status": status(end.distance),
    }


def _grades(moves: Sequence[Move], optimal: int) -> Metrics:
    """A move can be graded if it starts at a known distance and its result is known."""
    graded = [move for move in moves if move.before > 0 and move.step.distance != UNKNOWN]
    own = [move.step.distance == move.before - 1 for move in graded if not move.fallback]
    survived = [move for move in graded if move.step.distance >= 0]
    closest = min([optimal, *(move.step.distance for move in moves if move.step.distance >= 0)])
    return {
        "graded_moves": len(own),
        "optimal_moves": sum(own),
        "optimal_share": sum(own) / len(own) if own else None,
        "wasted_moves": (
            sum(move.step.distance - move.before + 1 for move in survived) if graded else None
        ),
        "closest_approach": closest / optimal if optimal > 0 else None,
    }


def _fatal_move(moves: Sequence[Move], end: State) -> Metrics:
    for number, move in enumerate(moves, 1):
        if move.step.distance == UNSOLVABLE:
            kind = end.rules.solver.deadlock(move.step.position) or "search"
            return {"fatal_move": number, "fatal_kind": kind, "fatal_by_fallback": move.fallback}
    return {"fatal_move": None, "fatal_kind": None, "fatal_by_fallback": None}


def _legality(plans: Sequence[State]) -> Metrics:
    runs = [len(plan.steps) for plan in plans if plan.illegal]
    return {
        "plans": len(plans),
        "tried_moves": sum(len(plan.steps) for plan in plans) + len(runs),
        "illegal_moves": len(runs),
        "moves_before_illegal": sum(runs) / len(runs) if runs else None,
    }
