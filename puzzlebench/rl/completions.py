"""Prompts and a reward function for trainers that score one completion a prompt, such as GRPO."""

import json
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

from puzzlebench.api import Level, UserError
from puzzlebench.play.loop import Opening, Play, Reading, Response
from puzzlebench.play.scoring import Scoring
from puzzlebench.rl.rewards import RewardKind, Rewards
from puzzlebench.rl.task import ConfigSource, as_chat, as_response, make_task
from puzzlebench.study.plugins import load_registry
from puzzlebench.study.validation import Place

Completion = str | Sequence[Mapping[str, Any]]

_KEPT_OPENINGS = 128


def dataset(
    game: str,
    tier: str,
    n: int,
    condition: str = "standard",
    *,
    reward: RewardKind = "win",
    benchmark_levels: bool = False,
    config: ConfigSource = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """The first prompt of each of `n` levels.

    Each record has a `prompt` of chat messages, and a `level` with all that `reward` needs, as
    text. Other keywords are the tier's keys in a suite, such as `set` or `file`.
    """
    task = make_task(game, tier, condition, reward, benchmark_levels, config, options)
    if task.prompt.extras.tries:
        raise UserError(f"condition: {condition!r} takes several replies a turn, so use Env")
    records = []
    for index in range(task.size(n, "n")):
        opening = task.opening(task.levels.load(index))
        if question := Play(opening, task.prompt).question:
            level = {"game": game, "tier": tier, "rules": task.tier.rules, "reward": reward}
            text = json.dumps(level | {"data": opening.level.data})
            records.append({"prompt": as_chat(question.messages), "level": text})
    return records


def reward(completions: Sequence[Completion], level: Sequence[str], **_: Any) -> list[float]:
    """Scores each completion as the first reply on its `level`, which comes from `dataset`.

    A completion is text, or a list of chat messages. Further keywords are ignored.
    """
    return [_score(_text(one), task) for one, task in zip(completions, level, strict=True)]


def _score(text: str, level: str) -> float:
    opening, scoring, kind = _start(level)
    play, calls = Play(opening), as_response(text).calls
    rewards = Rewards(kind, scoring, play)
    reading = Reading.of(opening.game, play.state, calls[0].reply, thinking=False, tries_left=None)
    # An unreadable completion gets no retry, and no credit for a move that the game makes for it.
    if reading.answer is not None:
        play.respond(Response(calls, reading))
    return rewards.take(last=True, gave_up=reading.answer is None)


@lru_cache(_KEPT_OPENINGS)
def _start(level: str) -> tuple[Opening, Scoring, RewardKind]:
    task = json.loads(level)
    scoring = _scoring(task["game"])
    options = scoring.game.options.model_validate(task["rules"])
    opening = Opening.of(scoring.game, task["tier"], Level(task["data"]), options)
    return opening, scoring, task["reward"]


@cache
def _scoring(game: str) -> Scoring:
    registry = load_registry()
    if game not in registry.games:
        raise Place("level").unknown("game", game, registry.games)
    return Scoring(registry.games[game], registry.scorers_for(game))


def _text(completion: Completion) -> str:
    if isinstance(completion, str):
        return completion
    said = [message.get("content") for message in completion if message["role"] == "assistant"]
    content = (said[-1] if said else None) or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
