"""Writes a request of the Messages API, and reads its reply."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from puzzlebench import api
from puzzlebench_providers import wire
from puzzlebench_providers.catalogue import Claude
from puzzlebench_providers.stream import Event, Transcript, count, table

STOP_REASONS: Mapping[str, api.StopReason] = {
    "end_turn": "done",
    "stop_sequence": "done",
    "tool_use": "done",  # some servers say it at the end of plain text
    "max_tokens": "cap",
    "model_context_window_exceeded": "cap",
    "refusal": "refusal",
}


def settings_fields(request: api.Request, able: Claude) -> dict[str, Any]:
    """Write all of the body but the prompt."""
    settings = request.settings
    fields = {
        "model": request.model.id,
        "max_tokens": settings.max_tokens,
        **wire.sampling(settings),
        **thinking_fields(settings, able),
        "cache_control": wire.CACHE if wire.has_history(request) else None,
    }
    return wire.body(fields, request.model.raw)


def thinking_fields(settings: api.Settings, able: Claude) -> dict[str, Any]:
    thinking: dict[str, Any] | None = None
    if settings.thinking is False:
        thinking = {"type": able.off}
    elif budget := settings.thinking_budget:
        thinking = {"type": "enabled", "budget_tokens": budget, "display": "summarized"}
    elif settings.thinking or able.thinks_by_default:
        thinking = {"type": "adaptive", "display": "summarized"}
    return {"thinking": thinking, "output_config": {"effort": settings.effort}}


def whole_body(request: api.Request, sent: dict[str, Any]) -> dict[str, Any]:
    # The API refuses an earlier reply with no text, and joins the user's messages around its gap.
    messages = [
        {"role": message.role, "content": _content(message)}
        for message in request.messages
        if message.role == "user" or (message.role == "assistant" and message.text.strip())
    ]
    prompt = {"system": wire.text_of(request, "system") or None, "messages": messages}
    return wire.body(prompt, sent)


def _content(message: api.Message) -> Any:
    if isinstance(message, api.AssistantMessage) and message.blocks:
        return [dict(block) for block in message.blocks]
    if images := wire.base64_images(message):
        sources = ({"type": "base64", "media_type": "image/png", "data": data} for data in images)
        pictures = [{"type": "image", "source": source} for source in sources]
        return pictures + [{"type": "text", "text": message.text}] * bool(message.text)
    return message.text


class MessagesTranscript(Transcript):
    def __init__(self, sent: Mapping[str, Any], live: api.LiveCall | None = None) -> None:
        super().__init__(sent, live)
        self._counts: dict[str, Any] = {}
        self._starts: dict[int, Event] = {}  # each content block as it began, by its index
        self._deltas: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

    def take(self, event: Event) -> None:
        match event.get("type"):
            case "content_block_delta":
                delta = event["delta"]
                self.add(delta.get("text"), delta.get("thinking"))
                if "partial_json" in delta and self._is_tool_call(event.get("index", 0)):
                    self.add_tool_call({"arguments": delta["partial_json"]})
                for name in ("text", "thinking", "signature"):
                    if piece := delta.get(name):
                        self._deltas[event.get("index", 0)][name].append(piece)
            case "content_block_start":
                self._start_block(event.get("index", 0), event["content_block"])
            case "message_start":
                self._start(event["message"])
            case "message_delta":
                self._finish(event["delta"], table(event.get("usage")))
            case "message_stop":
                self.is_over = True
            case "message":  # the whole reply at once
                self.is_over = True
                self._start(event)
                self._finish(event, table(event.get("usage")))

    def blocks(self) -> Sequence[Mapping[str, Any]]:
        blocks = []
        for index, start in self._starts.items():
            deltas = self._deltas[index]
            grown = {name: (start.get(name) or "") + "".join(deltas[name]) for name in deltas}
            blocks.append({**start, **grown})
        # The API refuses empty text, and thinking that was cut off before it was signed.
        blocks = [one for one in blocks if any(map(one.get, ("text", "signature", "data")))]
        return blocks if any(block.get("type") != "text" for block in blocks) else ()

    def _start(self, message: Event) -> None:
        self.served_model = message.get("model")
        self._counts.update(table(message.get("usage")))
        for index, block in enumerate(message.get("content") or ()):
            self._start_block(index, block)

    def _start_block(self, index: int, block: Event) -> None:
        self.has_begun = True
        self._starts[index] = block
        self.add(block.get("text"), block.get("thinking"))
        if self._is_tool_call(index):
            self.add_tool_call({"name": block.get("name"), "arguments": block.get("input")})

    def _is_tool_call(self, index: int) -> bool:
        """Tell whether a block calls a tool of ours; the vendor answers a `server_tool_use`."""
        return self._starts.get(index, {}).get("type") == "tool_use"

    def _finish(self, ending: Event, counts: Event) -> None:
        # Counts run on: the last event has the totals, but may leave out what the first one said.
        self._counts.update({name: value for name, value in counts.items() if value is not None})
        self.usage = usage_of(self._counts) if counts else self.usage
        reason = ending.get("stop_reason")
        if reason:
            if reason not in STOP_REASONS:
                raise api.Rejected(f"void: the reply stopped for {reason}")
            self.stop_reason, self.refusal = STOP_REASONS[reason], refusal_of(ending)


def refusal_of(message: Event) -> str | None:
    """Return the category of a refusal, and then its explanation."""
    details = table(message.get("stop_details"))
    parts = (details.get("category"), details.get("explanation"))
    return ": ".join(str(part) for part in parts if part) or None


def usage_of(counts: Event) -> api.Usage:
    """Read the counts, adding to the input both cache counts, which this API leaves out."""
    read, written = counts.get("cache_read_input_tokens"), counts.get("cache_creation_input_tokens")
    parts = [count(part) for part in (counts.get("input_tokens"), read or 0, written or 0)]
    return api.Usage(
        input_tokens=None if None in parts else sum(filter(None, parts)),
        cached_tokens=count(read),
        cache_write_tokens=count(written),
        output_tokens=count(counts.get("output_tokens")),
        reasoning_tokens=count(table(counts.get("output_tokens_details")).get("thinking_tokens")),
    )
