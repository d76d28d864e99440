"""Exact results and best moves, looked up in the tables."""

from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple, cast

from puzzlebench_chess._native import ffi, lib
from puzzlebench_chess.board import KINDS, Move, Position
from puzzlebench_chess.fen import BadPosition
from puzzlebench_chess.tables import ENDINGS, Loaded, table

_DEAD_DRAWS = ("KK", "KBK", "KNK")


class Value(NamedTuple):
    """The result of best play, for the side to move."""

    result: Literal["win", "draw", "loss"]
    mate_in: int | None  # the winner's moves, the mating one included; 0 if it is checkmate


def material(position: Position) -> str:
    """Return the ending's usual name, such as KQKR, with the stronger side first."""
    return _material("".join(position.men.values()))


def value(position: Position) -> Value:
    """Look the position up. Raises BadPosition if no table covers its material."""
    men, squares = "".join(position.men.values()), bytes(position.men)
    tables = _tables_for(_material(men))
    plies: int = lib.chess_probe(tables.pointer, men.encode(), squares, not position.white_to_move)
    if plies == lib.CHESS_DRAW:
        return Value("draw", None)
    assert plies < lib.CHESS_NO_TABLE, position
    return Value("win" if plies % 2 else "loss", (plies + 1) // 2)


def best_move(position: Position) -> Move | None:
    """Choose the fastest win, else a draw, else the longest loss; of equals, the least in UCI."""

    def merit_for_opponent(move: Move) -> tuple[int, int]:
        result, mate_in = value(position.after(move))
        moves = mate_in or 0
        return {"loss": (0, moves), "draw": (1, 0), "win": (2, -moves)}[result]

    return min(position.legal_moves, key=merit_for_opponent, default=None)


def best_line(position: Position) -> list[Move]:
    """Best play by both sides up to the mate. In a draw, one move that holds it."""
    line, is_draw = [], value(position).result == "draw"
    while move := best_move(position):
        line.append(move)
        position = position.after(move)
        if is_draw:
            break
    return line


def count_wins(ending: str, mate_in: int) -> int:
    """Count the positions with White to move and mate in so many. Mirror images count once."""
    return len(_wins(ending, mate_in)) // int(lib.CHESS_MAX_MEN)


def nth_win(ending: str, mate_in: int, index: int) -> Position:
    """Return one of the positions that `count_wins` counts. Their order never changes."""
    men = cast(bytes, ffi.string(lib.chess_men(ENDINGS[ending].number))).decode()
    start = index * lib.CHESS_MAX_MEN
    squares = _wins(ending, mate_in)[start : start + len(men)]
    return Position(dict(zip(squares, men, strict=True)), white_to_move=True)


@lru_cache(maxsize=1024)
def _material(men: str) -> str:
    order = list(KINDS).index
    sides = [
        sorted((man.upper() for man in men if man.isupper() == white), key=order)
        for white in (True, False)
    ]
    sides.sort(key=lambda side: (-len(side), list(map(order, side))))
    return "".join(sides[0] + sides[1])


@cache
def _tables_for(name: str) -> Loaded:
    if name not in (*ENDINGS, *_DEAD_DRAWS):
        raise BadPosition(f"there is no table for the material {name}; use {', '.join(ENDINGS)}")
    return Loaded([name] if name in ENDINGS else [])


@lru_cache(maxsize=64)
def _wins(ending: str, mate_in: int) -> bytes:
    def listed(squares: Any, capacity: int) -> int:
        number, plies = ENDINGS[ending].number, 2 * mate_in - 1
        return int(lib.chess_list(number, table(ending), False, plies, squares, capacity))

    count = listed(ffi.NULL, 0)
    squares = ffi.new("uint8_t[]", count * lib.CHESS_MAX_MEN)
    listed(squares, count)
    return ffi.buffer(squares)[:]
