import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from puzzlebench.api import without_thinking
from puzzlebench_sokoban.replies import read_plan
from tests.support.damage import damaged
from tests.support.reach import reached, reaches

LINES = Path(__file__).with_name("replies.jsonl").read_text().splitlines()


@pytest.mark.parametrize("sample", [*map(json.loads, LINES)], ids=lambda sample: sample["case"])
def test_sample_replies(sample):
    assert read_plan(without_thinking(sample["reply"])) == sample["moves"]


@pytest.mark.parametrize(
    ("moves", "expected"),
    [
        ("R -> R -> U", "RRU"),
        ("Up, Left.", "UL"),
        ("UpLeftLeft", "ULL"),
        ("[R, R]", "RR"),
        (["RR", "up"], "RRU"),
        ("U" * 25, "U" * 25),
        ("R3", None),
        ("RRU...", None),
        ("R then U", None),
        ("dull red", None),
        ("U|D|L|R", None),
        ("U/D/L/R", None),
        (" , ", None),
        ([], None),
        (["R", ""], None),
        (["R", 2], None),
        ([["R"]], None),
        ({"1": "R"}, None),
        (7, None),
    ],
)
def test_form_is_forgiven_and_content_is_never_guessed(moves, expected):
    assert read_plan(json.dumps({"moves": moves})) == expected


def test_a_draft_does_not_stand_in_for_an_unreadable_answer():
    assert read_plan('{"moves": "RR"} No: {"moves": "RXR"}') is None


def test_a_long_bad_plan_does_not_make_the_reader_backtrack():
    assert read_plan(json.dumps({"moves": "UP U, " * 50_000 + "x"})) is None


@reaches(separated=0.3)
@given(st.text("UDLR", min_size=1), st.sampled_from(["", " ", ",", ", ", "-", "\n"]), st.booleans())
def test_any_plan_survives_separators_and_case(plan, separator, lower):
    reached("separated", separator and len(plan) > 1)
    written = separator.join(plan.lower() if lower else plan)
    assert read_plan(json.dumps({"moves": written})) == plan


FORMS = ['{"moves": "%s"}', "So: \\boxed{%s}", "Go on.\nMoves: %s", "<answer>%s</answer>"]
replies = st.builds(str.__mod__, st.sampled_from(FORMS), st.text("UDLR", min_size=4))


@reaches(readable=0.1, unreadable=0.2)
@given(damaged(replies, [*" ,-→u3x\"'{}\n", "up", ""], most_edits=2))
def test_a_damaged_reply_gives_letters_or_nothing(reply):
    plan = read_plan(reply)
    reached("unreadable", plan is None)
    if reached("readable", plan is not None):
        assert plan
        assert set(plan) <= set("UDLR")
