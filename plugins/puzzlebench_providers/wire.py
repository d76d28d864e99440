"""What every provider does on the way to a server and back."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from puzzlebench import api

QUICK_SECONDS = 10.0  # for connecting, and for a look-up
_MESSAGE_LIMIT = 500  # a proxy's error can be a whole web page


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


def brief(message: object) -> str:
    """Cut at a space, since half a key would not be recognised and struck out."""
    text = " ".join(str(message).split())
    return text if len(text) <= _MESSAGE_LIMIT else text[:_MESSAGE_LIMIT].rpartition(" ")[0] + " …"


def causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def connection_failure(error: Exception, url: str, remedy: str) -> api.CallFailed:
    """Sort a failure below HTTP. The SDKs use two HTTP libraries whose classes share only names."""
    names = {type(cause).__name__ for cause in causes(error)}
    detail = brief(error.__cause__ or error) or type(error).__name__
    if names & {"ConnectError", "ConnectTimeout"}:
        return api.Unreachable(f"cannot reach {url}; {remedy} ({detail})", billable=False)
    if names & {"UnsupportedProtocol", "InvalidURL"}:
        return api.Unavailable(f"{url} is no HTTP address; mend it ({detail})", billable=False)
    return api.Outage(f"the reply from {url} broke off ({detail})")
