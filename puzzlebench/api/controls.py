"""How a person plays a game in `puzzlebench play`: the controls that go with its picture.

Controls are data, as pictures are. Each turns a gesture into a reply, which the game's `read` and
`play` then judge as they do a model's. They must hold nothing that `view` may not.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable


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
        """The controls for a level that has not ended."""
