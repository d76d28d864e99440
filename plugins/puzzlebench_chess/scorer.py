"""Adds chess's own metrics to the grades that every game with a distance gets."""

from puzzlebench.api import Column, DistanceScorer, Episode, Metrics, Turn
from puzzlebench_chess.fen import write_fen
from puzzlebench_chess.game import Chess
from puzzlebench_chess.notation import san
from puzzlebench_chess.rules import State
from puzzlebench_chess.solver import best_move, material

_BLUNDERED = Column(
    name="blundered",
    label="Blundered",
    description="Ended on a move that threw the win away.",
    kind="rate",
    better="lower",
    brief=True,
)
_IN_CHESS_WORDS = {
    "horizon": "The distance to mate, in moves, at which the solve rate on depths is 50%.",
    "at_optimal": "Mated in exactly the optimal number of moves.",
    "optimal_share": "The share of legal moves that brought the mate one move closer.",
    "closest_approach": "The least distance to mate reached, as a share of the starting one.",
    "fatal_move": "The number of the move that threw the win away, where one did.",
    "illegal_rate": "Illegal moves, out of all that were tried.",
}


class ChessScorer(DistanceScorer[State]):
    # A turn is one move, every move has a distance, and there is no fallback.
    left_out = ("plans", "moves_before_illegal", "distances", "graded_moves", "fatal_by_fallback")

    def __init__(self) -> None:
        super().__init__(Chess())
        usual = [
            self.column(
                column.name,
                description=_IN_CHESS_WORDS.get(column.name, column.description),
                brief=column.brief or column.name == "illegal_rate",
            )
            for column in self.columns
        ]
        self.columns = (*usual[:2], _BLUNDERED, *usual[2:])

    def metrics(self, episode: Episode[State]) -> Metrics:
        return {
            "ending": material(episode.start.position),
            **super().metrics(episode),
            "blundered": episode.end.mate_in is None,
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
            **super().turn_metrics(turn),
            "best_move": san(before.position, best) if best else None,
        }
