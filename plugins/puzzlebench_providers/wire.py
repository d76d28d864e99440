"""The parts of a request that several APIs write in the same way."""

from base64 import b64encode
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from puzzlebench import api

# Claude caches a prompt only up to this mark. Writing the cache costs extra, and only a
# conversation ever reads it again.
CACHE = {"type": "ephemeral"}


class SpareFields:
    """Fields that a request can do without. One that a server refuses is left out from then on."""

    def __init__(self, *names: str) -> None:
        self._names = names
        self._refused: set[tuple[str, str | None, str]] = set()

    def takes(self, model: api.Model, name: str) -> bool:
        return (model.name, model.base_url, name) not in self._refused

    def note(self, model: api.Model, failure: api.CallFailed) -> bool:
        """Remember the fields that this failure names, and tell whether there are any."""
        named = [name for name in self._names if name in failure.body]
        self._refused.update((model.name, model.base_url, name) for name in named)
        return bool(named)

    async def call(
        self,
        request: api.Request,
        write: Callable[[api.Request], dict[str, Any]],
        send: Callable[[api.Request, dict[str, Any]], Awaitable[api.Reply]],
    ) -> api.Reply:
        """Send what `write` gives, and again if a refusal leaves it with less to send."""
        fields = write(request)
        while True:
            try:
                return await send(request, fields)
            except api.Rejected as failure:
                # A refusal that is free came before the model was reached.
                if failure.billable or not self.note(request.model, failure):
                    raise
                refused, fields = fields, write(request)
                if fields == refused:
                    raise


def unreachable_stop(request: api.Request) -> list[str]:
    """Write a stop sequence that no reply holds, for an API that takes no seed.

    It makes each request unlike any other, so that a gateway's cache cannot answer a repeat.
    """
    return [f"<|stop-{request.seed}|>"]


def body(fields: Mapping[str, Any], raw: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the fields that are set, and merge the user's `raw` over them, table by table."""
    merged = {
        name: body(value, {}) if isinstance(value, Mapping) else value
        for name, value in fields.items()
        if value is not None
    }
    for name, value in raw.items():
        ours = merged.get(name)
        # A table of another `type` has other fields, so it replaces ours.
        extends = isinstance(ours, dict) and isinstance(value, Mapping) and "type" not in value
        merged[name] = body(merged[name], value) if extends else value
    return {name: value for name, value in merged.items() if value != {}}


def sampling(settings: api.Settings) -> dict[str, Any]:
    return {"temperature": settings.temperature, "top_p": settings.top_p, "top_k": settings.top_k}


def chat_messages(request: api.Request, *, cache: bool = False) -> list[dict[str, Any]]:
    """Write the chat API's messages. `cache` marks a conversation's end for Claude's cache."""
    written: list[dict[str, Any]] = []
    follows_gap = False
    for message in request.messages:
        # Many servers refuse an empty reply, and many templates two messages of one role in a row.
        if message.role == "assistant" and not message.text.strip():
            follows_gap = True
            continue
        parts = _chat_parts(message)
        if follows_gap and written and written[-1]["role"] == message.role:
            written[-1]["content"] += parts
        else:
            written.append({"role": message.role, "content": parts, **_signed_thinking(message)})
        follows_gap = False
    if cache and has_history(request):
        written[-1]["content"][-1]["cache_control"] = CACHE
    return [{**one, "content": _plainest(one["content"])} for one in written]


def text_of(request: api.Request, role: str) -> str:
    return "\n\n".join(message.text for message in request.messages if message.role == role)


def has_history(request: api.Request) -> bool:
    """Tell whether the request carries the model's own earlier replies."""
    return any(isinstance(message, api.AssistantMessage) for message in request.messages)


def base64_images(message: api.Message) -> list[str]:
    images = message.images if isinstance(message, api.ImageMessage) else ()
    return [b64encode(png).decode() for png in images]


def image_urls(message: api.Message) -> list[str]:
    return [f"data:image/png;base64,{data}" for data in base64_images(message)]


def _chat_parts(message: api.Message) -> list[dict[str, Any]]:
    images = [{"type": "image_url", "image_url": {"url": url}} for url in image_urls(message)]
    return [*images, {"type": "text", "text": message.text}]


def _plainest(parts: list[dict[str, Any]]) -> str | list[dict[str, Any]]:
    """Write text alone as a string, which every server takes."""
    is_plain = all(part.keys() == {"type", "text"} for part in parts)
    return "\n\n".join(part["text"] for part in parts) if is_plain else parts


def _signed_thinking(message: api.Message) -> dict[str, list[dict[str, Any]]]:
    """Hand a reply's blocks back in the field that they came in: OpenRouter's, or litellm's."""
    fields: dict[str, list[dict[str, Any]]] = {}
    for block in message.blocks if isinstance(message, api.AssistantMessage) else ():
        kind = str(block.get("type"))
        if kind.startswith("reasoning."):
            fields.setdefault("reasoning_details", []).append(dict(block))
        elif kind.endswith("thinking"):
            fields.setdefault("thinking_blocks", []).append(dict(block))
    return fields
