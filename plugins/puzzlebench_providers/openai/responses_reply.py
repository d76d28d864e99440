"""Reads a reply of the Responses API."""

from collections.abc import Mapping, Sequence
from typing import Any

from puzzlebench import api
from puzzlebench_providers import failures
from puzzlebench_providers.events import Event, count, table
from puzzlebench_providers.openai.common import usage_of
from puzzlebench_providers.transcript import Transcript

_INCOMPLETE: Mapping[str, api.StopReason] = {
    "max_output_tokens": "cap",
    "max_tokens": "cap",
    "content_filter": "refusal",
}


class ResponsesTranscript(Transcript):
    def __init__(self, sent: Mapping[str, Any], live: api.LiveCall | None = None) -> None:
        super().__init__(sent, live)
        self._items: list[Event] = []

    def take(self, event: Event) -> None:
        match event.get("type"):
            case "response.output_text.delta":
                self.add(text=event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self.add(thinking=event["delta"])
            case "response.reasoning_summary_part.added" if self.thinking:
                self.add(thinking="\n\n")
            case "response.output_item.added":
                self.has_begun = True
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed" as kind:
                self._finish({"status": kind.removeprefix("response."), **event["response"]})
            case None if "status" in event:  # the whole reply at once
                self._finish(event)

    def blocks(self) -> Sequence[Mapping[str, Any]]:
        # Nothing is stored with the vendor, so reasoning can go back only in its encrypted form.
        items = [it for it in self._items if it["type"] == "message" or it.get("encrypted_content")]
        return items if any(it["type"] != "message" or it.get("phase") for it in items) else ()

    def _finish(self, response: Event) -> None:
        self.is_over, self.served_model = True, response.get("model")
        self.fingerprint = response.get("system_fingerprint")
        usage = self.usage = usage_of(response.get("usage"), "input", "output")
        reason = table(response.get("incomplete_details")).get("reason")
        if response["status"] != "completed" and reason not in _INCOMPLETE:
            raise failures.broke_off(response.get("error") or reason or response["status"])
        self._items = [it for it in self._items or response.get("output") or () if "type" in it]
        if parts := self._parts("message", "content"):
            self.text = [part.get("text") or part.get("refusal") or "" for part in parts]
        if not self.thinking:
            thoughts = self._parts("reasoning", "summary") or self._parts("reasoning", "content")
            self.add(thinking="\n\n".join(part.get("text") or "" for part in thoughts))
        # Ollama and llama.cpp call a reply `completed` even when the cap has cut it.
        cap = count(self.sent.get("max_output_tokens"))
        capped = cap and usage and (usage.output_tokens or 0) >= cap
        if any(part.get("type") == "refusal" for part in parts):
            self.stop_reason = "refusal"
        else:
            self.stop_reason = _INCOMPLETE.get(reason or "", "cap" if capped else "done")
            self.refusal = reason

    def _parts(self, kind: str, field: str) -> list[Event]:
        return [part for it in self._items if it["type"] == kind for part in it.get(field) or ()]
