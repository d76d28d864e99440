"""Reads one stored episode back, with its row, level and calls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from puzzlebench.api import Call, Episode, Game, Prompt
from puzzlebench.play.loop import Question
from puzzlebench.play.replay import replay
from puzzlebench.store.episodes import as_call
from puzzlebench.store.schema import CALLS, EPISODES, LEVELS, ROWS
from puzzlebench.study.plugins import Registry

_OWN: sa.BindParameter[str] = sa.bindparam("key")
_EPISODE = sa.select(EPISODES).where(EPISODES.c.key == _OWN)
_ROW = sa.select(ROWS).where(ROWS.c.key == _OWN)
_LEVEL = sa.select(LEVELS).where(LEVELS.c.key == _OWN)
_CALLS = (
    sa.select(CALLS)
    .where(CALLS.c.episode_key == _OWN)
    .order_by(*CALLS.c["turn", "attempt", "started"])
)


@dataclass(frozen=True)
class Recorded:
    """A stored episode with its row, level and calls. `store.schema` describes their columns."""

    episode: Any
    row: Any
    level: Any
    calls: Sequence[Any]  # in order, failed ones too

    @classmethod
    def read(cls, connection: sa.Connection, key: str) -> "Recorded":
        episode = connection.execute(_EPISODE, {"key": key}).one()
        return cls(
            episode,
            connection.execute(_ROW, {"key": episode.row_key}).one(),
            connection.execute(_LEVEL, {"key": episode.level_key}).one(),
            connection.execute(_CALLS, {"key": key}).all(),
        )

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
            calls.setdefault(record.turn, []).append(as_call(record._asdict()))
        turns = self.episode.turns
        return replay(
            game, self.level, self.row, turns, calls, prompt=prompt, on_question=on_question
        )


def why_not_replayable(row: Any, registry: Registry) -> str | None:
    if row.game not in registry.games:
        return f"{row.game} is not installed"
    if row.game_version != registry.games[row.game].version:
        return f"played under version {row.game_version} of {row.game}"
    return None
