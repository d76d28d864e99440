"""Squares as answers give them: [row, column]."""

import re
from collections.abc import Iterable

from puzzlebench_sokoban.board import Board

Square = list[int]

_IN_PARENTHESES = re.compile(r"\(\s*+(\d{1,3}+)\s*+,\s*+(\d{1,3}+)\s*+\)")
_PAIR = re.compile(r"(\d{1,3}+)\s*+,\s*+(\d{1,3}+)(?!\d)")
_PAIRS = re.compile(rf"(?:{_PAIR.pattern}|[][(),;\s]|and)++")


def square_of(board: Board, cell: int) -> Square:
    return list(divmod(cell, board.width))


def squares_of(board: Board, cells: Iterable[int]) -> list[Square]:
    return [square_of(board, cell) for cell in sorted(cells)]


def written(squares: Iterable[Square]) -> str:
    return ", ".join(f"({row}, {column})" for row, column in squares)


def with_json_pairs(reply: str) -> str:
    """Turns (3, 4) into [3, 4]. The prompt writes squares so, and models copy it into JSON."""
    return _IN_PARENTHESES.sub(r"[\1, \2]", reply)


def read_squares(value: object) -> list[Square] | None:
    """The squares in a JSON value, sorted. None if it holds anything else, or none."""
    if isinstance(value, str):
        pairs = _PAIR.findall(value) if _PAIRS.fullmatch(value) else []
        return sorted([int(row), int(column)] for row, column in pairs) or None
    if isinstance(value, dict):
        named = {name.lower(): number for name, number in value.items()}
        return read_squares(f"{named.get('row')},{named.get('column', named.get('col'))}")
    if not isinstance(value, list):
        return None
    if len(value) == 2 and all(str(number).isdecimal() for number in value):
        return read_squares(f"{value[0]},{value[1]}")
    parts = [read_squares(item) or [] for item in value]
    return sorted(square for part in parts for square in part) if parts and all(parts) else None
