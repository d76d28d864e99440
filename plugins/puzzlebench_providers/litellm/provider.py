"""The `litellm` provider. A model's id is litellm's: ROUTE/MODEL.

litellm rewrites settings as it sees fit, so it is asked beforehand what it would send.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from puzzlebench import api
from puzzlebench_providers import catalogue, wire
from puzzlebench_providers.abilities import THREE_EFFORTS, Abilities, nearest
from puzzlebench_providers.anthropic.messages import thinking_fields
from puzzlebench_providers.connection import is_this_machine
from puzzlebench_providers.hosted import NO_KEY, HostedOptions, named_key, sees_images, vendor_id
from puzzlebench_providers.litellm import sdk
from puzzlebench_providers.ollama.provider import Ollama, chat_body
from puzzlebench_providers.openai.common import effort_of

# litellm cannot ask Ollama for what a condition needs, so there our own provider writes the body.
_OLLAMA_ROUTE = "ollama_chat"
_OPEN_APIS = ("openai", "anthropic", "hosted_vllm", "litellm_proxy")
_CLAUDE_ROUTES = ("anthropic", "azure_ai", "bedrock", "vertex_ai")  # which take Claude's own fields
# litellm passes top_k on to any server, whether or not that heeds it.
_TOP_K_ROUTES = (*_CLAUDE_ROUTES, "gemini", "hosted_vllm", "openrouter", "together_ai")
_EFFORT_FIELDS = ("reasoning_effort", "effort", "thinkingLevel")
_BUDGET_FIELDS = ("budget_tokens", "thinkingBudget")


class LiteLLM(api.Provider):
    name = "litellm"
    options = HostedOptions
    request_features = ("history", "images", "top_p", "top_k")
    starter = """
# [models.gemini]
# provider = "litellm"
# id = "gemini/gemini-3.8-flash"
"""

    def __init__(self) -> None:
        self._spare = wire.SpareFields("seed", "stop", "cache_control")

    def prepare(self, model: api.Model) -> None:
        if sdk.is_installed():
            sdk.load()
        if _is_ollama(model):
            Ollama().prepare(_native(model))

    def inspect(self, model: api.Model) -> api.ModelFacts:
        if problem := _problem(model):
            raise api.ModelUnavailable(problem, billable=False)
        facts = api.ModelFacts()
        if _is_ollama(model):
            facts = Ollama().inspect(_native(model))
        elif model.base_url:
            sdk.knock(model.base_url)
        versions = {**facts.versions, "litellm": version("litellm")}
        return replace(facts, versions=versions, vision=sees_images(model, facts.vision))

    def adapt(
        self, model: api.Model, facts: api.ModelFacts, settings: api.Settings
    ) -> api.Settings:
        if _is_ollama(model):
            return Ollama().adapt(_native(model), facts, settings)
        return honoured(model, settings)

    def key_settings(
        self, model: api.Model, facts: api.ModelFacts, asked: api.Settings, settings: api.Settings
    ) -> api.Settings:
        if _is_ollama(model):
            return Ollama().key_settings(_native(model), facts, asked, settings)
        return settings

    async def call(self, request: api.Request) -> api.Reply:
        if _is_ollama(request.model):
            await Ollama().check_weights(_native(request.model), request.facts)
        return await self._spare.call(request, self._arguments, _send)

    def _arguments(self, request: api.Request) -> dict[str, Any]:
        model = request.model
        is_claude = isinstance(_abilities(model), catalogue.Claude)
        cache = is_claude and self._spare.takes(model, "cache_control")
        fields = {
            "model": model.id,
            "messages": wire.chat_messages(request, cache=cache),
            "api_base": model.base_url,
            "api_key": _key(model),
            "timeout": request.timeout,
            **self._distinct(request),
            **_settings(request),
        }
        return wire.body(fields, model.raw)

    def _distinct(self, request: api.Request) -> dict[str, Any]:
        """Set a request apart from its repeats, which a gateway's cache would answer alike."""
        model = request.model
        if not model.base_url or _is_ollama(model):
            return {}
        name, route = model.id.partition("/")[2], route_of(model)
        known = sdk.load().get_supported_openai_params(name, custom_llm_provider=route) or ()
        for field, value in (("seed", request.seed), ("stop", wire.unreachable_stop(request))):
            if field in known:
                return {field: value} if self._spare.takes(model, field) else {}
        return {}

    def price_reference(self, model: api.Model) -> tuple[str, str] | None:
        route, _, name = model.id.partition("/")
        name = model.options.base_model or name
        if _is_ollama(model):
            return None
        # On this machine these routes only name an API, of a tunnel or a server of open models.
        if is_this_machine(model.base_url or "") and route in _OPEN_APIS:
            return catalogue.maker_and_id(name)
        return route, name


