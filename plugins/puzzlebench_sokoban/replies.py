"""Reading a plan from a reply, and writing one as a model would."""

import re

from puzzlebench.api import last_object

_LETTERS = re.compile("[UDLR]+")
_WORD = re.compile("UP|DOWN|LEFT|RIGHT")
# Whole words, or runs of letters. Counts such as "R3" and "3R" could be read two ways.
_PLAN = re.compile(rf"(?:\b(?:(?:{_WORD.pattern})++|[UDLR]++)\b|[\s,;>\[\]'\"→-]++)++\.?")


def read_plan(reply: str) -> str | None:
    """The letters of the last answer. If that one is unreadable, no earlier draft stands in."""
    moves = (last_object(reply, "moves") or {}).get("moves")
    if isinstance(moves, str) and _LETTERS.fullmatch(moves):
        return moves
    if isinstance(moves, list) and all(isinstance(move, str) and move.strip() for move in moves):
        moves = " ".join(moves)
    if not isinstance(moves, str) or not _PLAN.fullmatch(moves := moves.upper()):
        return None
    return re.sub("[^UDLR]", "", _WORD.sub(lambda word: word[0][0], moves)) or None


def write_plan(moves: str, reasoning: str) -> str:
    return f'{{"reasoning": "{reasoning}", "moves": "{moves}"}}'
