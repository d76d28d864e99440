"""Anthropic's Messages API: direct, through Azure AI Foundry, or on a compatible server."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.metadata import version
from typing import Any
from urllib.parse import quote, urlsplit

from pydantic import Field

from puzzlebench import api
from puzzlebench_providers import catalogue, wire
from puzzlebench_providers.abilities import EFFORTS, nearest
from puzzlebench_providers.catalogue import Claude
from puzzlebench_providers.hosted import HostedOptions, Server, vendor_id
from puzzlebench_providers.keys import Address, Vendor, named_key, read_key, same_origin
from puzzlebench_providers.transcript import Event, Transcript

_DIRECT = Vendor(
    url="https://api.anthropic.com",
    url_variable="ANTHROPIC_BASE_URL",
    key_variable="ANTHROPIC_API_KEY",
)
_FOUNDRY_KEY = "ANTHROPIC_FOUNDRY_API_KEY"
_FOUNDRY_DOMAIN = ".services.ai.azure.com"
_UNCAPPED = 32 * 1024  # the API wants a cap even where we know of no limit

STOP_REASONS: Mapping[str, api.StopReason] = {
    "end_turn": "done",
    "stop_sequence": "done",
    "max_tokens": "cap",
    "model_context_window_exceeded": "cap",
    "refusal": "refusal",
}


class AnthropicOptions(HostedOptions):
    foundry: bool = False
    resource: str | None = Field(default=None, pattern=r"^[\w-]+$")  # implies `foundry`


class Anthropic(api.Provider):
    name = "anthropic"
    options = AnthropicOptions
    key_variables = (_DIRECT.key_variable, _FOUNDRY_KEY)
    starter = """
