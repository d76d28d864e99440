"""Writes moves in standard algebraic notation (SAN), and games in Portable Game Notation (PGN)."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

from puzzlebench_chess.board import SQUARES, Move, Position
from puzzlebench_chess.fen import write_fen

_PGN_WIDTH = 79
_REQUIRED_TAGS = ("Event", "Site", "Date", "Round", "White", "Black", "Result")


def san(position: Position, move: Move) -> str:
    after = position.after(move)
    sign = ("+" if after.legal_moves else "#") if after.in_check(after.white_to_move) else ""
    return san_without_check(position, move) + sign


def san_without_check(position: Position, move: Move) -> str:
    man, origin = position.men[move.origin], SQUARES[move.origin]
    capture = "x" if move.target in position.men else ""
    if man in "Pp":
        promotion = move.promotion and f"={move.promotion}"
        return (capture and origin[0] + capture) + SQUARES[move.target] + promotion
    rivals = [
        SQUARES[other.origin]
        for other in position.legal_moves
        if other != move and (other.target, position.men[other.origin]) == (move.target, man)
    ]
    which = next(part for part in ("", *origin, origin) if all(part not in at for at in rivals))
    return man.upper() + which + capture + SQUARES[move.target]


def move_number(position: Position) -> str:
    return f"{position.number}{'.' if position.white_to_move else '...'}"


def steps(position: Position, moves: Sequence[Move]) -> Iterator[tuple[Position, Move]]:
    """Yield each move of a line, with the position in which it is played."""
    for move in moves:
        yield position, move
        position = position.after(move)


def pgn(start: Position, moves: Sequence[Move], tags: Mapping[str, str]) -> str:
    """Write a game as PGN. Its result is * unless it ends in checkmate or stalemate."""
    result = _result(reduce(Position.after, moves, start))
    header = {
        **dict.fromkeys(_REQUIRED_TAGS, "?"),
        "Date": "????.??.??",
        "Result": result,
        **tags,
        "SetUp": "1",
        "FEN": write_fen(start),
    }
    # The standard puts its seven required tags first, and any others in ASCII order.
    names = [*_REQUIRED_TAGS, *sorted(header.keys() - {*_REQUIRED_TAGS})]
    words: list[str] = []
    for position, move in steps(start, moves):
        if position.white_to_move or not words:
            words.append(move_number(position))
        words.append(san(position, move))
    lines = [f'[{name} "{_tag_value(header[name])}"]' for name in names]
    movetext = textwrap.wrap(" ".join([*words, result]), _PGN_WIDTH, break_on_hyphens=False)
    return "\n".join([*lines, "", *movetext, ""])


def _result(end: Position) -> str:
    if end.legal_moves:
        return "*"
    if not end.in_check(end.white_to_move):
        return "1/2-1/2"
    return "0-1" if end.white_to_move else "1-0"


def _tag_value(text: str) -> str:
    return "".join(filter(str.isprintable, text)).replace("\\", "\\\\").replace('"', '\\"')
