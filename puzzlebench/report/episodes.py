"""Gathers what the replay page needs of one episode: its steps, its turns and its calls."""

import base64
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, bindparam, select

from puzzlebench.api import (
    Episode,
    Extras,
    Frame,
    Game,
    Picture,
    Reply,
    Simulates,
    WritesEpisodes,
)
from puzzlebench.play.conversation import example_starts, image_of
from puzzlebench.play.loop import Reading
from puzzlebench.play.replay import replay, stored_extras
from puzzlebench.play.scripted import PERSON
from puzzlebench.results import StoredEpisode
from puzzlebench.store.schema import CALLS, EPISODES, LevelRecord, RowRecord, table
from puzzlebench.study.canonical import png_size
from puzzlebench.study.identity import SO_FAR, with_whole_messages

# A long transcript goes in parts of about this many characters, each loaded when its turn is shown.
PART_SIZE = 250_000

_SHOWN_FIELDS = (
    *("attempt", "seconds", "failure", "stop_reason", "output_tokens"),
    *("refusal", "served_model", "batch_key", "text", "thinking"),
)
_CALLS_OF_EPISODE = (
    select(*CALLS.c[(*_SHOWN_FIELDS, "turn", "started", "previous", "messages")])
    .where(CALLS.c.episode_key == bindparam("key"))
    .order_by(CALLS.c.turn, CALLS.c.attempt, CALLS.c.started)
)
_TURNS_OF_EPISODE = select(*EPISODES.c["turns", "level_key"]).where(
    EPISODES.c.key == bindparam("key")
)
_TURNED = "The board is turned or mirrored, as it was for the model."

Data = dict[str, Any]
Turns = list[Data]
CallsByTurn = dict[int, list[Data]]
# Writes the calls of the turns up to the given one to a file of their own, and returns its name.
WritePart = Callable[[int, CallsByTurn], str]


class EpisodeReader:
    def __init__(self, connection: Connection, games: Mapping[str, Game[Any]]) -> None:
        self._connection = connection
        self._games = games
        self._records: dict[tuple[type, str], Any] = {}

    def data(self, stored: StoredEpisode, write_part: WritePart) -> Data:
        which = {"key": stored.key}
        turns, level_key = self._connection.execute(_TURNS_OF_EPISODE, which).one()
        level = self._record(LevelRecord, level_key, title=stored.level.title)
        row = self._record(RowRecord, stored.row.key)
        played = Replay(self._games.get(stored.row.game), level, row, turns)
        found = [call._asdict() for call in self._connection.execute(_CALLS_OF_EPISODE, which)]
        parts, calls = _in_parts(_transcript(found, played), write_part)
        data = played.data(stored.metrics)
        last_frame, last_called = data["frames"][-1], max([0, *parts, *calls])
        if last_called > max(last_frame["turn"], 1):
            caption = f"Turn {last_called} was never played"
            data["frames"] += [last_frame | {"turn": last_called, "caption": caption, "mark": None}]
        return data | {"parts": parts, "calls": calls, "problem": stored.problem}

    def _record(self, kind: type[LevelRecord | RowRecord], key: str, **changes: Any) -> Any:
        if (kind, key) not in self._records:
            query = select(table(kind)).where(table(kind).c.key == key)
            stored = self._connection.execute(query).mappings().one()
            self._records[kind, key] = kind(**{**stored, **changes})
        return self._records[kind, key]


