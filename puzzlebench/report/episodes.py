"""What the replay page needs of one episode: its steps, its turns and its calls."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, bindparam, select

from puzzlebench.api import Episode, EpisodeText, Frame, Game, Picture, WritesEpisodes
from puzzlebench.play.replay import replay
from puzzlebench.results import StoredEpisode
from puzzlebench.store.schema import CALLS, EPISODES, LevelRecord, RowRecord, table

# A long transcript goes in parts of about this many characters, each loaded when its turn is shown.
PART_SIZE = 250_000

_CALL_FIELDS = (
    *("turn", "attempt", "seconds", "failure", "stop_reason", "output_tokens"),
    *("refusal", "served_model", "batch_key", "messages", "text", "thinking"),
)
_CALLS_OF_EPISODE = (
    select(*CALLS.c[_CALL_FIELDS])
    .where(CALLS.c.episode_key == bindparam("key"))
    .order_by(CALLS.c.turn, CALLS.c.attempt, CALLS.c.started)
)
_TURNS_OF_EPISODE = select(EPISODES.c.turns, EPISODES.c.level_key).where(
    EPISODES.c.key == bindparam("key")
)

CallsByTurn = dict[int, list[dict[str, Any]]]
# Writes the calls of the turns up to the given one to a file of their own, and returns its name.
WritePart = Callable[[int, CallsByTurn], str]


class EpisodeReader:
    def __init__(self, connection: Connection, games: Mapping[str, Game[Any]]) -> None:
        self._connection = connection
        self._games = games
        self._records: dict[tuple[type, str], Any] = {}

    def data(self, episode: StoredEpisode, write_part: WritePart) -> dict[str, Any]:
        played, level_key = self._connection.execute(_TURNS_OF_EPISODE, {"key": episode.key}).one()
        level = self._record(LevelRecord, level_key, title=episode.level.title)
        row = self._record(RowRecord, episode.row.key)
        parts, calls = self._transcript(episode, write_part)
        shown = steps(self._games.get(episode.row.game), level, row, played)
        last_frame, last_called = shown["frames"][-1], max([0, *parts, *calls])
        if last_called > max(last_frame["turn"], 1):
            caption = f"Turn {last_called} was never played"
            shown["frames"] += [
                last_frame | {"turn": last_called, "caption": caption, "mark": None}
            ]
        return {
            **shown,
            "turns": [turn_data(turn) for turn in played],
            "parts": parts,
            "calls": calls,
            "metrics": _known(episode.metrics),
            "problem": episode.problem,
        }

    def _transcript(
        self, episode: StoredEpisode, write_part: WritePart
    ) -> tuple[dict[int, str], CallsByTurn]:
        """Returns the file of each turn that went into a part, and the calls of the rest."""
        parts: dict[int, str] = {}
        pending: CallsByTurn = {}
        size = 0
        found = self._connection.execute(_CALLS_OF_EPISODE, {"key": episode.key}).mappings()
        for turn, calls in groupby(found, key=lambda call: call["turn"]):
            pending[turn] = [dict(_known(call)) for call in calls]
            size += sum(map(_size, pending[turn]))
            if size > PART_SIZE:
                parts |= dict.fromkeys(pending, write_part(turn, pending))
                pending, size = {}, 0
        return parts, pending

    def _record(self, kind: type[LevelRecord | RowRecord], key: str, **changes: Any) -> Any:
        if (kind, key) not in self._records:
            query = select(table(kind)).where(table(kind).c.key == key)
            stored = self._connection.execute(query).mappings().one()
            self._records[kind, key] = kind(**{**stored, **changes})
        return self._records[kind, key]


def turn_data(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "answer": _answer_text(stored["answer"]),
        "fallback": stored["fallback"],
        "tries": [one["attempt"] for one in stored.get("tries", ())],
        "metrics": _known({**stored["metrics"], "reader": stored.get("reader")}),
    }


def _answer_text(answer: Any) -> str:
    if answer is None:
        return "none"
    return answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)


def _known(values: Mapping[Any, Any]) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in values.items() if value is not None]


def _size(call: Mapping[str, Any]) -> int:
    prompt = sum(len(str(part)) for message in call["messages"] for part in message.values())
    return prompt + len(call["text"]) + len(call["thinking"])


Turns = list[dict[str, Any]]


def steps(
    game: Game[Any] | None, level: LevelRecord, row: RowRecord, turns: Turns
) -> dict[str, Any]:
    """Returns `frames`, the `looks` that they share, a `note` if the pictures are missing, and
    the game's `episode_text` if it writes one."""
    if game is None:
        return _as_text(turns, "the game is not installed")
    if game.version != row.game_version:
        versions = f"version {row.game_version} of the game, and {game.version} is installed"
        return _as_text(turns, f"it was played with {versions}")
    try:
        episode = replay(game, level, row, turns)
        return (_as_pictures(game, episode) or _as_text(turns)) | _episode_text(game, episode)
    except Exception as error:  # a plugin's bug must not cost anyone their report
        return _as_text(turns, f"the game could not draw it ({type(error).__name__}: {error})")


def _episode_text(game: Game[Any], episode: Episode[Any]) -> dict[str, Any]:
    written = None
    with suppress(TypeError):  # an older game may use this name for something else
        written = game.episode_text(episode.end) if isinstance(game, WritesEpisodes) else None
    return {"episode_text": asdict(written)} if isinstance(written, EpisodeText) else {}


def _as_text(turns: Turns, reason: str = "") -> dict[str, Any]:
    return {
        "frames": [{"turn": number} for number in range(1, max(len(turns), 1) + 1)],
        "looks": [],
        "note": reason and f"Shown as text: {reason}.",
    }


def _as_pictures(game: Game[Any], episode: Episode[Any]) -> dict[str, Any] | None:
    frames: list[dict[str, Any]] = []
    looks: list[Picture] = []
    for turn, frame in _frames(game, episode):
        if not looks or _look(frame.picture) != _look(looks[-1]):
            looks.append(frame.picture)
        frames.append(
            {
                "turn": turn,
                "rows": ["".join(row) for row in frame.picture.rows],
                "look": len(looks) - 1,
                "caption": frame.caption,
                "value": None if frame.value is None else float(frame.value),
                "mark": frame.mark,
            }
        )
    if not frames:
        return None
    return {
        "frames": frames,
        "looks": list(map(look_data, looks)),
        "value_label": game.frame_value,
    }


def _frames(game: Game[Any], episode: Episode[Any]) -> Iterator[tuple[int, Frame]]:
    """Each frame with its turn. A turn that the game does not draw repeats the last picture."""
    changes = [(0, episode.start, episode.start)]
    changes += [(turn.number, turn.before, turn.after) for turn in episode.turns]
    shown: Sequence[Frame] = []
    for number, before, after in changes:
        unchanged = [Frame(frame.picture, value=frame.value) for frame in shown[-1:]]
        shown = list(game.frames(before, after)) or unchanged
        yield from ((number, frame) for frame in shown)


def _look(picture: Picture) -> tuple[object, ...]:
    return picture.tiles, picture.row_labels, picture.column_labels, picture.ground


def look_data(picture: Picture) -> Mapping[str, Any]:
    """All of a picture but its rows, as `drawPicture` in picture.js takes it."""
    return {
        "ground": ["".join(row) for row in picture.ground],
        "tiles": {str(character): asdict(tile) for character, tile in picture.tiles.items()},
        "row_labels": [{"text": str(label.text), "met": label.met} for label in picture.row_labels],
        "column_labels": [
            {"text": str(label.text), "met": label.met} for label in picture.column_labels
        ],
    }
