"""What a prompt can ask for beyond one fresh request of text a turn. See docs/conditions.md."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, Protocol, runtime_checkable

from puzzlebench.api.game import Answer, Level


@dataclass(frozen=True)
class Example:
    """A worked example. Take it from a level that is in none of the game's tiers."""

    level: Any = field(hash=False)  # a `Level.data`; its start is shown as a turn would be
    reply: str  # as the model should have written it


@dataclass(frozen=True, kw_only=True)
class Extras:
    """Changes to how an episode is put to a model. They can be combined."""

    history: bool = False  # the whole episode is one conversation
    examples: Sequence[Example] = field(default=(), hash=False)  # come before the first question
    image: bool = False  # each position comes with a PNG of `Game.picture`
    turned: int | None = None  # the seed by which a `TurnsLevels` game turns each level
    # How many answers a turn may be tried on a `Simulates` game before one is played. A reply is a
    # try if it says `try: true`, as a JSON field or on a line, which the prompt must explain.
    # Templates get the further variable `tries_left`.
    tries: int = 0
    tried: str = ""  # the template that answers a try, over the view of the simulated state

    def __post_init__(self) -> None:
        if self.tries < 0 or bool(self.tries) != bool(self.tried):
            raise ValueError("Extras needs both `tries` above 0 and a `tried` template, or neither")

    @property
    def converses(self) -> bool:
        """Whether the model's own replies are sent back to it."""
        return self.history or self.tries > 0


@runtime_checkable
class Simulates(Protocol):
    """Optional for a game: needed for `Extras.tries`."""

    def simulate(self, state: Any, answer: Answer) -> Any:
        """The state that the rules alone lead to. It is only ever viewed and drawn.

        Unlike `play`, it must give away nothing that a solver knows or that the rules hide.
        """


@runtime_checkable
class TurnsLevels(Protocol):
    """Optional for a game: needed for `Extras.turned`."""

    def turned(self, level: Level, rng: Random) -> Level:
        """The same puzzle, rotated or mirrored as `rng` decides."""


@runtime_checkable
class DrawsImages(Protocol):
    """Optional for a game: `Extras.image` sends this in place of a drawing of `Game.picture`."""

    def image(self, state: Any) -> bytes:
        """A PNG file. Its width and height must be the same on every machine."""
