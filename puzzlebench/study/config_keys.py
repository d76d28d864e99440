"""The keys of `puzzlebench.toml`."""

import os
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from puzzlebench.api import Options
from puzzlebench.study.raw import leaves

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
    report: dict[str, Any] = Field(default_factory=dict)
    endpoints: Tables = Field(default_factory=dict)
    models: Tables = Field(default_factory=dict)
    conditions: Tables = Field(default_factory=dict)
    prompts: Tables = Field(default_factory=dict)
    tiers: Tables = Field(default_factory=dict)  # by game, and then by tier


class EndpointKeys(Options):
    url: Url
    gpus: list[NonNegativeInt] = Field(default_factory=list)
    slots: PositiveInt = 1


class PriceKeys(Options):
    """US dollars a million tokens. The cache prices default to `input`."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class ScopeKeys(Options):
    games: list[str] | None = Field(default=None, min_length=1)
    tiers: list[str] | None = Field(default=None, min_length=1)


class ModelConditionKeys(ScopeKeys):
    """A table in a model's `conditions`, which limits that condition for that model alone."""

    name: str


# A provider written before these keys existed may have an option of the same name, and keeps it.
LATER_MODEL_KEYS = ("batch", "games", "tiers")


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
