"""Gives each level's first prompt: alone, with a demonstration, or with two replies to rank."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from random import Random
from typing import Any

from puzzlebench.api import Answer, DistanceGame, Game, Level, UserError
from puzzlebench.play.loop import Opening, Play
from puzzlebench.rl.rewards import RewardKind
from puzzlebench.rl.task import ChatMessage, ConfigSource, Task, as_chat, make_task
from puzzlebench.study.text import with_progress

Record = dict[str, Any]

_MOST_DRAWS = 30  # of a worse reply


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
) -> list[Record]:
    """Return the first prompt of each of `n` levels.

    Each record has a `prompt` of chat messages, and a `level` with all that `reward` needs, as
    text. Other keywords are the tier's keys in a suite, such as `set` or `file`.
    """
    given = {"reward": reward, "benchmark_levels": benchmark_levels, "config": config, **options}
    task = make_task(game, tier, condition, **given)
    records = []
    for opening, prompt in _first_prompts(task, n, must_win=reward == "win"):
        level: Record = {"game": game, "tier": tier, "reward": reward}
        level |= {"rules": replace(task.tier, options=opening.options).rules}
        level |= {"may_think": task.may_think, "data": opening.level.data}
        records.append({"prompt": prompt, "level": json.dumps(level)})
    return records


def demonstrations(
    game: str, tier: str, n: int, condition: str = "standard", **arguments: Any
) -> list[Record]:
    """Return `dataset`'s prompts, each with a `completion` that reasons to the best reply."""
    return list(demonstrations_of(task_to_show(game, tier, condition, **arguments), n))


def preferences(
    game: str, tier: str, n: int, condition: str = "standard", **arguments: Any
) -> list[Record]:
    """Return `dataset`'s prompts, with the best reply `chosen` and a worse one `rejected`."""
    return list(preferences_of(task_to_show(game, tier, condition, **arguments), n))


def task_to_show(game: str, tier: str, condition: str, **arguments: Any) -> Task:
    """Make a task whose reward is never paid, and so suits any game."""
    return make_task(game, tier, condition, **{"reward": "progress", **arguments})


def demonstrations_of(task: Task, n: int) -> Iterator[Record]:
    for opening, prompt in _first_prompts(task, n):
        if best := opening.game.reference(opening.state):
            steps = "\n".join(opening.game.explain(opening.state))
            text = f"{steps}\n\n{_answer_alone(best)}".strip()
            yield {"prompt": prompt, "completion": _said(text)}


def preferences_of(task: Task, n: int) -> Iterator[Record]:
    """Give neither reply any reasoning, so that they differ in their moves alone."""
    for opening, prompt in _first_prompts(task, n):
        game, state = opening.game, opening.state
        if best := game.reference(state):
            rng, best = Random(json.dumps(opening.level.data, sort_keys=True)), _answer_alone(best)
            others = (_other_reply(game, state, best, rng) for _ in range(_MOST_DRAWS))
            if worse := next((one for one in others if _is_worse(game, state, one)), None):
                yield {"prompt": prompt, "chosen": _said(best), "rejected": _said(worse)}


def _first_prompts(
    task: Task, n: int, *, must_win: bool = False
) -> Iterator[tuple[Opening, list[ChatMessage]]]:
    if task.prompt.extras.tries:
        raise UserError(f"condition: {task.prompt.name!r} takes several replies a turn, so use Env")
    size = task.size(n, "n")
    for index in with_progress(range(size), size, f"levels of {task.tier.name}"):
        opening = _for_one_turn(task, task.levels.load(index), must_win=must_win)
        if question := Play(opening, task.prompt).question:
            yield opening, as_chat(question.messages)


def _for_one_turn(task: Task, level: Level, *, must_win: bool) -> Opening:
    """Start a level, and lift any limit on a turn that keeps one reply from winning it."""
    opening, tier = task.opening(level), task.tier
    lifted = {k: value for k, value in tier.game.one_turn_options.items() if k not in tier.written}
    if not (lifted or must_win) or _one_reply_can_win(opening):
        return opening
    options = tier.options.model_copy(update=lifted)
    opening = Opening.of(tier.game, tier.name, level, options, task.prompt.extras)
    if must_win and not _one_reply_can_win(opening):
        raise UserError(
            f"one reply cannot win every level of {tier.name}, so it would earn nothing; pass "
            'reward="progress", choose a tier that one turn can win, or use Env'
        )
    return opening


def _one_reply_can_win(opening: Opening) -> bool:
    """Tell whether the best reply wins. A level with no best reply known may be winnable."""
    game, state = opening.game, opening.state
    best = None if game.outcome(state) is not None else game.reference(state)
    return best is None or game.outcome(game.play(state, game.read(state, best))) == game.win


def _other_reply(game: Game[Any], state: Any, best: str, rng: Random) -> str:
    """Return the best plan with a random move somewhere in it, or else any random reply."""
    plan: Answer = game.read(state, best)
    fields = _fields(best)
    keys = [key for key, value in fields.items() if value == plan]
    if not (keys and isinstance(game, DistanceGame) and _is_a_plan(game, state, plan)):
        return _answer_alone(game.random(state, rng))
    plan = plan[: int(rng.random() * len(plan))]
    there = game.play(state, plan) if plan else state
    if game.outcome(there) is not None:  # a turn is the whole level
        return _answer_alone(game.random(state, rng))
    detour = game.read(there, game.random(there, rng))
    there = game.play(there, detour)
    rest = game.read(there, game.reference(there) or "") if game.outcome(there) is None else None
    plan += detour + (rest or plan[:0])
    return json.dumps({**fields, keys[0]: plan})


def _is_a_plan(game: DistanceGame[Any], state: Any, answer: Answer) -> bool:
    moves = game.moves_played(state, game.play(state, answer))
    return isinstance(answer, str | list) and len(answer) == len(moves)


def _is_worse(game: Game[Any], state: Any, reply: str) -> bool:
    """Tell whether a reply wastes a move or loses; with no such grades, whether it fails."""
    answer = game.read(state, reply)
    if answer is None:
        return False
    after = game.play(state, answer)
    if not isinstance(game, DistanceGame):
        return game.outcome(after) not in (None, game.win)
    before, left = game.distance_to_win(state), game.distance_to_win(after)
    made = sum(not move.illegal for move in game.moves_played(state, after))
    return before is not None and left is not None and made + left > before


def _answer_alone(reply: str) -> str:
    """Drop the placeholder that a scripted reply has for its reasoning."""
    fields = _fields(reply)
    return json.dumps(fields) if fields.pop("reasoning", None) else reply


def _fields(reply: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(fields := json.loads(reply), dict):
            return fields
    return {}


def _said(text: str) -> list[ChatMessage]:
    return [{"role": "assistant", "content": text}]
