"""Grades every move against the tables, and says how the grades add up into columns."""

from puzzlebench.api import Column, Episode, Metrics, Scorer, Turn
from puzzlebench_chess.fen import write_fen
from puzzlebench_chess.levels import DEPTHS
from puzzlebench_chess.notation import san
from puzzlebench_chess.rules import State, fatal_kind
from puzzlebench_chess.solver import best_move, material

COLUMNS = (
    Column(
        name="horizon",
        label="Horizon",
        description="The distance to mate, in moves, at which the solve rate on depths is 50%.",
        kind="horizon",
        metric="solved",
        per="optimal",
        tiers=(DEPTHS,),
        better="higher",
        brief=True,
    ),
    Column(
        name="at_optimal",
        label="At optimal",
        description="Mated in exactly the optimal number of moves.",
        kind="rate",
        better="higher",
    ),
    Column(
        name="blundered",
        label="Blundered",
        description="Ended on a move that threw the win away.",
        kind="rate",
        better="lower",
        brief=True,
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
        description="The share of legal moves that brought the mate one move closer.",
        kind="rate",
        better="higher",
        role="partial",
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
        description="The least distance to mate reached, as a share of the starting one.",
        kind="rate",
        better="lower",
    ),
    Column(
        name="fatal_move",
        label="Fatal move",
        description="The number of the move that threw the win away, where one did.",
    ),
    Column(
        name="illegal_rate",
        label="Illegal moves",
        description="Illegal moves, out of all that were tried.",
        kind="rate",
        metric="illegal_moves",
        per="tried_moves",
        better="lower",
        brief=True,
    ),
)


class ChessScorer(Scorer):
    name = "chess"
    game = "chess"
    columns = COLUMNS

    def metrics(self, episode: Episode[State]) -> Metrics:
        optimal, end = episode.start.mate_in, episode.end
        assert optimal
        tried = [turn for turn in episode.turns if turn.answer is not None]
        moves = [turn for turn in tried if not turn.after.rejected]
        wasted = [_wasted(turn) for turn in moves]
        distances = [turn.after.mate_in for turn in moves if turn.after.mate_in is not None]
        solved, blundered = end.mate_in == 0, end.mate_in is None
        return {
            "ending": material(episode.start.position),
            "optimal": optimal,
            "moves": len(moves),
            "at_optimal": solved and len(moves) == optimal,
            "length_ratio": len(moves) / optimal if solved else None,
            "optimal_moves": wasted.count(0),
            "optimal_share": wasted.count(0) / len(moves) if moves else None,
            "wasted_moves": sum(filter(None, wasted)) if moves else None,
            "closest_approach": min([optimal, *distances]) / optimal,
            "blundered": blundered,
            "fatal_move": len(moves) if blundered else None,
            "fatal_kind": fatal_kind(end.position) if blundered else None,
            "tried_moves": len(tried),
            "illegal_moves": len(tried) - len(moves),
        }

    def turn_metrics(self, turn: Turn[State]) -> Metrics:
        before, after = turn.before, turn.after
        played = [san(*ply) for ply in after.history[len(before.history) :]]
        best = best_move(before.position)
        return {
            "fen": write_fen(before.position),
            "move": played[0] if played else None,
            "defence": played[1] if len(played) > 1 else None,
            "illegal": turn.answer is not None and not played,
            "distance_before": before.mate_in,
            "distance_after": after.mate_in,
            "best_move": san(before.position, best) if best else None,
        }


def _wasted(turn: Turn[State]) -> int | None:
    """The moves that a legal move added to the fastest mate. None if it threw the win away."""
    before, after = turn.before.mate_in, turn.after.mate_in
    return None if before is None or after is None else after - before + 1
