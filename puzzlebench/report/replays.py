"""The data that the replay page loads on demand: a file a level, and a file an episode."""

import inspect
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, bindparam, select

from puzzlebench.api import Game
from puzzlebench.report import links
from puzzlebench.report.folder import Folder, digest, source_digest, stamp
from puzzlebench.report.frames import steps
from puzzlebench.results import Results, StoredEpisode, StoredLevel
from puzzlebench.results.formats import in_words
from puzzlebench.store.schema import CallRecord, EpisodeRecord, LevelRecord, RowRecord, table

# A long transcript goes in parts of about this many characters, each loaded when its turn is shown.
PART_SIZE = 250_000

_CALL_FIELDS = (
    *("turn", "attempt", "seconds", "failure", "stop_reason", "output_tokens"),
    *("messages", "text", "thinking"),
)
_calls, _episodes = table(CallRecord).c, table(EpisodeRecord).c
_CALLS = (
    select(*(_calls[name] for name in _CALL_FIELDS))
    .where(_calls.episode_key == bindparam("key"))
    .order_by(_calls.turn, _calls.attempt, _calls.started)
)
_TURNS = select(_episodes.turns).where(_episodes.key == bindparam("key"))


class Replays:
    def __init__(
        self, connection: Connection, games: Mapping[str, Game[Any]], folder: Folder
    ) -> None:
        self._connection = connection
        self._games = games
        self._drawings = {name: _drawing(game) for name, game in games.items()}
        self._folder = folder
        self._records: dict[tuple[type, str], Any] = {}

    def write(self, results: Results) -> None:
        """Level by level, so that a game can reuse what it worked out for one."""
        wins = {game.name: game.win for game in results.games}
        tiers = {(game.name, tier.name) for game in results.games for tier in game.tiers}
        by_level: dict[StoredLevel, list[dict[str, Any]]] = defaultdict(list)
        for episode in sorted(_replayable(results), key=lambda episode: episode.level.key):
            entry = _entry(episode, wins.get(episode.row.game))
            by_level[episode.level].append({**entry, "file": self._episode_file(episode)})
        for level, entries in by_level.items():
            game = entries[0]["game"]
            data = {"name": level.name, "title": level.title, "episodes": entries}
            crumbs = [
                (game, game in wins and links.game_page(game)),
                (level.tier, (game, level.tier) in tiers and links.tier_page(game, level.tier)),
            ]
            self._folder.write_data(f"level-{digest(level.key)}.js", {**data, "crumbs": crumbs})

    def _episode_file(self, episode: StoredEpisode) -> str:
        game = self._games.get(episode.row.game)
        drawing = self._drawings.get(episode.row.game)
        stem = f"episode-{stamp(episode.key, episode.status, episode.updated, drawing)}"
        name = f"{stem}.js"
        if not self._folder.reuse(name):
            self._folder.write_data(name, self._episode_data(episode, game, stem))
        return name

    def _episode_data(
        self, episode: StoredEpisode, game: Game[Any] | None, stem: str
    ) -> dict[str, Any]:
        played = self._connection.execute(_TURNS, {"key": episode.key}).scalar_one()
        level = self._record(LevelRecord, episode.level.key)
        row = self._record(RowRecord, episode.row.key)
        parts, calls = self._write_transcript(episode, stem)
        turns = [
            {
                "answer": _answer_text(turn["answer"]),
                "fallback": turn["fallback"],
                "metrics": _known(turn["metrics"]),
            }
            for turn in played
        ]
        return {
            **steps(game, level, row, played),
            "turns": turns,
            "parts": parts,
            "calls": calls,
            "metrics": _known(episode.metrics),
            "problem": episode.problem,
        }

    def _write_transcript(
        self, episode: StoredEpisode, stem: str
    ) -> tuple[dict[int, str], dict[int, Any]]:
        """Returns the file of each turn that went into a part, and the calls of the rest."""
        parts: dict[int, str] = {}
        pending: dict[int, Any] = {}
        size = 0
        found = self._connection.execute(_CALLS, {"key": episode.key}).mappings()
        for turn, calls in groupby(map(dict, found), key=lambda call: call["turn"]):
            pending[turn] = list(calls)
            size += sum(map(_size, pending[turn]))
            if size > PART_SIZE:
                name = f"{stem}-{turn}.js"
                self._folder.write_data(name, pending)
                parts |= dict.fromkeys(pending, name)
                pending, size = {}, 0
        return parts, pending

    def _record(self, kind: type[LevelRecord | RowRecord], key: str) -> Any:
        if (kind, key) not in self._records:
            query = select(table(kind)).where(table(kind).c.key == key)
            self._records[kind, key] = kind(**self._connection.execute(query).mappings().one())
        return self._records[kind, key]


def _drawing(game: Game[Any]) -> tuple[int, str]:
    """What a game's pictures depend on. A class in a `conftest.py` has no module to ask."""
    code = getattr(inspect.unwrap(game.play), "__code__", None)
    return game.version, source_digest(Path(code.co_filename)) if code else ""


def _replayable(results: Results) -> Iterator[StoredEpisode]:
    """Episodes in the order of their tables. Aborted ones come last."""
    for game in results.games:
        for tier in game.tiers:
            for entry in (*tier.entries, *tier.anchors):
                yield from entry.episodes
    yield from (episode for episode in results.unfinished if episode.status == "aborted")


def _entry(episode: StoredEpisode, win: str | None) -> dict[str, Any]:
    repeat = f", repeat {episode.repeat}" if episode.repeat > 1 else ""
    return {
        "id": digest(episode.key),
        "game": episode.row.game,
        "label": episode.row.label + repeat,
        "outcome": in_words(episode.outcome or episode.status),
        "won": episode.status == "done" and episode.outcome == win,
        "first": episode.repeat == 1 and not episode.row.is_anchor,
        "mock": episode.row.kind == "mock",
    }


def _answer_text(answer: Any) -> str:
    if answer is None:
        return "none"
    return answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)


def _known(metrics: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in metrics.items() if value is not None]


def _size(call: Mapping[str, Any]) -> int:
    prompt = sum(len(message["text"]) for message in call["messages"])
    return prompt + len(call["text"]) + len(call["thinking"])