async def _send(request: api.Request, arguments: dict[str, Any]) -> api.Reply:
    return await sdk.Call(request, arguments).make()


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
    """Return the API key, or None to let litellm send the vendor's usual one to its own host."""
    has_own_host = model.base_url or route_of(model) in (_OLLAMA_ROUTE, "hosted_vllm")
    return named_key(model) or (NO_KEY if has_own_host else None)


def _settings(request: api.Request) -> Mapping[str, Any]:
    model = request.model
    if not _is_ollama(model):
        return arguments(model, request.settings)
    # Of a model that it does not know, litellm asks the default server, even when given another.
    sdk.load().model_cost.setdefault(model.id, {"litellm_provider": _OLLAMA_ROUTE, "mode": "chat"})
    native = _native(model)
    return {"api_base": native.base_url, "extra_body": chat_body(replace(request, model=native))}


def _is_ollama(model: api.Model) -> bool:
    return route_of(model) == _OLLAMA_ROUTE


def _native(model: api.Model) -> api.Model:
    url = model.base_url or Ollama().default_url()
    return replace(model, id=model.id.partition("/")[2], base_url=url, raw={})


def route_of(model: api.Model) -> str:
    return model.id.partition("/")[0]


def honoured(model: api.Model, settings: api.Settings) -> api.Settings:
    """Return the nearest settings that come out of litellm as they went in."""
    able = _abilities(model)
    capped = replace(settings, max_tokens=settings.max_tokens or able.output_limit)
    settings = nearest(capped, able, model.options)
    if able.thinking != "never":
        once = _as_sent(model, settings)
        unset = replace(settings, thinking=None, effort=None, thinking_budget=None)
        settings = once if _as_sent(model, once) == once else unset
    top_p = settings.top_p and _translated(model, replace(settings, temperature=None)).get("top_p")
    return replace(
        settings,
        temperature=_translated(model, replace(settings, top_p=None)).get("temperature"),
        top_p=top_p,
        top_k=settings.top_k if route_of(model) in _TOP_K_ROUTES else None,
    )


def arguments(model: api.Model, settings: api.Settings) -> dict[str, Any]:
    able = _abilities(model)
    thinking: dict[str, Any] = {"reasoning_effort": effort_of(settings, able)}
    if isinstance(able, catalogue.Claude) and _takes_claudes_fields(model):
        thinking = thinking_fields(settings, able)
    elif settings.thinking_budget:
        thinking = {"thinking": {"type": "enabled", "budget_tokens": settings.thinking_budget}}
    fields = {"max_tokens": settings.max_tokens, **wire.sampling(settings), **thinking}
    if route_of(model) == "azure":  # where a deployment's name says nothing of its model
        fields["base_model"] = model.options.base_model
    return wire.body(fields, {})


def _takes_claudes_fields(model: api.Model) -> bool:
    return isinstance(_abilities(model), catalogue.Claude) and route_of(model) in _CLAUDE_ROUTES


def _abilities(model: api.Model) -> Abilities:
    known = catalogue.any_vendor(vendor_id(model))
    return known or Abilities(efforts=THREE_EFFORTS, budget="optional")


def _as_sent(model: api.Model, settings: api.Settings) -> api.Settings:
    fields = _translated(model, replace(settings, temperature=None, top_p=None))
    effort = next((fields[name] for name in _EFFORT_FIELDS if name in fields), None)
    budget = next((fields[name] for name in _BUDGET_FIELDS if name in fields), None)
    if effort == "none" or budget == 0 or fields.get("type") in ("disabled", "between_tools"):
        return replace(settings, thinking=False, effort=None, thinking_budget=None)
    is_on = settings.thinking is not None and (effort or budget or fields.get("type"))
    return replace(settings, thinking=bool(is_on) or None, effort=effort, thinking_budget=budget)


def _translated(model: api.Model, settings: api.Settings) -> dict[str, Any]:
    """Return the fields that litellm would send, flattened, or none if it would refuse."""
    litellm = sdk.load()
    try:
        fields = litellm.utils.get_optional_params(
            model=model.id.partition("/")[2],
            custom_llm_provider=route_of(model),
            **arguments(model, settings),
        )
    except litellm.BadRequestError:
        return {}
    return dict(_leaves(fields))


def _leaves(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        yield from _leaves(value) if isinstance(value, Mapping) else [(name, value)]
