"""Decides which answer in a reply counts. See docs/prompts.md."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from puzzlebench.api.sound_objects import sound_objects, whole_object
from puzzlebench.api.stances import (
    CORRECTION,
    LONGEST_LEAD,
    corrects,
    finds_fault,
    has_second_thoughts,
    retracts,
    stance_of,
)
from puzzlebench.api.statements import (
    CUT,
    Form,
    Statement,
    loose_fields,
    prose_statements,
    statements,
)

_reading = ContextVar("first_reader_is_reading", default=False)


def first_reader_is_reading() -> bool:
    """Tell whether a reply from a database of format 0001 is being read to resume its episode.

    That format kept no answers for an episode that was killed, so its later calls can be reused
    only by reading in the same way. A game of several turns whose `read` has changed since then
    must read as it used to.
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
# The lookahead spares nearly every character the trial of each marker.
_MARKER = re.compile(rf"(?=[<\[◁]|assistantf|\A)(?:{_OPENING}|(?P<closing>{_CLOSING}))")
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

_OR = re.compile(r"\W*+or\W*+", re.IGNORECASE)
_PROSE_OR_DRAWING = re.compile(r"[a-z]{3}|\n")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\N{IDEOGRAPHIC SPACE}\N{IDEOGRAPHIC COMMA}\N{IDEOGRAPHIC FULL STOP}「」【】", ' ,.""[]'
)


def last_answer(
    reply: str,
    key: str,
    convert: Callable[[Fields], Found | None],
    *,
    unmarked: Iterable[tuple[int, int, Fields]] = (),
    in_prose: Iterable[tuple[int, int, Fields]] = (),
) -> Found | None:
    """Return the model's last answer. None if there is none, or it is withdrawn or in doubt.

    An answer is a JSON object that has `key` (given here in lower case), a `\\boxed{}`, a tag, a
    labelled line or the whole reply. `convert` gets the fields of each, which include `key` with
    any JSON value, and returns the game's answer or None. `unmarked` adds the start, end and
    fields of answers that only the game can spot, such as a grid drawn in plain text. `in_prose`
    adds those that a sentence gives, which count only if nothing else does and they all agree.
    """
    if first_reader_is_reading():
        fields = last_object(reply, key)
        return None if fields is None else convert(fields)
    if whole := whole_object(reply, key):  # the usual reply, with no words around it to weigh
        return convert(whole)
    found = statements(reply, key)
    if not reply.isascii() and not any(one.form == "object" and one.fields for one in found):
        reply = reply.translate(_FULL_WIDTH)  # not before, since a quote could break sound JSON
        found = statements(reply, key)
    found += [Statement("unmarked", *span) for span in unmarked]
    found.sort(key=lambda statement: statement.start)
    found = found or [Statement("unmarked", 0, len(reply), loose_fields(reply, key))]
    reply = reply.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    answer = _standing(reply, found, convert)
    if answer is not None or reply.endswith(CUT) or any(_is_marked(one, convert) for one in found):
        return answer
    sentences = [*prose_statements(reply, key), *(Statement("prose", *span) for span in in_prose)]
    return _agreed(reply, sentences, convert)


def last_object(text: str, key: str) -> dict[str, Any] | None:
    """Return the fields of the last answer that has `key`, their names in lower case, or None.

    Prefer `last_answer`. This cannot ask the game what is an answer and what is a remark, so after
    a JSON object it takes a `\\boxed{}`, a tag or a labelled line only as a stated correction.
    """
    if first_reader_is_reading():
        objects = sound_objects(text, key)
        return objects[-1][2] if objects else None
    found = statements(text, key)
    if ends := [one.end for one in found if one.form == "object" and one.fields]:
        correction = CORRECTION.search(text, ends[-1])
        remarks = range(ends[-1], correction.start() if correction else len(text) + 1)
        found = [one for one in found if one.form == "object" or one.start not in remarks]
    return _standing(text, found, dict)


def _standing(
    reply: str, found: Iterable[Statement], convert: Callable[[Fields], Found | None]
) -> Found | None:
    """Return the last answer given, unless what follows withdraws it or leaves it in doubt."""
    answer: Found | None = None
    form: Form | None = None
    stands = corrected = is_set_out = False
    position = object_end = 0
    for statement in found:
        if statement.start < object_end:  # only what its own key holds counts
            continue
        if statement.form == "object" and statement.fields is not None:
            object_end = statement.end
        between = reply[position : statement.start]
        position = max(position, statement.end)
        if form:  # before the first answer, long reasoning has nothing to take back
            is_retracted = retracts(between)
            corrected = corrected or is_retracted or corrects(between)
            stands = stands and not is_retracted
        other = None if statement.fields is None else convert(statement.fields)
        if other is None and not stands:
            continue
        stance = stance_of(statement, between, reply)
        if stance == "mentioned":
            stands = stands and (other == answer or not corrected)
        elif other is None:
            stands = stands and not _withdraws(statement, reply, form, corrected=corrected)
        else:
            is_aside = stance == "hedged" or (stance == "inline" and is_set_out)
            is_in_doubt = is_aside and not (corrected or finds_fault(between))
            is_in_doubt = is_in_doubt or _is_rival(statement, between, form, corrected=corrected)
            if form and other != answer and is_in_doubt:
                stands = False
            else:
                is_set_out = stance != "inline" or (is_set_out and other == answer)
                answer, form, stands, corrected = other, statement.form, True, False
    return answer if stands and not retracts(reply[position:]) else None


def _agreed(
    reply: str, sentences: Iterable[Statement], convert: Callable[[Fields], Found | None]
) -> Found | None:
    """Return the answer on which all the sentences agree, unless a correction follows it.

    Prose may go on to later moves, so the last one named is not the answer.
    """
    answer: Found | None = None
    position = 0
    for sentence in sorted(sentences, key=lambda statement: statement.start):
        other = None if sentence.fields is None else convert(sentence.fields)
        lead = reply[max(0, sentence.start - LONGEST_LEAD) : sentence.start]
        if other is None or stance_of(sentence, lead, reply) != "given":
            continue
        if answer not in (None, other) and not corrects(reply[position : sentence.start]):
            return None
        answer, position = other, sentence.end
    return None if has_second_thoughts(reply[position:]) else answer


def _is_marked(statement: Statement, convert: Callable[[Fields], object]) -> bool:
    """Tell an attempt at an answer from a line such as "Solution: first, look at the board"."""
    if statement.form in ("object", "box", "tag"):
        return True
    return statement.fields is not None and convert(statement.fields) is not None


def _withdraws(unreadable: Statement, reply: str, earlier: Form | None, *, corrected: bool) -> bool:
    """Tell a failed new answer from a remark such as "Moves: 3 in all"."""
    if unreadable.form == "sentence":
        return False
    is_cut = unreadable.end == len(reply) and reply.endswith(CUT)
    if corrected or is_cut or unreadable.form in ("object", earlier):
        return True
    values = (unreadable.fields or {}).values()
    return any(isinstance(value, str) and not _PROSE_OR_DRAWING.search(value) for value in values)


def _is_rival(later: Statement, between: str, earlier: Form | None, *, corrected: bool) -> bool:
    """Tell whether a different answer stands beside the earlier one, and does not replace it."""
    if _OR.fullmatch(between):
        return True
    if earlier == later.form == "box":  # a row of boxes may hold one move each
        return not any(map(str.isalpha, between))
    return earlier == "object" and later.form in ("label", "sentence") and not corrected
