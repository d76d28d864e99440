"""Reads stored episodes back, each with its row, level and calls."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from puzzlebench.api import Call, Episode, Game, Prompt
from puzzlebench.play.loop import Question
from puzzlebench.play.replay import replay
from puzzlebench.results.records import grouped
from puzzlebench.store.episodes import as_call
from puzzlebench.store.schema import CALLS, EPISODES, LEVELS, ROWS
from puzzlebench.study.plugins import Registry

_KEYS: sa.BindParameter[Any] = sa.bindparam("keys", expanding=True)
_CALLS = (
    sa.select(CALLS)
    .where(CALLS.c.episode_key.in_(_KEYS))
    .order_by(*CALLS.c["episode_key", "turn", "attempt", "started"])
)
_EPISODES_AT_ONCE = 50  # few, since one call's thinking can be a megabyte


@dataclass(frozen=True)
class Recorded:
    """A stored episode with its row, level and calls. `store.schema` describes their columns."""

    episode: Any
    row: Any
    level: Any
    calls: Sequence[Any]  # in order, failed ones too

    @classmethod
    def read(cls, connection: sa.Connection, key: str) -> "Recorded":
        return next(read_episodes(connection, [key]))

    @property
    def name(self) -> str:
        """The case's name, as pytest shows it."""
        repeat = f"/repeat-{self.episode.repeat}" if self.episode.repeat > 1 else ""
        return f"{self.level.name}[{self.row.model}/{self.row.condition}{repeat}]"

    @property
    def answered(self) -> list[Any]:
        return [call for call in self.calls if call.failure is None]

    def replayed(
        self,
        game: Game[Any],
        prompt: Prompt | None = None,
        on_question: Callable[[Question], object] = lambda _: None,
    ) -> Episode[Any]:
        calls: dict[int, list[Call]] = {}
        for record in self.answered:
            calls.setdefault(record.turn, []).append(as_call(record._mapping))
        turns = self.episode.turns
        return replay(
            game, self.level, self.row, turns, calls, prompt=prompt, on_question=on_question
        )


def read_episodes(connection: sa.Connection, keys: Sequence[str]) -> Iterator[Recorded]:
    """Yield these episodes in order, with at most four queries for each few of them."""
    rows: dict[str, Any] = {}

    def by_key(table: sa.Table, wanted: Iterable[str]) -> dict[str, Any]:
        found = connection.execute(sa.select(table).where(table.c.key.in_(set(wanted))))
        return {record.key: record for record in found}

    for start in range(0, len(keys), _EPISODES_AT_ONCE):
        some = keys[start : start + _EPISODES_AT_ONCE]
        episodes = by_key(EPISODES, some)
        if new := {one.row_key for one in episodes.values()} - rows.keys():
            rows |= by_key(ROWS, new)
        levels = by_key(LEVELS, (one.level_key for one in episodes.values()))
        calls = grouped(connection.execute(_CALLS, {"keys": some}), attrgetter("episode_key"))
        for episode in (episodes[key] for key in some):
            own = calls.get(episode.key, [])
            yield Recorded(episode, rows[episode.row_key], levels[episode.level_key], own)


def why_not_replayable(row: Any, registry: Registry) -> str | None:
    if row.game not in registry.games:
        return f"{row.game} is not installed"
    if row.game_version != registry.games[row.game].version:
        return f"played under version {row.game_version} of {row.game}"
    return None
