"""Reads the move in a model's reply, and writes one as a model would."""

import json
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from puzzlebench.api import last_answer
from puzzlebench_chess.board import KINDS, Position
from puzzlebench_chess.rules import State
from puzzlebench_chess.written_moves import MOVE, fitting

_LONGEST_VALUE = 2000
_MOST_IN_PROSE = 1000
# Either colour's figurine is the mover's piece. The rest are dashes, arrows and signs.
_SYMBOLS = str.maketrans(
    "♔♕♖♗♘♙♚♛♜♝♞♟\u2010\u2011\u2013\u2014→\u00d7", "KQRBNPKQRBNP-----x", "\ufe0e\ufe0f"
)
_LETTERS = {name: letter for letter, name in KINDS.items()}
_NAMES = "|".join(_LETTERS)
_PROMOTION_IN_WORDS = re.compile(
    rf"(?<=[a-h][18])\W{{0,3}}(?:(?:and )?promot\w++ (?:to )?(?:an? )?)?\b({_NAMES})\b\)?", re.I
)
_TAKES = rf"(?:takes|captures)(?: (?:the )?(?:white |black )?(?:{_NAMES}))?(?: on| at)?"
_GOES = rf"(?:(?:moves |goes |slides |advances )?(?:to|from)(?: square)?|{_TAKES})"
_OPENING_WORDS = re.compile(r"\A(?:(?:white|black)(?:'s|:)? |move |play |the |my )++", re.I)
_PIECE_IN_WORDS = re.compile(
    rf"\b({_NAMES}|(?-i:[KQRBN]))(?: (?:on|at|{_GOES}))? (?=[a-h][1-8])", re.I
)
_BETWEEN_SQUARES = re.compile(rf"(?<=[a-h][1-8]) ?(?:{_GOES}|->) ?(?=[a-h][1-8])", re.I)
_TWO_SQUARES = re.compile(r"\A([a-h][1-8]), ?([a-h][1-8])\Z")

_NUMBER = r"(?:\d{1,3}+[. ]++|\.\.\. ?)"
_SIGNS = r"(?: ?[+#])*+[+#!?]*+"
_WRITTEN = re.compile(rf"(?:(?P<number>{_NUMBER})|(?<!\w))(?P<move>{MOVE}){_SIGNS}")
# A sentence such as "Qa8 is stalemate" talks about a move, and does not make it.
_AFTER_MOVE = re.compile(
    r"""[ ]?(?: $ | [—.,;:()\[{*] | -(?!\w) | 1-0 | 0-1 | (?:or|/)[ ]?$ | because | since | which
              | (?:(?:is|with|gives|delivers|delivering|forces)[ ])?(?:check|mate) | wins | it[ ]is
              | is[ ](?:the[ ]|my[ ])?(?:best|winning|correct|answer|move) )""",
    re.IGNORECASE | re.VERBOSE,
)
_ALTERNATIVE = re.compile(r"\bor\b|/|\b(?:instead|better|rather)\b", re.I)

# The shared reader finds "the best move is" and "I play". Chess has these further ways.
_IN_PROSE = re.compile(
    rf"""\bso,?(?=[ ]\S++[ ]it[ ]is\b)
         [\s*`]*+ (?=(?P<stated>(?-x:{_NUMBER})?[^\n.]{{1,80}}))
       | ^[ \t*`]*+ (?P<alone>(?-x:{_NUMBER})?[♔-♟]?{MOVE}) (?-x:{_SIGNS}) [ \t*`.]*+ \s*+ \Z""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


def read_move(state: State, reply: str) -> str | None:
    """Return a legal move in UCI, an illegal one as it was written, or None if there is neither."""
    return last_answer(reply, "move", partial(_move, state), in_prose=_in_prose(reply))


def write_move(move: str, reasoning: str) -> str:
    return json.dumps({"reasoning": reasoning, "move": move})


def _in_prose(reply: str) -> Iterator[tuple[int, int, dict[str, str]]]:
    """Find the moves in sentences such as "So Ra8# it is", and one alone on the last line."""
    for found in deque(_IN_PROSE.finditer(reply), _MOST_IN_PROSE):
        part = "stated" if found["stated"] else "alone"
        if part == "stated" or not _ends_with_move(reply[: found.start()]):
            yield *found.span(part), {"move": found[part]}


def _ends_with_move(text: str) -> bool:
    """Tell whether the last line starts with a move, so that the next one continues a list."""
    return bool(_WRITTEN.match(_plain(text.rstrip().rpartition("\n")[2]).lstrip("*` ")))


def _move(state: State, fields: Mapping[str, object]) -> str | None:
    value, promotion = fields["move"], fields.get("promotion")
    if isinstance(value, dict) and {"from", "to"} <= value.keys():
        promotion = value.get("promotion", promotion)
        value = f"{value['from']}-{value['to']}"
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = " ".join(value)
    if not isinstance(value, str) or len(value) > _LONGEST_VALUE:
        return None
    text = _plain(value)
    written = list(_WRITTEN.finditer(text))
    if not written or written[0].start():
        return None
    first, *rest = _without_history(state, written)
    following = text[first.end() : rest[0].start() if rest else None]
    if not _AFTER_MOVE.match(following) or _offers_choice(state.position, first, rest):
        return None
    moves = fitting(state.position, first["move"])
    if not moves:
        return first["move"]
    if isinstance(promotion, str) and promotion and moves[0].promotion:
        piece = _LETTERS.get(promotion.lower(), promotion.upper())
        moves = [move for move in moves if move.promotion == piece]
    return moves[0].uci if len(moves) == 1 else None


def _plain(value: str) -> str:
    """Rewrite figurines, and moves in words such as "rook to a8", in letters."""
    text = " ".join(value.translate(_SYMBOLS).replace("…", "...").split())
    text = _TWO_SQUARES.sub(r"\1-\2", _OPENING_WORDS.sub("", re.sub("[*`]", "", text)))
    text = _PIECE_IN_WORDS.sub(lambda word: _LETTERS.get(word[1].lower(), word[1]), text)
    text = _PROMOTION_IN_WORDS.sub(_promotion, text)
    return _BETWEEN_SQUARES.sub("-", text)


def _promotion(words: re.Match[str]) -> str:
    is_promotion = "=" in words[0] or "promot" in words[0].lower()
    return "=" + _LETTERS[words[1].lower()] if is_promotion else words[0]


def _without_history(state: State, written: list[re.Match[str]]) -> list[re.Match[str]]:
    """Drop the moves at the start of a line that only repeat how the position came about."""
    for count in range(min(len(state.history), len(written) - 1), 0, -1):
        pairs = zip(state.history[-count:], written, strict=False)
        if all(ply.move in fitting(ply.before, each["move"]) for ply, each in pairs):
            return written[count:]
    return written


def _offers_choice(position: Position, first: re.Match[str], rest: Sequence[re.Match[str]]) -> bool:
    """Tell whether other moves are offered beside the first, and not as the play after it."""
    chosen = fitting(position, first["move"])
    others = [each for each in rest if not chosen or fitting(position, each["move"]) != chosen]
    if not others:
        return False
    second = others[0]
    if _ALTERNATIVE.search(first.string, first.end(), second.start()):
        return True
    if first["number"] and not second["number"]:
        return False  # a numbered line goes on with the defender's reply
    if any(fitting(position.after(move), second["move"]) for move in chosen):
        return False
    return bool(fitting(position, second["move"]))
