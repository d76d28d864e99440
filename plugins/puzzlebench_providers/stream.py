"""Reads a reply from a response's body: its bytes into JSON events, and those into a transcript.

The body may be server-sent events, JSON lines or one JSON value. The SDKs' own readers pass over an
error or a whole reply that comes in place of a stream, and build an object for every token.
"""

import asyncio
import json
import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import aclosing, asynccontextmanager, closing, contextmanager
from dataclasses import replace
from typing import Any, ClassVar, NoReturn

from pydantic_core import from_json

from puzzlebench import api
from puzzlebench_providers import failures

Event = Mapping[str, Any]

DONE: Event = {"type": "[DONE]"}  # the chat API's last line

_FIELDS = ("data", "error", "event", "id", "retry", "")  # the last begins a comment
_KEEP_ALIVE = re.compile(r"|null|ping|keep.?alive|heartbeat", re.IGNORECASE)
_LONGEST_EVENT = 16_000_000  # bytes
_decode = json.JSONDecoder(strict=False).decode


def table(value: object) -> Event:
    """Return the value if it is a JSON object, and else an empty one."""
    return value if isinstance(value, dict) else {}


def count(value: Any) -> int | None:
    """Return a token count, or None for whatever else a server put in its place."""
    return None if value is None else api.Usage(output_tokens=value).cleaned().output_tokens


def read_events(chunks: Iterable[bytes]) -> Generator[Event]:
    """Yield the events of a body. Raises an Outage if it holds text that is not JSON."""
    reader = EventReader()
    for chunk in chunks:
        yield from reader.feed(chunk)
    yield from reader.end()


class EventReader:
    """Turns a body into events, in whatever pieces it arrives."""

    def __init__(self) -> None:
        self._rest = bytearray()  # of a line that has not ended
        self._unread: list[str] = []  # the lines so far of a value that spans several
        self._unread_size = 0
        self._is_sse: bool | None = None  # the first line tells
        self._is_error = False  # the name of the server-sent event that is being read

    @property
    def is_mid_line(self) -> bool:
        return bool(self._rest) and not self._rest.isspace()

    def feed(self, chunk: bytes) -> Iterator[Event]:
        *lines, rest = chunk.split(b"\n")
        if lines and self._rest:
            lines[0] = bytes(self._rest) + lines[0]
            self._rest.clear()
        self._rest += rest
        for line in lines:
            # Nearly every line of a stream is blank, an event's name or one sound object.
            if not (self._unread or self._is_error or self._is_sse is None):
                if not line or (line.startswith(b"event: ") and b"error" not in line):
                    continue
                try:
                    event = from_json(line.removeprefix(b"data: "))
                except ValueError:
                    event = None
                if type(event) is dict:
                    yield event
                    continue
            yield from self._read_line(line.decode("utf-8-sig", "replace").replace("\r", ""))
        if len(self._rest) + self._unread_size > _LONGEST_EVENT:
            raise api.Outage("the server sent an event that does not end")

    def end(self) -> Iterator[Event]:
        yield from self.feed(b"\n")
        yield from self._read_unread()

    def _read_line(self, line: str) -> Iterator[Event]:
        field, _, value = line.partition(":")
        if self._is_sse is None:
            if not line.strip():
                return
            self._is_sse = field in _FIELDS
        if not self._is_sse:
            yield from self._read_value(line.strip())
        elif not line:
            self._is_error = False
            yield from self._read_unread()
        elif field == "event":
            self._is_error = value.strip() == "error"
        elif field == "error" or (field == "data" and self._is_error):
            yield {"error": _parsed(value.strip()) or value}
        elif field == "data" or field not in _FIELDS:
            value = (value if field == "data" else line).strip()
            if value == "[DONE]":
                yield DONE
            elif not _KEEP_ALIVE.fullmatch(value):
                yield from self._read_value(value)

    def _read_value(self, text: str) -> Iterator[Event]:
        events = [] if self._unread else _objects(text)
        if text and not events:
            self._unread.append(text)
            self._unread_size += len(text)
        yield from events

    def _read_unread(self) -> Iterator[Event]:
        text = "\n".join(self._unread)
        self._unread, self._unread_size = [], 0
        if text:
            yield from _objects(text) or _refuse(text)


def _parsed(text: str) -> Any:
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        return None


def _objects(text: str) -> list[Event]:
    value = _parsed(text)
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]


def _refuse(text: str) -> NoReturn:
    if text.startswith("<"):
        words = failures.brief(re.sub(r"<[^<>]*>", " ", text))
        raise api.Outage(f"the server sent a web page, not a reply; check base_url ({words})")
    raise api.Outage(f"the server sent text that is not whole JSON: {failures.brief(text)}")


