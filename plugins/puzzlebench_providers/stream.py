"""Reads a response's body as JSON events, whether it is server-sent events, JSON lines or one JSON
value. The SDKs' readers pass over an error or a whole reply that comes in place of a stream."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, dropwhile
from typing import Any

from puzzlebench import api
from puzzlebench_providers import connection, failures

Event = Mapping[str, Any]

DONE: Event = {"type": "[DONE]"}  # the chat API's last line

_FIELDS = ("data", "error", "event", "id", "retry", "")  # the last begins a comment
_KEEP_ALIVE = re.compile(r"|null|ping|keep.?alive|heartbeat", re.IGNORECASE)
_decode = json.JSONDecoder(strict=False).decode


def read_events(chunks: Iterable[bytes]) -> Generator[Event]:
    """Raises an Outage if the body holds text that is not JSON."""
    lines = dropwhile(lambda line: not line.strip(), _lines(chunks))
    first = next(lines, "")
    read = _server_sent_events if first.partition(":")[0] in _FIELDS else _json_lines
    yield from read(chain([first], lines))


def table(value: object) -> Event:
    """The value if it is a JSON object, and else an empty one."""
    return value if isinstance(value, dict) else {}


def count(value: Any) -> int | None:
    """A token count, or None for whatever else a server put in its place."""
    return None if value is None else api.Usage(output_tokens=value).cleaned().output_tokens


def _server_sent_events(lines: Iterable[str]) -> Iterator[Event]:
    is_error = False
    unread: list[str] = []  # the lines so far of a value that spans several
    for line in chain(lines, [""]):
        field, _, value = line.partition(":")
        if not line:
            if unread:
                yield from _whole("\n".join(unread))
            is_error, unread = False, []
        elif field == "event":
            is_error = value.strip() == "error"
        elif field == "error" or (field == "data" and is_error):
            yield {"error": _parsed(value.strip()) or value}
        elif field == "data" or field not in _FIELDS:
            value = (value if field == "data" else line).strip()
            if value == "[DONE]":
                yield DONE
            elif not unread and (events := _objects(value)):
                yield from events
            elif not _KEEP_ALIVE.fullmatch(value):
                unread.append(value)


def _json_lines(lines: Iterator[str]) -> Iterator[Event]:
    for line in filter(str.strip, lines):
        yield from _objects(line) or _whole("\n".join([line, *lines]).strip())


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    rest = bytearray()
    for chunk in chunks:
        whole, line_end, tail = chunk.rpartition(b"\n")
        if line_end:
            text = (rest + whole).decode("utf-8-sig", errors="replace")
            yield from text.replace("\r", "").split("\n")
            rest.clear()
        rest += tail
    yield rest.decode("utf-8-sig", errors="replace")


def _parsed(text: str) -> Any:
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        return None


def _objects(text: str) -> list[Event]:
    value = _parsed(text)
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]


def _whole(text: str) -> list[Event]:
    if events := _objects(text):
        return events
    if text.startswith("<"):
        words = failures.brief(re.sub(r"<[^<>]*>", " ", text))
        raise api.Outage(f"the server sent a web page, not a reply; check base_url ({words})")
    raise api.Outage(f"the server sent text that is not whole JSON: {failures.brief(text)}")


# Ollama hangs up after 31 equal tokens in a row, of which its parsers may hold back a few.
_LOOP_PIECES = 24
_CHARACTERS_A_TOKEN = 4
_CAP_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
_MID_SENTENCE = re.compile(r"[A-Za-z]{2},? [a-z]+,?\Z")


def cap_in(sent: Mapping[str, Any]) -> int | None:
    """Find the output cap in a request's body, where `raw` may have replaced it or added one."""
    fields = {**sent, **table(sent.get("options"))}
    return max(filter(None, (count(fields.get(name)) for name in _CAP_FIELDS)), default=None)


