"""The reward function for trainers that score one completion a prompt, such as GRPO."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from puzzlebench.api import Call, Level, Reply, without_thinking
from puzzlebench.play.loop import Opening, Play, Reading, Response
from puzzlebench.play.scoring import Scoring
from puzzlebench.rl.rewards import RewardKind, Rewards
from puzzlebench.study.plugins import load_registry
from puzzlebench.study.validation import Place

Completion = str | Sequence[Mapping[str, Any]]

_KEPT_OPENINGS = 128
# Words of prose at the very end, with nothing to close them.
_IN_MID_SENTENCE = re.compile(r"(?:[a-z] [a-z']++|[,;:(-]) ?\Z")
_TAIL = 80  # characters


class _Start(NamedTuple):
    opening: Opening
    scoring: Scoring
    reward: RewardKind
    may_think: bool


def reward(
    completions: Sequence[Completion],
    level: Sequence[str],
    completion_ids: Sequence[Sequence[int]] | None = None,
    **_: Any,
) -> list[float]:
    """Score each completion as the first reply on its `level`, which comes from `dataset`.

    A completion is text, or a list of chat messages. Further keywords are ignored.
    """
    cut = [False] * len(completions) if completion_ids is None else _cut_off(completion_ids)
    return [_score(*each) for each in zip(completions, level, cut, strict=True)]


def as_reply(text: str, *, may_think: bool, thinking: str = "", cut: bool = False) -> Reply:
    """Make a trainer's text a reply. A trainer does not say why it stopped, so that is inferred.

    Many chat templates open the thinking in the prompt. Text that never ends it, and breaks off in
    mid-sentence, is then thinking that the length limit has cut.
    """
    if may_think and not thinking and _IN_MID_SENTENCE.search(text[-_TAIL:]):
        cut = cut or without_thinking(text) == text
    return Reply(text=text, thinking=thinking, stop_reason="cap" if cut else "done")


def _cut_off(ids: Sequence[Sequence[int]]) -> list[bool]:
    """Tell which completions the length limit cut, since the tokenizer's end token is not given.

    Any that is shorter than the longest has ended by itself, and so shows that token.
    """
    longest = max(map(len, ids), default=0)
    last = [int(one[-1]) if len(one) else None for one in ids]
    ends = {token for token, one in zip(last, ids, strict=True) if len(one) < longest}
    if not ends and len(set(last)) == 1:
        ends = set(last)
    return [token not in ends for token in last]


def _score(completion: Completion, level: str, cut: bool) -> float:
    opening, scoring, kind, may_think = _start(level)
    text, thinking = _text_and_thinking(completion)
    reply = as_reply(text, may_think=may_think, thinking=thinking, cut=cut)
    play = Play(opening)
    rewards = Rewards(kind, scoring, play)
    reading = Reading.of(opening.game, play.state, reply, thinking=may_think, tries_left=None)
    # An unreadable completion gets no retry, and no credit for a move that the game makes for it.
    if reading.answer is not None:
        play.respond(Response([Call(reply, 0)], reading))
    return float(rewards.take(last=True, gave_up=reading.answer is None))


@lru_cache(_KEPT_OPENINGS)
def _start(level: str) -> _Start:
    task = json.loads(level)
    scoring = _scoring(task["game"])
    options = scoring.game.options.model_validate(task["rules"])
    opening = Opening.of(scoring.game, task["tier"], Level(task["data"]), options)
    return _Start(opening, scoring, task["reward"], task.get("may_think", False))


@cache
def _scoring(game: str) -> Scoring:
    registry = load_registry()
    if game not in registry.games:
        raise Place("level").unknown("game", game, registry.games)
    return Scoring(registry.games[game], registry.scorers_for(game))


def _text_and_thinking(completion: Completion) -> tuple[str, str]:
    if isinstance(completion, str):
        return completion, ""
    said = next((one for one in reversed(completion) if one["role"] == "assistant"), {})
    content = said.get("content") or ""
    text = content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
    return text, said.get("reasoning_content") or said.get("thinking") or ""
