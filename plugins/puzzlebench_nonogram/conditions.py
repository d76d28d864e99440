"""The prompt, and the presets that a model can answer it under."""

from puzzlebench.api import (
    PRESET_TEMPERATURE,
    Condition,
    Extras,
    Prompt,
    Settings,
    native,
    thinking_conditions,
    variation,
)

_RULES = """
Solve this nonogram. The grid has {{ height }} rows and {{ width }} columns, and each cell is \
filled or empty.

A clue lists the lengths of the blocks of consecutive filled cells in its line, in order: left to \
right for a row, top to bottom for a column. At least one empty cell separates two blocks. The \
clue 0 means that the line is empty. Exactly one grid satisfies all the clues.

"""
_CLUES = """\
Row clues, from the top:
{% for clue in rows %}
Row {{ loop.index }}: {{ clue }}
{% endfor %}

Column clues, from the left:
{% for clue in columns %}
Column {{ loop.index }}: {{ clue }}
{% endfor %}

"""
_CLUES_IN_IMAGE = """\
The image shows the empty grid. Each row's clue is to its left, and each column's clue is above it.

"""
_FORMAT = """\
You have one answer. End your reply with this JSON object:

{"grid": ["<row 1>", "<row 2>", ...], "confidence": <number>}

"grid" has {{ height }} strings of {{ width }} characters each, top row first: "#" for a filled \
cell, "." for an empty one, and "?" for one that you have not worked out.
"confidence" is the chance, from 0 to 100, that every cell of your grid is right.
"""

STANDARD = Prompt(
    name="standard",
    user=_RULES + _CLUES + _FORMAT,
    retry="""
Your last reply held no readable grid of the right size. End your reply with the JSON object, \
with exactly {{ height }} strings of {{ width }} characters in "grid", each "#", "." or "?".
""",
)

_STANDARD_CONDITION = Condition(
    game="nonogram",
    name="standard",
    prompt=STANDARD,
    settings=Settings(max_tokens=64 * 1024, temperature=PRESET_TEMPERATURE),
)

CONDITIONS = (
    _STANDARD_CONDITION,
    Condition(
        game="nonogram",
        name="direct",
        prompt=STANDARD,
        settings=Settings(thinking=False, max_tokens=4 * 1024, temperature=PRESET_TEMPERATURE),
    ),
    native(_STANDARD_CONDITION, budget=False),
    *thinking_conditions("nonogram", STANDARD),
    variation(
        _STANDARD_CONDITION, "image", Extras(image=True), user=_RULES + _CLUES_IN_IMAGE + _FORMAT
    ),
)
