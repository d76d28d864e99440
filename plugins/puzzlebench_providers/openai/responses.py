"""The `openai` provider: writes a request of the Responses API, and reads its reply."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from puzzlebench import api
from puzzlebench_providers import failures, wire
from puzzlebench_providers.abilities import nearest
from puzzlebench_providers.batches import Result
from puzzlebench_providers.hosted import HostedOptions, sees_images
from puzzlebench_providers.openai import batches, common
from puzzlebench_providers.openai.common import server_of, usage_of
from puzzlebench_providers.stream import Event, Transcript, table

_INCOMPLETE: Mapping[str, api.StopReason] = {
    "max_output_tokens": "cap",
    "max_tokens": "cap",
    "content_filter": "refusal",
}


class OpenAIResponses(common.OpenAIProvider):
    name = "openai"
    options = HostedOptions
    request_features = ("history", "images", "top_p")
    starter = """
# [models.gpt-6-luna]
# provider = "openai"
"""

    def __init__(self) -> None:
        # An organisation that OpenAI has not verified is refused any summary of the reasoning.
        self._spare = wire.SpareFields("reasoning.summary", "metadata")

    def inspect(self, model: api.Model) -> api.ModelFacts:
        common.look_up(model)
        return api.ModelFacts(
            versions={"openai": version("openai")}, vision=sees_images(model, None)
        )

    def adapt(
        self, model: api.Model, facts: api.ModelFacts, settings: api.Settings
    ) -> api.Settings:
        return nearest(replace(settings, top_k=None), common.abilities_of(model), model.options)

    async def call(self, request: api.Request) -> api.Reply:
        return await self._spare.call(request, self._call_fields, _send)

    def _call_fields(self, request: api.Request) -> dict[str, Any]:
        model = request.model
        if common.OPENAI.is_direct(model) or not self._spare.takes(model, "metadata"):
            return self._fields(request)
        # This API takes no seed. The label keeps a gateway's cache from answering a repeat.
        return {"metadata": {"draw": str(request.seed)}, **self._fields(request)}

    def batch_problem(self, model: api.Model) -> str | None:
        return None

    def submit_batch(self, batch: api.Batch) -> str:
        bodies = {line: _body(one, self._fields(one)) for line, one in batch.requests.items()}
        return batches.submit(server_of(batch.model), batch.token, bodies)

    def find_batch(self, batch: api.Batch) -> str | None:
        return batches.find(server_of(batch.model), batch)

    def collect_batch(
        self, batch: api.Batch, vendor_id: str
    ) -> Iterable[tuple[str, Result]] | None:
        def read(request: api.Request, response: Event) -> Result:
            return ResponsesTranscript(self._fields(request)).read_whole(response)

        results = batches.results(server_of(batch.model), batch, vendor_id, read)
        if results is None:
            return None
        for line, result in results.items():
            if isinstance(result, api.Rejected) and "reasoning.summary" in result.body:
                self._spare.note(batch.model, result)
                # Unless the user asked for the summary, the next batch goes without it.
                asked = self._fields(batch.requests[line]).get("reasoning", ())
                if "summary" not in asked:
                    results[line] = api.Outage(str(result), billable=False)
        return results.items()

    def _fields(self, request: api.Request) -> dict[str, Any]:
        """Write all of the body but the prompt."""
        model, settings = request.model, request.settings
        able = common.abilities_of(model)
        may_think = able.thinking != "never" and settings.thinking is not False
        has_summary = may_think and self._spare.takes(model, "reasoning.summary")
        fields = {
            "model": model.id,
            "max_output_tokens": settings.max_tokens,
            **wire.sampling(settings),
            "reasoning": {
                "effort": common.effort_of(settings, able),
                "summary": "auto" if has_summary else None,
            },
            "store": False,
        }
        sent = wire.body(fields, model.raw)
        if isinstance(asked := sent.get("reasoning"), dict) and asked.get("summary") is False:
            sent["reasoning"] = {name: asked[name] for name in asked if name != "summary"}
        return sent


async def _send(request: api.Request, sent: dict[str, Any]) -> api.Reply:
    chunks = server_of(request.model).stream("/responses", _body(request, sent))
    return await ResponsesTranscript(sent, request.live).listen(request, chunks)


def _body(request: api.Request, sent: dict[str, Any]) -> dict[str, Any]:
    return {"input": [item for message in request.messages for item in _items(message)], **sent}


def _items(message: api.Message) -> Iterator[dict[str, Any]]:
    # The API refuses a reasoning item that no message follows.
    if isinstance(message, api.AssistantMessage) and message.blocks and message.text:
        yield from map(dict, message.blocks)
    elif urls := wire.image_urls(message):
        images = [{"type": "input_image", "image_url": url, "detail": "high"} for url in urls]
        text = {"type": "input_text", "text": message.text}
        yield {"role": message.role, "content": [*images, text]}
    elif message.role != "assistant" or message.text.strip():  # some servers refuse an empty one
        yield {"role": message.role, "content": message.text}


class ResponsesTranscript(Transcript):
    thinks_unseen = True

    def __init__(self, sent: Mapping[str, Any], live: api.LiveCall | None = None) -> None:
        super().__init__(sent, live)
        self._items: list[Event] = []
        self._is_commentary = False  # the message that is being written

    def take(self, event: Event) -> None:
        match event.get("type"):
            case "response.output_text.delta" if self._is_commentary:
                self.add(thinking=event["delta"])
            case "response.output_text.delta":
                self.add(text=event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self.add(thinking=event["delta"])
            case "response.reasoning_summary_part.added" if self.thinking:
                self.add(thinking="\n\n")
            case "response.output_item.added":
                self.has_begun = True
                self._is_commentary = table(event.get("item")).get("phase") == "commentary"
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed" as kind:
                self._finish({"status": kind.removeprefix("response."), **event["response"]})
            case None if "status" in event:  # the whole reply at once
                self._finish(event)
            case "[DONE]":  # from a server that translates the chat API
                self.is_over = True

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
        self._take_items()
        # Ollama and llama.cpp call a reply `completed` even when the cap has cut it.
        capped = self.cap and usage and (usage.output_tokens or 0) >= self.cap
        if any(part.get("type") == "refusal" for it in self._items for part in _parts(it)):
            self.stop_reason = "refusal"
        else:
            self.stop_reason = _INCOMPLETE.get(reason or "", "cap" if capped else "done")
            self.refusal = reason

    def _take_items(self) -> None:
        """Put the finished items in place of what was streamed. Commentary is no answer."""
        messages = [it for it in self._items if it["type"] == "message" and _parts(it)]
        answers = [it for it in messages if it.get("phase") == "final_answer"]
        answers = answers or [it for it in messages if it.get("phase") != "commentary"]
        if messages:
            self.text = ["\n\n".join(map(_text_of, answers))]
        thoughts = [
            "\n\n".join(part.get("text") or "" for part in it.get("summary") or _parts(it))
            for it in self._items
            if it["type"] == "reasoning"
        ]
        streamed = "".join(self.thinking)
        thoughts = [streamed] if streamed else thoughts
        asides = [_text_of(it) for it in messages if it not in answers]
        thoughts += [aside for aside in asides if aside not in streamed]
        self.thinking = ["\n\n".join(filter(None, thoughts))]
        # The vendor answers some tools itself, and then goes on to a message.
        for item in self._items:
            is_last_call = item is self._items[-1] and item["type"].endswith("_call")
            if item["type"] == "function_call" or is_last_call:
                arguments = item.get("arguments") or item.get("input") or item.get("action")
                self.add_tool_call({"name": item.get("name", item["type"]), "arguments": arguments})


def _parts(item: Event) -> Sequence[Event]:
    return item.get("content") or ()


def _text_of(message: Event) -> str:
    return "".join(part.get("text") or part.get("refusal") or "" for part in _parts(message))
