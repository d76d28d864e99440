"""Anchors go through the same loop as models, but in memory: they make no calls."""

from collections.abc import Sequence
from random import Random
from typing import Any

from puzzlebench.api import Anchor, Call, Episode, Game, Level, Options, Reply, Turn
from puzzlebench.play.loop import final_outcome, play_turns


class _NoReply(Exception):
    pass


def play_anchor(
    game: Game[Any], tier: str, options: Options, level: Level, anchor: Anchor[Any], seed: str
) -> Episode[Any] | None:
    """None if the anchor cannot play this level."""
    rng = Random(seed)

    def ask(state: Any, turn: int, attempt: int) -> Call:
        text = anchor.reply(state, rng)
        if text is None:
            raise _NoReply
        return Call(Reply(text=text), 0)

    options = options.model_copy(update=anchor.options)
    start = game.start(level, options)
    try:
        turns = list(play_turns(game, start, ask, seed))
    except _NoReply:
        return None
    return finished_episode(game, tier, options, level, start, turns)


def finished_episode(
    game: Game[Any],
    tier: str,
    options: Options,
    level: Level,
    start: Any,
    turns: Sequence[Turn[Any]],
) -> Episode[Any]:
    outcome = final_outcome(game, start, turns)
    if not isinstance(outcome, str):
        raise TypeError(f"{game.name}: an outcome must be a str, not {outcome!r}")
    return Episode(
        tier=tier, level=level, options=options, start=start, turns=turns, outcome=outcome
    )
