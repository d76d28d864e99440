"""The rules that both vendors' batch APIs share. All of them guard against paying twice."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from puzzlebench import api
from puzzlebench_providers import failures
from puzzlebench_providers.hosted import Server
from puzzlebench_providers.stream import Event

Result = api.Reply | api.CallFailed

_CLOCK_ERROR_SECONDS = 3600  # between this machine and the vendor


def fetch(server: Server, path: str) -> Event:
    """Get one JSON object. A page that cannot be read is an outage, never an empty answer."""
    pages = list(server.events("get", path))
    if len(pages) != 1 or pages[0].get("error"):
        raise api.Outage(f"the server did not answer for {path}: {failures.brief(pages)}")
    return pages[0]


def download(server: Server, path: str, expected: int) -> list[Event]:
    """Fetch the lines of a results file.

    One that seems short must come the same twice, since a line that is taken for missing is
    submitted again.
    """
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
        if _is_too_large(failure):
            raise api.BatchTooLarge(str(failure), billable=False) from None
        was_refused = isinstance(failure, api.Unreachable) or str(failure).startswith("HTTP 429")
        failure.billable |= isinstance(failure, api.Outage) and not was_refused
        raise
    if not answer or not answer[0].get("id"):
        raise api.Outage(f"the server gave the batch no id: {failures.brief(answer)}")
    return str(answer[0]["id"])


def is_not_found(failure: api.CallFailed) -> bool:
    return "(HTTP 404:" in str(failure)


def _is_too_large(failure: api.CallFailed) -> bool:
    return "HTTP 413:" in str(failure) or "token_limit_exceeded" in failure.body


def no_batch_api(server: Server) -> api.CallFailed:
    remedy = f"{server.address.url} has no batch API; remove batch = true"
    return api.ModelUnavailable(remedy, billable=False)


def listed_since(
    server: Server, path: str, cursor: str, batch: api.Batch, created: Callable[[Event], float]
) -> Iterator[Event]:
    """Yield the vendor's batches that are new enough to be this one, newest first."""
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


@contextmanager
def noticing_loss(server: Server, path: str) -> Iterator[None]:
    """Turn a 404 into BatchGone, if the list of batches at `path` can still be read.

    A gateway that has lost its route gives a 404 for everything, while the batch runs on.
    """
    try:
        yield
    except api.ModelUnavailable as failure:
        if not is_not_found(failure):
            raise
        fetch(server, f"{path}?limit=1")
        raise api.BatchGone("the vendor does not have the batch or its results") from None


def refused_whole(status: int, error: Any) -> api.CallFailed:
    """Return the failure of each line of a batch that the vendor would not start."""
    failure = failures.refused(status, error)
    return api.BatchTooLarge(str(failure), billable=False) if _is_too_large(failure) else failure


def expired() -> api.CallFailed:
    return api.Outage("the request expired before the vendor came to it", billable=False)


def cancelled() -> api.CallFailed:
    remedy = "its batch was cancelled at the vendor; run again to send the rest"
    return api.ModelUnavailable(remedy, billable=False)
