"""Tells from the words around an answer whether the model gives it, talks of it or takes it back.

No list of words is ever whole, so an answer's place counts too. One that is set out, after a colon
or on a line of its own, needs clear words against it. One inside a sentence needs few.
"""

import re
from collections import deque
from typing import Literal

from puzzlebench.api.statements import Statement

# - given: it replaces any earlier answer.
# - inline: it stands inside a sentence, so it does not replace one that was set out.
# - hedged: a condition may hang on it, so it replaces none.
# - mentioned: it is never played.
Stance = Literal["given", "inline", "hedged", "mentioned"]

LONGEST_LEAD = 300  # characters before a statement that are looked at


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.VERBOSE)


CORRECTION = _words(
    r"""\b(?: wait | wrong | incorrect | mistake | oops | sorry | actually | instead | scratch
            | corrected | correction | revised | better: | no[,.:] )(?!\w)"""
)
_CONDITION = _words(r"\bif\b[^.!?\n]*+")
_FAULT = _words(
    r"\b(?:fails|contradiction|violated|(?:does[ ]not|doesn't)[ ](?:work|match|fit))[.!]"
)
_SECOND_THOUGHT = _words(
    rf"(?:\A|[.!?\n])[^\w.!?\n]*+(?:(?:but|oh)[ ])?(?:hold[ ]on|hmm|{CORRECTION.pattern})"
)

# The clause that leads into a statement starts after the last of these.
_CLAUSE_START = _words(
    r"""[.!?;](?=\s) | (?<![:\s*])[ \t\r*]*+\n | \b(?:but|however)\b
      | \b(?P<concludes>so|therefore|thus|hence)\b"""
)
_FENCE = re.compile(r"```\w*+")
_FINAL = _words(r"\bfinal[ ]\w++(?:[ ]\([^()]*+\))?(?:[ ](?:is|are))?\W*+\Z")
_INTRODUCES = _words(r"(?::|\b(?:answer|plan|solution|moves?)[ ](?:is|are))\W*+\Z")
_RUNS_INTO = re.compile(r"""\w,? [`*$"(]*+\Z""")
_RUNS_ON = re.compile(r"""[`*$")]*+,? [a-z]""")
_LINE_GOES_ON = re.compile(r"[^\w\n]*+\w")
_WORD = re.compile(r"\w")

# Words before a statement which show that it is not the answer, however it is set out.
_DISOWNS = _words(
    r"""\b(?: (?:I|we)(?:'d|[ ](?:would|could|might))(?:[ ]not|n't)?(?:[ ]have|'ve) | had[ ]I
            | would[ ]have[ ]been | (?:n't|not|might)[ ]think )\b
      | n't[ ]think\b
      | (?: \b(?:instead[ ]of|rather[ ]than|such[ ]as|e\.g|rejected)
          | \b(?:previous|earlier|old)[ ]\w++(?:[ ]was)? | \bpreviously
          | (?:n't|\bnot|\bnever)[ ](?:use|play|answer|choose) | \A\W*+(?:not|avoid) )\W*+\Z
      | \b(?:not|never|avoid|unlike)[^\w:\n]*+\Z"""
)
# Words which show that it is only talked about, unless it is set out after their phrase has ended
# or to end the reply.
_IMAGINES = _words(
    r"""\b(?: suppos(?:e|ing) | imagine | what[ ](?:if|about|happens) | for[ ](?:example|instance)
            | tempting | tempted
            | (?:first|initially|originally|also)[ ](?:considered|tried|thought) )\b"""
)
# Words which offer it as a second choice, or make it depend on what may not be so.
_HEDGES = _words(
    r"""\b(?: (?<!check[ ])(?<!see[ ])(?<!verify[ ])(?<!even[ ])
              (?:if|unless)(?![ ](?:I|we)\b)
            | if[ ](?:I|we)(?:'m|'re|[ ](?:am|are|were|had|fail|can't|cannot))\b
              (?![ ](?:right|correct|not[ ]mistaken))
            | otherwise | alternatively | in[ ]case | backup | fallback | (?:I|we)[ ](?:could|might)
            | (?:one|another)[ ](?:idea|option|try) | an[ ]alternative )\b"""
)
# Words which suppose it inside a sentence, but are a step of reasoning before one that is set out.
_SUPPOSES = _words(
    r"""\b(?: (?:if|unless)[ ](?:I|we)\b(?!(?:'m|[ ]am)[ ](?:right|correct|not[ ]mistaken))
            | whether | assum(?:e|ing) | consider | let's[ ]say
            | (?:when|whenever|after|once|before|say)[ ](?:I|we)[ ](?:play|choose|go) )\b"""
)
_BUT = _words(r",[ ](?:but|however|yet)\b")

