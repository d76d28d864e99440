"""Drives the turn loop with what was stored, to rebuild an episode or to resume one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, Protocol

from puzzlebench.api import Call, Episode, Example, Extras, Game, Level, Prompt
from puzzlebench.api.condition import NO_EXTRAS
from puzzlebench.play.loop import Opening, Play, Question, Reading, Response, as_stored
from puzzlebench.play.reading import FIRST_READER, read_as_first_reader
from puzzlebench.play.scripted import ANCHOR, IMPORTED, PERSON, STOPPED_SHORT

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
    prompt: dict[str, Any]


def replay(
    game: Game[Any],
    level: StoredLevel,
    row: StoredRow,
    turns: Sequence[StoredTurn],
    calls: Mapping[int, Sequence[Call]] | None = None,
    *,
    prompt: Prompt | None = None,
    on_question: Callable[[Question], object] = lambda _: None,
) -> Episode[Any]:
    """Rebuild an episode. `calls` are by turn. It is `aborted` if its answers run out first.

    With the row's `prompt`, the questions that `on_question` is given have their messages.
    """
    options = game.options.model_validate(row.rules)
    if row.kind in (ANCHOR, PERSON, IMPORTED):
        options = options.model_copy(update=row.options)
    extras = stored_extras(row.prompt)
    opening = Opening.of(game, level.tier, Level(level.data, level.title), options, extras)
    play = Play(opening, prompt)
    for number, turn in enumerate(turns, 1):
        for response in _stored_responses(turn, (calls or {}).get(number, ())):
            if play.question:
                on_question(play.question)
                play.respond(response)
    return play.episode(STOPPED_SHORT if row.kind == IMPORTED and turns else UNFINISHED)


def _stored_responses(turn: StoredTurn, calls: Sequence[Call]) -> Iterator[Response]:
    """Yield a response for each call up to the turn's last try, and one for all the rest."""
    last = stored_reading(turn)
    tried = {one["attempt"]: one["answer"] for one in turn.get("tries", ())}
    last_try = max(tried, default=0)
    for attempt in range(1, last_try + 1):
        reading = Reading(tried.get(attempt), last.reader, is_try=attempt in tried)
        yield Response(calls[attempt - 1 : attempt], reading)
    yield Response(calls[last_try:], last)


def stored_extras(prompt: Mapping[str, Any]) -> Extras:
    """Read the extras of a stored prompt. A plugin's own field of that name counts as none."""
    data = prompt.get("extras")
    if not isinstance(data, dict) or data.keys() - {field.name for field in fields(Extras)}:
        return NO_EXTRAS
    examples = tuple(Example(**example) for example in data.get("examples", ()))
    return replace(Extras(**data), examples=examples)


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
