"""The `ollama` provider: what a model can do, and one call to it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from puzzlebench import api
from puzzlebench_providers import wire
from puzzlebench_providers.efforts import THREE_EFFORTS, Effort, nearest_effort
from puzzlebench_providers.keys import named_key
from puzzlebench_providers.ollama.client import Client, full_name
from puzzlebench_providers.ollama.probe import measure
from puzzlebench_providers.ollama.servers import models_folder, serve
from puzzlebench_providers.transcript import Transcript

_PORT = 11434
_PROMPT_ROOM = 8 * 1024
_UNCAPPED_ROOM = 32 * 1024
_MEMORY_OVER_WEIGHTS = 1.2  # the context and the runner's buffers
_ALWAYS_THINKS = ("gptoss", "gpt-oss")  # architectures that ignore `think: false`


class OllamaOptions(api.Options):
    efforts: tuple[Effort, ...] | None = None  # the levels that the model takes as `think`


class Ollama(api.Provider):
    name = "ollama"
    billing = "local"
    options = OllamaOptions
    key_variables = ("OLLAMA_API_KEY",)

    def __init__(self) -> None:
        self._folders: dict[str, Path] = {}  # of the servers that we started, by URL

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
            raise api.Unavailable(self._not_pulled(model.id, client.url), billable=False)
        shown = client.show(model.id)
        info = shown.modelinfo or {}
        architecture = info.get("general.architecture")
        return api.ModelFacts(
            weights=entry.digest,
            memory=int(entry.size * _MEMORY_OVER_WEIGHTS) if entry.size else None,
            versions={"ollama": version("ollama"), "ollama server": client.version()},
            details={
                "thinks": "thinking" in (shown.capabilities or ()),
                "always_thinks": architecture in _ALWAYS_THINKS,
                "trained_context": info.get(f"{architecture}.context_length"),
            },
        )

    def adapt(
        self, model: api.Model, facts: api.ModelFacts, settings: api.Settings
    ) -> api.Settings:
        thinking, effort = settings.thinking, settings.effort
        if not facts.details["thinks"]:
            thinking, effort = None if thinking is None else False, None
        elif thinking is False and facts.details["always_thinks"]:
            thinking, effort = True, "low"
        context = settings.context or (settings.max_tokens or _UNCAPPED_ROOM) + _PROMPT_ROOM
        context = min(context, facts.details["trained_context"] or context)
        return replace(
            settings,
            thinking=thinking,
            effort=None if thinking is False else nearest_effort(effort, _efforts(model, facts)),
            thinking_budget=None,
            context=context,
            max_tokens=settings.max_tokens and min(settings.max_tokens, context),
        )

    def call(self, request: api.Request) -> api.Reply:
        transcript = Transcript(_body(request))
        body = {**transcript.sent, "messages": wire.chat_messages(request)}
        with closing(self._client(request.model).chat(body, request.timeout)) as parts:
            for part in parts:
                transcript.add(part.message.content, part.message.thinking)
                # Any other reason (`load`, `unload`, none) means that the model never finished.
                if part.done and part.done_reason in ("stop", "length"):
                    transcript.stop_reason = "cap" if part.done_reason == "length" else "done"
                    transcript.usage = api.Usage(
                        input_tokens=part.prompt_eval_count, output_tokens=part.eval_count
                    )
        return transcript.reply()

    def probe(self, model: api.Model, facts: api.ModelFacts) -> api.Speed:
        settings = self.adapt(model, facts, api.Settings(max_tokens=128, temperature=1))
        request = api.Request(model=model, facts=facts, messages=(), settings=settings)
        return measure(self._client(model), _body(request), request.timeout)

    @contextmanager
    def servers(self, gpus: Sequence[int]) -> Iterator[Sequence[api.Endpoint]]:
        folder = models_folder()
        with serve(gpus, folder) as endpoints:
            self._folders = {endpoint.url: folder for endpoint in endpoints}
            yield endpoints

    def unload(self, url: str) -> None:
        """Free a server's GPUs for another server that shares them."""
        client = Client(url)
        for model_id in client.loaded():
            client.unload(model_id)

    def _client(self, model: api.Model) -> Client:
        return Client(model.base_url or self.default_url(), named_key(model))

    def _not_pulled(self, model_id: str, url: str) -> str:
        remedy = f"run `ollama pull {model_id}`"
        if folder := self._folders.get(url):
            return f"not pulled into {folder}; {remedy}, or set OLLAMA_MODELS to where it is"
        return f"not pulled at {url}; {remedy}"


def _efforts(model: api.Model, facts: api.ModelFacts) -> Sequence[str]:
    given: Sequence[str] | None = model.options.efforts
    if given is not None:
        return given
    return THREE_EFFORTS if facts.details["always_thinks"] else ()


def _body(request: api.Request) -> dict[str, Any]:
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
