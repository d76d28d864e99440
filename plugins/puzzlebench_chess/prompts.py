"""What a model is shown, and the named conditions. Other wording starts a new row of results."""

from collections.abc import Sequence
from typing import Any

from puzzlebench.api import (
    PRESET_TEMPERATURE,
    Condition,
    Prompt,
    Settings,
    native,
    thinking_conditions,
)
from puzzlebench_chess.board import COLOURS, FILES, KINDS, SQUARES, Position
from puzzlebench_chess.fen import rows, write_fen
from puzzlebench_chess.notation import san, san_without_check
from puzzlebench_chess.rules import State

DIRECT_TOKENS = 400

_RULES = """\
You are playing a chess endgame, and your position is won. Checkmate your opponent in as few \
moves as you can.

Rules:
- Each turn you make one move. Your opponent replies with the best defence, and then you see the \
new position.
- You fail at once if a move throws the win away, for example by stalemate or by losing a piece \
that you need.
- An illegal move is not played, and you are asked again.
- You also fail if you take too many moves, or try too many illegal ones.
- Neither side can castle, or claim a draw by repetition or by the fifty-move rule.

"""
_FORMAT = """\
Answer with one JSON object, where "move" holds exactly one move in standard algebraic notation \
(like Nf3 or e8=Q) or in UCI (like g1f3 or e7e8q):
{"reasoning": "<a sentence or two>", "move": "<your move>"}"""

_POSITION = """\
You play {{ side }}, and it is your move.

FEN: {{ fen }}

{{ diagram }}

Capitals are White's pieces, small letters are Black's, and a dot is an empty square.
White: {{ white_pieces }}
Black: {{ black_pieces }}
{% if last_move %}
You played {{ last_move }}, and your opponent replied {{ last_reply }}.
{% endif %}
"""
_LEGAL_MOVES = "Legal moves: {{ legal_moves }}\n"
_ILLEGAL = """\
{% if illegal_moves %}
Illegal in this position, so not played: {{ illegal_moves }}. Choose another move.
{% endif %}"""
_RETRY = (
    "Your last reply could not be read, or it could mean more than one move. "
    "A promotion must name the new piece. " + _FORMAT
)


def _prompt(name: str, moves: str = "") -> Prompt:
    user = _POSITION + moves + _ILLEGAL
    return Prompt(name=name, system=_RULES + _FORMAT, user=user, retry=_RETRY)


STANDARD = _prompt("standard")
WITH_MOVES = _prompt("with-moves", _LEGAL_MOVES)


def conditions() -> Sequence[Condition]:
    settings = Settings(thinking=False, max_tokens=DIRECT_TOKENS, temperature=PRESET_TEMPERATURE)
    direct = [
        Condition(game="chess", name=prompt.name, prompt=prompt, settings=settings)
        for prompt in (STANDARD, WITH_MOVES)
    ]
    reasoning = '"reasoning": "<a sentence or two>", '
    system, retry = STANDARD.system.replace(reasoning, ""), _RETRY.replace(reasoning, "")
    as_made = native(direct[0], system=system, retry=retry)
    return [*direct, as_made, *thinking_conditions("chess", STANDARD)]


def view(state: State) -> dict[str, Any]:
    """Return the prompt's variables, less the budget, which would give the distance away."""
    position = state.position
    last = [san(*ply) for ply in state.history[-2:]] if len(state.history) >= 2 else [None, None]
    # A list with check signs would point straight at a mate in one.
    legal = sorted(san_without_check(position, move) for move in position.legal_moves)
    return {
        "side": COLOURS[state.start.white_to_move],
        "fen": write_fen(position),
        "diagram": _diagram(position),
        "white_pieces": _pieces(position, white=True),
        "black_pieces": _pieces(position, white=False),
        "last_move": last[0],
        "last_reply": last[1],
        "legal_moves": ", ".join(legal),
        "illegal_moves": ", ".join(dict.fromkeys(state.rejected)),
    }


def _diagram(position: Position) -> str:
    ranks = [f"{8 - index} {' '.join(row)}" for index, row in enumerate(rows(position))]
    return "\n".join([*ranks, f"  {' '.join(FILES)}"])


def _pieces(position: Position, *, white: bool) -> str:
    return ", ".join(
        f"{name} on {SQUARES[square]}"
        for letter, name in KINDS.items()
        for square, man in sorted(position.men.items())
        if man == (letter if white else letter.lower())
    )
