"""Drives the turn loop with what was stored, to rebuild an episode or to resume one."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from puzzlebench.api import Call, Episode, Game, Level
from puzzlebench.play.anchors import ANCHOR
from puzzlebench.play.loop import Opening, Play, Question, Reading, Response, as_stored
from puzzlebench.play.reading import FIRST_READER, read_as_first_reader

UNFINISHED = "aborted"

StoredTurn = Mapping[str, Any]
Position = tuple[int, int]  # a call's turn and attempt


class StoredLevel(Protocol):
    tier: str
    title: str
    data: Any


class StoredRow(Protocol):
    kind: str
    rules: dict[str, Any]
    options: dict[str, Any]


def replay(
    game: Game[Any],
    level: StoredLevel,
    row: StoredRow,
    turns: Sequence[StoredTurn],
    calls: Mapping[int, Sequence[Call]] | None = None,
) -> Episode[Any]:
    """`calls` are by turn. The outcome is `aborted` if the answers run out before the game ends."""
    options = game.options.model_validate(row.rules)
    if row.kind == ANCHOR:
        options = options.model_copy(update=row.options)
    play = Play(Opening.of(game, level.tier, Level(level.data, level.title), options))
    while play.question and (number := play.question.turn) <= len(turns):
        play.respond(Response((calls or {}).get(number, ()), stored_reading(turns[number - 1])))
    return play.episode(UNFINISHED)


def stored_reading(turn: StoredTurn) -> Reading:
    unread = turn["fallback"] or turn["answer"] is None
    return Reading(turn["answer"], turn.get("reader", FIRST_READER), fallback=unread)


def resumed(
    game: Game[Any],
    question: Question,
    call: Call,
    led_to: Mapping[Position, Reading | None],
    turns: Sequence[StoredTurn],
) -> Response:
    """Answer with a stored call, read as it was read when later calls were built on it.

    Today's reader might find another answer, and the later calls would then be paid for again.
    `led_to` gives each stored call's `Question.previous`, or None if format 0001 stored the call.
    """
    turn = question.turn
    retry, next_turn = (turn, question.attempt + 1), (turn + 1, 1)
    reading = None
    if retry in led_to:
        reading = led_to[retry] or Reading(None, FIRST_READER)
    elif turn <= len(turns):
        reading = stored_reading(turns[turn - 1])
    elif next_turn in led_to:
        reading = led_to[next_turn] or Reading(
            as_stored(read_as_first_reader(game, question.state, call.reply)), FIRST_READER
        )
    return Response([call], reading)
