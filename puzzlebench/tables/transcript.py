"""Writes a case's messages, replies and boards as lines of text."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import Any

from puzzlebench.api import Episode, Game, Label, Turn
from puzzlebench.curate.recorded import Recorded
from puzzlebench.play.scripted import PERSON
from puzzlebench.results.records import credited, grouped
from puzzlebench.study.identity import SO_FAR
from puzzlebench.study.text import counted, escape_controls, plain


def message_lines(messages: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """Write messages that are in the form in which they are stored."""
    for message in messages:
        images = len(message.get("images") or ())
        attached = f", with {counted(images, 'image')}" if images else ""
        yield from _section(f"{message['role']}{attached}", message["text"])


def transcript_lines(recorded: Recorded, game: Game[Any] | None) -> Iterator[str]:
    """Write every call of an episode, with the board after each turn unless `game` is None."""
    episode: Episode[Any] | None = None
    try:
        episode = recorded.replayed(game) if game else None
    except Exception as problem:  # such as rules that changed with no new version
        yield plain(f"No board can be drawn: its answers cannot be replayed ({problem!r}).")
    played = {turn.number: turn for turn in episode.turns} if episode else {}
    if game and episode:
        yield from _board("board at the start", game, episode.start)
    calls = grouped(recorded.calls, lambda call: call.turn)
    stored = dict(enumerate(recorded.episode.turns, 1))
    shown: list[Mapping[str, Any]] = []
    for number in sorted({*calls, *stored}):
        yield f"=== turn {number} ==="
        for call in calls.get(number, ()):
            yield from _call(call, shown)
            shown = call.messages
        if number in stored:
            yield from _answer(stored[number], by_hand=recorded.row.kind == PERSON)
        if game and (turn := played.get(number)):
            yield from _board_after(game, turn)
    outcome, _ = credited(recorded.episode.outcome, recorded.episode.metrics, columns=())
    status = outcome or recorded.episode.status
    yield plain(": ".join(filter(None, ["outcome", status, recorded.episode.problem])))


def _call(call: Any, shown: list[Mapping[str, Any]]) -> Iterator[str]:
    """Write a call, leaving out the messages that the call before began with too."""
    same = 0
    while same < min(len(shown), len(call.messages) - 1) and shown[same] == call.messages[same]:
        same += 1
    if call.messages[:1] == [SO_FAR]:
        same = 1
        yield "--- the conversation so far ---"
    elif same:
        yield f"--- the first {'message' if same == 1 else f'{same} messages'} as before ---"
    yield from message_lines(call.messages[same:])
    if call.thinking:
        yield from _section("thinking", call.thinking)
    if call.failure is None or call.text:
        cut = "" if call.stop_reason in (None, "done") else f", stopped by: {call.stop_reason}"
        yield from _section(f"reply{cut}", call.text)
    if call.failure is not None:
        yield from _section("failed", call.failure)


def _answer(turn: Mapping[str, Any], *, by_hand: bool) -> Iterator[str]:
    for one in turn.get("tries", ()):
        yield from _section("tried", _as_text(one["answer"]))
    answer = turn["answer"]
    if answer is None:
        yield "--- gave up ---" if by_hand else "--- no answer could be read ---"
        return
    heading = "no answer could be read, so the game played" if turn["fallback"] else "answer"
    yield from _section(heading, _as_text(answer))


def _as_text(answer: object) -> str:
    return answer if isinstance(answer, str) else json.dumps(answer)


def _board_after(game: Game[Any], turn: Turn[Any]) -> Iterator[str]:
    if turn.answer is not None:
        progress = game.progress(turn.after)
        yield from _board(f"board: {progress}" if progress else "board", game, turn.after)


def _board(heading: str, game: Game[Any], state: Any) -> Iterator[str]:
    if picture := game.picture(state):
        rows = zip_longest(picture.rows, picture.row_labels, fillvalue=None)
        lines = [f"{row or ''}  {_label(label)}".rstrip() for row, label in rows]
        if picture.column_labels:
            lines.append(f"columns: {' | '.join(map(_label, picture.column_labels))}")
        yield from _section(heading, "\n".join(lines))


def _label(label: Label | None) -> str:
    if label is None:
        return ""
    return " ".join(label.text.split()) + (" (not met)" if label.met is False else "")


def _section(heading: str, text: str) -> Iterator[str]:
    yield plain(f"--- {heading} ---")
    yield escape_controls(text)
