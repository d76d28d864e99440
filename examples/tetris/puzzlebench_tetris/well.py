"""Tetris itself: pieces drop straight down into a well of rows of `#` and `.`, top row first."""

from collections.abc import Iterator
from itertools import pairwise
from random import Random

WIDTH, HEIGHT = 10, 20
Rows = tuple[str, ...]
EMPTY: Rows = ("." * WIDTH,) * HEIGHT

_SHAPES = {
    "I": "####",
    "O": "## ##",
    "T": "### .#.",
    "S": ".## ##.",
    "Z": "##. .##",
    "J": "#.. ###",
    "L": "..# ###",
}


def _rotations(shape: Rows) -> list[Rows]:
    turned: list[Rows] = []
    while shape not in turned:
        turned.append(shape)
        shape = tuple("".join(column) for column in zip(*reversed(shape), strict=True))
    return turned


ROTATIONS = {piece: _rotations(tuple(shape.split())) for piece, shape in _SHAPES.items()}


def deal(rng: Random, count: int) -> str:
    """Bags of all seven pieces, so that no sequence is hopeless."""
    bags = (sorted(ROTATIONS, key=lambda _: rng.random()) for _ in range(count // 7 + 1))
    return "".join(piece for bag in bags for piece in bag)[:count]


def placements(piece: str) -> Iterator[tuple[int, int]]:
    """Each rotation, with each column that its left edge can have."""
    for rotation, shape in enumerate(ROTATIONS[piece]):
        for column in range(WIDTH - len(shape[0]) + 1):
            yield rotation, column


def heights(well: Rows) -> list[int]:
    return [len("".join(column).lstrip(".")) for column in zip(*well, strict=True)]


def drop(well: Rows, piece: str, rotation: int, column: int) -> tuple[Rows, int] | None:
    """The well afterwards and the lines cleared, or None if the piece sticks out at the top."""
    shape, stack = ROTATIONS[piece][rotation], heights(well)
    cells = [(y, x) for y, row in enumerate(shape) for x, cell in enumerate(row) if cell == "#"]
    top = min(HEIGHT - stack[column + x] - 1 - y for y, x in cells)
    if top < 0:
        return None
    rows = list(well)
    for y, x in cells:
        rows[top + y] = rows[top + y][: column + x] + "#" + rows[top + y][column + x + 1 :]
    kept = tuple(row for row in rows if "." in row)
    return EMPTY[len(kept) :] + kept, HEIGHT - len(kept)


def best_placement(well: Rows, piece: str) -> tuple[int, int]:
    """A heuristic: keep the stack low, flat and free of holes. It does not look ahead."""

    def badness(placement: tuple[int, int]) -> float:
        after = drop(well, piece, *placement)
        if after is None:
            return float("inf")
        stack = heights(after[0])
        holes = sum(stack) - "".join(after[0]).count("#")
        bumps = sum(abs(left - right) for left, right in pairwise(stack))
        return 3 * sum(stack) + 4 * holes + bumps

    return min(placements(piece), key=badness)
