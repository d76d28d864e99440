"""The `anthropic` provider: where a model is, what it can do, and calls to it."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Any
from urllib.parse import quote, urlsplit

from pydantic import Field

from puzzlebench import api
from puzzlebench_providers import catalogue, wire
from puzzlebench_providers.abilities import EFFORTS, nearest
from puzzlebench_providers.anthropic import batches
from puzzlebench_providers.anthropic.messages import MessagesTranscript, settings_fields, whole_body
from puzzlebench_providers.batches import Result
from puzzlebench_providers.catalogue import Claude
from puzzlebench_providers.connection import is_this_machine
from puzzlebench_providers.hosted import (
    Address,
    HostedOptions,
    Server,
    Vendor,
    named_key,
    read_key,
    sees_images,
    vendor_id,
)
from puzzlebench_providers.stream import Event, table

_DIRECT = Vendor(
    url="https://api.anthropic.com",
    url_variable="ANTHROPIC_BASE_URL",
    key_variable="ANTHROPIC_API_KEY",
)
_FOUNDRY_KEY = "ANTHROPIC_FOUNDRY_API_KEY"
_FOUNDRY_DOMAIN = ".services.ai.azure.com"
_UNCAPPED = 32 * 1024  # the API wants a cap even where we know of no limit


class AnthropicOptions(HostedOptions):
    foundry: bool = False
    resource: str | None = Field(default=None, pattern=r"^[\w-]+$")  # implies `foundry`


class Anthropic(api.Provider):
    name = "anthropic"
    options = AnthropicOptions
    key_variables = (_DIRECT.key_variable, _FOUNDRY_KEY)
    request_features = ("history", "images", "top_p", "top_k")
    starter = """
# A paid model needs its key (ANTHROPIC_API_KEY) and --bench-max-cost.
# [models.haiku]
# provider = "anthropic"
# id = "claude-haiku-5-5"
# conditions = ["native"]
"""

    def __init__(self) -> None:
        self._spare = wire.SpareFields("stop_sequences")

    def address(self, model: api.Model) -> str | None:
        return _foundry_url(model) if _on_foundry(model) else _DIRECT.url_for(model)

    def prepare(self, model: api.Model) -> None:
        with suppress(api.CallFailed):  # the call will report it
            _server(model).prepare()

    def inspect(self, model: api.Model) -> api.ModelFacts:
        server, listed = _server(model), catalogue.listed_claude(vendor_id(model))
        page: Event = {}
        if not _on_foundry(model):
            page = server.look_up(
                f"/v1/models/{quote(model.id, safe='')}",
                needed=listed is None,
                official=_DIRECT.is_direct(model),
            )
        elif catalogue.claude(vendor_id(model)) is None:
            remedy = 'say which model this deployment is, as in base_model = "claude-haiku-5-5"'
            raise api.ModelUnavailable(remedy, billable=False)
        vision = table(table(page.get("capabilities")).get("image_input")).get("supported")
        return api.ModelFacts(
            versions={"anthropic": version("anthropic")},
            vision=sees_images(model, vision),
            details=_published(page) if listed is None and page.get("capabilities") else {},
        )

    def adapt(
        self, model: api.Model, facts: api.ModelFacts, settings: api.Settings
    ) -> api.Settings:
        able = _abilities(model, facts)
        capped = replace(settings, max_tokens=settings.max_tokens or able.output_limit or _UNCAPPED)
        return nearest(capped, able, model.options)

    async def call(self, request: api.Request) -> api.Reply:
        return await self._spare.call(request, self._call_fields, _send)

    def _call_fields(self, request: api.Request) -> dict[str, Any]:
        model = request.model
        is_direct = _on_foundry(model) or _DIRECT.is_direct(model)
        if is_direct or not self._spare.takes(model, "stop_sequences"):
            return _fields(request)
        return {"stop_sequences": wire.unreachable_stop(request), **_fields(request)}

    def batch_problem(self, model: api.Model) -> str | None:
        return "Foundry has no batches; remove batch = true" if _on_foundry(model) else None

    def submit_batch(self, batch: api.Batch) -> str:
        return batches.submit(_server(batch.model), batch, _fields)

    def find_batch(self, batch: api.Batch) -> str | None:
        return batches.find(_server(batch.model), batch)

    def collect_batch(
        self, batch: api.Batch, vendor_id: str
    ) -> Iterable[tuple[str, Result]] | None:
        return batches.results(_server(batch.model), batch, vendor_id, _fields)

    def identity(self, model: api.Model) -> Mapping[str, Any]:
        options = super().identity(model)
        return {name: options[name] for name in options if name not in ("foundry", "resource")}

    def price_reference(self, model: api.Model) -> tuple[str, str] | None:
        if is_this_machine(self.address(model) or ""):  # a tunnel, or a server of open models
            return catalogue.maker_and_id(vendor_id(model))
        return "azure" if _on_foundry(model) else "anthropic", vendor_id(model)


async def _send(request: api.Request, sent: dict[str, Any]) -> api.Reply:
    body = whole_body(request, sent)
    chunks = _server(request.model).stream("/v1/messages", body)
    return await MessagesTranscript(sent, request.live).listen(request, chunks)


def _fields(request: api.Request) -> dict[str, Any]:
    return settings_fields(request, _abilities(request.model, request.facts))


def _abilities(model: api.Model, facts: api.ModelFacts) -> Claude:
    other = Claude(budget="required", temperature="always" if model.local else "never")
    return replace(catalogue.claude(vendor_id(model)) or other, **facts.details)


def _published(page: Event) -> dict[str, Any]:
    """Read the abilities of a model newer than the catalogue, from the Models API."""

    def supported(flags: Event) -> set[str]:
        return {name for name, it in flags.items() if isinstance(it, Mapping) and it["supported"]}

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
    url = _foundry_url(model)
    if not url:
        raise api.ModelUnavailable(
            "Foundry needs an address: set resource or base_url", billable=False
        )
    key = named_key(model) or read_key(_FOUNDRY_KEY)
    return Server("anthropic", "AnthropicFoundry", Address(url, key))


def _foundry_url(model: api.Model) -> str | None:
    return (
        model.base_url
        or _resource_url(model.options.resource)
        or os.environ.get("ANTHROPIC_FOUNDRY_BASE_URL")
        or _resource_url(os.environ.get("ANTHROPIC_FOUNDRY_RESOURCE"))
    )


def _resource_url(resource: str | None) -> str | None:
    return resource and f"https://{resource}{_FOUNDRY_DOMAIN}/anthropic/"
