"""Holds the store's records as frozen values, labels the rows, and finds a row by its name.

The records leave out the long fields. `store.schema` has the rest.
"""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from puzzlebench.api import Column, Metrics, UserError
from puzzlebench.play.scripted import ANCHOR, PERSON
from puzzlebench.study.text import natural

SHORT_KEY = 8
WON_BY_FALLBACK = "won_by_fallback"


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
    step: int | None = None  # of training, at which the model is a checkpoint of its series
    series: str | None = None
    salt: str = field(default="", repr=False)  # a secret that stands for its private set, if any
    # Its notes, its changed rules, and what tells it from rows of the same model and condition.
    details: Sequence[str] = ()
    served: Sequence[Served] = ()
    refusals: Mapping[str, int] = field(default_factory=dict)  # calls, by the vendor's category
    replies: int = 0  # the calls that were answered
    cut_off: int = 0  # those of them that the token cap ended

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
    def precedence(self) -> int:
        """0 for a model, 1 for a mock, 2 for a person and 3 for an anchor.

        The first of these kinds that has played decides which levels count, and is the one ranked.
        """
        return {"mock": 1, PERSON: 2, ANCHOR: 3}.get(self.kind, 0)

    @property
    def short_key(self) -> str:
        return self.key[:SHORT_KEY]

    @property
    def shown_key(self) -> str:
        """A private row's whole key would give a guessed level's episode key, and its seeds."""
        return self.short_key if self.salt else self.key

    @property
    def name(self) -> str:
        """As in a case's id: "qwen/standard"."""
        return f"{self.model}/{self.condition}"

    @property
    def label(self) -> str:
        """Unique within its game: "qwen/standard (thinking low, weights 5f0e1c2a)"."""
        return f"{self.name} ({', '.join(self.details)})" if self.details else self.name

    @cached_property
    def name_order(self) -> tuple[object, ...]:
        """Sorts rows by their names, with numbers in order of size."""
        return natural(self.model), self.model, natural(self.condition), self.created, self.key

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

    @property
    def is_unanswered(self) -> bool:
        return _is_unanswered(self.metrics)


def _is_unanswered(metrics: Metrics) -> bool:
    """Return whether the model was asked, and none of its replies could be read."""
    return bool(metrics.get("calls")) and metrics.get("unreadable_calls") == metrics["calls"]


def credited(
    outcome: str | None, metrics: Metrics, columns: Sequence[Column]
) -> tuple[str | None, Metrics]:
    """Return a stored outcome and metrics as they count for the model.

    A level that the game's fallback moves won, with no reply read, is not the model's win. Nor are
    the other merits of that play, such as a shortest solution.
    """
    if not (metrics.get("solved") and _is_unanswered(metrics)):
        return outcome, metrics
    corrected = {**metrics, "solved": False}
    for column in columns:
        name = column.metric or column.name
        if column.better and not (column.per or column.unit) and name in metrics:
            if not isinstance(metrics[name], bool):
                corrected[name] = None
            elif column.better == "higher":
                corrected[name] = False
    return WON_BY_FALLBACK, corrected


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


Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return the items under each key, both in order of first appearance."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def labelled(rows: Iterable[Row]) -> Iterator[Row]:
    """Give the rows their `details`. Pass them all, so that a label is the same in every view."""
    oldest_first = sorted(rows, key=lambda row: (row.created, row.key))
    for namesakes in grouped(oldest_first, lambda row: (row.game, row.name)).values():
        details = [_details(row, namesakes) for row in namesakes]
        for row, own in zip(namesakes, details, strict=True):
            tiebreak = [f"row {row.short_key}"] if details.count(own) > 1 else []
            yield replace(row, details=(*own, *tiebreak))


def _details(row: Row, namesakes: Sequence[Row]) -> list[str]:
    details = [*row.notes, *(_setting(name, value) for name, value in sorted(row.rules.items()))]
    for describe in (_origin, _settings):
        described = [describe(other) for other in namesakes]
        details += [
            _setting(name, describe(row).get(name, "unset"))
            for name in sorted({name for fields in described for name in fields})
            if any(fields.get(name) != described[0].get(name) for fields in described)
        ]
    return details + _wording(row, namesakes)


def _origin(row: Row) -> Mapping[str, Any]:
    return {
        "provider": row.provider,
        "id": row.model_id,
        "weights": (row.weights or "unknown").rpartition(":")[2][:SHORT_KEY],
        "game version": row.game_version,
        "prompt": row.prompt.get("name"),
    }


def _settings(row: Row) -> Mapping[str, Any]:
    return {**row.options, **row.settings}


def _wording(row: Row, namesakes: Sequence[Row]) -> list[str]:
    """Number the wordings of one prompt, from the oldest."""
    prompts = [other.prompt for other in namesakes]
    same_name = [prompt for prompt in prompts if prompt.get("name") == row.prompt.get("name")]
    wordings = list(dict.fromkeys(map(_json, same_name)))
    return [f"wording {wordings.index(_json(row.prompt)) + 1}"] if len(wordings) > 1 else []


def _setting(name: str, value: Any) -> str:
    text = value if isinstance(value, str) else _json(value)
    return f"{name}={text if len(text) <= 40 else text[:39] + '…'}"


def _json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


SHORTEST_PREFIX = 4
_MOST_CHOICES = 30


def matching(name: str, rows: Iterable[Row]) -> list[Row]:
    """Find the rows with this model, `model/condition` or label; or else this start of a key."""
    rows = list(rows)
    named = [row for row in rows if name in (row.model, row.name, row.label)]
    if named or len(name) < SHORTEST_PREFIX:
        return named
    return [row for row in rows if row.key.startswith(name.lower())]


def find_rows(name: str, rows: Sequence[Row], *, every: bool) -> list[Row]:
    """Find the name's row in each game. It may fit several rows of one game only if `every`."""
    found = matching(name, rows)
    if not found:
        raise UserError(f'no row is named "{name}"; choose from: {names_of(rows)}')
    for game, same_game in grouped(found, lambda row: row.game).items():
        if len(same_game) > 1 and not every:
            raise UserError(
                f'"{name}" fits {len(same_game)} rows of {game}. Give --all, or name one '
                f"{ways_to_name(same_game)}."
            )
    return found


def names_of(rows: Iterable[Row]) -> str:
    names = sorted({row.name for row in rows}, key=natural)
    return ", ".join([*names[:_MOST_CHOICES], *["..."] * (len(names) > _MOST_CHOICES)]) or "none"


def ways_to_name(rows: Sequence[Row]) -> str:
    """Complete "Name one ...", for rows that one name fits."""
    by_name = "by model/condition or " if len({row.name for row in rows}) > 1 else ""
    return f"{by_name}by its key: " + "; ".join(f"{row.short_key} is {row.label}" for row in rows)
