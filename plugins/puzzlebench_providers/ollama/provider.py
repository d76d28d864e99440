"""The `ollama` provider: what a model can do, and one call to it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from puzzlebench import api
from puzzlebench_providers import catalogue, wire
from puzzlebench_providers.abilities import EFFORTS, Abilities, ThinkingOptions, nearest
from puzzlebench_providers.hosted import named_key
from puzzlebench_providers.ollama.client import Client, OllamaTranscript, full_name
from puzzlebench_providers.ollama.probe import measure
from puzzlebench_providers.ollama.servers import models_folder, serve
from puzzlebench_providers.stream import Event, table

_PORT = 11434
_PROMPT_ROOM = 8 * 1024
_UNCAPPED_ROOM = 32 * 1024
_MEMORY_OVER_WEIGHTS = 1.2  # the runner's buffers
_BYTES_A_NUMBER = 2  # at the default cache type, f16
# The server gives these one slot, whatever OLLAMA_NUM_PARALLEL says.
_ONE_SLOT_ARCHITECTURES = ("qwen35", "qwen35moe", "qwen3vl", "qwen3vlmoe", "qwen3next")
_ONE_SLOT_REMEDY = "move to a server such as vLLM (Ollama gives this family of models one slot)"
_SLOTS_REMEDY = "start Ollama (or a run with --bench-gpus) with OLLAMA_NUM_PARALLEL={slots}"


class Ollama(api.Provider):
    name = "ollama"
    billing = "local"
    options = ThinkingOptions
    key_variables = ("OLLAMA_API_KEY",)
    request_features = ("history", "images", "top_p", "top_k")
    starter = """
[models."qwen3:8b"]
provider = "ollama"

