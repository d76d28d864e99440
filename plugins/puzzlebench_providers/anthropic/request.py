"""Writes a request of the Messages API."""

from typing import Any

from puzzlebench import api
from puzzlebench_providers import wire
from puzzlebench_providers.catalogue import Claude

CACHE = {"type": "ephemeral"}


def settings_fields(request: api.Request, able: Claude) -> dict[str, Any]:
    """All of the body but the prompt."""
    settings = request.settings
    fields = {
        "model": request.model.id,
        "max_tokens": settings.max_tokens,
        **wire.sampling(settings),
        **thinking_fields(settings, able),
        # Writing the cache costs extra, and only a conversation ever reads it again.
        "cache_control": CACHE if wire.has_history(request) else None,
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
