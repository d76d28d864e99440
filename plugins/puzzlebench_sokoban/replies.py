"""Reads a plan from a reply, and writes one as a model would."""

import re
from collections.abc import Mapping
from typing import Any

from puzzlebench.api import first_reader_is_reading, last_answer

_LETTERS = re.compile("[UDLR]+")
_WORD = re.compile("UP|DOWN|LEFT|RIGHT")
# Whole words, or runs of letters. Counts such as "R3" and "3R" could be read two ways.
_PLAN = re.compile(rf"(?:\b(?:(?:{_WORD.pattern})++|[UDLR]++)\b|[\s,;>\[\]'\"→-]++)++\.?")
_LIST_MARKUP = re.compile(r"^\d++[.)] |</?MOVE>|\(\d++ MOVES?\)\.?\Z", re.MULTILINE)
_OTHER_ARROWS = "⬆⬇⬅➡⇧⇩⇦⇨⇑⇓⇐⇒▲▼◀▶🔼🔽◄►👆👇👈👉"
_PLAIN_ARROWS = str.maketrans(_OTHER_ARROWS, "↑↓←→" * 6, "\ufe0e\ufe0f")
_ARROWS = str.maketrans("↑↓←→", "UDLR")
_NAMED_TWICE = re.compile(r"↑ ?(UP)|↓ ?(DOWN)|← ?(LEFT)|(?:^|(?<=[,;]))\s?→ ?(RIGHT)")


def read_plan(reply: str) -> str | None:
    """Return the letters of the reply's last answer, or None if it is unreadable."""
    return last_answer(reply, "moves", _letters)


def write_plan(moves: str, reasoning: str) -> str:
    return f'{{"reasoning": "{reasoning}", "moves": "{moves}"}}'


def _letters(fields: Mapping[str, Any]) -> str | None:
    moves = fields["moves"]
    if isinstance(moves, str) and _LETTERS.fullmatch(moves):
        return moves
    if isinstance(moves, list) and all(isinstance(move, str) and move.strip() for move in moves):
        moves = " ".join(moves)
    if not isinstance(moves, str):
        return None
    moves = moves.upper()
    if not first_reader_is_reading():
        moves = _without_arrows(_LIST_MARKUP.sub(" ", moves))
    if not _PLAN.fullmatch(moves):
        return None
    return re.sub("[^UDLR]", "", _WORD.sub(lambda word: word[0][0], moves)) or None


def _without_arrows(moves: str) -> str:
    """Write a plan of arrows as letters. Among letters, one arrow may only separate two moves.

    Empty if an arrow could be either a move or a separator, as in "U→→".
    """
    moves = _NAMED_TWICE.sub(r" \1\2\3\4", moves.translate(_PLAIN_ARROWS))
    if not _LETTERS.search(moves):
        return moves.translate(_ARROWS)
    return moves if all(map(_LETTERS.search, re.split("[→>]", moves))) else ""
