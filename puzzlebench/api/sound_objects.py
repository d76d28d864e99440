"""Finds the JSON objects in a text that are sound, or nearly so.

The first reader uses this too, so what it accepts must not change. Add new forms to `statements`.
"""

import json
import re
from typing import Any

_TOKEN = re.compile(
    r"""\s*+(?:(?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
       |(?P<comment>//[^\n]*+)
       |(?P<key>[A-Za-z_]\w*+)(?=\s*+:)
       |(?P<constant>(?i:true|false|null|none))(?!\w)
       |(?P<number>-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?%?)
       |(?P<mark>[][{}:,]))""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE_OR_QUOTE = re.compile(r'\\(u[0-9a-fA-F]{4}|.)|"', re.DOTALL)
_PLAIN = json.JSONDecoder(parse_constant=int)  # so that NaN and Infinity are errors
_MAX_DEPTH = 8
# Each start may scan to the end of the text, so a bound on them keeps the time linear.
_MAX_STARTS = 200


def sound_objects(text: str, key: str) -> list[tuple[int, int, dict[str, Any]]]:
    """Find the start, end and fields, named in lower case, of each whole object with `key`.

    Allows prose around it, single or no quotes on keys, trailing commas, comments, and raw line
    breaks or stray quotes in a string that comes before the key.
    """
    if whole := whole_object(text, key):
        return [(0, len(text), whole)]
    opening = rf"""\{{(?=\s*+(?:["'/]|\w++\s*+:))|,(?=\s*+["']{re.escape(key)}["']\s*+:)"""
    starts = [match.start() for match in re.finditer(opening, text, re.IGNORECASE)]
    found, end = [], 0
    for start in starts[-_MAX_STARTS:]:
        if start >= end and (parsed := _object_at(text, start)) and key in parsed[0]:
            fields, end = parsed
            found.append((start, end, fields))
    return found


def whole_object(text: str, key: str) -> dict[str, Any] | None:
    """Return the fields, named in lower case, if the text is nothing but an object with `key`."""
    try:
        whole = _PLAIN.decode(text)
    except (ValueError, RecursionError):
        return None
    if isinstance(whole, dict) and key in whole:
        return {name.lower(): item for name, item in whole.items()}
    return None


def _object_at(text: str, start: int) -> tuple[dict[str, Any], int] | None:
    """Parse to the brace that closes `text[start]`, and say where that is."""
    parts, depth, position = ["{"], 1, start + 1
    while 0 < depth <= _MAX_DEPTH and (token := _TOKEN.match(text, position)):
        position, mark = token.end(), token["mark"]
        if mark in ("}", "]") and parts[-1] == ",":
            parts.pop()
        depth += (mark in ("{", "[")) - (mark in ("}", "]"))
        if not token["comment"]:
            parts.append(_as_json(token))
    if depth:
        return None
    try:
        value = json.loads(" ".join(parts), strict=False)
    except ValueError:
        return None
    return {name.lower(): item for name, item in value.items()}, position


def _as_json(token: re.Match[str]) -> str:
    word = token[0].lstrip()
    if token["string"]:
        return f'"{_ESCAPE_OR_QUOTE.sub(_json_escape, word[1:-1])}"'
    if token["key"] or word.endswith("%"):
        return f'"{word}"'
    return word.lower().replace("none", "null")


def _json_escape(match: re.Match[str]) -> str:
    escaped = match[1]
    if escaped is None:
        return '\\"'
    if len(escaped) > 1 or escaped in '"\\/bfnrt':
        return match[0]
    return "'" if escaped == "'" else "\\" + match[0]
