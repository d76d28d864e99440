"""`last_object` and `without_thinking`, as a plugin calls them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from puzzlebench.api import last_object, without_thinking
from tests.support.damage import damaged
from tests.support.reach import reached, reaches


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{"Moves": "R"}', "R"),
        ("{moves: 'R', sure: True}", "R"),
        ('{"answer": {"moves": "R"}}', "R"),
        ('{"moves": "R", "other": {"moves": "L"}}', "R"),
        ('{"moves": "R", "why": "not {\'moves\': \'L\'}"}', "R"),
        ('{"why": "push the "left" box", "moves": "R"}', "R"),
        ('{"why": "at \\(1,2\\)", "moves": "R"}', "R"),
        ('{\n"moves": "R" // right\n}', "R"),
        ('{"moves": "R"} then {"moves": "LL', None),
        ('{"why": "x", "moves": "R"', None),
        ('{"moves": R}', "R"),
    ],
)
def test_the_last_complete_object_is_read(text, value):
    assert (last_object(text, "moves") or {}).get("moves") == value


@reaches(escapes=0.3, prose=0.5)
@given(st.text(), st.text(alphabet=st.characters(exclude_characters="{}\"'/")))
@pytest.mark.slow
def test_any_json_string_survives_among_prose(value, prose):
    text = f"{prose} {json.dumps({'why': value, 'k': [value, 1.5, None]})} {prose}"
    reached("escapes", "\\" in json.dumps(value))
    reached("prose", prose.strip())
    assert last_object(text, "k") == {"why": value, "k": [value, 1.5, None]}


SOUND = ['{"why": "a, b", "k": [1, "x"]}', "<think>{'k': 1}</think> So: {k: 2}", "\\boxed{7} Done."]
PIECES = [*"{}[]:,\"'\\ 1e-k", '"k":', "<think>", "</think>", "\\u"]


@reaches(readable=0.3, unreadable=0.1)
@given(damaged(st.sampled_from(SOUND), PIECES))
def test_a_damaged_reply_gives_json_fields_with_the_key_or_nothing(text):
    found = last_object(without_thinking(text), "k")
    reached("unreadable", found is None)
    if reached("readable", found is not None):
        assert "k" in json.loads(json.dumps(found))


@pytest.mark.slow
@pytest.mark.parametrize(
    "piece", ['{"k":', '{"k":[', "{", '{"', "{ ", "<think>", '{"k":' + "9" * 5000]
)
def test_a_long_loop_is_no_answer(piece):
    assert last_object(without_thinking(piece * (200_000 // len(piece))), "k") is None
