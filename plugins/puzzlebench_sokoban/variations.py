"""Conditions that each change one thing about `standard`. Other wording starts a new row."""

import re
from collections.abc import Sequence

from puzzlebench.api import Condition, Example, Extras, variation
from puzzlebench_sokoban import prompts
from puzzlebench_sokoban.prompts import BOARD, STANDARD
from puzzlebench_sokoban.replies import write_plan

TRIES = 5

_OTHER_SYMBOLS = dict(zip("#@$.*+ ", "~Aox8V:", strict=True))
_OTHER_WORDS = {
    "playing Sokoban": "guiding an ant", "player": "ant", "box": "seed", "boxes": "seeds",
    "target": "nest", "targets": "nests", "wall": "pond", "push": "roll", "pushes": "rolls",
    "level": "task",
}  # fmt: skip
_OTHER_BOARD = f"""\
Map:
{{{{ board{"".join(f"|replace({old!r}, {new!r})" for old, new in _OTHER_SYMBOLS.items())} }}}}

Legend: ~ pond, A ant, o seed, x nest, 8 seed on a nest, V ant on a nest, : grass.

"""

_IMAGE = """\
The image shows the board.

Legend: a dark cell is a wall, the blue disc is the player, an orange square is a box, a green \
ring is a target, and a box or the player on a green cell is on a target. Other cells are floor.

"""

_EXAMPLES_NOTE = "\n\nThe conversation begins with worked examples from other levels."
# They are smaller than any level of a built-in tier, so none of them can be benchmarked.
_WORKED = (
    (
        ("######", "#    #", "# $ .#", "#@   #", "######"),
        "The box at (2, 2) must go right to (2, 4). I step up to its left side and push twice.",
        "URR",
    ),
    (
        ("#######", "#.    #", "# #$  #", "#   @ #", "#######"),
        "The wall at (2, 2) blocks the way left, so I push the box up to (1, 3), walk round to "
        "(1, 4), and push it left to (1, 1).",
        "LURULL",
    ),
    (
        ("#######", "#  .  #", "#  $  #", "#.$ @ #", "#     #", "#######"),
        "From (3, 3) I can push the box at (3, 2) left onto (3, 1). Then I step back, and push the "
        "box at (2, 3) up onto (1, 3).",
        "LLRU",
    ),
)

_TRY_RULE = """\
- Before you play a plan, you may try up to {{ tries_left }} plans a turn on a simulator. A try \
starts from the turn's position, shows you where the plan leads, and changes nothing.

"""
_TRY_FORMAT = """\
Answer with one JSON object, where "moves" holds only the letters U, D, L and R, and "try" is true \
to try the plan or false to play it:
{"reasoning": "<a sentence or two>", "try": <true or false>, "moves": "<your plan>"}"""
_TRIED = f"""\
That was a try, so nothing was played. It would lead to this position.

{BOARD}{prompts.PIECES}{prompts.PLAN_NOTES}
{{% if tries_left %}}
Tries left in this turn: {{{{ tries_left }}}}. \
{{% else %}}
You have no tries left, so your next plan is played. \
{{% endif %}}
Your next plan starts from the position before this try."""


def variations(standard: Condition) -> Sequence[Condition]:
    examples = [
        Example({"rows": list(rows)}, write_plan(moves, reasoning))
        for rows, reasoning, moves in _WORKED
    ]
    return [
        variation(
            standard,
            "renamed",
            system=_in_other_words(STANDARD.system),
            user=_OTHER_BOARD + _in_other_words(STANDARD.user.removeprefix(BOARD)),
        ),
        variation(standard, "turned", Extras(turned=0)),
        variation(standard, "history", Extras(history=True)),
        variation(
            standard, "few-shot", Extras(examples=examples), system=STANDARD.system + _EXAMPLES_NOTE
        ),
        variation(standard, "image", Extras(image=True), user=STANDARD.user.replace(BOARD, _IMAGE)),
        variation(
            standard,
            "try-first",
            Extras(tries=TRIES, tried=_TRIED),
            system=prompts.RULES.removesuffix("\n") + _TRY_RULE + _TRY_FORMAT,
            retry=prompts.UNREADABLE + _TRY_FORMAT,
        ),
    ]


def _in_other_words(template: str) -> str:
    """Replace Sokoban's words in a template, but not the names of its variables."""

    def other(found: re.Match[str]) -> str:
        word = found[0]
        if word.lower() in _OTHER_WORDS and word.istitle():
            return _OTHER_WORDS[word.lower()].capitalize()
        return _OTHER_WORDS.get(word, word)

    return re.sub(r"\{\{.*?\}\}|playing Sokoban|\w+", other, template)
