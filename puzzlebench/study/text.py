"""Makes text safe to print in a terminal, and words durations, counts and progress."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_PROGRESS_SECONDS = 3

# Control characters, and those that reverse the direction of the text after them.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")
# The same, but for tabs and line ends; and halves of surrogate pairs, which UTF-8 cannot hold.
_CONTROL_IN_LINES = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n)"
)
_CONTROL_BYTES = bytes([*range(0x09), *range(0x0B, 0x20), 0x7F])
_CONTROL_SEQUENCES = re.compile(
    rb"\xc2[\x80-\x9f]|\xe2\x80[\xaa-\xae]|\xe2\x81[\xa6-\xa9]|\xed[\xa0-\xbf]"
)


def escape_controls(text: str) -> str:
    """Keep the lines and tabs, and write other control characters as JSON does: `\\u001b`."""
    # The pattern is slow on long text, and deleting bytes shows quickly that most text is clean.
    encoded = text.encode(errors="surrogatepass")
    if len(encoded.translate(None, _CONTROL_BYTES)) == len(encoded) and (
        text.isascii() or not _CONTROL_SEQUENCES.search(encoded)
    ):
        return text
    return _CONTROL_IN_LINES.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def plain(text: str) -> str:
    """Reduce a text to one line that cannot move the cursor or recolour the terminal."""
    return _CONTROL.sub(" ", text)


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], word: str = "and") -> str:
    """Join names as "a, b and c"."""
    *others, last = list(names) or [""]
    return f"{', '.join(others)} {word} {last}" if others else last


def natural(name: str) -> tuple[str | int, ...]:
    """Return a sort key that puts `step-9` before `step-10`."""
    parts = re.split(r"([0-9]{1,18})", name)
    return tuple(int(part) if index % 2 else part for index, part in enumerate(parts))


def _on_standard_error(line: str) -> None:
    print(plain(f"puzzlebench: {line}"), file=sys.stderr)


def with_progress(
    items: Iterable[Item],
    total: int | None,
    noun: str,
    say: Callable[[str], None] = _on_standard_error,
) -> Iterator[Item]:
    """Yield the items, and say every few seconds how many of them are done."""
    due = time.monotonic() + _PROGRESS_SECONDS
    for done, item in enumerate(items):
        if time.monotonic() > due:
            say(f"{done:,}{f' of {total:,}' if total else ''} {noun} are done")
            due = time.monotonic() + _PROGRESS_SECONDS
        yield item
