import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from puzzlebench.api import (
    ModelUnavailable,
    Outage,
    Rejected,
    http_failure,
    last_object,
    without_thinking,
)
from puzzlebench.study.redaction import Redactor
from puzzlebench.study.text import plain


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


@given(st.text(), st.text(alphabet=st.characters(exclude_characters="{}\"'/")))
def test_any_json_string_survives_among_prose(value, prose):
    text = f"{prose} {json.dumps({'why': value, 'k': [value, 1.5, None]})} {prose}"
    assert last_object(text, "k") == {"why": value, "k": [value, 1.5, None]}


@given(st.lists(st.sampled_from([*"{}[]:,\"'\\ 1e-k", '"k":', "<think>", "</think>", "\\u"])))
def test_no_text_crashes_the_reader(parts):
    found = last_object(without_thinking("".join(parts)), "k")
    assert found is None or "k" in found


@pytest.mark.parametrize(
    "piece", ['{"k":', '{"k":[', "{", '{"', "{ ", "<think>", '{"k":' + "9" * 5000]
)
def test_a_megabyte_of_looping_is_no_answer(piece):
    assert last_object(without_thinking(piece * (10**6 // len(piece))), "k") is None


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (400, Rejected),
        (401, ModelUnavailable),
        (404, ModelUnavailable),
        (429, Outage),
        (529, Outage),
    ],
)
def test_http_statuses_are_sorted(status, kind):
    assert type(http_failure(status, "")) is kind


def test_retry_after_is_seconds_or_a_date():
    values = ["7", "Wed, 21 Oct 2015 07:28:00 GMT", "soon"]
    assert [http_failure(429, "", {"Retry-After": one}).retry_after for one in values] == [
        7,
        0,
        None,
    ]


def test_secrets_are_struck_out_and_ordinary_words_are_not(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-0123456789\n")
    monkeypatch.setenv("PLACEHOLDER", "none")
    redactor = Redactor(["PLACEHOLDER"], ["postgresql://me:long%40password@host/db"])
    assert (
        redactor.text("none sk-0123456789 long@password\0\ud800") == "none [key] [key]\ufffd\ufffd"
    )
    assert redactor.message("at http://me:pw@host/v1") == "at http://me:***@host/v1"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://me:pa/ss@host/db", "postgresql://me:***@host/db"),
        ("postgresql://me@host/db?password=pw", "postgresql://me@host/db?password=***"),
        ("https://tok3n@host/v1?api-key=abc&x=1", "https://***@host/v1?api-key=***&x=1"),
        ("http://host:8000/v1", "http://host:8000/v1"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, shown):
    assert Redactor().message(url) == shown


def test_an_unrelated_password_never_changes_a_reply(monkeypatch):
    monkeypatch.setenv("WIFI_PASSWORD", "solution")
    assert Redactor().reply("my solution") == "my solution"


def test_terminal_text_holds_no_escape():
    assert plain("a\x1b[2Jb\rc\x9bd") == "a [2Jb c d"
