"""What a model is shown, and the named conditions. Other wording starts a new row of results."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

from puzzlebench.api import (
    PRESET_TEMPERATURE,
    Condition,
    Prompt,
    Settings,
    native,
    thinking_conditions,
)
from puzzlebench_sokoban.board import Board, Position
from puzzlebench_sokoban.rules import State

RECENT_MOVES = 30

MOVE_RULES = """\
Rules:
- A move takes the player one square: U is up (row - 1), D is down (row + 1), L is left \
(column - 1) and R is right (column + 1).
- Moving into a box pushes it one square the same way. Boxes cannot be pulled.
- It is illegal to move into a wall, or to push a box into a wall or another box.
- Any box may go on any target. A push can make the level impossible, and there is no undo.
"""
_GOAL = "You are playing Sokoban. Push every box onto a target, in as few moves as you can.\n\n"
_TURN_RULE = """\
- Each turn you give a plan of 1 to {{ max_plan }} moves. They run in order and stop at the first \
illegal one. Then you see the new position and plan again.

"""
RULES = _GOAL + MOVE_RULES + _TURN_RULE
_METHOD = """\
Work through these steps before you answer:
1. List the coordinates of the player, the boxes and the targets.
2. Pair each box with a target, and choose the side that the player must push it from.
3. Check that no push leaves a box in a corner that is not a target.
4. Write the letters, following the player's coordinates move by move.

"""
_FORMAT = """\
Answer with one JSON object, where "moves" holds only the letters U, D, L and R:
{"reasoning": "<a sentence or two>", "moves": "<your plan>"}"""
_PLAIN_FORMAT = """\
End your reply with this JSON object, where "moves" holds only the letters U, D, L and R:
{"moves": "<your plan>"}"""

BOARD = """\
Board:
{{ board }}

Legend: # wall, @ player, $ box, . target, * box on a target, + player on a target, space floor.

"""
COORDINATES = "Coordinates are (row, column), counted from 0 at the top left.\n"
_WALLS = """\
The grid has {{ height }} rows and {{ width }} columns. Every square that is not a wall is floor.
Walls: {{ walls }}
"""
PIECES = """\
Player: {{ player }}
Boxes: {{ boxes }}
Targets: {{ targets }}
"""
_TURN = """\
Legal single moves: {{ legal_moves }}
Recent moves: {{ recent_moves or "none" }}
"""
PLAN_NOTES = """\
{% if cut %}
Your last plan was longer than {{ max_plan }} moves, so it was cut to the first {{ max_plan }}.
{% endif %}
{% if illegal_move %}
Move {{ illegal_move }} of your last plan ({{ illegal_letter }}) was illegal, so the plan stopped \
before it.
{% endif %}"""
UNREADABLE = "Your last reply could not be read. "


def _prompt(name: str, *, method: str = "", board: str = BOARD, walls: str = "") -> Prompt:
    user = board + COORDINATES + walls + PIECES + _TURN + PLAN_NOTES
    return Prompt(name=name, system=RULES + method + _FORMAT, user=user, retry=UNREADABLE + _FORMAT)


STANDARD = _prompt("standard")
COACHED = _prompt("coached", method=_METHOD)
COORDS = _prompt("coords", board="", walls=_WALLS)


def conditions() -> Sequence[Condition]:
    presets = {
        "standard": (STANDARD, 400),
        "coords": (COORDS, 400),
        "roomy": (STANDARD, 3000),
        "coached": (COACHED, 3000),
    }
    direct = [
        Condition(
            game="sokoban",
            name=name,
            prompt=prompt,
            settings=Settings(thinking=False, max_tokens=cap, temperature=PRESET_TEMPERATURE),
        )
        for name, (prompt, cap) in presets.items()
    ]
    as_made = native(direct[0], system=RULES + _PLAIN_FORMAT, retry=UNREADABLE + _PLAIN_FORMAT)
    return [*direct, as_made, *thinking_conditions("sokoban", STANDARD)]


def view(state: State) -> dict[str, Any]:
    board, position, max_plan = state.rules.board, state.position, state.rules.options.max_plan
    return {
        **position_view(board, position),
        "legal_moves": ", ".join(board.legal_moves(position)),
        "recent_moves": state.history[-RECENT_MOVES:],
        "max_plan": max_plan,
        "cut": len(state.plan) > max_plan,
        "illegal_move": len(state.steps) + 1 if state.illegal else None,
        "illegal_letter": state.plan[len(state.steps)] if state.illegal else None,
    }


def position_view(board: Board, position: Position) -> dict[str, Any]:
    rows = board.draw(position)
    return {
        "board": "\n".join(rows),
        "height": len(rows),
        "width": board.width,
        "walls": _walls(board),
        "player": coordinates(board, [position.player]),
        "boxes": coordinates(board, position.boxes),
        "targets": coordinates(board, board.targets),
    }


@lru_cache(maxsize=1024)  # as many levels as can be under way at once
def _walls(board: Board) -> str:
    return coordinates(board, board.find("#"))


def coordinates(board: Board, cells: Iterable[int]) -> str:
    return ", ".join([_coordinate(cell, board.width) for cell in cells])


@cache
def _coordinate(cell: int, width: int) -> str:
    return f"({cell // width}, {cell % width})"
