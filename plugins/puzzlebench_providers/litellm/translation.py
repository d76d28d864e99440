"""litellm rewrites settings as it sees fit, so ask it beforehand what it would send."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from puzzlebench import api
from puzzlebench_providers import catalogue, wire
from puzzlebench_providers.abilities import THREE_EFFORTS, Abilities, nearest
from puzzlebench_providers.anthropic.request import CACHE, thinking_fields
from puzzlebench_providers.hosted import vendor_id
from puzzlebench_providers.litellm import sdk
from puzzlebench_providers.openai.common import effort_of

_CLAUDE_ROUTES = ("anthropic", "azure_ai", "bedrock", "vertex_ai")  # which take Claude's own fields
# litellm passes top_k on to any server, whether or not that heeds it.
_TOP_K_ROUTES = (*_CLAUDE_ROUTES, "gemini", "hosted_vllm", "openrouter", "together_ai")
_EFFORT_FIELDS = ("reasoning_effort", "effort", "thinkingLevel")
_BUDGET_FIELDS = ("budget_tokens", "thinkingBudget")


def route_of(model: api.Model) -> str:
    return model.id.partition("/")[0]


def honoured(model: api.Model, settings: api.Settings) -> api.Settings:
    """The nearest settings that come out of litellm as they went in."""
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


def messages(request: api.Request) -> list[dict[str, Any]]:
    """The chat API's messages, with what a conversation with Claude needs besides."""
    written = wire.chat_messages(request)
    if not (wire.has_history(request) and _takes_claudes_fields(request.model)):
        return written
    for message, fields in zip(request.messages, written, strict=True):
        blocks = message.blocks if isinstance(message, api.AssistantMessage) else ()
        if thinking := [dict(block) for block in blocks if block.get("type") != "text"]:
            fields["thinking_blocks"] = thinking
    written[-1]["cache_control"] = CACHE
    return [one for one in written if one["role"] != "assistant" or one["content"].strip()]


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
    """The fields that litellm would send, out of their tables. None of them if it would refuse."""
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