class Replay:
    """Stored turns, played again for their steps: the game's own, or else one of text a turn."""

    def __init__(
        self, game: Game[Any] | None, level: LevelRecord, row: RowRecord, turns: Turns
    ) -> None:
        self.turns, self.extras = turns, stored_extras(row.prompt)
        self._played: tuple[Game[Any], Episode[Any]] | None = None
        self._steps: Data = {
            "frames": [{"turn": n + 1} for n in range(len(turns) or 1)],
            "looks": [],
        }
        if game is None:
            reason = "the game is not installed"
        elif game.version != row.game_version:
            versions = f"version {row.game_version} of the game, and {game.version} is installed"
            reason = f"it was played with {versions}"
        else:
            try:
                episode = replay(game, level, row, turns)
                self._steps |= _steps(game, episode, self.extras, row.kind == PERSON)
                self._played = game, episode
                return
            except Exception as error:  # a plugin's bug must not cost anyone their report
                reason = f"the game could not draw it ({type(error).__name__}: {error})"
        self._steps["note"] = f"Shown as text: {reason}."

    def data(self, metrics: Mapping[str, Any]) -> Data:
        """Return the episode as panel.js takes it, with no calls."""
        turns = [
            {
                "answer": _answer_text(turn["answer"]),
                "fallback": turn["fallback"],
                "metrics": _known({**turn["metrics"], "reader": turn.get("reader")}),
            }
            for turn in self.turns
        ]
        return self._steps | {"turns": turns, "metrics": _known(metrics), "parts": {}, "calls": {}}

    def tries(self, calls: Sequence[Data]) -> set[tuple[int, int]]:
        """Find the turn and attempt of each answer that was only tried.

        A turn that was never played has no stored tries. Each of its calls says how the one before
        was read, which leaves only the last to be read now.
        """
        found = {
            (number, one["attempt"])
            for number, turn in enumerate(self.turns, 1)
            for one in turn.get("tries", ())
        }
        unplayed = [call for call in calls if call["turn"] > len(self.turns)]
        found |= {(call["turn"], call["attempt"] - 1) for call in unplayed if _tried_before(call)}
        if self._played and self.extras.tries and unplayed and not unplayed[-1]["failure"]:
            (game, episode), last = self._played, unplayed[-1]
            left = self.extras.tries - sum(turn == last["turn"] for turn, _ in found)
            reply = Reply(text=last["text"])
            if Reading.of(game, episode.end, reply, thinking=False, tries_left=left).is_try:
                found.add((last["turn"], last["attempt"]))
        return found

    def images(self, call: Data, count: int) -> list[bytes]:
        """Draw again the pictures that a call added: any examples', and then its position's."""
        if self._played is None or call["failure"]:
            return []
        game, episode = self._played
        state = [episode.start, *(turn.after for turn in episode.turns)][: call["turn"]][-1]
        try:
            if _tried_before(call) and isinstance(game, Simulates):
                state = game.simulate(state, call["previous"]["answer"])
            examples = example_starts(game, self.extras, episode.level, episode.options)
            earlier = [start for _, start in examples] if count > 1 else []
            return [image_of(game, each) for each in (*earlier, state)]
        except Exception:  # the message then says only that it had a picture
            return []


def _tried_before(call: Data) -> bool:
    return bool(call["previous"] and call["previous"].get("is_try"))


def _transcript(calls: Sequence[Data], played: Replay) -> Iterator[tuple[int, Data]]:
    """Yield each call with its turn.

    A call that continues a conversation holds only its new messages, and the place of the call
    that it continues, so that a transcript does not grow with the square of its turns.
    """
    tries = played.tries(calls)
    places: dict[int, tuple[int, int]] = {}  # by the identity of a call's last message
    pairs = zip(calls, with_whole_messages(calls), strict=True)
    for turn, own in groupby(pairs, lambda pair: pair[0]["turn"]):
        for index, (call, whole) in enumerate(own):
            sent, shown = whole["messages"], dict(_known({f: call[f] for f in _SHOWN_FIELDS}))
            new = [message for message in call["messages"] if message != SO_FAR]
            if earlier := sent[: len(sent) - len(new)]:
                shown["continues"] = places.get(id(earlier[-2])) if earlier[1:] else None
            if new:
                places[id(new[-1])] = turn, index
            shown["sent"] = len(sent), sum(len(message["text"]) for message in sent)
            shown["messages"] = _with_images(new, call, played)
            shown["is_try"] = (turn, call["attempt"]) in tries and not call["failure"]
            shown["after_try"] = (turn, call["attempt"] - 1) in tries
            yield turn, shown


