"""The tables of `puzzlebench.toml`, and the `games` and `tiers` limits that several take."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from puzzlebench.api import Game, Options
from puzzlebench.study.raw import leaves
from puzzlebench.study.validation import Place, suggestion

MAX_LEVELS = 100_000
_LEAST_PRICE = 0.001  # less than any model costs for a million tokens, and more than for one

Tables = dict[str, dict[str, Any]]


def _web_address(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://")
    return url.rstrip("/")


def _variable_name(name: str) -> str:
    if not (re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) or name in os.environ):
        raise ValueError("must be the name of an environment variable, not the key itself")
    return name


def _safe_override(raw: dict[str, Any]) -> dict[str, Any]:
    for (*_, key), value in leaves(raw):
        if re.search(r"authorization|api.?key|secret|password|access.?key", key, re.IGNORECASE):
            raise ValueError(f"{key} would be stored with the results; use api_key_env")
        if key == "n" and value != 1:
            raise ValueError("one call gives one reply; for more, use --bench-repeats")
    return raw


Tokens = Annotated[int, Field(gt=0, le=10**12)]
Url = Annotated[str, AfterValidator(_web_address)]


class ReportKeys(Options):
    """`[report]`: plain text for the top of the HTML report."""

    title: str | None = None
    introduction: str | None = None


class FileKeys(Options):
    set: str | None = Field(default=None, min_length=1)  # of every tier that is generated
    budget: NonNegativeFloat | None = None  # US dollars, for all runs in the database
    report: dict[str, Any] = Field(default_factory=dict)
    endpoints: Tables = Field(default_factory=dict)
    models: Tables = Field(default_factory=dict)
    conditions: Tables = Field(default_factory=dict)
    prompts: Tables = Field(default_factory=dict)
    tiers: Tables = Field(default_factory=dict)  # by game, and then by tier


class TierKeys(Options):
    levels: int | None = Field(default=None, ge=1, le=MAX_LEVELS)


class EndpointKeys(Options):
    url: Url
    gpus: list[NonNegativeInt] = Field(default_factory=list)
    slots: PositiveInt = 1


def _per_million(price: float) -> float:
    """Refuse a price in dollars a token, with which the spending cap would hold nothing back."""
    if 0 < price < _LEAST_PRICE:
        raise ValueError(
            f"a price is in US dollars a million tokens; if {price:g} is for one token, "
            f"write {price * 1e6:g}"
        )
    return price


class PriceKeys(Options):
    """US dollars a million tokens. The cache prices default to `input`."""

    input: Annotated[NonNegativeFloat, AfterValidator(_per_million)]
    output: Annotated[NonNegativeFloat, AfterValidator(_per_million)]
    cached: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class ScopeKeys(Options):
    games: list[str] | None = Field(default=None, min_length=1)
    tiers: list[str] | None = Field(default=None, min_length=1)


class ModelConditionKeys(ScopeKeys):
    """A table in a model's `conditions`, which limits that condition for that model alone."""

    name: str


class ModelKeys(ScopeKeys):
    provider: str
    id: str | None = None
    conditions: list[str] = Field(default=["standard"], min_length=1)
    base_url: Url | None = None
    api_key_env: Annotated[str, AfterValidator(_variable_name)] | None = None
    endpoints: list[str] | None = Field(default=None, min_length=1)
    price: dict[str, Any] | None = None
    local: bool | None = None
    concurrency: PositiveInt | None = None
    batch: bool = False
    timeout: float = Field(default=4 * 3600, gt=0, le=7 * 24 * 3600)
    retries: NonNegativeInt = 7
    output_limit: Tokens | None = None
    step: int | None = Field(default=None, ge=0, le=10**18)  # of training
    series: str | None = Field(default=None, min_length=1)  # the learning curve that it is on
    raw: Annotated[dict[str, Any], AfterValidator(_safe_override)] = Field(default_factory=dict)


class PromptKeys(Options):
    game: str
    extends: str | None = None
    system: str | None = None
    user: str | None = None
    retry: str | None = None
    system_file: str | None = None
    user_file: str | None = None
    retry_file: str | None = None
    # As in `Extras`:
    history: bool | None = None
    image: bool | None = None
    turned: Annotated[int, Field(ge=0, le=10**12)] | None = None
    tries: Annotated[int, Field(ge=1, le=100)] | None = None
    tried: str | None = None


class ConditionKeys(ScopeKeys):
    prompt: str = "standard"
    thinking: bool | None = None
    effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    thinking_budget: Tokens | None = None
    max_tokens: Tokens | None = None
    context: Tokens | None = None
    temperature: NonNegativeFloat | None = None
    top_p: float | None = Field(default=None, gt=0, le=1)
    top_k: PositiveInt | None = None


@dataclass(frozen=True)
class Scope:
    # For each game, its tiers, or an empty set for all of them. None means every game.
    games: Mapping[str, frozenset[str]] | None = None

    def includes(self, game: str, tier: str) -> bool:
        if self.games is None:
            return True
        return game in self.games and (not self.games[game] or tier in self.games[game])


def overlap(scopes: Sequence[Scope]) -> bool:
    """Tell whether some tier of some game is in all of them. One must name its games."""
    return any(
        all(scope.includes(game, tier) for scope in scopes)
        for named in scopes
        for game, tiers in (named.games or {}).items()
        for tier in tiers or ("any tier",)
    )


def make_scope(
    keys: ScopeKeys, place: Place, games: Mapping[str, Game[Any]], *, lenient: bool
) -> Scope:
    """Read a table's limits. `lenient` allows unknown names, which may be a failed plugin's.

    A tier is written `TIER`, or `GAME/TIER`. Only the second form can name a suite's own tier, so
    that a misspelt name is an error, and not a study that silently plays nothing.
    """
    if keys.games is None and keys.tiers is None:
        return Scope()
    chosen: dict[str, set[str]] = {game: set() for game in keys.games or ()}
    for game in chosen:
        if game not in games and not lenient:
            raise place.at("games").unknown("game", game, games)
    candidates = [game for game in games.values() if game.name in (keys.games or games)]
    for name in keys.tiers or ():
        found = [(game.name, name) for game in candidates if name in game.tiers] or [
            (game.name, name.removeprefix(f"{game.name}/"))
            for game in candidates
            if name.startswith(f"{game.name}/")
        ]
        if not found and not lenient:
            known = [tier for game in candidates for tier in game.tiers]
            raise place.at("tiers").error(
                f"unknown tier {name[:80]!r}; {suggestion(name, known)} "
                "(write a tier of your own as GAME/TIER)"
            )
        for game, tier in found:
            chosen.setdefault(game, set()).add(tier)
    return Scope({game: frozenset(tiers) for game, tiers in chosen.items()})
