"""Calls that gave no answer. None is ever scored; the kind decides what happens next."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus

from puzzlebench.api.provider import Reply, Usage


class CallFailed(Exception):
    """Raise a subclass. Pass `billable=False` only if the server surely did no work: a billable
    failure with no usage is charged to the spending cap at its worst case.

    `body` is the server's whole error, which is searched for the cause and never stored.
    `partial` is what the model had written. It is scored if the cause proves to be the model's
    own, and stored with a Rejected.
    """

    # For a subclass that does not call our `__init__`.
    billable: bool = True
    usage: Usage | None = None
    retry_after: float | None = None
    body: str = ""
    partial: Reply | None = None
    # Set by `http_failure`: the status, and the server's error without our remedy.
    status: int | None = None
    http_error: str = ""

    def __init__(
        self,
        message: str,
        *,
        billable: bool = True,
        usage: Usage | None = None,
        retry_after: float | None = None,
        body: str = "",
        partial: Reply | None = None,
    ) -> None:
        super().__init__(message)
        self.billable = billable
        self.usage = usage
        self.retry_after = retry_after
        self.body = body
        self.partial = partial


class Outage(CallFailed):
    """A server's error or a broken stream. Retried with back-off."""


class Throttled(Outage):
    """The server asks for fewer requests. All of the model's calls back off together."""


class Unreachable(Outage):
    """No connection. If it lasts, the endpoint is retired and its cases move."""


class Rejected(CallFailed):
    """This request cannot succeed, or its reply is void. Aborts the case with no retry."""


class RowUnavailable(Rejected):
    """No request of this condition can succeed, as when a picture or the cap is refused. Stops the
    row's cases; the model's other conditions play on."""


class ModelUnavailable(CallFailed):
    """A bad key, an unknown model or an exhausted quota. Stops all of the model's cases."""


_UNAVAILABLE = {
    HTTPStatus.UNAUTHORIZED: "the key was refused; check it",
    HTTPStatus.PAYMENT_REQUIRED: "the quota is used up; add credit",
    HTTPStatus.FORBIDDEN: "access was refused; check what the key may use",
    HTTPStatus.NOT_FOUND: "no such model; check its id and base_url",
    HTTPStatus.PROXY_AUTHENTICATION_REQUIRED: (
        "the proxy wants a login; put it in the proxy's address, or list this host in NO_PROXY"
    ),
}
_BRIEF = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT)
_YEAR_SECONDS = 365 * 24 * 3600.0
_OVERLOADED = 529  # in no standard, but in wide use


def http_failure(status: int, message: str, headers: Mapping[str, str] | None = None) -> CallFailed:
    """Return the failure for an HTTP error status that arrived in place of a reply."""
    detail = f"HTTP {status}: {message}"
    failure = _by_status(status, detail, headers or {})
    failure.status, failure.http_error = status, detail
    return failure


def _by_status(status: int, detail: str, headers: Mapping[str, str]) -> CallFailed:
    for code, remedy in _UNAVAILABLE.items():
        if status == code:
            return ModelUnavailable(f"{remedy} ({detail})", billable=False)
    if status in (HTTPStatus.TOO_MANY_REQUESTS, _OVERLOADED):
        return Throttled(detail, billable=False, retry_after=_retry_after(headers))
    if status in _BRIEF or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return Outage(detail, billable=False, retry_after=_retry_after(headers))
    return Rejected(detail, billable=False)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = {name.lower(): value for name, value in headers.items()}.get("retry-after", "")
    with suppress(ValueError):
        return min(max(0.0, float(value)), _YEAR_SECONDS)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
