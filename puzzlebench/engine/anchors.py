"""Anchors go through the same loop as models, but in memory: they make no calls."""

from functools import lru_cache
from random import Random
from typing import Any

from puzzlebench.api import Anchor, Call, Episode, Level, Reply
from puzzlebench.play.loop import finished_episode, play_turns
from puzzlebench.play.scoring import Scoring
from puzzlebench.store.claims import CaseRecords, record_anchors, recorded
from puzzlebench.study.identity import anchor_row
from puzzlebench.study.suites import Tier


class _NoReply(Exception):
    pass


def anchor_outcomes(
    tier: Tier, level: Level, records: CaseRecords, scoring: Scoring
) -> dict[str, str]:
    """Play and store the anchors that this level lacks. Gives all their outcomes, by row key."""
    anchors = _anchors_by_row(tier)
    outcomes = recorded(records, anchors)
    results = {}
    for row in anchors.keys() - outcomes.keys():
        if episode := play_anchor(tier, level, anchors[row], seed=records.key(row)):
            outcomes[row] = episode.outcome
            results[row] = {
                "outcome": episode.outcome,
                "metrics": scoring.metrics(episode, cost=None, anchor=True),
                "turns": scoring.turns(episode.turns),
            }
    record_anchors(records, results)
    return outcomes


def play_anchor(tier: Tier, level: Level, anchor: Anchor[Any], seed: str) -> Episode[Any] | None:
    """None if the anchor cannot play this level."""
    rng = Random(seed)

    def ask(state: Any, turn: int, attempt: int) -> Call:
        text = anchor.reply(state, rng)
        if text is None:
            raise _NoReply
        return Call(Reply(text=text), 0)

    game, options = tier.game, tier.options.model_copy(update=anchor.options)
    start = game.start(level, options)
    try:
        turns = list(play_turns(game, start, ask, seed))
    except _NoReply:
        return None
    return finished_episode(game, tier.name, options, level, start, turns)


@lru_cache(maxsize=256)
def _anchors_by_row(tier: Tier) -> dict[str, Anchor[Any]]:
    return {anchor_row(tier, anchor)["key"]: anchor for anchor in tier.game.anchors()}
