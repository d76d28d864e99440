"""OpenAI's Batch API, for requests of the Responses API."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus
from typing import Any

from puzzlebench import api
from puzzlebench_providers import batches, failures
from puzzlebench_providers.hosted import TRANSFER_SECONDS, Server
from puzzlebench_providers.stream import Event, table

_ENDPOINT = "/v1/responses"
_LABEL = "puzzlebench_token"
_ENDED = ("completed", "expired", "cancelled", "failed")


def request_lines(url: str, bodies: Mapping[str, Mapping[str, Any]]) -> bytes:
    return "".join(
        json.dumps({"custom_id": line, "method": "POST", "url": url, "body": body}) + "\n"
        for line, body in bodies.items()
    ).encode()


def submit(server: Server, token: str, bodies: Mapping[str, Mapping[str, Any]]) -> str:
    lines = request_lines(_ENDPOINT, bodies)
    fields = {
        "input_file_id": _upload(server, f"puzzlebench-{token}.jsonl", lines),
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
    return None


def results(
    server: Server,
    batch: api.Batch,
    vendor_id: str,
    read: Callable[[api.Request, Event], batches.Result],
) -> dict[str, batches.Result] | None:
    with batches.noticing_loss(server, "/batches"):
        entry = batches.fetch(server, f"/batches/{vendor_id}")
        if entry.get("status") not in _ENDED:
            return None
        lines = _lines(server, entry)
    found = {
        line["custom_id"]: line_result(line, partial(read, request))
        for line in lines
        if (request := batch.requests.get(line["custom_id"]))
    }
    if entry["status"] != "completed":
        found |= {line: _unsent(entry) for line in batch.requests if line not in found}
    return found


def line_result(line: Event, read: Callable[[Event], batches.Result]) -> batches.Result:
    """Return what a line of a results file says. `read` reads the body of a reply."""
    response = table(line.get("response"))
    status, error = response.get("status_code"), line.get("error") or response.get("body")
    if status == HTTPStatus.OK and not line.get("error"):
        return read(table(response.get("body")))
    if isinstance(status, int) and status != HTTPStatus.OK:
        return failures.refused(status, error)
    match table(error).get("code"):
        case "batch_expired":
            return batches.expired()
        case "batch_cancelled":
            return batches.cancelled()
    failure = failures.broke_off(error)
    failure.billable = False
    return failure


def _lines(server: Server, entry: Event) -> list[Event]:
    counts, lines = table(entry.get("request_counts")), []
    if counts.get("completed") and not entry.get("output_file_id"):
        raise api.Outage("the batch has ended, but its results are not yet ready")
    for file, count in (("error_file_id", "failed"), ("output_file_id", "completed")):
        if entry.get(file):
            path = f"/files/{entry[file]}/content"
            lines += batches.download(server, path, counts.get(count) or 0)
    return lines


def _unsent(entry: Event) -> api.CallFailed:
    """Return the failure of a request that a batch which ended early has no line for."""
    if entry["status"] == "cancelled":
        return batches.cancelled()
    if entry["status"] == "expired":
        return batches.expired()
    # A batch fails when its file is checked, so the same file would fail again.
    error = (table(entry.get("errors")).get("data") or [None])[0]
    is_servers_fault = not error or "server_error" in str(table(error).get("code"))
    return batches.refused_whole(500 if is_servers_fault else 400, error or "the batch failed")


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
