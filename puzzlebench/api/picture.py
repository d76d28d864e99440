"""How a game draws itself in replays: a grid of characters, and what each one looks like.

Pictures are data, not markup, so that nothing in them can become part of the page.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

# Named, so that the report can pick shades that suit light, dark and colour-blind readers.
Colour = Literal["blank", "light", "grey", "dark", "blue", "green", "orange", "red", "purple"]
Shape = Literal["square", "circle", "ring", "dot", "cross"]


@dataclass(frozen=True)
class Tile:
    """One kind of cell: a background, with a shape or a short text on it in `ink`."""

    meaning: str
    fill: Colour = "light"
    shape: Shape | None = None
    text: str = ""
    ink: Colour = "dark"

    def __post_init__(self) -> None:
        for value, kind in ((self.fill, Colour), (self.ink, Colour), (self.shape or "dot", Shape)):
            if value not in get_args(kind):
                raise ValueError(
                    f"a Tile has no {value!r}; choose from {', '.join(get_args(kind))}"
                )


@dataclass(frozen=True)
class Label:
    """Text beside a row or above a column. `met` marks it as satisfied or not."""

    text: str
    met: bool | None = None


@dataclass(frozen=True)
class Picture:
    """A character a cell. One that `tiles` lacks is drawn as itself."""

    rows: Sequence[str]
    tiles: Mapping[str, Tile] = field(default_factory=dict)
    row_labels: Sequence[Label] = ()
    column_labels: Sequence[Label] = ()


@dataclass(frozen=True)
class Frame:
    """One step of a replay."""

    picture: Picture
    caption: str = ""
    value: float | None = None  # plotted as a line, under the game's `frame_value` label
    mark: str | None = None  # such as "fatal move": flagged, with a button that jumps to it
