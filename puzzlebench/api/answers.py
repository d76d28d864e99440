"""Decides which answer in a reply counts. See docs/reading-replies.md."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, TypeVar

from puzzlebench.api.sound_objects import sound_objects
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
    """True while a reply from a database of format 0001 is read again to resume its episode.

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
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\N{IDEOGRAPHIC SPACE}\N{IDEOGRAPHIC COMMA}\N{IDEOGRAPHIC FULL STOP}「」【】", ' ,.""[]'
)

# The clause that leads into a statement starts after the last of these.
_CLAUSE_START = re.compile(
    r"""[.!?;](?=\s) | (?<![:\s*])[ \t\r*]*+\n
      | \b(?:so|therefore|thus|hence|but|instead(?![ ]of))\b""",
    re.IGNORECASE | re.VERBOSE,
)
_FENCE = re.compile(r"```\w*+")
_LONGEST_LEAD = 300
# Words before a statement, and after it, which show that it is only talked about.
_MENTIONS = re.compile(
    r"""\b(?: (?:would|could|might|should)(?:[ ]not|n't)?(?:[ ]have|'ve) | I'd[ ]have | had[ ]I
            | suppos(?:e|ing) | imagine | what[ ](?:if|about) | for[ ](?:example|instance)
            | tempting | tempted | (?:first|initially|originally)[ ](?:considered|tried|thought) )\b
      | \b(?: instead[ ]of | rather[ ]than | such[ ]as | e\.g | not | never | avoid | unlike
            | (?:n't|not|never)[ ](?:use|play|answer|choose) )\W*+\Z
      | n't[ ](?:use|play|answer|choose)\W*+\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_WRONG = r"""(?: (?:'s|[ ]is|[ ]was|[ ]would[ ]be)
                 [ ](?:wrong|incorrect|illegal|a[ ](?:mistake|blunder)|not[ ](?:right|correct))
               | [ ](?:(?:does|did|would|will)(?:[ ]not|n't)|won't)[ ]work
               | [ ](?:would[ ]fail|fails) )\b"""
_REJECTS = re.compile(rf"[`*]*+{_WRONG}", re.IGNORECASE | re.VERBOSE)
# Words before a statement which may be a condition on it, or only a hedge.
_SUPPOSES = re.compile(
    r"""\b(?: (?<!check[ ])(?<!see[ ])(?<!verify[ ])(?<!even[ ])
              if(?![ ]I(?:'m|[ ]am)[ ](?:right|correct|not[ ]mistaken))
            | unless | otherwise | alternatively | (?:I|we)[ ](?:could|might)
            | (?:one|another)[ ](?:idea|option|try) | an[ ]alternative )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_LINE_GOES_ON = re.compile(r"[^\w\n]*+\w")
_RETRACTION = re.compile(
    rf"""(?: \A\W*+(?:but[ ])? | \b(?:wait|actually|oops|sorry|hmm++|no)\b\W{{1,4}}+ )
         (?:that|this|it|my[ ]\w++)(?:[ ](?:move|plan|answer|grid|solution))?{_WRONG}
       | \b(?: (?:scratch|ignore|disregard|forget)[ ](?:that|this|the[ ]above)(?=\s*+(?:[.,!]|\Z))
             | I[ ](?:take[ ](?:that|it)[ ]back|retract|withdraw) | never[ ]mind(?=[.,!]) )""",
    re.IGNORECASE | re.VERBOSE,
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
    found = statements(reply, key)
    if not reply.isascii() and not any(one.form == "object" and one.fields for one in found):
        reply = reply.translate(_FULL_WIDTH)  # not before, since a quote could break sound JSON
        found = statements(reply, key)
    found += [Statement("unmarked", *span) for span in unmarked]
    found.sort(key=lambda statement: statement.start)
    found = found or [Statement("unmarked", 0, len(reply), loose_fields(reply, key))]
    answer = _standing(reply, found, convert)
    if answer is not None or reply.endswith(CUT) or any(_is_marked(one, convert) for one in found):
        return answer
    sentences = [*prose_statements(reply, key), *(Statement("prose", *span) for span in in_prose)]
    return _agreed(reply, sentences, convert)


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
    """Return the last answer given, unless what follows withdraws it or leaves it in doubt."""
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
        stands = stands and not _RETRACTION.search(between)
        other = None if statement.fields is None else convert(statement.fields)
        stance = _stance(statement, between, reply)
        if stance == "mentioned":
            stands = stands and (other == answer or not corrected)
        elif other is None:
            stands = stands and not _withdraws(statement, reply, form, corrected=corrected)
        elif (
            other != answer
            and form
            and (
                (stance == "hedged" and not corrected)
                or _is_rival(statement, between, form, corrected=corrected)
            )
        ):
            stands = False
        else:
            answer, form, stands, corrected = other, statement.form, True, False
    return answer if stands and not _RETRACTION.search(reply[position:]) else None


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
        lead = reply[max(0, sentence.start - _LONGEST_LEAD) : sentence.start]
        if other is None or _stance(sentence, lead, reply) != "given":
            continue
        if answer not in (None, other) and not _CORRECTION.search(reply, position, sentence.start):
            return None
        answer, position = other, sentence.end
    rest = reply[position:]
    return None if _CORRECTION.search(rest) or _RETRACTION.search(rest) else answer


def _is_marked(statement: Statement, convert: Callable[[Fields], object]) -> bool:
    """Tell an attempt at an answer from a line such as "Solution: first, look at the board"."""
    if statement.form in ("object", "box", "tag"):
        return True
    return statement.fields is not None and convert(statement.fields) is not None


def _stance(statement: Statement, lead: str, reply: str) -> Literal["given", "hedged", "mentioned"]:
    """Tell from the words around a statement whether the model gives it, or only talks of it."""
    if lead.rfind("{") > lead.rfind("}"):  # the words are the reasoning of a damaged object
        return "given"
    clause = _CLAUSE_START.split(_FENCE.sub("", lead[-_LONGEST_LEAD:].replace("e.g.", "e.g")))[-1]
    if _MENTIONS.search(clause) or _REJECTS.match(reply, statement.end):
        return "mentioned"
    if not _SUPPOSES.search(clause):
        return "given"
    in_a_sentence = statement.form in ("sentence", "prose")
    return "mentioned" if in_a_sentence or _LINE_GOES_ON.match(reply, statement.end) else "hedged"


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
