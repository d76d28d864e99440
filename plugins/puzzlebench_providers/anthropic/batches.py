"""Anthropic's Message Batches API."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from puzzlebench import api
from puzzlebench_providers import batches
from puzzlebench_providers.anthropic.reply import MessagesTranscript
from puzzlebench_providers.anthropic.request import whole_body
from puzzlebench_providers.events import Event, table
from puzzlebench_providers.hosted import Server
from puzzlebench_providers.keys import same_origin

_PATH = "/v1/messages/batches"

Fields = Callable[[api.Request], dict[str, Any]]  # a request's body, less its prompt


def submit(server: Server, batch: api.Batch, fields: Fields) -> str:
    lines = [
        {"custom_id": line, "params": whole_body(request, fields(request))}
        for line, request in batch.requests.items()
    ]
    return batches.create(server, _PATH, {"requests": lines})


def find(server: Server, batch: api.Batch) -> str | None:
    """A batch has no label, and shows the ids of its requests only once it has ended."""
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
    batches.require_time_to_be_listed(batch)
    return None


def results(
    server: Server, batch: api.Batch, vendor_id: str, fields: Fields
) -> Mapping[str, batches.Result] | None:
    entry = batches.fetch(server, f"{_PATH}/{vendor_id}")
    if entry.get("processing_status") != "ended":
        return None
    return {
        line["custom_id"]: _result(table(line.get("result")), fields(request))
        for line in _lines(server, entry)
        if (request := batch.requests.get(line.get("custom_id", "")))
    }


def _created(entry: Event) -> float:
    return datetime.fromisoformat(entry["created_at"]).timestamp()


def _lines(server: Server, entry: Event) -> list[Event]:
    url = entry.get("results_url") or ""
    if not same_origin(url, server.address.url):  # the key goes to no other host
        url = f"{_PATH}/{entry['id']}/results"
    return batches.download(server, url, sum(table(entry.get("request_counts")).values()))


def _result(result: Event, sent: Mapping[str, Any]) -> batches.Result:
    if result.get("type") != "succeeded":
        return batches.unanswered(str(result.get("type")), result.get("error"))
    return MessagesTranscript(sent).read_whole({"type": "message", **table(result.get("message"))})
