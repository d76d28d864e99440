"""The `ollama` provider: what a model can do, and one call to it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from puzzlebench import api
from puzzlebench_providers import catalogue, wire
from puzzlebench_providers.abilities import Abilities, ThinkingOptions, nearest
from puzzlebench_providers.keys import named_key
from puzzlebench_providers.ollama.client import Client, full_name, seconds
from puzzlebench_providers.ollama.probe import measure
from puzzlebench_providers.ollama.servers import models_folder, serve
from puzzlebench_providers.transcript import Transcript

if TYPE_CHECKING:
    import ollama

_PORT = 11434
_PROMPT_ROOM = 8 * 1024
_UNCAPPED_ROOM = 32 * 1024
_MEMORY_OVER_WEIGHTS = 1.2  # the context and the runner's buffers


class Ollama(api.Provider):
    name = "ollama"
    billing = "local"
    options = ThinkingOptions
    key_variables = ("OLLAMA_API_KEY",)
    starter = """
[models."qwen3:8b"]
provider = "ollama"

# A model that cannot stop thinking needs more room than `standard` may give it.
# [models."gpt-oss:20b"]
# provider = "ollama"
# conditions = ["roomy", "think-8k"]
"""

    def __init__(self) -> None:
        self._folders: dict[str, Path] = {}  # of the servers that we started, by URL

    def prepare(self, model: api.Model) -> None:
        import_module("ollama")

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
        info = shown.modelinfo or {}
        architecture = info.get("general.architecture")
        return api.ModelFacts(
            weights=entry.digest,
            memory=int(entry.size * _MEMORY_OVER_WEIGHTS) if entry.size else None,
            versions={"ollama": version("ollama"), "ollama server": client.version()},
            details={
                "thinks": "thinking" in (shown.capabilities or ()),
                "is_gpt_oss": architecture in ("gptoss", "gpt-oss"),
                "trained_context": info.get(f"{architecture}.context_length"),
            },
        )

    def adapt(
        self, model: api.Model, facts: api.ModelFacts, settings: api.Settings
    ) -> api.Settings:
        context = settings.context or (settings.max_tokens or _UNCAPPED_ROOM) + _PROMPT_ROOM
        context = min(context, facts.details["trained_context"] or context)
        able = Abilities(thinking="optional" if facts.details["thinks"] else "never")
        if facts.details["thinks"] and facts.details["is_gpt_oss"]:
            able = catalogue.GPT_OSS
        within_context = replace(able, output_limit=context)
        return replace(nearest(settings, within_context, model.options), context=context)

    def call(self, request: api.Request) -> api.Reply:
        sent = chat_body(request)
        body = {**sent, "messages": wire.chat_messages(request)}
        return Transcript(sent).read(self._client(request.model).chat(body, request.timeout), _take)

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


def _take(transcript: Transcript, part: "ollama.ChatResponse") -> None:
    transcript.add(part.message.content, part.message.thinking)
    # Any other reason (`load`, `unload`, none) means that the model never finished.
    if part.done and part.done_reason in ("stop", "length"):
        transcript.stop_reason = "cap" if part.done_reason == "length" else "done"
        transcript.load_seconds = seconds(part.load_duration) or 0
        transcript.usage = api.Usage(
            input_tokens=part.prompt_eval_count, output_tokens=part.eval_count
        )


def chat_body(request: api.Request) -> dict[str, Any]:
    settings = request.settings
    thinks = request.facts.details["thinks"] and settings.thinking is not False
    fields = {
        "model": request.model.id,
        "think": thinks and (settings.effort or True),
        # Without these two, Ollama cuts a long prompt and slides a full window, and says nothing.
        "truncate": False,
        "shift": False,
        "options": {
            "num_ctx": settings.context,
            "num_predict": settings.max_tokens,
            "temperature": settings.temperature,
            "seed": request.seed,
        },
    }
    return wire.body(fields, request.model.raw)
