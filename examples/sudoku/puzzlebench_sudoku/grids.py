"""Sudoku itself. A grid is 81 characters, row by row, with `.` for a blank."""

from collections.abc import Iterator
from itertools import islice
from random import Random

DIGITS = "123456789"
PLACES = [(cell // 9, cell % 9, (cell // 27, cell % 9 // 3)) for cell in range(81)]
PEERS = [
    [cell for cell, (r, c, b) in enumerate(PLACES) if r == row or c == column or b == box]
    for row, column, box in PLACES
]


def solutions(grid: str, order: str = DIGITS) -> Iterator[str]:
    choices = {
        cell: set(DIGITS) - {grid[peer] for peer in PEERS[cell]}
        for cell in range(81)
        if grid[cell] == "."
    }
    if not choices:
        yield grid
        return
    cell = min(choices, key=lambda cell: len(choices[cell]))
    for digit in sorted(choices[cell], key=order.index):
        yield from solutions(grid[:cell] + digit + grid[cell + 1 :], order)


def make_puzzle(seed: str, blanks: int) -> str:
    rng = Random(seed)

    # Of Random's methods, only random() is promised to stay the same across Python versions.
    def shuffled(digits: str) -> str:
        return "".join(sorted(digits, key=lambda _: rng.random()))

    grid = next(solutions(shuffled(DIGITS) + "." * 72, shuffled(DIGITS)))
    for cell in sorted(range(81), key=lambda _: rng.random()):
        fewer = grid[:cell] + "." + grid[cell + 1 :]
        if grid.count(".") < blanks and len(list(islice(solutions(fewer), 2))) == 1:
            grid = fewer
    return grid


def rows(grid: str) -> list[str]:
    return [grid[start : start + 9] for start in range(0, 81, 9)]
