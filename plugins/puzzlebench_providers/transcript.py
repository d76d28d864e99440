"""A reply as it streams in."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, TypeVar

from puzzlebench import api

# Ollama hangs up after 31 equal tokens in a row, of which its parsers may hold back a few.
_LOOP_PIECES = 24

Event = Mapping[str, Any]
_Item = TypeVar("_Item")


@dataclass
class Transcript:
    sent: Mapping[str, Any]
    stop_reason: api.StopReason | None = None  # None until the server says why it stopped
    usage: api.Usage | None = None  # only once it is final
    load_seconds: float = 0
    text: list[str] = field(default_factory=list)
    thinking: list[str] = field(default_factory=list)

    def add(self, text: str | None = None, thinking: str | None = None) -> None:
        if text:
            self.text.append(text)
        if thinking:
            self.thinking.append(thinking)

    def read(
        self, events: Generator[_Item, None, None], take: Callable[["Transcript", _Item], None]
    ) -> api.Reply:
        """Give each event to `take`. A stream with no stop reason is a loop or an outage."""
        try:
            with closing(events):
                for event in events:
                    take(self, event)
        except api.Outage:
            # A reply that is whole has been paid for, even if the line drops before the last event.
            if self.stop_reason is None:
                raise
        if self.stop_reason is None and not self._ends_in_loop():
            raise api.Outage("the stream ended before the reply did", usage=self.usage)
        return api.Reply(
            text="".join(self.text),
            thinking="".join(self.thinking),
            stop_reason=self.stop_reason or "loop",
            usage=self.usage or api.Usage(),
            sent=self.sent,
            load_seconds=self.load_seconds,
        )

    def _ends_in_loop(self) -> bool:
        tail = [piece.strip() for piece in (self.text or self.thinking)[-_LOOP_PIECES:]]
        return len(tail) == _LOOP_PIECES and len(set(tail)) == 1
