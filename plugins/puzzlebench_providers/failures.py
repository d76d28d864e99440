"""Turns a server's error into one of the API's failures, in the same way for every provider."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from puzzlebench import api

CHECK_ADDRESS = "check base_url and that the server is up"

_MESSAGE_LIMIT = 500  # a proxy's error can be a whole web page
_WRONG_PLACE = (HTTPStatus.METHOD_NOT_ALLOWED, HTTPStatus.GONE)  # as is a redirect
# What an error says outranks its status: an empty account often comes as a 429 or a 400.
_STATUS_BY_WORDS = {
    "insufficient_quota|billing_error|spend_limit|credit balance|usage.limit": 402,
    "authentication_(error|failed)|invalid_api_key|API_KEY_INVALID": 401,
    "model_not_found|not a valid model": 404,
}
_OVERLOAD = {
    "rate.?limit|too many requests|overloaded|queue is full|pending requests|RESOURCE_EXH": 429
}
# Inside a stream there is no status at all.
_STATUS_BY_KIND = {
    "permission_error": 403,
    "not_found_error": 404,
    "invalid_request|BadRequest|invalid_prompt|context_length_exceeded|_policy|content_filter": 400,
}


def refused(status: int, error: Any, headers: Mapping[str, str] | None = None) -> api.CallFailed:
    """Classify an HTTP error in place of a reply. `error` is its body, as text or parsed."""
    is_servers_fault = status >= HTTPStatus.INTERNAL_SERVER_ERROR
    meant = _find(_OVERLOAD if is_servers_fault else _STATUS_BY_WORDS, error)
    failure = api.http_failure(meant or status, message_of(error), headers)
    failure.args = (str(failure).replace(f"HTTP {meant}:", f"HTTP {status}:", 1),)
    failure.http_error = failure.http_error.replace(f"HTTP {meant}:", f"HTTP {status}:", 1)
    failure.body = str(error)
    if not meant and (status < HTTPStatus.BAD_REQUEST or status in _WRONG_PLACE):
        remedy = f"the model is not served there; check its id and base_url ({failure})"
        return api.ModelUnavailable(remedy, billable=False)
    return failure


def refused_response(response: Any) -> api.CallFailed:
    """Do the same for an httpx response. One of an async client must have been read."""
    response.read()
    error = response.text
    with suppress(ValueError):
        error = json.loads(error)
    return refused(response.status_code, error, response.headers)


async def raise_for_status(response: Any) -> None:
    """Raise the failure for an async client's response, if its status is an error."""
    if response.is_error:
        await response.aread()
        raise refused_response(response)


def broke_off(error: Any) -> api.CallFailed:
    """Classify an error that came with status 200, when work may have been done and billed."""
    code = re.search(r"'(?:code|status|status_code)': '?([45]\d\d)\b", str(error))
    status = (
        _find(_STATUS_BY_WORDS, error)
        or _find(_OVERLOAD, error)
        or (int(code[1]) if code else _find(_STATUS_BY_KIND, error))
    )
    kind = type(api.http_failure(status, "")) if status else api.Outage
    return kind(f"the server gave up on the reply: {message_of(error)}", body=str(error))


def disconnected(error: BaseException, server: str, remedy: str) -> api.CallFailed:
    """Explain an error below HTTP. The SDKs' two HTTP libraries share only their classes' names."""
    chain = list(causes(error))
    if ours := [cause for cause in chain if isinstance(cause, api.CallFailed)]:
        return ours[0]
    named = {type(cause).__name__: cause for cause in chain}
    detail = brief(error.__cause__ or error) or type(error).__name__
    if distrust := named.get("SSLCertVerificationError"):
        return api.ModelUnavailable(
            f"the certificate of {server} is not trusted; if your organisation signed it, set "
            f"SSL_CERT_FILE to the file of its authority's certificate ({brief(distrust)})",
            billable=False,
        )
    if refusal := named.get("ProxyError"):
        if str(refusal).startswith("407"):
            return api.http_failure(407, brief(refusal))
        said = f"the proxy cannot reach {server}; {remedy}, or list the host in NO_PROXY ({detail})"
        return api.Unreachable(said, billable=False)
    if named.keys() & {"ConnectError", "ConnectTimeout"}:
        return api.Unreachable(f"cannot reach {server}; {remedy} ({detail})", billable=False)
    if named.keys() & {"UnsupportedProtocol", "InvalidURL"}:
        return api.ModelUnavailable(
            f"{server} is no HTTP address; mend it ({detail})", billable=False
        )
    return api.Outage(f"the reply from {server} broke off ({detail})")


def causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()  # litellm raises errors from themselves
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def brief(message: object) -> str:
    """Shorten a message to one line. It cuts at a space, as half an API key escapes redaction."""
    text = " ".join(str(message).split())
    return text if len(text) <= _MESSAGE_LIMIT else text[:_MESSAGE_LIMIT].rpartition(" ")[0] + " …"


def message_of(error: Any) -> str:
    """Find the words in an error's body, and any that a gateway quotes from upstream."""
    upstream = None
    while isinstance(error, Mapping):
        if isinstance(extra := error.get("metadata"), Mapping):
            upstream = extra.get("raw")
        named = (error.get(name) for name in ("error", "message", "detail"))
        if not (inner := [part for part in named if part and part is not True]):
            break
        if all(isinstance(part, str) for part in inner):
            error = ": ".join(dict.fromkeys(inner))
        else:
            error = next(part for part in inner if not isinstance(part, str))
    return brief(f"{error} ({upstream})" if upstream else error)


def _find(statuses: Mapping[str, int], error: Any) -> int | None:
    found = (status for words, status in statuses.items() if re.search(words, str(error), re.I))
    return next(found, None)
