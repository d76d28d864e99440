"""The `litellm` provider. A model's id is litellm's: ROUTE/MODEL."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from puzzlebench import api
from puzzlebench_providers import wire
from puzzlebench_providers.hosted import HostedOptions
from puzzlebench_providers.keys import NO_KEY, named_key
from puzzlebench_providers.litellm import sdk, translation
from puzzlebench_providers.litellm.call import Call
from puzzlebench_providers.litellm.translation import route_of
from puzzlebench_providers.ollama.provider import Ollama, chat_body

# litellm cannot ask Ollama for what a condition needs, so there our own provider writes the body.
_OLLAMA_ROUTE = "ollama_chat"


class LiteLLM(api.Provider):
    name = "litellm"
    options = HostedOptions
    thread_safe = True
    request_features = ("history", "images", "top_p", "top_k")
    starter = """
# [models.gemini]
# provider = "litellm"
# id = "gemini/gemini-3.8-flash"
"""

    def prepare(self, model: api.Model) -> None:
        if sdk.is_installed():
            sdk.load()

    def inspect(self, model: api.Model) -> api.ModelFacts:
        if problem := _problem(model):
            raise api.ModelUnavailable(problem, billable=False)
        facts = api.ModelFacts()
        if _is_ollama(model):
            facts = Ollama().inspect(_native(model))
        elif model.base_url:
            sdk.knock(model.base_url)
        return replace(facts, versions={**facts.versions, "litellm": version("litellm")})

    def adapt(
        self, model: api.Model, facts: api.ModelFacts, settings: api.Settings
    ) -> api.Settings:
        if _is_ollama(model):
            return Ollama().adapt(_native(model), facts, settings)
        return translation.honoured(model, settings)

    def key_settings(
        self, model: api.Model, facts: api.ModelFacts, asked: api.Settings, settings: api.Settings
    ) -> api.Settings:
        if _is_ollama(model):
            return Ollama().key_settings(_native(model), facts, asked, settings)
        return settings

    def call(self, request: api.Request) -> api.Reply:
        model = request.model
        fields = {
            "model": model.id,
            "messages": translation.messages(request),
            "api_base": model.base_url,
            "api_key": _key(model),
            "timeout": request.timeout,
            **_settings(request),
        }
        return Call(wire.body(fields, model.raw), request.live).make()

    def price_reference(self, model: api.Model) -> tuple[str, str] | None:
        route, _, name = model.id.partition("/")
        return None if _is_ollama(model) else (route, model.options.base_model or name)


def _problem(model: api.Model) -> str | None:
    if not sdk.is_installed():
        return "litellm is not installed; run `pip install '.[litellm]'` in puzzlebench's source"
    if route_of(model) == "ollama":
        return f"litellm's `ollama/` route hides cap hits; use `{_OLLAMA_ROUTE}/`"
    if "/" not in model.id or route_of(model) not in sdk.load().provider_list:
        return f"{model.id!r} names no route of litellm's; write it as in `gemini/gemini-3.8-flash`"
    if _key(model) is None:
        missing = sdk.load().validate_environment(model.id)["missing_keys"]
        # Only a key: a cloud's credentials can come from files that litellm does not look for here.
        if keys := [name for name in missing if name.endswith("_API_KEY")]:
            return f"no key: set {' or '.join(keys)}"
    return None


def _key(model: api.Model) -> str | None:
    """None lets litellm take the vendor's usual variable, which must go to no other host."""
    has_own_host = model.base_url or route_of(model) in (_OLLAMA_ROUTE, "hosted_vllm")
    return named_key(model) or (NO_KEY if has_own_host else None)


def _settings(request: api.Request) -> Mapping[str, Any]:
    model = request.model
    if not _is_ollama(model):
        return translation.arguments(model, request.settings)
    # Of a model that it does not know, litellm asks the default server, even when given another.
    sdk.load().model_cost.setdefault(model.id, {"litellm_provider": _OLLAMA_ROUTE, "mode": "chat"})
    native = _native(model)
    return {"api_base": native.base_url, "extra_body": chat_body(replace(request, model=native))}


def _is_ollama(model: api.Model) -> bool:
    return route_of(model) == _OLLAMA_ROUTE


def _native(model: api.Model) -> api.Model:
    url = model.base_url or Ollama().default_url()
    return replace(model, id=model.id.partition("/")[2], base_url=url, raw={})
