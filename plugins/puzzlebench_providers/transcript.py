"""A reply as it streams in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from puzzlebench import api

# Ollama hangs up after 31 equal tokens in a row, of which its parsers may hold back a few.
_LOOP_PIECES = 24


@dataclass
class Transcript:
    sent: Mapping[str, Any]
    stop_reason: api.StopReason | None = None  # None until the server says why it stopped
    usage: api.Usage | None = None
    _text: list[str] = field(default_factory=list)
    _thinking: list[str] = field(default_factory=list)

    def add(self, text: str | None = None, thinking: str | None = None) -> None:
        if text:
            self._text.append(text)
        if thinking:
            self._thinking.append(thinking)

    def reply(self) -> api.Reply:
        """Call when the stream has closed. With no stop reason, that is a loop or an outage."""
        if self.stop_reason is None and not self._ends_in_loop():
            raise api.Outage("the stream ended before the reply did", usage=self.usage)
        return api.Reply(
            text="".join(self._text),
            thinking="".join(self._thinking),
            stop_reason=self.stop_reason or "loop",
            usage=self.usage or api.Usage(),
            sent=self.sent,
        )

    def _ends_in_loop(self) -> bool:
        tail = [piece.strip() for piece in (self._text or self._thinking)[-_LOOP_PIECES:]]
        return len(tail) == _LOOP_PIECES and len(set(tail)) == 1
