"""The four hooks. Name a module that implements any of them in the entry-point group
`puzzlebench`, or implement them in a `conftest.py`."""

from collections.abc import Iterable
from typing import Any

import pluggy

from puzzlebench.api.condition import Condition
from puzzlebench.api.game import Game
from puzzlebench.api.provider import Provider
from puzzlebench.api.scorer import Scorer

hookspec = pluggy.HookspecMarker("puzzlebench")
hookimpl = pluggy.HookimplMarker("puzzlebench")


@hookspec
def puzzlebench_games() -> Iterable[Game[Any]]:
    """Give games: levels, rules, and how to read a reply."""
    return ()


@hookspec
def puzzlebench_providers() -> Iterable[Provider]:
    """Give providers: ways to reach a model."""
    return ()


@hookspec
def puzzlebench_conditions() -> Iterable[Condition]:
    """Give conditions: a prompt for a game, with generation settings."""
    return ()


@hookspec
def puzzlebench_scorers() -> Iterable[Scorer]:
    """Give scorers: metrics of an episode, and the table columns made of them."""
    return ()
