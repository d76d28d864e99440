"""Reads a plan from a reply, and writes one as a model would.

The shared reader finds a marked answer, such as a JSON object. This file adds the form that
planners print and most models copy: one step on each line. Whether a step is legal is never asked
here, so a reading cannot favour the model.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

from puzzlebench.api import CUT, last_answer
from puzzlebench_pddl.task import Atom, Task, write_atom

_KEY = "plan"
_WORDS = r":?\w[\w.-]*+(?:[ \t,]++\??\w[\w.-]*+)*+"
_BRACKETED = re.compile(rf"\([ \t]*+({_WORDS})[ \t]*+\)")
_UNBRACKETED = re.compile(r"(\w[\w.-]*+(?:\([\w.\- ,]*+\)|(?:[ \t,]++\w[\w.-]*+)*+))[\s,\\]*+")
_MARKUP = re.compile(r"\*\*|`++(?:[a-z]++$)?|</?\w++>|\[/?plan(?: end)?\]|\\(?:text\w*+)?")
_LIST_MARK = re.compile(
    r"[\s>*+•-]*+(?:(?:step[ ]?|action[ ])?(\d++)(?:\.\d++)?[ ]?(?:[.:)-]|(?=\s*+\()))?\s*+"
)
_COMMENT = re.compile(r";(?!\s*+\()|^\s*+;|\s(?:#|//)\s")
_WRAPPER = re.compile(r"\(\s*+:?(?:define|plan|steps|actions|solution|domain|problem)\b[^()]*+\)?")
_FILLER = re.compile(r"(?:[\s,.;()\[\]{}$>→-]|(?<=\[)[\d.]++\])*+")
# Words between two lists of steps which say that the second starts afresh.
_AFRESH = re.compile(
    r"""\b(?:plan|pddl|answer|solution|sequence|again|instead|wait|actually|alternativ\w++
           |correct\w*+|revis\w++|mistake|wrong)\b | \A\W*+or\W*+\Z""",
    re.VERBOSE,
)


def read_plan(task: Task, reply: str) -> list[str] | None:
    """Return the steps of the reply's last answer, such as `(stack a b)`, or None."""
    spans: list[tuple[int, int, Mapping[str, Any]]] = [
        (plan.start, plan.end, {_KEY: plan.steps}) for plan in _plans(task, reply)
    ]
    if spans and reply.endswith(CUT) and "```" not in reply[spans[-1][1] :]:
        spans[-1] = (spans[-1][0], len(reply), {_KEY: None})  # more steps may have been coming
    return last_answer(reply, _KEY, partial(_steps_in, task), unmarked=spans)


def write_plan(steps: Iterable[Atom], reasoning: str) -> str:
    return json.dumps({"reasoning": reasoning, _KEY: list(map(write_atom, steps))})


def parse_step(text: str) -> Atom:
    return tuple(re.findall(r"\??\w[\w.-]*+", text))


def _steps_in(task: Task, fields: Mapping[str, Any]) -> list[str] | None:
    """Convert a marked answer: a list of steps in any of their forms, or text with only steps."""
    value = fields[_KEY]
    if isinstance(value, str):
        lines = [line for line in _lines(task, value) if line.steps or line.prose]
        if not lines or any(not line.steps for line in lines):
            return None
        value = [step for line in lines for step in line.steps]
        if not any(_is_step(task, step) for step in value):
            return None
    if not isinstance(value, list):
        return None
    steps = [_listed_step(item) for item in value]
    if len(steps) > 1 and all(step and len(step) == 1 for step in steps):
        words = tuple(step[0] for step in steps if step)  # ["stack", "a", "b"] is one step
        if all(word in task.all_objects for word in words[1:]):
            return [write_atom(words)]
    if not all(steps) or (steps and not any(_is_step(task, step) for step in steps if step)):
        return None
    return [write_atom(step) for step in steps if step]


def _listed_step(item: Any) -> Atom | None:
    """Read `"(stack a b)"`, `["stack", "a", "b"]` or `{"action": "stack", "args": ["a", "b"]}`."""
    if isinstance(item, dict):
        parts = [part for name, part in item.items() if name.lower() not in ("step", "reason")]
        parts = [list(part.values()) if isinstance(part, dict) else part for part in parts]
        item = [word for part in parts for word in (part if isinstance(part, list) else [part])]
    if isinstance(item, list | tuple) and all(type(word) in (str, int) for word in item):
        item = " ".join(map(str, item))
    if not isinstance(item, str):
        return None
    # The shared reader turns round brackets into square ones in a list that has no key.
    text = item.lower().partition(";")[0].replace("[", "(").replace("]", ")")
    text = _after_list_mark(text)[1].strip()
    found = _BRACKETED.fullmatch(text) or _UNBRACKETED.fullmatch(text)
    return parse_step(found[1]) if found else None


def _is_step(task: Task, words: Atom) -> bool:
    """Tell a step, even a misspelt one, from a fact or a remark in brackets."""
    name, *objects = words
    if name in task.domain.actions or name in task.domain.predicates:
        return name in task.domain.actions
    fits = any(len(one.parameters) == len(objects) for one in task.domain.actions.values())
    known = [one in task.all_objects for one in objects]
    return (fits and all(known)) or (any(known) and _resembles_an_action(task, name))


