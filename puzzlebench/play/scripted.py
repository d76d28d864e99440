"""The players that are not called: anchors, the mock's oracle, imported replies and people."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from random import Random
from typing import Any

from puzzlebench.api import (
    Anchor,
    Call,
    Controls,
    Episode,
    Game,
    Oracle,
    PlaysByHand,
    PlaysWithDefects,
    RatesDifficulty,
    Reply,
    UserError,
)
from puzzlebench.play.loop import Opening, Play, Reading, Response
from puzzlebench.play.scoring import Scoring

ANCHOR = "anchor"  # the condition, and the kind of row, of every anchor
FUNCTION = "python function"  # the provider of a function given to `puzzlebench.run`


def play_anchor(opening: Opening, anchor: Anchor[Any], seed: str) -> Episode[Any] | None:
    """Play the anchor's episode, or return None if it cannot play this level."""
    play, rng = Play(opening.with_options(anchor.options), seed=seed), Random(seed)
    while play.question:
        text = anchor.reply(play.question.state, rng)
        if text is None:
            return None
        play.respond(Response([Call(Reply(text=text), 0)]))
    return play.episode()


def anchor_result(
    opening: Opening, anchor: Anchor[Any], seed: str, scoring: Scoring
) -> dict[str, Any] | None:
    """Return the anchor's episode as it is stored, or None if it cannot play this level."""
    episode = play_anchor(opening, anchor, seed)
    return scoring.result_without_calls(episode) if episode else None


def oracle_for(
    game: Game[Any], state: Any, run: Callable[[Callable[[], Any]], Any] = lambda work: work()
) -> Oracle:
    """Return the game's replies in this state.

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


IMPORTED = "imported"  # the condition, provider and kind of a row of replies made elsewhere
STOPPED_SHORT = "stopped_short"  # the outcome of such a reply, if the level goes on after it


def play_imported(opening: Opening, call: Call) -> Episode[Any]:
    """Play a reply as the level's only turn, with no retry and no fallback."""
    play = Play(opening)
    if play.question is None:
        raise UserError("this level is over before its first turn")
    read = Reading.of(opening.game, play.state, call.reply, thinking=False, tries_left=None)
    play.respond(Response([call], replace(read, fallback=read.answer is None)))
    return play.episode(STOPPED_SHORT)


PERSON = "person"  # the kind of a person's row
BY_HAND = "by-hand"  # its condition


def hand_options(game: Game[Any]) -> Mapping[str, Any]:
    return game.hand_options if isinstance(game, PlaysByHand) else {}


def hand_protocol(game: Game[Any]) -> str:
    typed = "types each turn, sees each result"
    return game.hand_protocol if isinstance(game, PlaysByHand) else typed


def hand_controls(game: Game[Any], state: Any) -> Controls:
    return game.hand_controls(state) if isinstance(game, PlaysByHand) else Controls()
