"""Finds each place in a reply where the model states an answer, and the value stated there."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from puzzlebench.api.sound_objects import sound_objects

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
        (r" ?\\times ?", "\N{MULTIPLICATION SIGN}"),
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
    """Read `text` as the value of `key`. Return None if it is empty, cut off or a placeholder."""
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
    """Read the fields of an object that is not sound JSON, each up to the name of the next.

    Return None if the value of `key` cannot be made out, or is given twice.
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


Form = Literal["object", "box", "tag", "final", "label", "sentence", "unmarked", "prose"]

# Only these may stand before a label: "Legal moves: U, L" is no answer.
_QUALIFIERS = r"(?:(?:my|the|so,?|here[ ]is|new|best|correct|corrected|revised|updated)[ ]){0,4}"
_LABEL_END = r"[*_`]*+ (?:[ ]\([^()\n]{0,40}\))? [*_]*+ (?:[ ]*+[:=] | (?=[ \t\r]*+$))"
_LIST_START = re.compile(r"[\s*]*+\[")
# A label's value is the paragraph under it, or the rest of its line. That runs on after a comma, or
# into lines that are plainly not prose, so that a wrapped plan is never read in part.
_LABEL_VALUE = re.compile(
    r"""[ \t\r*_]*+
        (?: \S.*+ (?: (?:(?<=,)|(?<=,\r))\n[^\n:]++$ | \n(?=[^\n]*?[\w\#])[^\n:a-z]++$ )*+
          | \s*+ (?:[^\n:]*?\S[ \t\r]*+(?:\n|\Z))*+ (?:\s*+(?=[^\n]*?\w)[^\n:a-z]++$)*+ )""",
    re.MULTILINE | re.VERBOSE,
)
_VALUE_END = re.compile(rf"</|,\s*+{QUOTE}\w++{QUOTE}\s*+:")
_LINE_FORMS: dict[str, Form] = {"final": "final", "sentence": "sentence"}
_PRAISE = r"(?:best|correct|winning|mating|optimal|shortest|final|full|complete)"
_SEQUENCE = r"(?:move[ ])?sequence(?:[ ]of[ ]moves)?"
# The stop in "1. Ra8" ends no sentence.
_SENTENCE_END = re.compile(r"\n|[.!](?=[ *]|$)(?:(?<=[^\d.].)|(?<=[a-z]\d.)|(?![ ]\w{1,4}\d))")
_LONGEST_IN_PROSE = 2000
_MAX_STATEMENTS = 1000  # a reply with more is a loop, and only its end is read


class Statement(NamedTuple):
    form: Form
    start: int
    end: int
    fields: Mapping[str, Any] | None  # None if it is broken or cut off


def statements(text: str, key: str) -> list[Statement]:
    """Find the sound objects that have `key`, then every other statement after the last of them."""
    found = [Statement("object", *sound) for sound in sound_objects(text, key)]
    start = found[-1].end if found else 0
    closing = _closing_brackets(text, start)
    openings = [*deque(_openings(text, key, start, closing), _MAX_STATEMENTS), None]
    in_open_object = False
    for opening, following in pairwise(openings):
        assert opening is not None
        # Stopping at the next opening lets the innermost one count, and keeps the time linear.
        limit = following.start() if following else len(text)
        statement = _statement(opening, key, limit, closing)
        if statement.form == "object":
            in_open_object = opening.start() not in closing
        elif in_open_object and opening.lastgroup == "field":
            statement = statement._replace(fields=None)
        found.append(statement)
    return found


def prose_statements(text: str, key: str) -> list[Statement]:
    """Find sentences such as "The best move is X" or "I play X", and lines such as "Plan: X"."""
    found = []
    for opening in deque(_prose_pattern(key).finditer(text), _MAX_STATEMENTS):
        if opening["line"]:
            value = _label_value(text, opening.end(), opening.end() + _LONGEST_IN_PROSE, {})
        else:
            rest = text[opening.end() : opening.end() + _LONGEST_IN_PROSE]
            value = _SENTENCE_END.split(rest, maxsplit=1)[0]
        if len(value) < _LONGEST_IN_PROSE:  # a part must not pass for the whole
            end = opening.end() + len(value)
            found.append(Statement("prose", opening.end(), end, loose_fields(value, key)))
    return found


