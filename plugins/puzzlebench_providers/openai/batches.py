"""OpenAI's Batch API, for requests of the Responses API."""

import json
from collections.abc import Callable, Mapping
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
    for file in filter(None, (entry.get("error_file_id"), entry.get("output_file_id"))):
        for line in server.events("get", f"/files/{file}/content"):
            if request := batch.requests.get(line.get("custom_id", "")):
                response = table(line.get("response"))
                if response.get("status_code") == HTTPStatus.OK:
                    found[line["custom_id"]] = read(request, table(response.get("body")))
                else:
                    error = line.get("error") or response.get("body")
                    found[line["custom_id"]] = batches.unanswered("failed", error)
    if len(found) < (table(entry.get("request_counts")).get("completed") or 0):
        raise api.Outage("the batch's results came only in part")
    if entry["status"] != "completed":
        error = (table(entry.get("errors")).get("data") or [None])[0]
        for unsent in batch.requests.keys() - found.keys():
            found[unsent] = batches.unanswered(entry["status"], error)
    return found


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
