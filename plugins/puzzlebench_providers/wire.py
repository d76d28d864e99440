"""What every provider does to a request on its way out."""

from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from puzzlebench import api

QUICK_SECONDS = 10.0  # for connecting, and for a look-up


def body(fields: Mapping[str, Any], raw: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that are set, with the user's `raw` merged over them, table by table."""
    merged = {
        name: body(value, {}) if isinstance(value, Mapping) else value
        for name, value in fields.items()
        if value is not None
    }
    for name, value in raw.items():
        ours = merged.get(name)
        # A table of another `type` has other fields, so it replaces ours.
        extends = isinstance(ours, dict) and isinstance(value, Mapping) and "type" not in value
        merged[name] = body(merged[name], value) if extends else value
    return {name: value for name, value in merged.items() if value != {}}


def chat_messages(request: api.Request) -> list[dict[str, str]]:
    return [{"role": message.role, "content": message.text} for message in request.messages]


def text_of(request: api.Request, role: str) -> str:
    return "\n\n".join(message.text for message in request.messages if message.role == role)


def uses_proxy(url: str) -> bool:
    """Clusters set HTTP_PROXY and forget NO_PROXY, and no proxy can reach this machine's ports."""
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return not (ip_address(host).is_loopback or ip_address(host).is_unspecified)
    return host != "localhost"
