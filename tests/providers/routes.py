"""A provider and a model, set up as the harness would."""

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

    def request(self, settings=OFF, messages=MESSAGES, **fields):
        facts = self.inspect()
        settings = self.provider.adapt(self.model, facts, settings)
        return api.Request(
            model=self.model, facts=facts, messages=messages, settings=settings, **fields
        )

    def call(self, settings=OFF, **fields):
        return self.provider.call(self.request(settings, **fields))


def route(provider_name, model_id, other_end=None, **keys):
    """`keys` are those of a `[models.NAME]`."""
    provider = PROVIDERS[provider_name]
    core = {name: keys.pop(name) for name in list(keys) if name in api.Model.__annotations__}
    model = api.Model(name="m", id=model_id, options=provider.options(**keys), **core)
    return Route(provider, model, other_end)
