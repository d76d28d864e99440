"""The rules that both vendors' batch APIs share. All of them guard against paying twice."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from puzzlebench import api
from puzzlebench_providers import failures
from puzzlebench_providers.events import Event
from puzzlebench_providers.hosted import Server

Result = api.Reply | api.CallFailed

_CLOCK_ERROR_SECONDS = 3600  # between this machine and the vendor
# How long a vendor may take to list a batch that it has received.
_LISTING_SECONDS, _LISTING_SECONDS_A_REQUEST = 10, 0.03
_KEPT_SECONDS = 29 * 24 * 3600


def fetch(server: Server, path: str) -> Event:
    """Gets one JSON object. A page that cannot be read is an outage, never an empty answer."""
    pages = list(server.events("get", path))
    if len(pages) != 1 or pages[0].get("error"):
        raise api.Outage(f"the server did not answer for {path}: {failures.brief(pages)}")
    return pages[0]


def download(server: Server, path: str, expected: int) -> list[Event]:
    """The lines of a results file. One that seems short must come the same twice, since a line
    that is taken for missing is submitted again."""
    lines = list(server.events("get", path))
    is_short = len(lines) < expected and lines != list(server.events("get", path))
    if is_short or not all("custom_id" in line for line in lines):
        raise api.Outage(f"the batch's results came only in part: {failures.brief(lines[-1:])}")
    return lines


def create(server: Server, path: str, body: Mapping[str, Any]) -> str:
    """Submit a batch, and return its id. Only a plain refusal shows that it was not accepted."""
    try:
        answer = list(server.events("post", path, body=body))
    except api.CallFailed as failure:
        if is_not_found(failure):
            raise no_batch_api(server) from None
        was_refused = isinstance(failure, api.Unreachable) or str(failure).startswith("HTTP 429")
        failure.billable |= isinstance(failure, api.Outage) and not was_refused
        raise
    if not answer or not answer[0].get("id"):
        raise api.Outage(f"the server gave the batch no id: {failures.brief(answer)}")
    return str(answer[0]["id"])


def is_not_found(failure: api.CallFailed) -> bool:
    return "(HTTP 404:" in str(failure)


def no_batch_api(server: Server) -> api.CallFailed:
    remedy = f"{server.address.url} has no batch API; remove batch = true"
    return api.ModelUnavailable(remedy, billable=False)


def listed_since(
    server: Server, path: str, cursor: str, batch: api.Batch, created: Callable[[Event], float]
) -> Iterator[Event]:
    """The vendor's batches that are new enough to be this one, newest first."""
    query = "?limit=100"
    while True:
        page = fetch(server, path + query)
        if not isinstance(page.get("data"), list):
            raise api.Outage(f"the server did not list its batches: {failures.brief(page)}")
        for entry in page["data"]:
            if created(entry) < batch.submitted - _CLOCK_ERROR_SECONDS:
                return
            yield entry
        if not (page.get("has_more") and page["data"]):
            return
        query = f"?limit=100&{cursor}={page['data'][-1]['id']}"


def require_time_to_be_listed(batch: api.Batch) -> None:
    """Raise an Outage if a batch that is not in the vendor's list may yet appear there."""
    delay = _LISTING_SECONDS + _LISTING_SECONDS_A_REQUEST * len(batch.requests)
    if (wait := batch.submitted + delay - time.time()) > 0:
        raise api.Outage("the vendor may not have listed the batch yet", retry_after=wait)


def collect(
    batch: api.Batch, read: Callable[[], Mapping[str, Result] | None]
) -> Iterable[tuple[str, Result]] | None:
    """A result for every request of the batch, or None while `read` gives None."""
    missing = "the batch ended with no result for this request"
    try:
        results = read()
    except api.ModelUnavailable as failure:
        if not is_not_found(failure):
            raise
        if time.time() < batch.submitted + _KEPT_SECONDS:
            remedy = "the vendor does not know the batch; use the key that submitted it"
            raise api.ModelUnavailable(remedy) from None
        results, missing = {}, "the vendor no longer keeps the batch's results"
    if results is None:
        return None
    return [(line, results.get(line) or api.Outage(missing)) for line in batch.requests]


def unanswered(what: str, error: Any = None) -> api.CallFailed:
    """The failure of a line that expired or gave an error, for which nothing is billed."""
    is_lasting = isinstance(failures.broke_off(error), api.ModelUnavailable)
    said = f": {failures.message_of(error)}" if error else ""
    kind = api.ModelUnavailable if is_lasting else api.Outage
    return kind(f"the batch's request {what}{said}", billable=False, body=str(error))
