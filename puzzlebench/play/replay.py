"""Rebuilding an episode's states from its stored answers."""

from collections.abc import Mapping, Sequence
from typing import Any

from puzzlebench.api import Call, Episode, Game, Level, Turn
from puzzlebench.play.loop import final_outcome
from puzzlebench.store.schema import LevelRecord, RowRecord
from puzzlebench.study.registry import ANCHOR

UNFINISHED = "aborted"


def replay(
    game: Game[Any],
    level: LevelRecord,
    row: RowRecord,
    turns: Sequence[Mapping[str, Any]],
    calls: Mapping[int, Sequence[Call]] | None = None,
) -> Episode[Any]:
    """`calls` are by turn. The outcome is `aborted` if the answers run out before the game ends."""
    options = game.options.model_validate(row.rules)
    if row.kind == ANCHOR:
        options = options.model_copy(update=row.options)
    content = Level(level.data, level.title)
    state = start = game.start(content, options)
    played: list[Turn[Any]] = []
    for number, stored in enumerate(turns, 1):
        if game.outcome(state) is not None:
            break
        answer = stored["answer"]
        before, state = state, state if answer is None else game.play(state, answer)
        played.append(
            Turn(
                number=number,
                before=before,
                answer=answer,
                after=state,
                fallback=stored["fallback"],
                calls=(calls or {}).get(number, ()),
            )
        )
    return Episode(
        tier=level.tier,
        level=content,
        options=options,
        start=start,
        turns=played,
        outcome=final_outcome(game, start, played) or UNFINISHED,
    )