def _resembles_an_action(task: Task, name: str) -> bool:
    if name in task.domain.predicates:
        return False
    return bool(get_close_matches(name[:100], task.domain.actions, n=1, cutoff=0.7))


class _Line(NamedTuple):
    start: int
    end: int
    number: int | None  # in a numbered list
    steps: Sequence[Atom] = ()
    prose: str = ""  # before its steps, or all of a line that has none
    is_explained: bool = False  # it has one step, with words beside it


def _after_list_mark(text: str) -> tuple[int | None, str]:
    mark = _LIST_MARK.match(text)
    assert mark is not None
    return int(mark[1][-9:]) if mark[1] else None, text[mark.end() :]


def _lines(task: Task, text: str) -> Iterator[_Line]:
    def without_wrapper(found: re.Match[str]) -> str:
        return found[0] if parse_step(found[0])[0] in task.domain.actions else " "

    start = 0
    for written in text.splitlines(keepends=True):
        plain = _MARKUP.sub(" ", _COMMENT.split(written.lower(), maxsplit=1)[0].rstrip())
        number, plain = _after_list_mark(_WRAPPER.sub(without_wrapper, plain))
        line = _Line(start, start + len(written.rstrip()), number)
        line = _read_line(task, line, plain.strip(), is_bold="**" in written)
        if line.steps:
            # So it comes after a label on this line, and outranks it: that would hold one step.
            line = line._replace(start=start + max(0, written.lower().find(line.steps[0][0])))
        start += len(written)
        yield line


def _read_line(task: Task, line: _Line, text: str, *, is_bold: bool) -> _Line:
    """Fill in a line's steps and its prose, from its text without markup."""
    if _FILLER.fullmatch(text):
        return line
    has_stray_bracket = text.startswith("(") and not _BRACKETED.match(text)
    if bare := _UNBRACKETED.fullmatch(" ".join(parse_step(text)) if has_stray_bracket else text):
        name, *objects = words = parse_step(bare[1].rstrip("."))
        action = task.domain.actions.get(name)
        has_objects = bool(objects) and all(one in task.all_objects for one in objects)
        fits = action is not None and (len(objects) == len(action.parameters) or "(" in bare[1])
        # In bold, something that only resembles a step is a heading.
        if fits or (has_objects and not is_bold and _resembles_an_action(task, name)):
            return line._replace(steps=[words])
    parts = _BRACKETED.split(text)
    steps = [parse_step(part) for part in parts[1::2]]
    before, *after = ["" if _FILLER.fullmatch(part) else part.strip() for part in parts[::2]]
    is_introduced = not before or before.endswith(":") or (line.number and not any(after))
    if not steps or not is_introduced:
        return line._replace(prose=text)
    # What follows a step's explanation, or is a remark in brackets, belongs to the explanation.
    count = 1
    while count < len(steps) and not after[count - 1] and _is_step(task, steps[count]):
        count += 1
    if any(after) and any(step[0] in task.domain.actions for step in steps[count:]):
        return line._replace(prose=text)
    is_explained = count == 1 and any([before, *after])
    return line._replace(steps=steps[:count], prose=before, is_explained=is_explained)


@dataclass
class _Plan:
    start: int
    end: int = 0
    number: int | None = None  # of its last line
    is_explained: bool = True  # all of its lines are
    steps: list[Atom] = field(default_factory=list)
    seen: set[Atom] = field(default_factory=set)

    def extend(self, lines: Sequence[_Line]) -> None:
        self.end, self.number = lines[-1].end, lines[-1].number
        self.is_explained &= all(line.is_explained for line in lines)
        for line in lines:
            self.steps += line.steps
            self.seen.update(line.steps)

    def goes_on_with(self, first: _Line, between: str) -> bool:
        """Tell a further section of this plan from a plan that is stated anew."""
        if not between or (self.number is not None and first.number == self.number + 1):
            return True
        is_remark = first.is_explained and not self.is_explained and first.steps[0] in self.seen
        return not (is_remark or first.steps[0] == self.steps[0] or _AFRESH.search(between))


def _plans(task: Task, reply: str) -> list[_Plan]:
    """Find the plans that are written a step to a line, without those that only explain one."""
    plans: list[_Plan] = []
    for between, lines in _blocks(task, reply):
        if not (plans and plans[-1].goes_on_with(lines[0], between)):
            plans.append(_Plan(lines[0].start))
        plans[-1].extend(lines)
    kept: list[_Plan] = []
    has_json = f'"{_KEY}"' in reply
    for plan in plans:
        if not (plan.is_explained and (has_json or (kept and plan.seen <= kept[-1].seen))):
            kept.append(plan)
    return kept


def _blocks(task: Task, reply: str) -> Iterator[tuple[str, list[_Line]]]:
    """Yield each run of lines with steps, after the prose that parts it from the last.

    Anything in brackets between two steps is a step too, so that no mistake is skipped.
    """
    between: list[str] = []
    block: list[_Line] = []
    doubtful: list[_Line] = []
    for line in [*_lines(task, reply), _Line(0, 0, None, prose="the end")]:
        if block and line.prose:
            yield " ".join(between), block
            between, block, doubtful = [], [], []
        if line.prose:
            between.append(line.prose)
        if line.steps and _is_step(task, line.steps[0]):
            block += [*doubtful, line]
            doubtful = []
        elif block and line.steps:
            doubtful.append(line)
