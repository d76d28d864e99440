"""Reads the answer in a model's reply."""

import re
from dataclasses import replace
from typing import Any

from puzzlebench.api import CUT, Answer, Game, Reply, without_thinking
from puzzlebench.api.answers import first_reader

# What read every turn whose record names no reader.
FIRST_READER = "1.1"
_SHARED_RULES_VERSION = 3

_END_TOKEN = re.compile(r"<\|(?:return|end|im_end|eot_id|endoftext)\|>\s*+\Z")
_TRY = r"""try["'”*`]{0,3} {0,4}[:=][\s"'“*`]{0,8}(true|false|yes|no|1|0)\b"""
_ALONE = r"""^[ {"'*`]{0,8}""" + _TRY + r"""[ }"'*`.]{0,8}(?:\r?\n|\Z)"""
# In prose, only true and false are a mark: "First try: 1. Go up" is none.
_IN_A_LINE = r"""(?:(?<=["'“{])|(?<=["'\]], )|\b(?=try\W++(?:true|false)))""" + _TRY
_TRY_MARK = re.compile(f"{_ALONE}|{_IN_A_LINE}", re.I | re.M)
_TRY_LINE = re.compile(_ALONE, re.I | re.M)


def reader_name(game: Game[Any]) -> str:
    """Name today's reader for a game: the version of the shared rules, then the game's own."""
    return f"{_SHARED_RULES_VERSION}.{game.reader_version}"


def read_reply(game: Game[Any], state: Any, reply: Reply, *, thinking: bool) -> Answer | None:
    """Return the answer in a reply, or None if it is unreadable.

    `thinking` is true unless thinking was turned off, since a model may think by default.
    """
    if reply.stop_reason == "garbled":
        return None
    text = _END_TOKEN.sub("", without_thinking(reply.text))
    if reply.stop_reason != "done":
        if _was_still_thinking(reply, asked=thinking):
            return None
        # Text that ends in a closing bracket is left whole, for games that parse all of it.
        if text.strip() and not text.rstrip().endswith(("}", "]")):
            text += CUT
    return game.read(state, text)


def split_try_mark(reply: Reply) -> tuple[bool, Reply]:
    """Tell whether the reply last said `try: true`, and drop any line that only says so."""
    marks = ["".join(groups) for groups in _TRY_MARK.findall(without_thinking(reply.text))]
    is_try = bool(marks) and marks[-1].lower() in ("true", "yes", "1")
    return is_try, replace(reply, text=_TRY_LINE.sub("", reply.text))


def read_as_first_reader(game: Game[Any], state: Any, reply: Reply) -> Answer | None:
    """Read, as `FIRST_READER` did, the last reply of a turn that others followed.

    A run that wrote format 0001 stored its answers only when an episode ended, so one that was
    killed can be resumed only by reading its replies in the same way again.
    """
    with first_reader():
        return game.read(state, without_thinking(reply.text))


def _was_still_thinking(reply: Reply, *, asked: bool) -> bool:
    """Tell whether all of a reply that was cut off is thinking, though nothing marks it so.

    Many chat templates open the thinking in the prompt, and some servers send it in both fields.
    """
    text, thought = reply.text.strip(), reply.thinking.strip()
    if thought:
        return bool(text) and thought.startswith(text)
    hidden, total = reply.usage.reasoning_tokens, reply.usage.output_tokens
    ended_unseen = bool(hidden) and hidden != total
    ended_in_text = not reply.text.startswith(without_thinking(reply.text))
    return asked and not ended_unseen and not ended_in_text
