"""Decides which answer in a reply counts. See docs/reading-replies.md."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from puzzlebench.api.sound_objects import sound_objects
from puzzlebench.api.statements import CUT, Form, Statement, loose_fields, statements

_reading = ContextVar("first_reader_is_reading", default=False)


def first_reader_is_reading() -> bool:
    """True while a reply from a database of format 0001 is read again to resume its episode.

    A game of several turns whose `read` has changed since then must read as it used to.
    """
    return _reading.get()


@contextmanager
def first_reader() -> Iterator[None]:
    token = _reading.set(True)
    try:
        yield
    finally:
        _reading.reset(token)


# How each family of models opens and closes its thinking.
_MARKERS = (
    (
        r"(?i:<(?:\w++:)?(?:think|thinking|thought)>)",
        r"(?i:</(?:\w++:)?(?:think|thinking|thought)>)",
    ),
    (r"\[THINK\]", r"\[/THINK\]"),
    (r"◁think▷", r"◁/think▷"),
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),
    (r"<\|channel>thought", r"<channel\|>"),
    (r"<\|channel\|>analysis", r"<\|channel\|>final(?:.{0,40}?<\|message\|>)?"),
    (r"\A\s*+analysis(?=[A-Z])", r"assistantfinal"),  # the line above, with its tokens stripped
)
_OPENING, _CLOSING = map("|".join, zip(*_MARKERS, strict=True))
_MARKER = re.compile(f"{_OPENING}|(?P<closing>{_CLOSING})")
_FIRST_MARKER = re.compile("<(?P<closing>/)?(?:think|thinking)>", re.IGNORECASE)


def without_thinking(text: str) -> str:
    """Drop all up to the last end of thinking, and all from a start of thinking with no end."""
    start, end = 0, len(text)
    for marker in (_FIRST_MARKER if first_reader_is_reading() else _MARKER).finditer(text):
        if marker["closing"]:
            start, end = marker.end(), len(text)
        else:
            end = min(end, marker.start())
    return text[start:end]


Found = TypeVar("Found")
Fields = Mapping[str, Any]

_CORRECTION = re.compile(
    r"""\b(?: wait | wrong | incorrect | mistake | oops | sorry | actually | instead | scratch
            | corrected | correction | revised | better: | no[,.:] )(?!\w)""",
    re.IGNORECASE | re.VERBOSE,
)
_OR = re.compile(r"\W*+or\W*+", re.IGNORECASE)
_PROSE_OR_DRAWING = re.compile(r"[a-z]{3}|\n")


def last_answer(
    reply: str,
    key: str,
    convert: Callable[[Fields], Found | None],
    *,
    unmarked: Iterable[tuple[int, int, Fields]] = (),
) -> Found | None:
    """The model's last answer, or None if there is none, or it is withdrawn or ambiguous.

    An answer is a JSON object that has `key` (given here in lower case), a `\\boxed{}`, a tag, a
    labelled line or the whole reply. `convert` gets the fields of each, which include `key` with
    any JSON value, and returns the game's answer or None. `unmarked` adds the start, end and
    fields of answers that only the game can spot, such as a grid drawn in plain text.
    """
    if first_reader_is_reading():
        fields = last_object(reply, key)
        return None if fields is None else convert(fields)
    found = [*statements(reply, key), *(Statement("unmarked", *span) for span in unmarked)]
    found.sort(key=lambda statement: statement.start)
    found = found or [Statement("unmarked", 0, len(reply), loose_fields(reply, key))]
    return _standing(reply, found, convert)


def last_object(text: str, key: str) -> dict[str, Any] | None:
    """The fields of the last answer that has `key`, with their names in lower case, or None.

    Prefer `last_answer`. This cannot ask the game what is an answer and what is a remark, so after
    a JSON object it takes a `\\boxed{}`, a tag or a labelled line only as a stated correction.
    """
    if first_reader_is_reading():
        objects = sound_objects(text, key)
        return objects[-1][2] if objects else None
    found = statements(text, key)
    if ends := [one.end for one in found if one.form == "object" and one.fields]:
        correction = _CORRECTION.search(text, ends[-1])
        remarks = range(ends[-1], correction.start() if correction else len(text) + 1)
        found = [one for one in found if one.form == "object" or one.start not in remarks]
    return _standing(text, found, dict)


def _standing(
    reply: str, found: Iterable[Statement], convert: Callable[[Fields], Found | None]
) -> Found | None:
    """The last readable answer, unless what follows withdraws it or leaves it in doubt."""
    answer: Found | None = None
    form: Form | None = None
    stands = corrected = False
    position = object_end = 0
    for statement in found:
        if statement.start < object_end:  # only what its own key holds counts
            continue
        if statement.form == "object" and statement.fields is not None:
            object_end = statement.end
        between = reply[position : statement.start]
        position = max(position, statement.end)
        corrected = corrected or bool(_CORRECTION.search(between))
        other = None if statement.fields is None else convert(statement.fields)
        if other is None:
            stands = stands and not _withdraws(statement, reply, form, corrected=corrected)
        elif other != answer and form and _is_rival(statement, between, form, corrected=corrected):
            stands = False
        else:
            answer, form, stands, corrected = other, statement.form, True, False
    return answer if stands else None


def _withdraws(unreadable: Statement, reply: str, earlier: Form | None, *, corrected: bool) -> bool:
    """Whether a statement is a failed new answer, and no remark such as "Moves: 3 in all"."""
    if unreadable.form == "sentence":
        return False
    is_cut = unreadable.end == len(reply) and reply.endswith(CUT)
    if corrected or is_cut or unreadable.form in ("object", earlier):
        return True
    values = (unreadable.fields or {}).values()
    return any(isinstance(value, str) and not _PROSE_OR_DRAWING.search(value) for value in values)


def _is_rival(later: Statement, between: str, earlier: Form, *, corrected: bool) -> bool:
    """Whether a different answer stands beside the earlier one, and does not replace it."""
    if _OR.fullmatch(between):
        return True
    if earlier == later.form == "box":  # a row of boxes may hold one move each
        return not any(map(str.isalpha, between))
    return earlier == "object" and later.form in ("label", "sentence") and not corrected
