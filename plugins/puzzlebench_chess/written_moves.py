"""Matches one move, in any of the usual notations, against a position's legal moves."""

import re
from typing import NamedTuple

from puzzlebench_chess.board import SQUARES, Move, Position

# SAN, long algebraic and UCI are all this one form, with different parts left out.
_FORM = r"""
    (?P<piece>{piece})
    (?:(?P<file>[a-h])?(?P<rank>[1-8])?)
    (?:(?<=[a-h][1-8])[ ](?=[a-h][1-8])|[ ]?[-x:][ ]?)?
    (?P<target>[a-h][1-8])
    (?:(?:[ ]?[=/][ ]?|[ ]?\((?=.\))|[ ](?=[QRBN](?![\w'])))?(?P<promotion>[KQRBNkqrbn])\)?)?
"""
_STRICT = re.compile(_FORM.format(piece="[KQRBNP]?"), re.VERBOSE)
_ANY_CASE_WITH_PIECE = re.compile(_FORM.format(piece="[KQRBNP]"), re.VERBOSE | re.IGNORECASE)
_ANY_CASE_WITHOUT_PIECE = re.compile(_FORM.format(piece=""), re.VERBOSE | re.IGNORECASE)
_CASTLING = "[O0]-[O0](?:-[O0])?"

# Finds a move in a text. It has no groups, so that it can be part of another pattern.
MOVE = re.sub(r"\?P<\w+>", "?:", rf"(?ix:{_FORM.format(piece='[KQRBNP]?')}|{_CASTLING})(?!\w)")


class _Parts(NamedTuple):
    piece: str
    file: str
    rank: str
    target: str
    promotion: str

    def fit(self, position: Position, move: Move) -> bool:
        kind, origin = position.men[move.origin].upper(), SQUARES[move.origin]
        if self.piece or not (self.file and self.rank):
            is_right_man = kind == (self.piece or "P")
        else:
            is_right_man = True  # UCI names the square alone
        # "Bb4" in lower case is a bishop's move: a pawn's file is named only when it captures.
        repeats_file = not (self.piece or self.rank) and self.file == self.target[0]
        return (
            is_right_man
            and not repeats_file
            and SQUARES[move.target] == self.target
            and self.file in origin
            and self.rank in origin
            and self.promotion in move.promotion
        )


def fitting(position: Position, written: str) -> list[Move]:
    """List the legal moves that `written` may mean: none if illegal, several if ambiguous.

    Letter case counts first, so b1c3 is UCI and B1c3 is SAN. If no move fits that way, case is
    ignored. A missing or false capture sign never matters.
    """
    for patterns in ([_STRICT], [_ANY_CASE_WITH_PIECE, _ANY_CASE_WITHOUT_PIECE]):
        readings = [_parts(match) for pattern in patterns if (match := pattern.fullmatch(written))]
        moves = [
            move
            for move in position.legal_moves
            if any(parts.fit(position, move) for parts in readings)
        ]
        if moves:
            return moves
    return []


def _parts(match: re.Match[str]) -> _Parts:
    piece, file, rank, target, promotion = match.groups(default="")
    return _Parts(piece.upper(), file.lower(), rank, target.lower(), promotion.upper())
