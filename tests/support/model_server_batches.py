"""The batch APIs of the loopback model server: Anthropic's and OpenAI's.

Each line of a batch is answered by the server's `respond`, when the batch ends, and is added to
`server.calls` with its `custom_id`. A Say with an error status is an errored line, and
`Say(fault="expired")` or `Say(fault="canceled")` one that was never sent.
"""

import json
import re
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from tests.support.model_server_dialects import Messages, Responses

_OPENAI_ENDS = {None: "completed", "expired": "expired", "canceled": "cancelled"}


@dataclass
class HeldBatch:
    id: str
    calls: list
    metadata: dict
    created: float
    ended: bool = False
    errors: list | None = None  # why OpenAI would not start it


class Batches:
    """Tests may set the attributes before `accepted` at any time."""

    def __init__(self, answer):
        self.hold = False  # while true, no batch ends
        self.refuse = []  # the statuses that the next submissions get, in place of being accepted
        self.drop = 0  # this many submissions are accepted, and then their connection is dropped
        self.on_accept = None  # called with each HeldBatch before the client is told; may block
        self.check = None  # from a HeldBatch to the errors with which OpenAI fails it, if any
        self.listed_after = 0  # seconds from its acceptance until a batch is in the list
        self.vanished = set()  # the ids of batches that the vendor has lost
        self.page_size = 100
        self.accepted = []
        self._answer = answer
        self._files = {}
        self._lock = threading.Lock()

    @property
    def paid(self):
        """The lines that are billed, or will be once their batch ends."""
        calls = [call for batch in self.accepted if not batch.errors for call in batch.calls]
        return [call for call in calls if not call.said or _succeeded(call)]

    def handle(self, call, query, content):
        """The status and the body (JSON or bytes) for a request to a batch route, or else None."""
        found = re.search(r"(/messages)?/(batches|files)(?:/([^/]+))?(/\w+)?$", call.path)
        if not found:
            return None
        is_anthropic, kind, name, wants_lines = found.groups()
        describe = _anthropic_batch if is_anthropic else _openai_batch
        if kind == "files":
            return 200, self._download(name) if name else self._upload(content)
        if content:
            return self._submit(call, describe)
        if not name:
            return 200, self._page(query, describe)
        batch = next((one for one in self.accepted if one.id == name), None)
        if batch is None or name in self.vanished:
            return 404, {"error": {"type": "not_found_error", "message": "no such batch"}}
        self._end(batch)
        return 200, _lines(_anthropic_line, batch.calls) if wants_lines else describe(batch)

    def _upload(self, form):
        with self._lock:
            name = f"file-{len(self._files)}"
            self._files[name] = [json.loads(it) for it in form.splitlines() if it.startswith(b"{")]
        return {"id": name, "object": "file"}

    def _download(self, name):
        kind, _, batch_id = name.partition("-")
        (batch,) = (one for one in self.accepted if one.id == batch_id)
        calls = [call for call in batch.calls if _succeeded(call) == (kind == "output")]
        return _lines(_openai_line, calls)

    def _submit(self, call, describe):
        lines = call.body.get("requests") or self._files[call.body["input_file_id"]]
        calls = [call.line(line["custom_id"], line.get("params") or line["body"]) for line in lines]
        with self._lock:
            if self.refuse:
                return self.refuse.pop(0), {"error": {"message": "the batch was refused"}}
            name = f"batch_{len(self.accepted)}"
            batch = HeldBatch(name, calls, call.body.get("metadata"), time.time())
            batch.errors = self.check and self.check(batch)
            self.accepted.append(batch)
            is_dropped, self.drop = self.drop > 0, max(0, self.drop - 1)
        if self.on_accept:
            self.on_accept(batch)
        if is_dropped:
            raise ConnectionError("dropped after accepting")
        return 200, describe(batch)

    def _page(self, query, describe):
        newest_first = [
            one
            for one in reversed(self.accepted)
            if one.id not in self.vanished and time.time() >= one.created + self.listed_after
        ]
        after = query.get("after") or query.get("after_id")
        start = [one.id for one in newest_first].index(after) + 1 if after else 0
        page = newest_first[start : start + self.page_size]
        for batch in page:
            self._end(batch)
        has_more = start + len(page) < len(newest_first)
        return {"data": [describe(batch) for batch in page], "has_more": has_more}

    def _end(self, batch):
        with self._lock:
            if not (batch.ended or batch.errors or self.hold):
                for call in batch.calls:
                    self._answer(call)
                batch.ended = True


def _succeeded(call):
    return call.said.status == 200 and call.said.fault is None


def _lines(write, calls):
    """Backwards, since results come in any order."""
    return "".join(json.dumps(write(call)) + "\n" for call in reversed(calls)).encode()


def _anthropic_batch(batch):
    done = sum(map(_succeeded, batch.calls)) if batch.ended else 0
    rest = "errored" if batch.ended else "processing"
    return {
        "id": batch.id,
        "type": "message_batch",
        "created_at": datetime.fromtimestamp(batch.created, UTC).isoformat(),
        "processing_status": "ended" if batch.ended else "in_progress",
        "request_counts": {"succeeded": done, rest: len(batch.calls) - done},
    }


def _anthropic_line(call):
    if _succeeded(call):
        result = {"type": "succeeded", "message": Messages().whole(call, call.said)}
    elif call.said.fault:
        result = {"type": call.said.fault}
    else:
        result = {"type": "errored", "error": Messages().error(call.said)}
    return {"custom_id": call.custom_id, "result": result}


def _openai_batch(batch):
    entry = {"id": batch.id, "created_at": int(batch.created), "metadata": batch.metadata}
    if batch.errors:
        return {**entry, "status": "failed", "errors": {"data": batch.errors}}
    if not batch.ended:
        return {**entry, "status": "in_progress"}
    done = sum(map(_succeeded, batch.calls))
    fault = next((call.said.fault for call in batch.calls if call.said.fault), None)
    return {
        **entry,
        "status": _OPENAI_ENDS[fault],
        "request_counts": {"total": len(batch.calls), "completed": done},
        "output_file_id": f"output-{batch.id}" if done else None,
        "error_file_id": f"errors-{batch.id}" if done < len(batch.calls) else None,
    }


def _openai_line(call):
    line = {"custom_id": call.custom_id, "response": None, "error": None}
    if call.said.fault:
        code = f"batch_{_OPENAI_ENDS[call.said.fault]}"
        return {**line, "error": {"code": code, "message": "it was never sent"}}
    api = Responses()
    body = api.whole(call, call.said) if _succeeded(call) else api.error(call.said)
    return {**line, "response": {"status_code": call.said.status, "body": body}}
