"""Reads a response's body as JSON events, whether it is server-sent events, JSON lines or one JSON
value. The SDKs' readers pass over an error or a whole reply that comes in place of a stream."""

import json
import re
from collections.abc import Generator, Iterable, Iterator, Mapping
from itertools import chain, dropwhile
from typing import Any

from puzzlebench import api
from puzzlebench_providers import failures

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
