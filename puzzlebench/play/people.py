"""What a game says of play by hand, with the defaults for a game that says nothing."""

from collections.abc import Mapping
from typing import Any

from puzzlebench.api import Controls, Game, PlaysByHand

PERSON = "person"  # the kind of a person's row
BY_HAND = "by-hand"  # its condition


def hand_options(game: Game[Any]) -> Mapping[str, Any]:
    return game.hand_options if isinstance(game, PlaysByHand) else {}


def hand_protocol(game: Game[Any]) -> str:
    typed = "types each turn, sees each result"
    return game.hand_protocol if isinstance(game, PlaysByHand) else typed


def hand_controls(game: Game[Any], state: Any) -> Controls:
    return game.hand_controls(state) if isinstance(game, PlaysByHand) else Controls()
