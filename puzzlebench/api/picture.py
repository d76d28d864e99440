"""How a game draws itself in replays: a grid of characters, and what each one looks like.

Pictures are data, not markup, so that nothing in them can become part of the page.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, get_args, runtime_checkable

# Named, so that the report can pick shades that suit light, dark and colour-blind readers.
_Themed = Literal["blank", "light", "grey", "dark", "blue", "green", "orange", "red", "purple"]
# The same on a light page and a dark one, for games in which a side is known by its colour.
_Fixed = Literal["white", "black", "sand", "brown", "yellow"]
Colour = Literal[_Themed, _Fixed]
Shape = Literal["square", "circle", "ring", "dot", "cross"]

_OUTLINE = re.compile(r"(?:[Mm][-0-9., MmLlHhVvCcSsQqTtAaZz]{1,4000})?")


@dataclass(frozen=True)
class Tile:
    """One kind of cell: a background, with a shape, an outline or a short text on it in `ink`.

    `outline` is a figure of the game's own, which needs no font: SVG path data, such as
    "M50 10L90 90H10Z", on a cell that is 100 wide and high. It is filled and given an edge.
    """

    meaning: str
    fill: Colour = "light"
    shape: Shape | None = None
    text: str = ""
    ink: Colour = "dark"
    outline: str = ""

    def __post_init__(self) -> None:
        for value, kind in ((self.fill, Colour), (self.ink, Colour), (self.shape or "dot", Shape)):
            if value not in get_args(kind):
                raise ValueError(
                    f"a Tile has no {value!r}; choose from {', '.join(get_args(kind))}"
                )
        if not _OUTLINE.fullmatch(self.outline):
            raise ValueError(
                "a Tile's outline must be SVG path data of up to 4,000 characters, such as "
                f"'M50 10L90 90H10Z', not {self.outline[:40]!r}"
            )


@dataclass(frozen=True)
class Label:
    """Text beside a row or above a column. `met` marks it as satisfied or not."""

    text: str
    met: bool | None = None


@dataclass(frozen=True)
class Picture:
    """A grid with one character for each cell. One that `tiles` lacks is drawn as itself.

    `ground` is an optional second grid, such as a board's squares. It is drawn first, and shows
    through the tiles of `rows` whose fill is `blank`.
    """

    rows: Sequence[str]
    tiles: Mapping[str, Tile] = field(default_factory=dict)
    row_labels: Sequence[Label] = ()
    column_labels: Sequence[Label] = ()
    ground: Sequence[str] = ()


@dataclass(frozen=True)
class Frame:
    """One step of a replay."""

    picture: Picture | None
    caption: str = ""
    value: float | None = None  # plotted as a line, under the game's `frame_value` label
    mark: str | None = None  # such as "fatal move": flagged, with a button that jumps to it
    text: str = ""  # the state written out, in place of a picture


@dataclass(frozen=True)
class EpisodeText:
    """An episode in the file format that the game's players use. A replay offers it for saving."""

    name: str  # of the format, as the reader is shown it
    suffix: str  # of the saved file, with the dot
    text: str
    player: str = ""  # a word of `text` that the replay replaces with the name of the row


@runtime_checkable
class WritesEpisodes(Protocol):
    """Optional for a game: its replays offer each episode as a file."""

    def episode_text(self, state: Any) -> EpisodeText:
        """Write out the play that led to this state."""


# How a person plays a game in `puzzlebench play`: the controls that go with its picture.
#
# Controls are data, as pictures are. Each turns a gesture into a reply, which the game's `read` and
# `play` then judge as they do a model's. They must hold nothing that `view` may not.
#


@dataclass(frozen=True, kw_only=True)
class Controls:
    """On its own, a text box under the game's `standard` prompt."""

    goal: str = ""  # the rules in a few sentences
    status: str = ""  # what the last turn did
    warning: str = ""  # what was wrong with the last turn, such as an illegal move


@dataclass(frozen=True, kw_only=True)
class Arrows(Controls):
    """Arrow keys, buttons and swipes. Each field is the reply that its direction sends."""

    up: str
    down: str
    left: str
    right: str


@dataclass(frozen=True, kw_only=True)
class Painting(Controls):
    """Cells to fill or cross out, and then a confidence from 0 to 100.

    The reply is `{"grid": [ROW, ...], "confidence": N}`. A cell that is not filled is empty.
    """

    filled: str  # a cell's character, in the reply and in the picture's tiles
    empty: str


@dataclass(frozen=True, kw_only=True)
class Pieces(Controls):
    """Pieces to move from one cell to another. The reply is `{"move": ORIGIN + TARGET}`."""

    cells: Sequence[Sequence[str]]  # the name of each cell of the picture, row by row
    movable: Sequence[str]  # the cells that hold the player's pieces
    # Each ORIGIN + TARGET that is sent as a move. Any other puts the piece down. None: all.
    moves: Sequence[str] | None = None
    # For a move that needs a further choice: the name of each option, and the whole move for it.
    choices: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


@runtime_checkable
class PlaysByHand(Protocol):
    """Optional for a game. Without it, a person sees the picture and the prompt, and types."""

    # How a person's protocol differs from a model's, in a few words. It labels their row.
    hand_protocol: str
    # Tier options changed for a person, such as a limit on turns that assumes plans of many moves.
    hand_options: Mapping[str, Any]

    def hand_controls(self, state: Any) -> Controls:
        """Return the controls for a level that has not ended."""


@runtime_checkable
class ExplainsUnreadable(Protocol):
    """Optional for a game in which a person types. A model is never told this."""

    def why_unreadable(self, state: Any, reply: str) -> str:
        """Say in a sentence what a reply that `read` refused is lacking."""
