"""A case's play, as scorers see it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic

from puzzlebench.api.game import Answer, Level, State
from puzzlebench.api.provider import Reply


@dataclass(frozen=True)
class Call:
    """One answered request."""

    reply: Reply
    seconds: float
    batched: bool = False  # it went through a batch API, so it has no latency and `seconds` is 0


@dataclass(frozen=True)
class Try:
    """An answer that was only tried on the game's simulator."""

    attempt: int  # which of the turn's calls gave it, from 1
    answer: Answer


@dataclass(frozen=True, kw_only=True)
class Turn(Generic[State]):
    number: int  # from 1
    before: State
    answer: Answer | None  # None: nothing could be read, and the level ended there
    after: State
    fallback: bool = False
    calls: Sequence[Call] = ()  # an anchor makes none
    reader: str | None = None  # the version of the rules that read its replies
    tries: Sequence[Try] | None = None  # None if the prompt allows none


@dataclass(frozen=True, kw_only=True)
class Episode(Generic[State]):
    tier: str
    level: Level
    options: Any
    start: State
    turns: Sequence[Turn[State]]
    outcome: str

    @property
    def end(self) -> State:
        return self.turns[-1].after if self.turns else self.start
