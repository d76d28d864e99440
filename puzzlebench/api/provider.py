"""A provider: messages and settings in; a reply or a typed failure out."""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from random import Random
from typing import Any, Literal, Protocol, runtime_checkable

from puzzlebench.api.condition import Message, Settings
from puzzlebench.api.game import Defects
from puzzlebench.api.user_input import Options

# Who pays. Only `paid` calls count against the spending cap.
Billing = Literal["paid", "local", "subscription", "mock"]

# All are the model's own doing, and are scored. "garbled" is output that the server could not
# parse as a reply, from which nothing is read.
StopReason = Literal["done", "cap", "refusal", "loop", "garbled"]

# What a request may hold only if its provider says that it understands it. "history" is any
# assistant message, so worked examples and tries need it too.
RequestFeature = Literal["history", "images", "top_p", "top_k"]

_MOST_TOKENS = 10**8  # far beyond any context window
_TOKEN = re.compile(r"\d{1,3}|[^\W\d]{1,12}|[^\w\s]{1,64}|\s{64}")


@dataclass(frozen=True, kw_only=True)
class Model:
    """One `[models.NAME]` of the config, as its provider sees it."""

    name: str
    id: str
    base_url: str | None = None  # for a provider with endpoints, the endpoint chosen for this call
    api_key_env: str | None = None
    local: bool = False
    raw: Mapping[str, Any] = field(default_factory=dict)  # merge last into the request, unchecked
    options: Any = None  # an instance of the provider's `options`


@dataclass(frozen=True, kw_only=True)
class ModelFacts:
    """What a provider learnt about a model before the run."""

    weights: str | None = None  # a digest; other weights start another row
    memory: int | None = None  # bytes of GPU memory that it needs, roughly
    versions: Mapping[str, str] = field(default_factory=dict)  # of the SDK, server or program
    details: Mapping[str, Any] = field(default_factory=dict)  # JSON values for the provider's use
    vision: bool | None = None  # whether it takes images; None if the server does not say
    slots: int | None = None  # calls that the server works on at once, where it says
    slots_remedy: str | None = None  # how to get more, as in "start the server with -np {slots}"
    context: int | None = None  # tokens that the server holds for one call, where it fixes that
    memory_per_token: int = 0  # bytes that each token of context adds to `memory`
    concurrency: int | None = None  # calls at once that suit the server, if the config names none

    def memory_at(self, context: int | None, slots: int = 1) -> int | None:
        """Estimate the bytes of GPU memory needed when each slot has this context."""
        slots = min(slots, self.slots or slots)
        return self.memory and self.memory + self.memory_per_token * (context or 0) * slots


@dataclass(frozen=True)
class Oracle:
    """The game's own replies for this turn. Only a mock is given one."""

    reference: Callable[[], str | None]
    random: Callable[[Random], str]
    # None unless the game is a `PlaysWithDefects`, and a `RatesDifficulty`.
    with_defects: Callable[[Defects, Random], str] | None = None
    difficulty: Callable[[], float] | None = None
    tries_made: int = 0  # in this turn
    tries_left: int = 0


class LiveCall:
    """Lets a provider report a call's progress, and lets the engine cancel the call.

    Add to `tokens` as the reply streams in, and the live display shows the count.
    """

    def __init__(self) -> None:
        self.tokens = 0
        self.cancelled = False
        self._stoppers: list[Callable[[], None]] = []

    def on_cancel(self, stop: Callable[[], None]) -> None:
        """Register a function that wakes the blocked call, such as by shutting its socket.

        It may run on any thread, more than once, and after the call has ended. It must not raise.
        """
        self._stoppers.append(stop)
        if self.cancelled:
            stop()

    def cancel(self) -> None:
        self.cancelled = True
        for stop in self._stoppers:
            stop()


