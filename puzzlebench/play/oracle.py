"""Builds the Oracle, through which a mock gets a game's own replies."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from puzzlebench.api import Game, Oracle, PlaysWithDefects, RatesDifficulty


def oracle_for(
    game: Game[Any], state: Any, run: Callable[[Callable[[], Any]], Any] = lambda work: work()
) -> Oracle:
    """The game's replies in this state.

    Each use of the game goes through `run(work)`, which must return `work()`. The engine passes
    one that moves the work to the thread that owns the games.
    """

    def asking(method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments: run(partial(method, state, *arguments))

    plays_with_defects, rates_difficulty = _abilities(type(game))
    mocking: Any = game
    return Oracle(
        reference=asking(game.reference),
        random=asking(game.random),
        with_defects=asking(mocking.mock_reply) if plays_with_defects else None,
        difficulty=asking(mocking.mock_difficulty) if rates_difficulty else None,
    )


@cache  # checking a protocol costs as much as the rest of a mock's call
def _abilities(kind: type) -> tuple[bool, bool]:
    return issubclass(kind, PlaysWithDefects), issubclass(kind, RatesDifficulty)
