"""OpenAI's Batch API, for requests of the Responses API."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus
from typing import Any

from puzzlebench import api
from puzzlebench_providers import batches
from puzzlebench_providers.events import Event, table
from puzzlebench_providers.hosted import TRANSFER_SECONDS, Server

_ENDPOINT = "/v1/responses"
_LABEL = "puzzlebench_token"
_ENDED = ("completed", "expired", "cancelled", "failed")


def submit(server: Server, token: str, bodies: Mapping[str, Mapping[str, Any]]) -> str:
    lines = "".join(
        json.dumps({"custom_id": line, "method": "POST", "url": _ENDPOINT, "body": body}) + "\n"
        for line, body in bodies.items()
    )
    fields = {
        "input_file_id": _upload(server, f"puzzlebench-{token}.jsonl", lines.encode()),
        "endpoint": _ENDPOINT,
        "completion_window": "24h",
        "metadata": {_LABEL: token},
    }
    return batches.create(server, "/batches", fields)


def find(server: Server, batch: api.Batch) -> str | None:
    listed = batches.listed_since(server, "/batches", "after", batch, lambda it: it["created_at"])
    for entry in listed:
        if table(entry.get("metadata")).get(_LABEL) == batch.token:
            return str(entry["id"])
    batches.require_time_to_be_listed(batch)
    return None


def results(
    server: Server,
    batch: api.Batch,
    vendor_id: str,
    read: Callable[[api.Request, Event], batches.Result],
) -> Mapping[str, batches.Result] | None:
    entry = batches.fetch(server, f"/batches/{vendor_id}")
    if entry.get("status") not in _ENDED:
        return None
    found: dict[str, batches.Result] = {}
    counts = table(entry.get("request_counts"))
    for file, count in (("error_file_id", "failed"), ("output_file_id", "completed")):
        if entry.get(file):
            path = f"/files/{entry[file]}/content"
            for line in batches.download(server, path, counts.get(count) or 0):
                if request := batch.requests.get(line["custom_id"]):
                    found[line["custom_id"]] = _result(line, partial(read, request))
    if counts.get("completed") and not entry.get("output_file_id"):
        raise api.Outage("the batch has ended, but its results are not yet ready")
    if entry["status"] != "completed":
        error = (table(entry.get("errors")).get("data") or [None])[0]
        for unsent in batch.requests.keys() - found.keys():
            found[unsent] = batches.unanswered(entry["status"], error)
    return found


def _result(line: Event, read: Callable[[Event], batches.Result]) -> batches.Result:
    response = table(line.get("response"))
    if response.get("status_code") == HTTPStatus.OK:
        return read(table(response.get("body")))
    return batches.unanswered("failed", line.get("error") or response.get("body"))


def _upload(server: Server, name: str, content: bytes) -> str:
    try:
        with server.session() as client:
            file = client.files.create(
                file=(name, content), purpose="batch", timeout=TRANSFER_SECONDS
            )
    except api.CallFailed as failure:
        failure.billable = False  # a file alone starts no work
        raise batches.no_batch_api(server) if batches.is_not_found(failure) else failure from None
    if not getattr(file, "id", None):
        raise api.Outage("the server gave the batch's file no id", billable=False)
    return str(file.id)