_LOOP_PIECES = 24  # Ollama hangs up after 31 equal tokens, of which its parsers may hold some back
_CHARACTERS_A_TOKEN = 4
_CAP_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
_MID_SENTENCE = re.compile(r"[A-Za-z]{2},? [a-z]+,?\Z")
_RUNAWAY_CAPS = 3  # a stream of so many times the cap is one whose server ignores the cap
# A stream has stalled if it writes less than a line in this share of the timeout.
_LINE_CHARACTERS, _STALL_SHARE, LEAST_STALL_SECONDS = 32, 1 / 24, 300.0
_STALL_TICKS = 10


def cap_in(sent: Mapping[str, Any]) -> int | None:
    """Find the output cap in a request's body, where `raw` may have replaced it or added one."""
    fields = {**sent, **table(sent.get("options"))}
    return max(filter(None, (count(fields.get(name)) for name in _CAP_FIELDS)), default=None)


class Transcript(ABC):
    """One reply. A subclass for each API says what its events mean."""

    # The API streams only a summary of the thinking, and may be silent while the rest goes on.
    thinks_unseen = False
    # If set, so many equal pieces of text in a row, each of over two characters, end it as a loop.
    loop_pieces = 0

    def __init__(self, sent: Mapping[str, Any], live: api.LiveCall | None = None) -> None:
        self.sent = sent
        self.cap = cap_in(sent)
        self.live = live or api.LiveCall()
        self.text: list[str] = []
        self.thinking: list[str] = []
        self.tool_call: list[str] = []  # the pieces of its name and arguments
        self.stop_reason: api.StopReason | None = None  # None until the server says why it stopped
        self.usage: api.Usage | None = None  # only once it is final
        self.has_begun = False  # the model has produced something, which may be hidden from us
        self.is_over = False  # the last event has come
        self.load_seconds = 0.0
        self.served_model: str | None = None
        self.fingerprint: str | None = None
        self.refusal: str | None = None
        self._last_event: Event | None = None
        self._characters = 0  # that the model has written
        self._next_count = 0.0  # its tokens are counted again once it has written this much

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
        """Return what the vendor wants sent back if the conversation goes on."""
        return ()

    def add(self, text: str | None = None, thinking: str | None = None) -> None:
        if text:
            is_repeat = self.loop_pieces and self.text and text == self.text[-1] and len(text) > 2
            self._add_piece(self.text, text)
            if is_repeat and self.ends_in_repeats(self.loop_pieces):
                raise api.Outage("the model is repeating the same chunk")
        if thinking:
            self._add_piece(self.thinking, thinking)

    def add_tool_call(self, call: Event) -> None:
        """Note a call's `name` and `arguments`, or a piece of them."""
        if name := call.get("name"):
            self._add_piece(self.tool_call, f"\n{name} ")
        if arguments := call.get("arguments"):
            written = arguments if isinstance(arguments, str) else json.dumps(arguments)
            self._add_piece(self.tool_call, written)

    def _add_piece(self, pieces: list[str], piece: object) -> None:
        if type(piece) is not str:
            raise TypeError("text was expected")
        pieces.append(piece)
        self.has_begun = True
        size = len(piece)
        self._characters += size
        # An estimate: a piece is one token on most servers, and several on some.
        self.live.tokens += size // _CHARACTERS_A_TOKEN or 1

    def ends_in_repeats(self, least: int = _LOOP_PIECES) -> bool:
        tail = (self.text or self.thinking)[-least:]
        return len(tail) == least and all(piece.strip() == tail[-1].strip() for piece in tail)

    async def listen(self, request: api.Request, chunks: AsyncGenerator[bytes]) -> api.Reply:
        """Read a streamed body to its end. Hang up if it stalls, or runs far past the cap."""
        with self._unless_whole():
            async with aclosing(chunks), _stall_clock(request) as clock:
                await self._take_chunks(request, chunks, clock)
        return self._result()

    def read(self, events: Generator[Event]) -> api.Reply:
        """Read a program's events to their end."""
        with self._unless_whole(), closing(events):
            self.take_all(events)
        return self._result()

    def read_whole(self, reply: Event) -> api.Reply | api.CallFailed:
        """Return the result of a reply that was not streamed, such as a line of a batch."""
        try:
            return self.read(event for event in [reply])
        except api.CallFailed as failure:
            return failure

    def take_all(self, events: Iterable[Event]) -> None:
        """Note these events, up to the reply's last."""
        for event in events:
            if event is not DONE:
                self._last_event = event
            if self.is_error(event):
                raise failures.broke_off(event)
            try:
                self.take(event)
            except (AttributeError, LookupError, TypeError):
                said = failures.brief(event)
                raise api.Outage(f"the server sent an event of an unknown form: {said}") from None
            if self.is_over:
                return

    async def _take_chunks(
        self, request: api.Request, chunks: AsyncGenerator[bytes], clock: "_StallClock"
    ) -> None:
        reader, line_end = EventReader(), _LINE_CHARACTERS
        async for chunk in chunks:
            before = self._characters
            self.take_all(reader.feed(chunk))
            if self.is_over:
                return
            if self.cap and self._characters > max(self._next_count, _RUNAWAY_CAPS * self.cap):
                self._check_length(request, self.cap)
            # Until the answer has begun, a keep-alive shows that the model is queued or thinking.
            is_keep_alive = self._characters == before and not (self.text or reader.is_mid_line)
            is_due = (
                self.text or reader.is_mid_line or (self._characters and not self.thinks_unseen)
            )
            if not is_due:
                clock.ticks = None
            elif self._characters >= line_end:
                clock.note_line()
                line_end = self._characters + _LINE_CHARACTERS
            elif clock.ticks is None or is_keep_alive:
                clock.ticks = 0
        self.take_all(reader.end())

    def _check_length(self, request: api.Request, cap: int) -> None:
        tokens = api.rough_tokens("".join([*self.thinking, *self.text, *self.tool_call]))
        self._next_count = self._characters * 1.25  # so that all the counting stays linear
        if tokens > _RUNAWAY_CAPS * cap:
            # The server sends its counts last, so the cost must be estimated.
            prompt = sum(len(message.text) for message in request.messages) // 3
            raise api.RowUnavailable(
                f"the server ignores the output cap: it sent over {tokens:,} tokens against a cap "
                f"of {cap:,}, and was hung up on; give the model the cap_field that its "
                "server heeds, or use a condition with a larger cap",
                usage=api.Usage(input_tokens=prompt, output_tokens=max(tokens, self.live.tokens)),
            )

    @contextmanager
    def _unless_whole(self) -> Iterator[None]:
        """Let a failure through, with what came before it, unless the reply is whole."""
        try:
            yield
        except api.CallFailed as failure:
            # A reply that is whole has been paid for, even if the line drops before the last event.
            if self.stop_reason is None:
                failure.usage = failure.usage or self.usage
                failure.partial = self._reply("loop")
                if isinstance(failure, api.Throttled) and not self.has_begun:
                    failure.billable = False
                raise

    def _result(self) -> api.Reply:
        stop_reason = self.stop_reason or self.unexplained_end()
        if stop_reason is None:
            raise self._ended_early()
        if stop_reason == "done" and self.tool_call:
            return self._after_tool_call()
        return self._reply(stop_reason)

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
    """Join pieces, between which a server may have split a character's two UTF-16 halves."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class _StallClock:
    """Ends a timeout once it has ticked for long enough without being set back.

    It counts ticks and not seconds, so that a run that was suspended first reads what has come.
    """

    _lines: ClassVar[Counter[str | None]] = Counter()  # that all our calls have read, by server

    def __init__(self, timeout: asyncio.Timeout, request: api.Request) -> None:
        self.seconds = max(LEAST_STALL_SECONDS, request.timeout * _STALL_SHARE)
        self.ticks: int | None = None  # None while the server may take as long as it likes
        self._timeout, self._server = timeout, request.model.base_url
        # A server that batches sets a call aside while the others need its memory.
        self._may_be_set_aside = bool(request.facts.concurrency)
        self._wait()

    def note_line(self) -> None:
        self.ticks = 0
        self._lines[self._server] += 1

    def _wait(self) -> None:
        loop, lines = asyncio.get_running_loop(), self._lines[self._server]
        self.timer = loop.call_later(self.seconds / _STALL_TICKS, self._tick, lines)

    def _tick(self, lines_before: int) -> None:
        if self.ticks is not None:
            is_excused = self._may_be_set_aside and self._lines[self._server] > lines_before
            self.ticks = 0 if is_excused else self.ticks + 1
        if (self.ticks or 0) > _STALL_TICKS:
            self._timeout.reschedule(0)
        else:
            self._wait()


@asynccontextmanager
async def _stall_clock(request: api.Request) -> AsyncIterator[_StallClock]:
    try:
        async with asyncio.timeout(None) as timeout:
            clock = _StallClock(timeout, request)
            try:
                yield clock
            finally:
                clock.timer.cancel()
    except TimeoutError:
        raise api.Outage(
            f"the reply stalled for {clock.seconds:.0f} s; if the server is only slow, "
            "raise the model's timeout"
        ) from None
