import pytest

from puzzlebench.api import (
    ModelUnavailable,
    Outage,
    Rejected,
    Throttled,
    http_failure,
)
from puzzlebench.study.redaction import Redactor
from puzzlebench.study.text import plain


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (400, Rejected),
        (401, ModelUnavailable),
        (404, ModelUnavailable),
        (429, Throttled),
        (500, Outage),
        (529, Throttled),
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