_IS_WRONG = r"""
    (?: (?:'s|[ ]is|[ ]was|[ ]would[ ]be|[ ]leads[ ]to)
        [ ](?: wrong | incorrect | illegal | invalid | not[ ](?:right|correct|legal|valid)
             | a[ ](?:mistake|blunder|deadlock|dead[ ]end) )
      | [ ]isn't[ ](?:right|correct|legal|valid)
      | [ ](?:(?:does|did|would|will)(?:[ ]not|n't)|won't|can't|cannot)[ ]work(?![ ]to\b)
      | [ ](?:would[ ]fail|fails) )\b"""
_REJECTS = _words(rf"[`*]*+(?:{_IS_WRONG}|~~|\?\s*+\w)")
_RETRACTION = _words(
    rf"""(?: \A\W*+(?:(?:but|however|unfortunately)\W{{1,2}}+)?
           | \b(?:wait|actually|oops|sorry|hmm++|no|second[ ]thoughts?)\b\W{{1,4}}+ )
         (?:that|this|it|my[ ]\w++)(?:[ ](?:move|plan|answer|grid|solution))?{_IS_WRONG}
       | \b(?: (?:scratch|ignore|disregard|forget)[ ](?:that|this|the[ ]above)
               (?:[ ](?:move|plan|answer))?(?=\s*+(?:[.,!]|\Z))
             | I[ ](?:take[ ](?:that|it)[ ]back|retract|withdraw|give[ ]up)
             | never[ ]mind(?=[.,!]) )
       | \A\W*+ (?:hmm++\W++)?  # further on, these may be about a step of a check
         (?:no[ ]good|(?:wait|actually),?[ ]no|no,?[ ]wait|I[ ]made[ ]a[ ]mistake)[.,!:;]"""
)
_REAFFIRMS = _words(
    r"""\b(?: (?:that|this|it|my[ ]\w++)(?:[ ](?:move|plan|answer|grid|solution))?
              (?:(?:'s|[ ]is|[ ]was)[ ](?:right|correct|fine)|[ ](?:stands|works|does[ ]work)) )
        (?:[ ]after[ ]all)?\W*+\Z"""
)


def stance_of(statement: Statement, lead: str, reply: str) -> Stance:
    """Judge a statement of the reply. `lead` is the text before it."""
    if lead.rfind("{") > lead.rfind("}"):  # the words are the reasoning of a damaged object
        return "given"
    clause, concludes = _last_clause(lead)
    is_prose = statement.form in ("sentence", "prose")
    if _DISOWNS.search(clause) or _REJECTS.match(reply, statement.end):
        return "mentioned"
    if _FINAL.search(clause):
        return "given"
    if is_prose and _BUT.search(reply, statement.start, statement.end):
        return "mentioned"
    is_introduced = not is_prose and _INTRODUCES.search(clause)
    if imagined := _IMAGINES.search(clause):
        is_meant = "," in clause[imagined.end() :] or not _WORD.search(reply, statement.end)
        return "hedged" if is_introduced and is_meant else "mentioned"
    if _HEDGES.search(clause) or (not is_introduced and _SUPPOSES.search(clause)):
        goes_on = not is_introduced and _LINE_GOES_ON.match(reply, statement.end)
        return "mentioned" if is_prose or goes_on else "hedged"
    if is_prose or is_introduced or concludes:
        return "given"
    is_inline = _RUNS_INTO.search(clause) or _RUNS_ON.match(reply, statement.end)
    return "inline" if is_inline else "given"


def corrects(text: str) -> bool:
    """Tell whether the text has a word of correction. "If that is wrong" has none."""
    return bool(CORRECTION.search(_CONDITION.sub("", text)))


def finds_fault(text: str) -> bool:
    """Tell whether a sentence finds a fault, so that the next answer is a new try."""
    return bool(_FAULT.search(_CONDITION.sub("", text)))


def has_second_thoughts(text: str) -> bool:
    """Tell whether the text retracts an answer, or one of its sentences opens a correction."""
    return retracts(text) or bool(_SECOND_THOUGHT.search(text))


def retracts(text: str) -> bool:
    """Tell whether the text after an answer takes it back, and does not end by standing by it."""
    return bool(_RETRACTION.search(text)) and not _REAFFIRMS.search(text[-LONGEST_LEAD:])


def _last_clause(lead: str) -> tuple[str, bool]:
    """Return the clause in which the text ends, and whether a word such as "so" opens it."""
    text = _FENCE.sub("", lead[-LONGEST_LEAD:].replace("e.g.", "e.g"))
    for start in deque(_CLAUSE_START.finditer(text), 1):
        return text[start.end() :], bool(start["concludes"])
    return text, False