def _with_images(messages: list[Data], call: Data, played: Replay) -> list[Data]:
    """Add the pictures to the messages that had them.

    Only a picture's size is stored, so a drawing of another size is not what was sent.
    """
    sizes = [tuple(size or ()) for message in messages for size in message.get("images", ())]
    drawn = played.images(call, len(sizes)) if sizes else []
    if not drawn or [*map(png_size, drawn)] != sizes:
        return messages
    encoded = (base64.b64encode(png).decode() for png in drawn)
    return [one | {"pngs": [next(encoded) for _ in one.get("images", ())]} for one in messages]


def _in_parts(
    calls: Iterator[tuple[int, Data]], write_part: WritePart
) -> tuple[dict[int, str], CallsByTurn]:
    """Return the file of each turn that went into a part, and the calls of the rest."""
    parts: dict[int, str] = {}
    pending: CallsByTurn = {}
    size = 0
    for turn, own in groupby(calls, lambda pair: pair[0]):
        pending[turn] = [call for _, call in own]
        size += sum(map(_size, pending[turn]))
        if size > PART_SIZE:
            parts |= dict.fromkeys(pending, write_part(turn, pending))
            pending, size = {}, 0
    return parts, pending


def _size(call: Data) -> int:
    texts = (text for one in call["messages"] for text in (one["text"], *one.get("pngs", ())))
    return sum(map(len, texts)) + len(call["text"]) + len(call["thinking"])


def _answer_text(answer: Any) -> str:
    if answer is None:
        return "none"
    return answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)


def _known(values: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """JSON has no infinity, so a number that is not finite is given as text."""
    return [
        (name, str(value) if isinstance(value, float) and not math.isfinite(value) else value)
        for name, value in values.items()
        if value is not None
    ]


def _steps(game: Game[Any], episode: Episode[Any], extras: Extras, by_hand: bool) -> Data:
    """Return the game's `frames`, the `looks` that they share, and any file that it writes."""
    frames: list[Data] = []
    looks: list[Picture] = []
    for turn, frame in _frames(game, episode, "Gave up" if by_hand else "No answer could be read"):
        is_finite = frame.value is not None and math.isfinite(frame.value)
        value = float(frame.value or 0) if is_finite else None
        frames.append({"turn": turn, "caption": frame.caption, "value": value, "mark": frame.mark})
        if picture := frame.picture:
            if not looks or _look(picture) != _look(looks[-1]):
                looks.append(picture)
            frames[-1] |= {"rows": [*map("".join, picture.rows)], "look": len(looks) - 1}
        else:
            frames[-1]["text"] = frame.text
    steps: Data = {}
    if frames:
        steps = {"frames": frames, "looks": [*map(look_data, looks)], "drawn": True}
        steps["value_label"] = game.frame_value
    if extras.turned is not None:
        steps["note"] = getattr(game, "turned_note", _TURNED)
    if isinstance(game, WritesEpisodes):
        steps["episode_text"] = asdict(game.episode_text(episode.end))
    return steps


def _frames(game: Game[Any], episode: Episode[Any], no_answer: str) -> Iterator[tuple[int, Frame]]:
    """Yield each frame with its turn. A turn that has none repeats the last picture."""
    shown = list(game.frames(episode.start, episode.start))
    yield from ((0, frame) for frame in shown)
    for turn in episode.turns:
        caption = no_answer if turn.answer is None else ""
        unchanged = [replace(frame, caption=caption, mark=None) for frame in shown[-1:]]
        shown = unchanged if caption else list(game.frames(turn.before, turn.after)) or unchanged
        yield from ((turn.number, frame) for frame in shown)


def _look(picture: Picture) -> tuple[object, ...]:
    return picture.tiles, picture.row_labels, picture.column_labels, picture.ground


def look_data(picture: Picture) -> Mapping[str, Any]:
    """Return all of a picture but its rows, as `drawPicture` in picture.js takes it."""
    return {
        "ground": ["".join(row) for row in picture.ground],
        "tiles": {str(character): vars(tile) for character, tile in picture.tiles.items()},
        "row_labels": [{"text": str(label.text), "met": label.met} for label in picture.row_labels],
        "column_labels": [
            {"text": str(label.text), "met": label.met} for label in picture.column_labels
        ],
    }
