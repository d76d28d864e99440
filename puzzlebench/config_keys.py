"""The keys of `puzzlebench.toml`."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from puzzlebench.api import Options

Tables = dict[str, dict[str, Any]]


def _web_address(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://")
    return url.rstrip("/")


def _variable_name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("must be the name of an environment variable, not the key itself")
    return name


Url = Annotated[str, AfterValidator(_web_address)]


class FileKeys(Options):
    endpoints: Tables = Field(default_factory=dict)
    models: Tables = Field(default_factory=dict)
    conditions: Tables = Field(default_factory=dict)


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


class ModelKeys(Options):
    provider: str
    id: str | None = None
    conditions: list[str] = Field(default=["standard"], min_length=1)
    base_url: Url | None = None
    api_key_env: Annotated[str, AfterValidator(_variable_name)] | None = None
    endpoints: list[str] | None = Field(default=None, min_length=1)
    price: dict[str, Any] | None = None
    local: bool | None = None
    concurrency: PositiveInt | None = None
    timeout: float = Field(default=4 * 3600, gt=0, le=7 * 24 * 3600)
    retries: NonNegativeInt = 7
    output_limit: PositiveInt | None = None
    raw: dict[str, Any] = Field(default_factory=dict)


class ConditionKeys(Options):
    prompt: str = "standard"
    thinking: bool | None = None
    effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    thinking_budget: PositiveInt | None = None
    max_tokens: PositiveInt | None = None
    context: PositiveInt | None = None
    temperature: NonNegativeFloat | None = None
