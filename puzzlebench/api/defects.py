"""What a game may offer so that a mock plays it as an imperfect model would."""

from dataclasses import dataclass
from random import Random
from typing import Any, Protocol, runtime_checkable


@dataclass(frozen=True, kw_only=True)
class Defects:
    """Faults planted in a mock, to test that a diagnosis finds them. The defaults are no fault."""

    misreads: float = 0  # the chance that it takes a square for something else
    loses_track_after: int | None = None  # moves that it can follow in its head
    blind_to_dead_ends: bool = False
    lookahead: int | None = None  # how many steps of the game's search it looks ahead


@runtime_checkable
class PlaysWithDefects(Protocol):
    """Optional for a game: a mock with planted defects plays through this, not `reference`."""

    def mock_reply(self, state: Any, defects: Defects, rng: Random) -> str:
        """The best reply of a player that has these defects, as a model would write it."""


@runtime_checkable
class RatesDifficulty(Protocol):
    """Optional for a game: lets a mock's skill fall as the levels get harder."""

    def mock_difficulty(self, state: Any) -> float:
        """About 0 on the game's easiest built-in levels, and about 1 on its hardest."""
