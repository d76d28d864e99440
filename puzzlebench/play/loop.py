"""The one turn loop."""

import json
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any

from puzzlebench.api import Call, Episode, Game, Level, Options, Turn
from puzzlebench.play.reading import read_reply

MAX_TURNS = 100_000

# Given the state, the turn and the attempt, get a reply.
Ask = Callable[[Any, int, int], Call]


def play_turns(
    game: Game[Any], state: Any, ask: Ask, seed: str, *, thinking: bool = False
) -> Iterator[Turn[Any]]:
    for number in range(1, MAX_TURNS + 1):
        if game.outcome(state) is not None:
            return
        calls, answer = [], None
        for attempt in range(1, game.retries + 2):
            calls.append(ask(state, number, attempt))
            answer = read_reply(game, state, calls[-1].reply, thinking=thinking)
            if answer is not None:
                break
        unread = answer is None
        if unread:
            answer = game.fallback(state, Random(f"{seed}/{number}"))
        if answer is None:
            yield Turn(number=number, before=state, answer=None, after=state, calls=calls)
            return
        answer = as_stored(answer)
        before, state = state, game.play(state, answer)
        yield Turn(
            number=number, before=before, answer=answer, after=state, fallback=unread, calls=calls
        )
    raise RuntimeError(f"{game.name} gave no outcome in {MAX_TURNS:,} turns: it needs a budget")


def final_outcome(game: Game[Any], start: Any, turns: Sequence[Turn[Any]]) -> str | None:
    if turns and turns[-1].answer is None:
        return game.unreadable
    return game.outcome(turns[-1].after if turns else start)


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


def as_stored(value: Any) -> Any:
    """The value as the database will give it back, so that play and replay cannot differ."""
    return value if isinstance(value, str) else json.loads(json.dumps(value, allow_nan=False))
