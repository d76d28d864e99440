"""Positions and legal moves, for endings in which castling and en passant cannot arise.

A square is 8 * rank + file, so a1 is 0 and h8 is 63. A man is his FEN letter, a capital for White.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

FILES = "abcdefgh"
SQUARES = tuple(file + rank for rank in "12345678" for file in FILES)
KINDS = {"K": "king", "Q": "queen", "R": "rook", "B": "bishop", "N": "knight", "P": "pawn"}
COLOURS = {True: "White", False: "Black"}

_STRAIGHT = ((0, 1), (0, -1), (1, 0), (-1, 0))
_DIAGONAL = ((1, 1), (-1, 1), (1, -1), (-1, -1))
_JUMPS = ((1, 2), (-1, 2), (1, -2), (-1, -2), (2, 1), (-2, 1), (2, -1), (-2, -1))
# The directions in which each man attacks, as (files, ranks), and how many steps he may take.
_GAITS = {
    "K": (_STRAIGHT + _DIAGONAL, 1),
    "Q": (_STRAIGHT + _DIAGONAL, 7),
    "R": (_STRAIGHT, 7),
    "B": (_DIAGONAL, 7),
    "N": (_JUMPS, 1),
    "P": (_DIAGONAL[:2], 1),
    "p": (_DIAGONAL[2:], 1),
}


class Move(NamedTuple):
    origin: int
    target: int
    promotion: str = ""  # Q, R, B or N

    @property
    def uci(self) -> str:
        return SQUARES[self.origin] + SQUARES[self.target] + self.promotion.lower()


@dataclass(frozen=True)
class Position:
    men: Mapping[int, str]  # by square
    white_to_move: bool
    clock: int = 0  # plies since the last capture or pawn move
    number: int = 1  # of the move, as a score sheet counts

    @property
    def pseudo_legal_moves(self) -> list[Move]:
        """Those that the men's gaits allow, even if they leave the king in check."""
        own = [square for square, man in self.men.items() if man.isupper() == self.white_to_move]
        return [move for square in own for move in self._moves_from(square)]

    @cached_property
    def legal_moves(self) -> tuple[Move, ...]:
        """In the order of their UCI strings."""
        moves = self.pseudo_legal_moves
        legal = [move for move in moves if not self.after(move).in_check(self.white_to_move)]
        return tuple(sorted(legal, key=lambda move: move.uci))

    def after(self, move: Move) -> "Position":
        men = dict(self.men)
        man = men.pop(move.origin)
        clock = 0 if man in "Pp" or move.target in men else self.clock + 1
        promoted = move.promotion if self.white_to_move else move.promotion.lower()
        men[move.target] = promoted or man
        number = self.number + (not self.white_to_move)
        return Position(men, not self.white_to_move, clock, number)

    def in_check(self, white: bool) -> bool:
        """Tell whether that side's king is attacked."""
        king = list(self.men)[list(self.men.values()).index("K" if white else "k")]
        return any(
            man.isupper() != white and self._attacks(at, king) for at, man in self.men.items()
        )

    def _attacks(self, square: int, target: int) -> bool:
        between = _paths(self.men[square], square).get(target)
        return between is not None and between.isdisjoint(self.men)

    def _moves_from(self, square: int) -> list[Move]:
        """Yield the man's moves, including those that leave his king in check."""
        man = self.men[square]
        enemies = {at for at, other in self.men.items() if other.isupper() != man.isupper()}
        attacked = [at for at in _paths(man, square) if self._attacks(square, at)]
        if man not in "Pp":
            return [Move(square, at) for at in attacked if at in enemies or at not in self.men]
        return [
            Move(square, target, promotion)
            for target in (*enemies.intersection(attacked), *self._pawn_steps(square))
            for promotion in ("QRBN" if target // 8 in (0, 7) else [""])
        ]

    def _pawn_steps(self, square: int) -> Iterator[int]:
        forward, home_rank = (8, 1) if self.men[square] == "P" else (-8, 6)
        for _ in range(2 if square // 8 == home_rank else 1):
            square += forward
            if square in self.men:
                return
            yield square


@cache
def _paths(man: str, square: int) -> dict[int, frozenset[int]]:
    """Yield each square that a man attacks on an empty board, with those on the way to it."""
    directions, reach = _GAITS.get(man) or _GAITS[man.upper()]
    rank, file = divmod(square, 8)
    paths: dict[int, frozenset[int]] = {}
    for across, up in directions:
        ray = [
            square + steps * (8 * up + across)
            for steps in range(1, reach + 1)
            if 0 <= file + steps * across < 8 and 0 <= rank + steps * up < 8
        ]
        paths |= {target: frozenset(ray[:passed]) for passed, target in enumerate(ray)}
    return paths
