"""Anthropic's Message Batches API."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from puzzlebench import api
from puzzlebench_providers import batches, failures
from puzzlebench_providers.anthropic.messages import MessagesTranscript, whole_body
from puzzlebench_providers.hosted import Server, same_origin
from puzzlebench_providers.stream import Event, table

_PATH = "/v1/messages/batches"
# An errored line has no status, but its type stands for the one that a plain call would get.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}

Fields = Callable[[api.Request], dict[str, Any]]  # a request's body, less its prompt


def submit(server: Server, batch: api.Batch, fields: Fields) -> str:
    lines = [
        {"custom_id": line, "params": whole_body(request, _sent(request, fields))}
        for line, request in batch.requests.items()
    ]
    return batches.create(server, _PATH, {"requests": lines})


def find(server: Server, batch: api.Batch) -> str | None:
    """Find the batch at the vendor.

    A batch has no label, and shows the ids of its requests only once it has ended.
    """
    may_be_running = False
    for entry in batches.listed_since(server, _PATH, "after_id", batch, _created):
        if sum(entry["request_counts"].values()) != len(batch.requests):
            continue
        if entry["processing_status"] != "ended":
            may_be_running = True
        elif any(line.get("custom_id") in batch.requests for line in _lines(server, entry)):
            return str(entry["id"])
    if may_be_running:
        raise api.Outage("a running batch may be the one that was cut off; waiting for it to end")
    return None


def results(
    server: Server, batch: api.Batch, vendor_id: str, fields: Fields
) -> list[tuple[str, batches.Result]] | None:
    with batches.noticing_loss(server, _PATH):
        entry = batches.fetch(server, f"{_PATH}/{vendor_id}")
        if entry.get("processing_status") != "ended":
            return None
        lines = _lines(server, entry)
    return [
        (line["custom_id"], _result(table(line.get("result")), _sent(request, fields)))
        for line in lines
        if (request := batch.requests.get(line["custom_id"]))
    ]


def _sent(request: api.Request, fields: Fields) -> dict[str, Any]:
    """Leave out our mark for the cache, which costs extra and expires before the next round."""
    sent = fields(request)
    if "cache_control" not in request.model.raw:
        sent.pop("cache_control", None)
    return sent


def _created(entry: Event) -> float:
    return datetime.fromisoformat(entry["created_at"]).timestamp()


def _lines(server: Server, entry: Event) -> list[Event]:
    url = entry.get("results_url") or ""
    if not same_origin(url, server.address.url):  # the key goes to no other host
        url = f"{_PATH}/{entry['id']}/results"
    return batches.download(server, url, sum(table(entry.get("request_counts")).values()))


def _result(result: Event, sent: Mapping[str, Any]) -> batches.Result:
    match result.get("type"):
        case "succeeded":
            message = {"type": "message", **table(result.get("message"))}
            return MessagesTranscript(sent).read_whole(message)
        case "expired":
            return batches.expired()
        case "canceled":
            return batches.cancelled()
    error = table(result.get("error"))
    kind = table(error.get("error")).get("type") or error.get("type")
    return failures.refused(_STATUSES.get(str(kind), 500), error or result)
