"""The parts of a request that several APIs write in the same way."""

from base64 import b64encode
from collections.abc import Mapping
from typing import Any

from puzzlebench import api


def body(fields: Mapping[str, Any], raw: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that are set, with the user's `raw` merged over them, table by table."""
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


def chat_messages(request: api.Request) -> list[dict[str, Any]]:
    return [{"role": one.role, "content": _chat_content(one)} for one in request.messages]


def text_of(request: api.Request, role: str) -> str:
    return "\n\n".join(message.text for message in request.messages if message.role == role)


def has_history(request: api.Request) -> bool:
    """Whether the request carries the model's own earlier replies."""
    return any(isinstance(message, api.AssistantMessage) for message in request.messages)


def base64_images(message: api.Message) -> list[str]:
    images = message.images if isinstance(message, api.ImageMessage) else ()
    return [b64encode(png).decode() for png in images]


def image_urls(message: api.Message) -> list[str]:
    return [f"data:image/png;base64,{data}" for data in base64_images(message)]


def _chat_content(message: api.Message) -> str | list[dict[str, Any]]:
    images = [{"type": "image_url", "image_url": {"url": url}} for url in image_urls(message)]
    return [*images, {"type": "text", "text": message.text}] if images else message.text
