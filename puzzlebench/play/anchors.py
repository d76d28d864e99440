"""Drives the turn loop with an anchor: a game's scripted player, which makes no model call."""

from random import Random
from typing import Any

from puzzlebench.api import Anchor, Call, Episode, Reply
from puzzlebench.play.loop import Opening, Play, Response
from puzzlebench.play.scoring import Scoring

ANCHOR = "anchor"  # the condition, and the kind of row, of every anchor


def play_anchor(opening: Opening, anchor: Anchor[Any], seed: str) -> Episode[Any] | None:
    """The anchor's episode, or None if it cannot play this level."""
    if anchor.options:
        options = opening.options.model_copy(update=anchor.options)
        opening = Opening.of(opening.game, opening.tier, opening.level, options)
    play, rng = Play(opening, seed=seed), Random(seed)
    while play.question:
        text = anchor.reply(play.question.state, rng)
        if text is None:
            return None
        play.respond(Response([Call(Reply(text=text), 0)]))
    return play.episode()


def anchor_result(
    opening: Opening, anchor: Anchor[Any], seed: str, scoring: Scoring
) -> dict[str, Any] | None:
    """The anchor's episode as it is stored, or None if it cannot play this level."""
    episode = play_anchor(opening, anchor, seed)
    return scoring.result_without_calls(episode) if episode else None