@cache
def _prose_pattern(key: str) -> re.Pattern[str]:
    return re.compile(
        rf"""\b(?:the|my|best)[ ](?:{_PRAISE}[ ]){{0,2}}
             (?:{re.escape(key)}|answer|solution|plan|{_SEQUENCE})
             (?:[ ](?:here|for[ ]\w++|(?:in|for|to)[ ]this[ ]\w++)){{0,2}}
             [ ](?:is|are|would[ ]be)\b(?![ ]right\b(?!,)):?[\s*]*+
           | \b(?:I(?:'ll|[ ]will|[ ]would)?|let's)[ ](?:play|choose|go[ ]with)\b:?[\s*]*+
           | (?P<line> (?:^|(?<=[.!][ ])) [ \t>\#*_`-]*+ {_QUALIFIERS}(?:final[ ])?
                       (?:plan|actions?|{_SEQUENCE}){_LABEL_END} )""",
        re.IGNORECASE | re.MULTILINE | re.VERBOSE,
    )


@cache
def _opening_pattern(key: str) -> re.Pattern[str]:
    name = re.escape(key)
    label = f"(?:{name}|answer|solution)"
    return re.compile(
        rf"""(?P<object> \{{ (?=\s*+(?:{QUOTE}|\w++\s*+:|{CUT}\Z)) )
           | (?P<box> \\(?:boxed|fbox)\s*+(?=\{{) )
           | (?P<tag> <(?:{name}|(?:final_)?answer|solution)> | <\|begin_of_box\|> )
           | (?P<field> {QUOTE}{name}{QUOTE}\s*+: )
           | (?P<final> \bfinal[ ]{label} (?:[ ](?:is|are)\b(?![ ]right\b):?|{_LABEL_END}) )
           | (?P<label> (?:^|(?<=[.!][ ])) [ \t>\#*_`-]*+ {_QUALIFIERS}{label}{_LABEL_END} )
           | (?P<sentence> \b(?:answer[ ]is\b:?|correct(?:ed|ion):) (?=[ ]++(?-i:[^a-z\s])) )""",
        re.IGNORECASE | re.MULTILINE | re.VERBOSE,
    )


def _openings(
    text: str, key: str, position: int, closing: Mapping[int, int]
) -> Iterator[re.Match[str]]:
    """Find where statements begin, passing over each object that closes without naming `key`."""
    names_key = re.compile(rf"\b{re.escape(key)}(?:{QUOTE})?\s*+:", re.IGNORECASE)
    while opening := _opening_pattern(key).search(text, position):
        position = opening.end()
        if opening.lastgroup == "object" and opening.start() in closing:
            position = closing[opening.start()]
            if not names_key.search(text, opening.start(), position):
                continue
        yield opening


def _statement(
    opening: re.Match[str], key: str, limit: int, closing: Mapping[int, int]
) -> Statement:
    text, (start, inside) = opening.string, opening.span()
    if opening.lastgroup == "object":
        if start not in closing:
            return Statement("object", start, limit, None)
        end = closing[start]
        return Statement("object", start, end, damaged_fields(text[start:end], key))
    if opening.lastgroup == "box":
        if closing.get(inside, limit + 1) > limit:
            return Statement("box", start, limit, None)
        end = closing[inside]
        return Statement("box", start, end, loose_fields(text[inside + 1 : end - 1], key))
    if opening.lastgroup == "tag":
        end_tag = opening[0].replace("<", "</").replace("</|begin", "<|end")
        value, closed, _ = text[inside:limit].partition(end_tag)
        return Statement("tag", start, inside + len(value + closed), loose_fields(value, key))
    value = _label_value(text, inside, limit, closing)
    fields = loose_fields(without_closing_braces(value), key)
    form = _LINE_FORMS.get(opening.lastgroup or "", "label")
    return Statement(form, inside, inside + len(value), fields)


def _label_value(text: str, start: int, limit: int, closing: Mapping[int, int]) -> str:
    if bracket := _LIST_START.match(text, start, limit):  # a list may span many lines
        list_end = min(closing.get(bracket.end() - 1, limit), limit)
        return text[start:list_end] + text[list_end:limit].partition("\n")[0]
    lines = _LABEL_VALUE.match(text, start, limit)
    return _VALUE_END.split(lines[0] if lines else "", maxsplit=1)[0]


def _closing_brackets(text: str, start: int) -> dict[int, int]:
    """Map the position of each `{` or `[` that is closed to that just after its partner."""
    waiting: dict[str, list[int]] = {"{": [], "[": []}
    closing = {}
    for bracket in re.compile(r"[][{}]").finditer(text, start):
        if bracket[0] in waiting:
            waiting[bracket[0]].append(bracket.start())
        elif partners := waiting["{" if bracket[0] == "}" else "["]:
            closing[partners.pop()] = bracket.end()
    return closing
