"""Reads and writes positions in Forsyth-Edwards Notation (FEN)."""

import re

from puzzlebench_chess.board import COLOURS, Position

EMPTY = "."

_CASTLING_RIGHTS = re.compile("[KQA-H]{0,2}[kqa-h]{0,2}(?<=.)|[KQkq]{1,4}")  # files, as in Chess960
_EXAMPLE = "8/8/8/5k2/8/8/1Q6/K7 w - - 0 1"


class BadPosition(ValueError):
    """Says why a text is not a legal position."""


def rows(position: Position) -> list[str]:
    """Return the board as White sees it, with rank 8 first."""
    return [
        "".join(position.men.get(8 * rank + file, EMPTY) for file in range(8))
        for rank in reversed(range(8))
    ]


def write_fen(position: Position) -> str:
    board = re.sub(r"\.+", lambda gap: str(len(gap[0])), "/".join(rows(position)))
    side = "w" if position.white_to_move else "b"
    return f"{board} {side} - - {position.clock} {position.number}"


def read_fen(text: str) -> Position:
    """Read the position that starts a FEN or EPD line, and set its move counters to 0 1.

    Only the board and the side to move are required.
    """
    board, side, castling = [*re.split(r'[\s,;"]+', text.strip(), maxsplit=3), "", ""][:3]
    men = _read_board(board)
    if side.lower() not in ("w", "b"):
        raise BadPosition("the side to move is missing; put w or b after the board")
    if _CASTLING_RIGHTS.fullmatch(castling):
        raise BadPosition(f"castling rights ({castling}) are not supported; write - for none")
    position = Position(men, side.lower() == "w")
    _check_legal(position)
    return position


def _read_board(board: str) -> dict[int, str]:
    if "/" not in board:
        raise BadPosition(f"not a FEN such as {_EXAMPLE}; start a comment with #")
    if stray := re.search("[^KQRBNPkqrbnp1-8/]", board):
        raise BadPosition(f"{stray[0]!r} is neither a piece nor a count of empty squares")
    ranks = board.split("/")
    if len(ranks) != 8:
        raise BadPosition(f"the board has {len(ranks)} ranks, and needs 8")
    men: dict[int, str] = {}
    for rank, written in enumerate(reversed(ranks)):
        squares = re.sub(r"\d", lambda count: EMPTY * int(count[0]), written)
        if len(squares) != 8:
            raise BadPosition(f"rank {rank + 1} has {len(squares)} squares, and needs 8")
        men |= {8 * rank + file: man for file, man in enumerate(squares) if man != EMPTY}
    return men


def _check_legal(position: Position) -> None:
    for king in "Kk":
        if (count := list(position.men.values()).count(king)) != 1:
            raise BadPosition(f"illegal position: {COLOURS[king == 'K']} has {count} kings")
    if any(man in "Pp" and square // 8 in (0, 7) for square, man in position.men.items()):
        raise BadPosition("illegal position: a pawn stands on the first or last rank")
    kings = {square: man for square, man in position.men.items() if man in "Kk"}
    if Position(kings, True).in_check(True):
        raise BadPosition("illegal position: the kings stand next to each other")
    waiting = not position.white_to_move
    if position.in_check(waiting):
        raise BadPosition(
            f"illegal position: {COLOURS[waiting]} is in check, "
            f"but it is {COLOURS[not waiting]}'s move"
        )