# A paid model needs its key (ANTHROPIC_API_KEY) and --bench-max-cost.
# [models.haiku]
# provider = "anthropic"
# id = "claude-haiku-5-5"
# conditions = ["roomy", "think-8k"]
"""

    def prepare(self, model: api.Model) -> None:
        import_module("anthropic")

    def inspect(self, model: api.Model) -> api.ModelFacts:
        server, listed = _server(model), catalogue.listed_claude(vendor_id(model))
        page: Event = {}
        if not _on_foundry(model):
            page = server.look_up(
                f"/v1/models/{quote(model.id, safe='')}",
                needed=listed is None,
                official=same_origin(server.address.url, _DIRECT.url),
            )
        elif catalogue.claude(vendor_id(model)) is None:
            remedy = 'say which model this deployment is, as in base_model = "claude-haiku-5-5"'
            raise api.ModelUnavailable(remedy, billable=False)
        return api.ModelFacts(
            versions={"anthropic": version("anthropic")},
            details=_published(page) if listed is None and page.get("capabilities") else {},
        )

    def adapt(
        self, model: api.Model, facts: api.ModelFacts, settings: api.Settings
    ) -> api.Settings:
        able = _abilities(model, facts)
        capped = replace(settings, max_tokens=settings.max_tokens or able.output_limit or _UNCAPPED)
        return nearest(capped, able, model.options)

    def call(self, request: api.Request) -> api.Reply:
        model, settings = request.model, request.settings
        fields = {
            "model": model.id,
            "max_tokens": settings.max_tokens,
            "temperature": settings.temperature,
            **thinking_fields(settings, _abilities(model, request.facts)),
        }
        sent = wire.body(fields, model.raw)
        prompt = {
            "system": wire.text_of(request, "system") or None,
            "messages": [{"role": "user", "content": wire.text_of(request, "user")}],
        }
        events = _server(model).stream("/v1/messages", wire.body(prompt, sent), request.timeout)
        return Transcript(sent).read(events, partial(_take, counts={}))

    def identity(self, model: api.Model) -> Mapping[str, Any]:
        options = super().identity(model)
        return {name: options[name] for name in options if name not in ("foundry", "resource")}

    def price_reference(self, model: api.Model) -> tuple[str, str] | None:
        return "azure" if _on_foundry(model) else "anthropic", vendor_id(model)


def thinking_fields(settings: api.Settings, able: Claude) -> dict[str, Any]:
    thinking: dict[str, Any] | None = None
    if settings.thinking is False:
        thinking = {"type": able.off}
    elif budget := settings.thinking_budget:
        thinking = {"type": "enabled", "budget_tokens": budget, "display": "summarized"}
    elif settings.thinking or able.thinks_by_default:
        thinking = {"type": "adaptive", "display": "summarized"}
    return {"thinking": thinking, "output_config": {"effort": settings.effort}}


def usage_of(counts: Event) -> api.Usage:
    """Anthropic leaves both cache counts out of its input count."""
    fresh = counts.get("input_tokens")
    read, written = counts.get("cache_read_input_tokens"), counts.get("cache_creation_input_tokens")
    return api.Usage(
        input_tokens=None if fresh is None else fresh + (read or 0) + (written or 0),
        cached_tokens=read,
        cache_write_tokens=written,
        output_tokens=counts.get("output_tokens"),
        reasoning_tokens=(counts.get("output_tokens_details") or {}).get("thinking_tokens"),
    )


def _take(transcript: Transcript, event: Event, counts: dict[str, Any]) -> None:
    # Counts run on: the last event has the totals, but may leave out what the first one said.
    reported = event.get("message", event).get("usage") or {}
    counts.update({name: count for name, count in reported.items() if count is not None})
    part = event.get("delta") or event.get("content_block") or {}
    transcript.add(part.get("text"), part.get("thinking"))
    if reason := part.get("stop_reason"):
        transcript.usage = usage_of(counts) if reported else None
        if reason not in STOP_REASONS:
            raise api.Rejected(f"void: the reply stopped for {reason}", usage=transcript.usage)
        transcript.stop_reason = STOP_REASONS[reason]


def _abilities(model: api.Model, facts: api.ModelFacts) -> Claude:
    other = Claude(budget="required", temperature="always" if model.local else "never")
    return replace(catalogue.claude(vendor_id(model)) or other, **facts.details)


def _published(page: Event) -> dict[str, Any]:
    """The abilities of a model newer than the catalogue, from the Models API."""

    def supported(table: Event) -> set[str]:
        return {name for name, it in table.items() if isinstance(it, Mapping) and it["supported"]}

    types = supported(page["capabilities"]["thinking"]["types"])
    efforts = supported(page["capabilities"]["effort"])
    stops = "optional" if types & {"disabled", "between_tools"} else "always"
    budget = "optional" if "adaptive" in types else "required"
    return {
        "thinking": stops if types & {"adaptive", "enabled"} else "never",
        "off": "disabled" if "disabled" in types else "between_tools",
        "thinks_by_default": stops == "always",
        "budget": budget if "enabled" in types else "never",
        "efforts": [effort for effort in EFFORTS if effort in efforts],
        "output_limit": page.get("max_tokens"),
    }


def _on_foundry(model: api.Model) -> bool:
    host = urlsplit(model.base_url or "").hostname or ""
    return bool(model.options.foundry or model.options.resource or host.endswith(_FOUNDRY_DOMAIN))


def _server(model: api.Model) -> Server:
    if not _on_foundry(model):
        return Server("anthropic", "Anthropic", _DIRECT.address(model))
    url = (
        model.base_url
        or _resource_url(model.options.resource)
        or os.environ.get("ANTHROPIC_FOUNDRY_BASE_URL")
        or _resource_url(os.environ.get("ANTHROPIC_FOUNDRY_RESOURCE"))
    )
    if not url:
        raise api.ModelUnavailable(
            "Foundry needs an address: set resource or base_url", billable=False
        )
    key = named_key(model) or read_key(_FOUNDRY_KEY)
    return Server("anthropic", "AnthropicFoundry", Address(url, key))


def _resource_url(resource: str | None) -> str | None:
    return resource and f"https://{resource}{_FOUNDRY_DOMAIN}/anthropic/"