class Transcript(ABC):
    """One reply. A subclass for each API says what its events mean."""

    def __init__(self, sent: Mapping[str, Any], live: api.LiveCall | None = None) -> None:
        self.sent = sent
        self.cap = cap_in(sent)
        self.live = live or api.LiveCall()
        self.text: list[str] = []
        self.thinking: list[str] = []
        self.stop_reason: api.StopReason | None = None  # None until the server says why it stopped
        self.usage: api.Usage | None = None  # only once it is final
        self.has_begun = False  # the model has produced something, which may be hidden from us
        self.is_over = False  # the last event has come
        self.load_seconds = 0.0
        self.served_model: str | None = None
        self.fingerprint: str | None = None
        self.refusal: str | None = None
        self.tool_call: list[str] = []  # the pieces of its name and arguments
        self._last_event: Event | None = None

    @abstractmethod
    def take(self, event: Event) -> None:
        """Note one event, or raise the failure that it reports."""

    def is_error(self, event: Event) -> bool:
        return bool(event.get("error")) or "error" in (event.get("type"), event.get("object"))

    def unexplained_end(self) -> api.StopReason | None:
        """Tell why a reply stopped, for a server that marks its end but gives no reason.

        None if it may have been broken off, since a gateway marks that end too.
        """
        if not self.is_over:
            return None
        cap = self.cap or math.inf
        if self.usage and self.usage.output_tokens:
            return "cap" if self.usage.output_tokens >= cap else "done"
        text = api.without_thinking("".join(self.text)).strip()
        is_open = text.count("{") > text.count("}") or text.count("```") % 2
        if text and not is_open and not _MID_SENTENCE.search(text[-100:]):
            return "done"
        return "cap" if self.live.tokens >= cap else None

    def blocks(self) -> Sequence[Mapping[str, Any]]:
        """What the vendor wants sent back if the conversation goes on."""
        return ()

    def add(self, text: str | None = None, thinking: str | None = None) -> None:
        for pieces, piece in ((self.text, text), (self.thinking, thinking)):
            if piece:
                if not isinstance(piece, str):
                    raise TypeError("text was expected")
                pieces.append(piece)
                self.has_begun = True
                # An estimate: a piece is one token on most servers, and several on some.
                self.live.tokens += len(piece) // _CHARACTERS_A_TOKEN or 1

    def add_tool_call(self, call: Event) -> None:
        """Note a call's `name` and `arguments`, or a piece of them."""
        if name := call.get("name"):
            self.tool_call.append(f"\n{name} ")
        if arguments := call.get("arguments"):
            self.tool_call.append(
                arguments if isinstance(arguments, str) else json.dumps(arguments)
            )

    def ends_in_repeats(self, least: int = _LOOP_PIECES) -> bool:
        tail = (self.text or self.thinking)[-least:]
        return len(tail) == least and all(piece.strip() == tail[-1].strip() for piece in tail)

    def read(self, events: Generator[Event]) -> api.Reply:
        """Read a stream to its end. It is cut off if `live` is cancelled."""
        try:
            with connection.cancellable(self.live), closing(events):
                for event in events:
                    self._take_or_fail(event)
                    if self.is_over:
                        break
        except api.CallFailed as failure:
            # A reply that is whole has been paid for, even if the line drops before the last event.
            if self.stop_reason is None:
                failure.usage = failure.usage or self.usage
                failure.partial = self._reply("loop")
                if isinstance(failure, api.Throttled) and not self.has_begun:
                    failure.billable = False
                raise
        stop_reason = self.stop_reason or (None if self.live.cancelled else self.unexplained_end())
        if stop_reason is None:
            raise self._ended_early()
        if stop_reason == "done" and self.tool_call:
            return self._after_tool_call()
        return self._reply(stop_reason)

    def read_whole(self, reply: Event) -> api.Reply | api.CallFailed:
        """The result of a reply that was not streamed, such as a line of a batch."""
        try:
            return self.read(event for event in [reply])
        except api.CallFailed as failure:
            return failure

    def _after_tool_call(self) -> api.Reply:
        """Keep a call to a tool with the reply, in a way that no answer is read from it."""
        reply, call = self._reply("done"), _joined(self.tool_call).strip()
        kept = replace(reply, text=f"{reply.text}\n\nTool call: {call}".strip(), blocks=())
        if self.sent.get("tools") or self.sent.get("functions"):
            raise api.RowUnavailable(
                "the model called a tool, and tool calls are not answered; take the tools out of "
                f"raw ({failures.brief(call)})",
                usage=self.usage,
                partial=kept,
            )
        # None was offered, so the model made it up.
        return reply if reply.text.strip() else replace(kept, stop_reason="garbled")

    def _ended_early(self) -> api.Outage:
        # With no reply in it, what the server did send may be an error in a form of its own.
        is_telling = self._last_event and not self.has_begun
        said = f"; the server said {failures.brief(self._last_event)}" if is_telling else ""
        return api.Outage(f"the stream ended before the reply did{said}", usage=self.usage)

    def _take_or_fail(self, event: Event) -> None:
        if event is not DONE:
            self._last_event = event
        if self.is_error(event):
            raise failures.broke_off(event)
        try:
            self.take(event)
        except (AttributeError, LookupError, TypeError):
            said = failures.brief(event)
            raise api.Outage(f"the server sent an event of an unknown form: {said}") from None

    def _reply(self, stop_reason: api.StopReason) -> api.Reply:
        return api.Reply(
            text=_joined(self.text),
            thinking=_joined(self.thinking),
            stop_reason=stop_reason,
            usage=self.usage or api.Usage(),
            sent=self.sent,
            load_seconds=self.load_seconds,
            served_model=self.served_model,
            fingerprint=self.fingerprint,
            refusal=self.refusal if stop_reason == "refusal" else None,
            blocks=self.blocks(),
        )


def _joined(pieces: Sequence[str]) -> str:
    """A server can split a character's two UTF-16 halves between events."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