@dataclass(frozen=True, kw_only=True)
class Request:
    model: Model
    facts: ModelFacts
    messages: Sequence[Message]
    settings: Settings  # as `Provider.adapt` returned them
    asked: Settings | None = None  # as the condition has them
    case: str = ""  # its name as pytest shows it, such as "micro-000[mine/standard]"
    seed: int = 0  # differs by case, turn and attempt; below 2**31
    timeout: float = 3600  # seconds; the harness enforces it, so the SDK need only wait as long
    answered: int = 0  # calls answered so far in this episode
    failures: int = 0  # times that this very request has failed
    oracle: Oracle | None = None
    live: LiveCall = field(default_factory=LiveCall, compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class Usage:
    """Token counts. None means not reported, which is not 0."""

    input_tokens: int | None = None  # includes both cache counts
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None  # includes reasoning
    reasoning_tokens: int | None = None

    def cleaned(self) -> "Usage":
        """Return a copy with None for each count that is negative, absurdly large or no number."""
        return Usage(**{name: _count(getattr(self, name)) for name in Usage.__annotations__})


def rough_tokens(text: str) -> int:
    """Count a text's tokens with no tokenizer. Real ones find a tenth more in prose, and far more
    in a board, so this errs low."""
    return _TOKEN.subn("", text)[1]


def _count(value: object) -> int | None:
    if value is None:
        return None
    # Through its text, so that 300, 300.0 and "300" are one count and True is none.
    with suppress(ValueError):
        number = float(str(value))
        if number.is_integer() and 0 <= number <= _MOST_TOKENS:
            return int(number)
    return None


@dataclass(frozen=True, kw_only=True)
class Reply:
    text: str
    thinking: str = ""
    stop_reason: StopReason = "done"
    usage: Usage = Usage()
    load_seconds: float = 0  # spent loading the model, which is not counted as its latency
    sent: Mapping[str, Any] = field(default_factory=dict)  # the request as sent, less its messages
    served_model: str | None = None  # the model that the server says it used
    fingerprint: str | None = None  # the server's id for its own build and configuration
    refusal: str | None = None  # the vendor's category for a refusal, with any explanation
    # JSON that the vendor wants sent back, unchanged, when this reply is part of a conversation.
    blocks: Sequence[Mapping[str, Any]] = ()


class Provider(ABC):
    """Import your SDK inside these methods, stream, and turn its retries off: the harness retries,
    so that every attempt is timed and costed."""

    name: str
    version: int = 1  # raise it when the same settings send another request: a new row starts
    billing: Billing = "paid"  # by default; a loopback address with no known price makes it local
    options: type[Options] = Options  # further keys of `[models.NAME]`
    key_variables: Sequence[str] = ()  # their values are struck from all that is stored or shown
    starter: str = ""  # TOML for the config that `puzzlebench init` writes
    # True if a blocking `call` may run on many threads at once, and ends when `request.live` is
    # cancelled. Otherwise it is called one at a time, on the main thread.
    thread_safe: bool = False
    batch_only: bool = False  # it is a `SubmitsBatches` whose `call` is never used
    request_features: Sequence[RequestFeature] = ()

    def inspect(self, model: Model) -> ModelFacts:
        """Check, at no cost, that the model can be called. Else raise a failure with the remedy."""
        return ModelFacts()

    def adapt(self, model: Model, facts: ModelFacts, settings: Settings) -> Settings:
        """Return the nearest settings that the model honours, with None for one it cannot take.

        The harness compares: it refuses a change to what the user wrote, and labels the row with a
        change to a preset.
        """
        return settings

    def prepare(self, model: Model) -> None:  # noqa: B027
        """Runs, untimed, before each case. An SDK imported here is not the model's latency.

        Build your SDK's client here too. That reads all of `os.environ`, which pytest may be
        changing while `call` runs on a thread.
        """

    @abstractmethod
    def call(self, request: Request) -> Reply | Awaitable[Reply]:
        """Make exactly one request. Raise a CallFailed for all that is not the model's doing.

        It may be an `async def`, which is cancelled at its deadline and must not block the loop.
        """

    def identity(self, model: Model) -> Mapping[str, Any]:
        """Return the options that can change an answer, for the row's key. No address or secret."""
        return dict(model.options.model_dump(mode="json", exclude_defaults=True))

    def key_settings(
        self, model: Model, facts: ModelFacts, asked: Settings, settings: Settings
    ) -> Settings:
        """Return the settings for the row's key: by default `settings`, as `adapt` gave them.

        If `adapt` has learnt a truer name for the same behaviour, return the earlier one here, and
        stored results stay in their row.
        """
        return settings

    def address(self, model: Model) -> str | None:
        """Return the URL that calls go to, if the model or the environment names one."""
        return model.base_url

    def price_reference(self, model: Model) -> tuple[str, str] | None:
        """Return the provider id and model id under which genai-prices lists the model, if any."""
        return None


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """A server that holds one model at a time."""

    name: str
    url: str
    gpus: tuple[int, ...] = ()
    slots: int = 1
    memory: int | None = None  # bytes, over all its GPUs


@dataclass(frozen=True, kw_only=True)
class Speed:
    """What a probe measured. None where the server did not say."""

    output_tokens_per_second: float | None
    prompt_tokens_per_second: float | None
    load_seconds: float | None
    gpu_share: float | None  # of the loaded model, from 0 to 1


@runtime_checkable
class UsesEndpoints(Protocol):
    """Optional for a provider: its cases are spread over the config's `[endpoints]`."""

    def default_url(self) -> str:
        """Return the server to use when the config names none."""


@runtime_checkable
class PoolsServers(Protocol):
    """Optional for a provider without `UsesEndpoints`: checks a model's `endpoints`."""

    def inspect_endpoint(self, model: Model) -> ModelFacts:
        """Do as `inspect`, but raise unless the server at `base_url` is up and has this model."""


@runtime_checkable
class Unloads(Protocol):
    """Optional for a provider with endpoints: make room for an endpoint that shares a GPU."""

    def unload(self, model: Model) -> None:
        """Drop the model from the server at its `base_url`, and return once the memory is free."""


@runtime_checkable
class StartsServers(Protocol):
    """Optional for a provider with endpoints: `--bench-gpus`."""

    def servers(self, gpus: Sequence[int]) -> AbstractContextManager[Sequence[Endpoint]]:
        """Run `gpuN` on each GPU and, if there are several, `all-gpus` over them all."""


@runtime_checkable
class Probes(Protocol):
    """Optional for a provider: `puzzlebench probe`."""

    def probe(self, model: Model, facts: ModelFacts) -> Speed: ...


@runtime_checkable
class RunsInProcess(Protocol):
    """Optional for a provider that holds its models in the worker's own memory."""

    def devices(self, gpus: Sequence[int]) -> Sequence[Endpoint]:
        """Return an endpoint for each of `--bench-gpus`, or the default one if there are none.

        Each is used by one worker, for one model at a time. A call's `base_url` is its `url`.
        """


@runtime_checkable
class FindsCheckpoints(Protocol):
    """Optional for a provider: an id with `*` stands for a model at each step of its training."""

    def checkpoints(self, pattern: str) -> Sequence[str]:
        """Return the ids that match."""
