"""The wording of the questions, and the named conditions. Other wording starts a new row."""

from collections.abc import Sequence
from dataclasses import replace

from puzzlebench.api import Condition, Prompt, native
from puzzlebench_sokoban import prompts as sokoban
from puzzlebench_sokoban.prompts import BOARD, COORDINATES, MOVE_RULES, PIECES

_INTRODUCTION = """\
You are answering a question about a position in Sokoban. A level is solved when every box is on a \
target.

"""
_QUESTION = """\

{% if tier == "read" %}
What is on each of these squares, in this order: {{ squares }}? And where is each box, counting \
those on targets?
{% elif tier == "simulate" %}
These moves are played in order: {{ moves }}
If one of them is illegal, which is the first, counted from 1? If all are legal, where are the \
player and the boxes afterwards?
{% elif tier == "judge" %}
Can this position still be solved?
{% else %}
The player can walk to each of these pushes. Which of them is the first push of a shortest \
solution? Walking and pushing both count as moves. Exactly one is right.
{% for push in pushes %}
{{ loop.index }}. Push the box at {{ push.box }} {{ push.direction }}.
{% endfor %}
{% endif %}

"""
_FORMAT = """\
{% if tier == "read" %}
Answer with one JSON object. Name each square as "wall", "floor", "target", "box", \
"box on a target", "player" or "player on a target":
{"reasoning": "<a sentence or two>", "squares": ["<name>", ...], "boxes": [[<row>, <column>], ...]}
{% elif tier == "simulate" %}
Answer with one JSON object. If a move is illegal:
{"reasoning": "<a sentence or two>", "illegal_move": <its number>}
If all are legal:
{"reasoning": "<a sentence or two>", "illegal_move": null, "player": [<row>, <column>], \
"boxes": [[<row>, <column>], ...]}
{% elif tier == "judge" %}
Answer with one JSON object:
{"reasoning": "<a sentence or two>", "solvable": <true or false>}
{% else %}
Answer with one JSON object:
{"reasoning": "<a sentence or two>", "push": <its number>}
{% endif %}"""
# The lists of pieces would give away the answers of `read`.
_POSITION = BOARD + COORDINATES + '{% if tier != "read" %}\n' + PIECES + "{% endif %}\n"

STANDARD = Prompt(
    name="standard", system=_INTRODUCTION + MOVE_RULES, user=_POSITION + _QUESTION + _FORMAT
)


def conditions() -> Sequence[Condition]:
    """List Sokoban's conditions with its standard prompt, so that a diagnosis can pair them."""
    shared = [
        replace(condition, game="skills", prompt=STANDARD)
        for condition in sokoban.conditions()
        if condition.prompt is sokoban.STANDARD
    ]
    no_reasoning = STANDARD.user.replace('"reasoning": "<a sentence or two>", ', "")
    return [*shared, native(shared[0], budget=False, user=no_reasoning)]
