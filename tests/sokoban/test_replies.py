import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from puzzlebench.api import without_thinking
from puzzlebench_sokoban.replies import read_plan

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


@given(st.text("UDLR", min_size=1), st.sampled_from(["", " ", ",", ", ", "-", "\n"]), st.booleans())
def test_any_plan_survives_separators_and_case(plan, separator, lower):
    written = separator.join(plan.lower() if lower else plan)
    assert read_plan(json.dumps({"moves": written})) == plan


@given(st.text())
def test_any_text_gives_letters_or_nothing(text):
    for reply in (text, json.dumps({"moves": text})):
        plan = read_plan(reply)
        assert plan is None or (plan and set(plan) <= set("UDLR"))
