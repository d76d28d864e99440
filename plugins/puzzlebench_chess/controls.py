"""How a person plays: by moving the pieces. As for a model, the legal moves are not shown."""

from puzzlebench.api import Pieces
from puzzlebench_chess.board import COLOURS, FILES, KINDS, SQUARES, Position
from puzzlebench_chess.notation import san
from puzzlebench_chess.rules import State

PROTOCOL = "one move a turn, sees each result and the tier's name"

_CELLS = tuple(tuple(file + rank for file in FILES) for rank in "87654321")
_GOAL = (
    "You play {side}, and your position is won. Checkmate in as few moves as you can. You lose if "
    "a move throws the win away, or if you take too many moves or run out of tries: each illegal "
    "move takes one. "
    "White's pawns move up the board, and Black's move down."
)


def controls(state: State) -> Pieces:
    """Return the page's controls. A level's own budgets would give its distance away."""
    position, side = state.position, COLOURS[state.position.white_to_move]
    own = (at for at, man in position.men.items() if man.isupper() == position.white_to_move)
    last = [san(*ply) for ply in state.history[-2:]]
    played = "You played {}, and the defender replied {}. ".format(*last) if last else ""
    illegal = "{} is illegal here. It was counted and not played, so choose another move."
    return Pieces(
        goal=_GOAL.format(side=side),
        status=f"{played}{side} to move. Tries left: at least {state.least_illegal_left}.",
        warning=illegal.format(state.rejected[-1]) if state.rejected else "",
        cells=_CELLS,
        movable=sorted(SQUARES[square] for square in own),
        moves=sorted({move.uci[:4] for move in position.pseudo_legal_moves}),
        choices=_promotions(position),
    )


def _promotions(position: Position) -> dict[str, dict[str, str]]:
    moves = {move._replace(promotion="").uci for move in position.legal_moves if move.promotion}
    return {
        move: {KINDS[kind].capitalize(): move + kind.lower() for kind in "QRBN"}
        for move in sorted(moves)
    }
