"""Squares as answers give them: [row, column]."""

import re
from collections.abc import Iterable

from puzzlebench_sokoban.board import Board

Square = list[int]

_IN_PARENTHESES = re.compile(r"\(\s*+(\d{1,3}+)\s*+,\s*+(\d{1,3}+)\s*+\)")
_PAIR = re.compile(r"(\d{1,3}+)\s*+,\s*+(\d{1,3}+)(?!\d)")
_SEPARATORS = re.compile(r"[][(),;\s]|and")


def square_of(board: Board, cell: int) -> Square:
    return list(divmod(cell, board.width))


def squares_of(board: Board, cells: Iterable[int]) -> list[Square]:
    return [square_of(board, cell) for cell in sorted(cells)]


def written(squares: Iterable[Square]) -> str:
    return ", ".join(f"({row}, {column})" for row, column in squares)


def with_json_pairs(reply: str) -> str:
    """Turn (3, 4) into [3, 4]. The prompt writes squares so, and models copy it into JSON."""
    return _IN_PARENTHESES.sub(r"[\1, \2]", reply)


def read_squares(value: object) -> list[Square] | None:
    """Read the squares in a JSON value, sorted. None if it holds anything else, or none."""
    items = value if isinstance(value, list) and not _is_pair(value) else [value]
    texts = [_as_text(item) for item in items]
    if not all(texts) or any(_SEPARATORS.sub("", _PAIR.sub("", text)) for text in texts):
        return None
    pairs = [pair for text in texts for pair in _PAIR.findall(text)]
    return sorted([int(row), int(column)] for row, column in pairs) or None


def _is_pair(items: list[object]) -> bool:
    return len(items) == 2 and all(isinstance(n, int | str) and str(n).isdecimal() for n in items)


def _as_text(item: object) -> str:
    if isinstance(item, dict):
        named = {name.lower(): number for name, number in item.items()}
        item = [named.get("row"), named.get("column", named.get("col"))]
    if isinstance(item, list) and _is_pair(item):
        return f"{item[0]},{item[1]}"
    return item if isinstance(item, str) else ""