# A model that cannot stop thinking needs more room than `standard` may give it.
# [models."gpt-oss:20b"]
# provider = "ollama"
# conditions = ["native"]
"""

    def __init__(self) -> None:
        self._folders: dict[str, Path] = {}  # of the servers that we started, by URL

    def prepare(self, model: api.Model) -> None:
        with suppress(api.CallFailed):  # the call will report it
            self._client(model).prepare()

    def default_url(self) -> str:
        host = os.environ.get("OLLAMA_HOST", "").strip() or "127.0.0.1"
        if "://" in host:
            return host
        address = urlsplit(f"http://{'127.0.0.1' if host.startswith(':') else ''}{host}")
        has_port = ":" in address.netloc.rpartition("]")[2]
        return address._replace(netloc=address.netloc + ("" if has_port else f":{_PORT}")).geturl()

    def inspect(self, model: api.Model) -> api.ModelFacts:
        client = self._client(model)
        entry = client.pulled().get(full_name(model.id))
        if entry is None:
            raise api.ModelUnavailable(self._not_pulled(model.id, client.url), billable=False)
        shown = client.show(model.id)
        info = table(shown.get("model_info"))
        capabilities = shown.get("capabilities") or ()
        architecture = info.get("general.architecture")
        has_one_slot = architecture in _ONE_SLOT_ARCHITECTURES
        return api.ModelFacts(
            weights=entry.digest,
            memory=int(entry.size * _MEMORY_OVER_WEIGHTS) if entry.size else None,
            memory_per_token=bytes_a_token(info, lambda: client.show(model.id, verbose=True)),
            vision="vision" in capabilities if capabilities else None,
            slots=1 if has_one_slot else None,
            slots_remedy=_ONE_SLOT_REMEDY if has_one_slot else _SLOTS_REMEDY,
            versions={"ollama": version("ollama"), "ollama server": client.version()},
            details={
                "thinks": "thinking" in capabilities,
                "thinking_values": table(shown.get("thinking")).get("values"),
                "thinking_default": table(shown.get("thinking")).get("default"),
                "is_gpt_oss": architecture in ("gptoss", "gpt-oss"),
                "trained_context": info.get(f"{architecture}.context_length"),
            },
        )

    def adapt(
        self, model: api.Model, facts: api.ModelFacts, settings: api.Settings
    ) -> api.Settings:
        context = settings.context or (settings.max_tokens or _UNCAPPED_ROOM) + _PROMPT_ROOM
        context = min(context, facts.details["trained_context"] or context)
        within_context = replace(_abilities(facts), output_limit=context)
        return replace(nearest(settings, within_context, model.options), context=context)

    def key_settings(
        self, model: api.Model, facts: api.ModelFacts, asked: api.Settings, settings: api.Settings
    ) -> api.Settings:
        # A model's default level was first keyed as plain thinking, which is what it runs as.
        had_levels = facts.details["is_gpt_oss"] or model.options.efforts
        is_default = settings.effort == facts.details.get("thinking_default")
        return replace(settings, effort=None) if is_default and not had_levels else settings

    async def call(self, request: api.Request) -> api.Reply:
        await self.check_weights(request.model, request.facts)
        sent = chat_body(request)
        body = {**sent, "messages": [_message(message) for message in request.messages]}
        chunks = self._client(request.model).stream(body)
        return await OllamaTranscript(sent, request.live).listen(request, chunks)

    async def check_weights(self, model: api.Model, facts: api.ModelFacts) -> None:
        """Raise if the model was pulled or created anew since its row was fixed.

        Ollama picks the weights when a request arrives, so the time to look is just before one.
        """
        digest = await self._client(model).digest(model.id)
        if digest and facts.weights and digest != facts.weights:
            raise api.ModelUnavailable(
                f"its weights changed during the run, from {facts.weights[:12]} to "
                f"{digest[:12]}; run again, and the new ones get a row of their own",
                billable=False,
            )

    def probe(self, model: api.Model, facts: api.ModelFacts) -> api.Speed:
        settings = self.adapt(model, facts, api.Settings(max_tokens=128, temperature=1))
        request = api.Request(model=model, facts=facts, messages=(), settings=settings)
        return measure(self._client(model), chat_body(request), request.timeout)

    @contextmanager
    def servers(self, gpus: Sequence[int]) -> Iterator[Sequence[api.Endpoint]]:
        folder = models_folder()
        with serve(gpus, folder) as endpoints:
            self._folders = {endpoint.url: folder for endpoint in endpoints}
            yield endpoints

    def unload(self, model: api.Model) -> None:
        client = self._client(model)
        if full_name(model.id) in client.loaded() and not client.unload(model.id):
            raise api.Outage(f"{model.id} is still in use at {client.url}", billable=False)

    def _client(self, model: api.Model) -> Client:
        return Client(model.base_url or self.default_url(), named_key(model))

    def _not_pulled(self, model_id: str, url: str) -> str:
        remedy = f"run `ollama pull {model_id}`"
        if folder := self._folders.get(url):
            return f"not pulled into {folder}; {remedy}, or set OLLAMA_MODELS to where it is"
        return f"not pulled at {url}; {remedy}"


def _abilities(facts: api.ModelFacts) -> Abilities:
    """Newer servers list the values that `think` can take, and run any other as the default."""
    if values := facts.details.get("thinking_values"):
        efforts = [effort for effort in EFFORTS if effort in values]
        if not any(values):
            return Abilities(thinking="never")
        return Abilities(thinking="optional" if False in values else "always", efforts=efforts)
    if not facts.details["thinks"]:
        return Abilities(thinking="never")
    return catalogue.GPT_OSS if facts.details["is_gpt_oss"] else Abilities()


def _think(request: api.Request) -> bool | str:
    settings, details = request.settings, request.facts.details
    if settings.thinking is False or _abilities(request.facts).thinking == "never":
        return False
    if settings.thinking is None and not settings.effort:
        default: bool | str | None = details.get("thinking_default")
        if default is not None:
            return default
    values = details.get("thinking_values") or [True]
    if settings.effort or True in values:
        return settings.effort or True
    level: str = details["thinking_default"] or next(filter(None, values))
    return level


def _message(message: api.Message) -> dict[str, Any]:
    thinking = message.thinking if isinstance(message, api.AssistantMessage) else ""
    extras = {"thinking": thinking, "images": wire.base64_images(message)}
    present = {name: value for name, value in extras.items() if value}
    return {"role": message.role, "content": message.text, **present}


def chat_body(request: api.Request) -> dict[str, Any]:
    settings = request.settings
    fields = {
        "model": request.model.id,
        "think": _think(request),
        # Without these two, Ollama cuts a long prompt and slides a full window, and says nothing.
        "truncate": False,
        "shift": False,
        "options": {
            "num_ctx": settings.context,
            "num_predict": settings.max_tokens,
            **wire.sampling(settings),
            "seed": request.seed,
        },
    }
    return wire.body(fields, request.model.raw)


def bytes_a_token(info: Event, show_verbose: Callable[[], Event]) -> int:
    """Estimate, as Ollama does, the KV cache of one token, or 0 if `info` does not tell."""

    def size(name: str) -> float:
        value = info.get(f"{info.get('general.architecture')}.{name}")
        if isinstance(value, list):  # one for each layer
            return float(sum(value) / len(value)) if value else 0
        return value if isinstance(value, int) else 0

    # Lists by layer come back empty unless asked for, along with the whole vocabulary.
    if any(".head_count" in name and not value for name, value in info.items()):
        info = table(show_verbose().get("model_info"))
    heads = size("attention.head_count")
    key = size("attention.key_length") or size("embedding_length") // (heads or 1)
    value = size("attention.value_length") or key
    kv_heads = size("attention.head_count_kv") or heads
    return round(_BYTES_A_NUMBER * size("block_count") * kv_heads * (key + value))
