"""The messages of a request.

A provider meets the two subclasses only if it lists them in `Provider.request_features`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    text: str


@dataclass(frozen=True)
class ImageMessage(Message):
    """A user's message with pictures, each the bytes of a PNG file."""

    images: Sequence[bytes] = ()


@dataclass(frozen=True)
class AssistantMessage(Message):
    """An earlier reply in a conversation. `blocks` are that reply's `Reply.blocks`, unchanged."""

    thinking: str = ""
    blocks: Sequence[Mapping[str, Any]] = ()
    input_tokens: int | None = None  # as the server counted the messages before it; never sent
