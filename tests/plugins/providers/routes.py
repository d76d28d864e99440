"""A provider and a model, set up as the harness would."""

import asyncio
import json
from dataclasses import asdict, dataclass
from typing import Any

from puzzlebench import api
from puzzlebench_providers import puzzlebench_providers

PROVIDERS = {provider.name: provider for provider in puzzlebench_providers()}
MESSAGES = [api.Message("system", "The rules."), api.Message("user", "The board: ▓ é")]

OFF = api.Settings(thinking=False, max_tokens=512, temperature=0.2)
THINK_8K = api.Settings(thinking=True, effort="medium", max_tokens=8192, temperature=0.2)
DEFAULT_64K = api.Settings(max_tokens=65536)

KEY = "dummy-key-0123456789"
SERVED = {  # provider, model, path, further keys
    "ollama": ("ollama", "qwen:1b", "", {}),
    "anthropic": ("anthropic", "claude-haiku-5-5", "", {}),
    "foundry": ("anthropic", "ours", "", {"foundry": True, "base_model": "claude-haiku-5-5"}),
    "openai": ("openai", "gpt-6-sol", "/v1", {}),
    "openai-chat": ("openai-chat", "qwen", "/v1", {}),
    "litellm-ollama": ("litellm", "ollama_chat/qwen:1b", "", {}),
    "litellm-anthropic": ("litellm", "anthropic/claude-haiku-5-5", "", {}),
    "litellm-openai": ("litellm", "openai/qwen", "/v1", {}),
}


@dataclass
class Route:
    provider: api.Provider
    model: api.Model
    other_end: Any = None  # a ModelServer or a StandIn

    def inspect(self):
        """Facts travel to the workers as JSON."""
        return api.ModelFacts(**json.loads(json.dumps(asdict(self.provider.inspect(self.model)))))

    def adapt(self, settings):
        return self.provider.adapt(self.model, self.inspect(), settings)

    def keyed(self, asked):
        return self.provider.key_settings(self.model, self.inspect(), asked, self.adapt(asked))

    def request(self, settings=OFF, messages=MESSAGES, **fields):
        facts = self.inspect()
        settings = self.provider.adapt(self.model, facts, settings)
        return api.Request(
            model=self.model, facts=facts, messages=messages, settings=settings, **fields
        )

    def call(self, settings=OFF, **fields):
        return self.send(self.request(settings, **fields))

    def send(self, request):
        reply = self.provider.call(request)
        return reply if isinstance(reply, api.Reply) else asyncio.run(reply)


def route(provider_name, model_id, other_end=None, **keys):
    """`keys` are those of a `[models.NAME]`."""
    provider = PROVIDERS[provider_name]
    core = {name: keys.pop(name) for name in list(keys) if name in api.Model.__annotations__}
    model = api.Model(name="m", id=model_id, options=provider.options(**keys), **core)
    return Route(provider, model, other_end)


def served_route(name, serve, monkeypatch):
    """One of SERVED, with a loopback server of its own."""
    provider, model_id, path, keys = SERVED[name]
    server = serve([model_id.rpartition("/")[2]], key=KEY)
    monkeypatch.setenv("OUR_KEY", KEY)
    keys = {"base_url": server.url + path, "api_key_env": "OUR_KEY", **keys}
    return route(provider, model_id, server, **keys)
