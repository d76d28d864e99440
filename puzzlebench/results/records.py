"""The store's records as frozen values, without their long fields. `store.schema` has the rest."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from puzzlebench.api import Metrics
from puzzlebench.play.scripted import ANCHOR, PERSON

SHORT_KEY = 8


@dataclass(frozen=True, kw_only=True)
class Served:
    """What a server said that it ran, over some of a row's calls."""

    model: str | None
    fingerprint: str | None
    calls: int
    first: float
    last: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Row:
    """One model under one condition in one game: a line of the leaderboard. It spans tiers."""

    key: str
    game: str
    game_version: int
    rules: Mapping[str, Any]  # with an alias in place of the name of a private set
    model: str
    condition: str
    kind: str  # paid, local, subscription, person, mock or anchor
    provider: str
    model_id: str
    weights: str | None
    settings: Mapping[str, Any]
    notes: Sequence[str]
    prompt: Mapping[str, str]
    options: Mapping[str, Any]
    created: float
    hidden: bool = False
    # Its notes, its changed rules, and what tells it from rows of the same model and condition.
    details: Sequence[str] = ()
    served: Sequence[Served] = ()
    refusals: Mapping[str, int] = field(default_factory=dict)  # calls, by the vendor's category

    @property
    def is_anchor(self) -> bool:
        return self.kind == ANCHOR

    @property
    def is_mock(self) -> bool:
        return self.kind == "mock"

    @property
    def is_person(self) -> bool:
        return self.kind == PERSON

    @property
    def is_real(self) -> bool:
        """A model or a person, and not a script."""
        return not (self.is_anchor or self.is_mock)

    @property
    def short_key(self) -> str:
        return self.key[:SHORT_KEY]

    @property
    def name(self) -> str:
        """As in a case's id: "qwen/standard"."""
        return f"{self.model}/{self.condition}"

    @property
    def label(self) -> str:
        """Unique within its game: "qwen/standard (thinking low, weights 5f0e1c2a)"."""
        return f"{self.name} ({', '.join(self.details)})" if self.details else self.name

    @cached_property
    def rules_key(self) -> str:
        """Equal for rows that played by the same rules."""
        return json.dumps([self.game, self.game_version, self.rules], sort_keys=True)


@dataclass(frozen=True, kw_only=True, slots=True)
class StoredLevel:
    """Tell levels apart by `key`: two sets can each have a `micro-000`."""

    key: str
    tier: str
    position: int
    name: str
    title: str


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class StoredEpisode:
    key: str
    row: Row
    level: StoredLevel
    repeat: int
    status: str  # running (or killed while it ran), aborted or done
    outcome: str | None
    problem: str | None
    metrics: Metrics
    updated: float
    vote: str | None = None  # its one answer, loaded only where a majority vote is taken

    @property
    def is_done(self) -> bool:
        return self.status == "done"


@dataclass(frozen=True, kw_only=True)
class Probe:
    model: str
    weights: str | None
    endpoint: str
    measured: float
    output_tokens_per_second: float | None
    prompt_tokens_per_second: float | None
    load_seconds: float | None
    gpu_share: float | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Run:
    key: str
    started: float
    max_cost: float | None
    planned: Sequence[Mapping[str, Any]] | None

    @property
    def short_key(self) -> str:
        return self.key[:SHORT_KEY]
