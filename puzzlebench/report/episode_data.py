"""What the replay page needs of one episode: its steps, its turns and its calls."""

import json
from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, bindparam, select

from puzzlebench.api import Game
from puzzlebench.report.frames import steps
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
_TURNS_OF_EPISODE = select(EPISODES.c.turns).where(EPISODES.c.key == bindparam("key"))

CallsByTurn = dict[int, list[dict[str, Any]]]
# Writes the calls of the turns up to the given one to a file of their own, and returns its name.
WritePart = Callable[[int, CallsByTurn], str]


class EpisodeReader:
    def __init__(self, connection: Connection, games: Mapping[str, Game[Any]]) -> None:
        self._connection = connection
        self._games = games
        self._records: dict[tuple[type, str], Any] = {}

    def data(self, episode: StoredEpisode, write_part: WritePart) -> dict[str, Any]:
        played = self._connection.execute(_TURNS_OF_EPISODE, {"key": episode.key}).scalar_one()
        level = self._record(LevelRecord, episode.level.key, title=episode.level.title)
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
