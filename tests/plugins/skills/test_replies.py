import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from puzzlebench_sokoban.skills.prompts import STANDARD
from tests.plugins.skills.questions import GAME, OPTIONS
from tests.support.reach import reached, reaches

STATES = {tier: GAME.start(GAME.levels(tier, OPTIONS).load(0), OPTIONS) for tier in GAME.tiers}
SEEN = {
    "squares": ["wall", "floor", "box on a target", "player", "target", "box"],
    "boxes": [[1, 2], [3, 4]],
}
MOVED = {"illegal_move": None, "player": [5, 6], "boxes": [[1, 2], [3, 4]]}
ASKED = GAME.view(STATES["read"])["squares"].replace("), ", ");").split(";")
BY_SQUARE = dict(reversed(list(zip(ASKED, SEEN["squares"], strict=True))))
FIRST_PUSH = "Push the box at {box} {direction}".format(**GAME.view(STATES["choose"])["pushes"][0])

READINGS = [
    ("read", json.dumps(SEEN), SEEN),
    ("read", '{"squares": ["#", " ", "*", "@", ".", "$"], "boxes": [(3, 4), (1,2)]}', SEEN),
    (
        "read",
        '{"squares": "Wall, space, box_on_target, the player, target, box", '
        '"boxes": "(1, 2) and (3, 4)"}',
        SEEN,
    ),
    ("read", json.dumps({"squares": BY_SQUARE, "boxes": ["1,2", {"row": 3, "col": 4}]}), SEEN),
    ("read", json.dumps({**SEEN, "squares": SEEN["squares"][1:]}), None),
    ("read", json.dumps({**SEEN, "squares": ["wall or floor"] * 6}), None),
    ("read", json.dumps({**SEEN, "boxes": [[1, 2, 3]]}), None),
    ("read", json.dumps({**SEEN, "boxes": "near (1, 2), I think"}), None),
    ("read", json.dumps(SEEN)[:-9], None),
    ("simulate", json.dumps(MOVED), MOVED),
    ("simulate", "So: {player: (5, 6), boxes: [(3, 4), (1, 2)]}", MOVED),
    ("simulate", json.dumps({**MOVED, "illegal_move": "none"}), MOVED),
    ("simulate", json.dumps({**MOVED, "illegal_move": 7}), {"illegal_move": 7}),
    ("simulate", '```json\n{"illegal_move": "move 7"}\n```', {"illegal_move": 7}),
    ("simulate", json.dumps(MOVED) + ' No, wait. {"illegal_move": 2}', {"illegal_move": 2}),
    ("simulate", '{"illegal_move": 2} No, wait. {"player": [5,6], "boxes": "1,2; 3,4"}', MOVED),
    ("simulate", '{"illegal_move": 3, "reasoning": "Boxes: (1, 2) blocks"}', {"illegal_move": 3}),
    ("simulate", '{"illegal_move": 3} No, wait. Player: (5, 6), boxes: (1, 2)', None),
    ("simulate", '{"illegal_move": null}', None),
    ("simulate", json.dumps({**MOVED, "illegal_move": "U"}), None),
    ("simulate", json.dumps({**MOVED, "player": [[5, 6], [5, 7]]}), None),
    ("judge", '{"reasoning": "It is not stuck.", "solvable": true}', {"solvable": True}),
    ("judge", "{'Solvable': False}", {"solvable": False}),
    ("judge", "The box is cornered.\nAnswer: no", {"solvable": False}),
    ("judge", "Yes.", {"solvable": True}),
    ("judge", '{"solvable": "maybe"}', None),
    ("judge", "It is hard to say whether it is solvable.", None),
    ("judge", "Yes, it can still be solved.", {"solvable": True}),
    ("judge", "No, it can't be solved: the box is cornered.", {"solvable": False}),
    ("judge", "The position is not solvable.", {"solvable": False}),
    ("judge", "This position cannot be solved.", {"solvable": False}),
    ("judge", "Yes, it is unsolvable.", None),
    ("judge", "Yes, if the box can move.", None),
    ("judge", "No box is in a corner.", None),
    ("choose", json.dumps({"push": f"1. {FIRST_PUSH}."}), {"push": 1}),
    ("choose", json.dumps({"push": FIRST_PUSH}), {"push": 1}),
    ("choose", json.dumps({"push": f"2. {FIRST_PUSH}."}), None),
    ("choose", '{"push": 3}', {"push": 3}),
    ("choose", '{"push": "Option 2"}', {"push": 2}),
    ("choose", r"So \boxed{4}", {"push": 4}),
    ("choose", '{"push": 5}', None),
    ("choose", '{"push": [1, 2]}', None),
    ("choose", "Pushes 1 and 2 look bad.", None),
]


@pytest.mark.parametrize(("tier", "reply", "answer"), READINGS)
def test_a_reply_is_read_whatever_its_form_and_never_guessed_at(tier, reply, answer):
    assert GAME.read(STATES[tier], reply) == answer


@pytest.mark.parametrize("tier", GAME.tiers)
def test_the_reference_is_right_and_the_prompts_own_format_is_no_answer(tier):
    state = STATES[tier]
    assert GAME.outcome(GAME.play(state, GAME.read(state, GAME.reference(state)))) == "solved"
    assert GAME.read(state, STANDARD.messages(GAME.view(state))[1].text) is None


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 9) | st.sampled_from(["wall", "1,2", "no", "²"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("row"), inner),
    max_leaves=5,
)
SOUND_VALUES = {
    "squares": [SEEN["squares"], BY_SQUARE],
    "boxes": [[[99, 0]], "1,2"],
    "player": [[0, 999]],
    "illegal_move": [1, 9999],
    "solvable": [True, "no"],
    "push": [1, "4"],
}


@reaches(readable=0.1)
@settings(max_examples=60)
@given(st.sampled_from(GAME.tiers), st.data())
def test_any_value_in_any_field_is_graded_and_drawn_or_is_unreadable(tier, data):
    state = STATES[tier]
    field = data.draw(st.sampled_from(sorted(state.question.answer)))
    value = data.draw(VALUES | st.sampled_from(SOUND_VALUES[field]))
    answer = GAME.read(state, json.dumps({**state.question.answer, field: value}))
    if reached("readable", answer is not None):
        after = GAME.play(state, answer)
        [frame] = GAME.frames(state, after)
        solved = GAME.outcome(after) == "solved"
        assert frame.caption.startswith("Right") == solved == (frame.mark is None)
