"""Builds the Oracle, through which a mock gets a game's own replies."""

from collections.abc import Callable
from functools import partial
from typing import Any

from puzzlebench.api import Game, Oracle


def oracle_for(
    game: Game[Any], state: Any, run: Callable[[Callable[[], Any]], Any] = lambda work: work()
) -> Oracle:
    """The game's replies in this state.

    Each use of the game goes through `run(work)`, which must return `work()`. The engine passes
    one that moves the work to the thread that owns the games.
    """

    def asking(method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments: run(partial(method, state, *arguments))

    return Oracle(asking(game.reference), asking(game.random))
