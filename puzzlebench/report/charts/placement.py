"""Places the labels of a scatter chart's dots so that each can be read. Lengths are in points."""

from collections.abc import Sequence
from math import cos, pi, sin
from typing import NamedTuple

_DOT = 4
_GAPS = (5, 13, 22, 32, 44, 58, 74, 92)
_ANGLES = [turn * pi / 8 for turn in (2, 6, 14, 10, 0, 8, 4, 12, 1, 3, 5, 7, 9, 11, 13, 15)]

Place = tuple[float, float]


class Box(NamedTuple):
    """A rectangle, by its centre and size."""

    x: float
    y: float
    width: float
    height: float

    def overlap(self, other: "Box") -> float:
        """The area that the two share."""
        across = _shared(self.x, self.width, other.x, other.width)
        return across * _shared(self.y, self.height, other.y, other.height)


def place_labels(labels: Sequence[Box], dots: Sequence[Place], area: Box) -> list[Box]:
    """Moves each label from its dot to the nearest free place in the area.

    If there is no free place, it takes the one where it covers least.
    """
    taken = [Box(x, y, 2 * _DOT, 2 * _DOT) for x, y in dots]

    def covered(box: Box) -> int:
        outside = box.width * box.height - box.overlap(area)
        return round(2 * outside + sum(map(box.overlap, taken)))

    for x, y, width, height in labels:
        around = [
            Box(x + (gap + width / 2) * cos(a), y + (gap + height / 2) * sin(a), width, height)
            for gap in _GAPS
            for a in _ANGLES
        ]
        free = (box for box in around if not covered(box))
        taken.append(next(free, None) or min(around, key=covered))
    return taken[len(dots) :]


def _shared(a: float, a_size: float, b: float, b_size: float) -> float:
    return max(0, min(a + a_size / 2, b + b_size / 2) - max(a - a_size / 2, b - b_size / 2))
