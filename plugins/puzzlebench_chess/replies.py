"""Reads the move in a model's reply, and writes one as a model would."""

import json
import re
from collections.abc import Iterator, Sequence

from puzzlebench.api import CUT, last_answer
from puzzlebench_chess.board import KINDS, Position
from puzzlebench_chess.rules import State
from puzzlebench_chess.written_moves import MOVE, fitting

_LONGEST_VALUE = 2000
# Either colour's figurine is the mover's piece. The rest are dashes, arrows and signs.
_SYMBOLS = str.maketrans(
    "♔♕♖♗♘♙♚♛♜♝♞♟\u2010\u2011\u2013\u2014→\u00d7", "KQRBNPKQRBNP-----x", "\ufe0e\ufe0f"
)
_LETTERS = {name: letter for letter, name in KINDS.items()}
_NAMES = "|".join(_LETTERS)
_PROMOTION_IN_WORDS = re.compile(
    rf"(?<=[a-h][18])\W{{0,3}}(?:(?:and )?promot\w++ (?:to )?(?:an? )?)?\b({_NAMES})\b\)?", re.I
)
_PIECE_IN_WORDS = re.compile(
    rf"\b({_NAMES}|(?-i:[KQRBN]))(?: (?:from|on|to|takes(?: on)?))? (?=[a-h][1-8])", re.I
)
_BETWEEN_SQUARES = re.compile(r"(?<=[a-h][1-8]) ?(?:to|takes|->) ?(?=[a-h][1-8])", re.I)

_NUMBER = r"(?:\d{1,3}+[. ]++|\.\.\. ?)"
_SIGNS = r"[+#!?]*+"
_WRITTEN = re.compile(rf"(?:(?P<number>{_NUMBER})|(?<!\w))(?P<move>{MOVE}){_SIGNS}")
# A sentence such as "Qa8 is stalemate" talks about a move, and does not make it.
_AFTER_MOVE = re.compile(
    r"""[ ]?(?: $ | [—.,;:()\[{*] | -(?!\w) | 1-0 | 0-1 | (?:or|/)[ ]?$ | because | since | which
              | (?:is[ ]|with[ ])?(?:check|mate) | is[ ](?:the[ ])?best )""",
    re.IGNORECASE | re.VERBOSE,
)
_ALTERNATIVE = re.compile(r"\bor\b|/|\b(?:instead|better|rather)\b", re.I)

_IN_PROSE = re.compile(
    rf"""(?: \b(?:best|my|winning|correct|mating|the)[ ]move[ ](?:for[ ]\w++[ ])?is:?
           | \bI(?:'ll|[ ]will)?[ ](?:play|choose):? )
         [\s*`]*+ (?P<stated>(?-x:{_NUMBER})?[♔-♟]?{MOVE}) (?=(?P<rest>[^\n.]{{0,80}}))
       | ^[ \t*`]*+ (?P<alone>(?-x:{_NUMBER})?[♔-♟]?{MOVE}) (?-x:{_SIGNS}) [ \t*`.]*+ \s*+ \Z""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


def read_move(state: State, reply: str) -> str | None:
    """A legal move in UCI, an illegal one as it was written, or None if none can be made out."""
    marked = last_answer(reply, "move", lambda fields: _move(state, fields["move"]))
    if marked or "{" in reply or reply.endswith(CUT):
        return marked
    # Prose may go on to later moves, so the last one named is not the answer: all must agree.
    in_prose = {_move(state, value) for value in set(_in_prose(reply))}
    return in_prose.pop() if len(in_prose) == 1 else None


def write_move(move: str, reasoning: str) -> str:
    return json.dumps({"reasoning": reasoning, "move": move})


def _in_prose(reply: str) -> Iterator[str]:
    """The moves in sentences such as "The best move is Ra8#", and one alone on the last line."""
    for found in _IN_PROSE.finditer(reply):
        if found["stated"]:
            yield re.sub("[*`]", "", found["stated"] + found["rest"])
        elif not _ends_with_move(reply[: found.start()]):
            yield found["alone"]


def _ends_with_move(text: str) -> bool:
    """Whether the last line starts with a move, so that the next one continues a list."""
    return bool(_WRITTEN.match(_plain(text.rstrip().rpartition("\n")[2]).lstrip("*` ")))


def _move(state: State, value: object) -> str | None:
    if isinstance(value, dict) and {"from", "to"} <= value.keys():
        promotion = value.get("promotion")
        value = f"{value['from']}-{value['to']}" + (f"={promotion}" if promotion else "")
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
    return moves[0].uci if len(moves) == 1 else None


def _plain(value: str) -> str:
    """The text with its figurines, and moves in words such as "rook to a8", in letters."""
    text = " ".join(value.translate(_SYMBOLS).replace("…", "...").split())
    text = _PIECE_IN_WORDS.sub(lambda word: _LETTERS.get(word[1].lower(), word[1]), text)
    text = _PROMOTION_IN_WORDS.sub(_promotion, text)
    return _BETWEEN_SQUARES.sub("-", text)


def _promotion(words: re.Match[str]) -> str:
    is_promotion = "=" in words[0] or "promot" in words[0].lower()
    return "=" + _LETTERS[words[1].lower()] if is_promotion else words[0]


def _without_history(state: State, written: list[re.Match[str]]) -> list[re.Match[str]]:
    """Drops the moves at the start of a line that only repeat how the position came about."""
    for count in range(min(len(state.history), len(written) - 1), 0, -1):
        pairs = zip(state.history[-count:], written, strict=False)
        if all(ply.move in fitting(ply.before, each["move"]) for ply, each in pairs):
            return written[count:]
    return written


def _offers_choice(position: Position, first: re.Match[str], rest: Sequence[re.Match[str]]) -> bool:
    """Whether other moves are offered beside the first, and not as the play that follows it."""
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
