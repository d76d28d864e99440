"""Reads the answer in a model's reply."""

from typing import Any

from puzzlebench.api import Answer, Game, Reply, without_thinking

# What read every turn whose record names no reader.
FIRST_READER = "1.1"
_SHARED_RULES_VERSION = 1


def reader_name(game: Game[Any]) -> str:
    """Today's reader for this game: the version of the shared rules, then the game's own."""
    return f"{_SHARED_RULES_VERSION}.{game.reader_version}"


def read_reply(game: Game[Any], state: Any, reply: Reply, *, thinking: bool) -> Answer | None:
    """The answer in a reply, or None if it is unreadable. `thinking` was asked of the model."""
    return game.read(state, without_thinking(reply.text))


def read_as_first_reader(game: Game[Any], state: Any, reply: Reply) -> Answer | None:
    """The answer that `FIRST_READER` found in a reply.

    A run that wrote format 0001 stored its answers only when an episode ended, so one that was
    killed can be resumed only by reading its replies in the same way again.
    """
    return game.read(state, without_thinking(reply.text))
