"""Turns a value as a model wrote it, in Markdown, LaTeX or damaged JSON, into a JSON value."""

import re
from typing import Any

from puzzlebench.api.replies.sound_objects import sound_objects

# Ends the text of a reply that was cut off in mid-flow, so that a part cannot pass for the whole.
CUT = "…"
QUOTE = r"""\\?["'“”‘’]"""  # noqa: RUF001

_STRAIGHT_QUOTES = str.maketrans("“”‘’", "\"\"''")  # noqa: RUF001
_MARKUP = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\\\\", "\n"),
        (r"\\(?:text|math)[a-z]*+\s*+\{([^{}]*+)\}", r"\1"),
        (r"\\(?:rightarrow|to)\b", "→"),
        (r"\\leftarrow\b", "←"),
        (r"\\uparrow\b", "↑"),
        (r"\\downarrow\b", "↓"),
        (r"\\(?:[][(),;! ]|q?quad\b|left\b|right\b)|```(?:\w*+\n)?|<\|\w++\|>", " "),
        (r"""\\([#{}"_])""", r"\1"),
        (r"\*\*|[`$]", ""),
    )
]
_QUOTED = re.compile(r"""(["'])(.*)\1\.?""", re.DOTALL)
_BROKEN = re.compile(r"""["'<]|\.\.\.\Z""")  # an open quote, or a placeholder such as <moves>
_FIELD = re.compile(rf"(?:[{{,]\s*+|^[ \t]*+)(?:{QUOTE})?(\w++)(?:{QUOTE})?[ \t]*+:", re.MULTILINE)


def loose_fields(text: str, key: str) -> dict[str, Any] | None:
    """`text` as the value of `key`. None if it is empty, cut off or a placeholder."""
    for _ in range(2):  # commands may be nested
        for pattern, plain in _MARKUP:
            text = pattern.sub(plain, text)
    text = text.translate(_STRAIGHT_QUOTES).lstrip(" \t\r\n*,").rstrip(" \t\r\n*,\\")
    if not text or text.endswith(CUT):
        return None
    as_json = f'{{"value": {text.replace("(", "[").replace(")", "]")}\n}}'
    if quoted := _QUOTED.fullmatch(text):
        return {key: quoted[2]}
    for _, end, fields in sound_objects(as_json, "value"):
        if end == len(as_json):
            return {key: fields["value"]}
    return None if _BROKEN.match(text) and "</" not in text else {key: text}


def damaged_fields(text: str, key: str) -> dict[str, Any] | None:
    """The fields of an object that is not sound JSON, each read up to the name of the next.

    None if the value of `key` cannot be made out, or is given twice.
    """
    _, *parts = _FIELD.split(text)
    names = [name.lower() for name in parts[::2]]
    fields: dict[str, Any] = {}
    for name, value in zip(names, parts[1::2], strict=True):
        fields |= loose_fields(without_closing_braces(value), name) or {}
    return fields if key in fields and names.count(key) == 1 else None


def without_closing_braces(value: str) -> str:
    """Drop the braces that close the objects around a value."""
    surplus = value.count("}") - value.count("{")
    return value.rsplit("}", surplus)[0] if surplus > 0 else value
