"""Which requests the server answers, and what it says to bad input."""

import socket

import pytest

from puzzlebench.api import UserError
from puzzlebench.person.player import checked_name
from puzzlebench.person.server import listen
from tests.person.conftest import TOKEN

LEVEL = {"tier": "sokoban/own", "position": 0}


def test_a_request_without_the_token_or_for_another_host_gets_and_changes_nothing(visit, bench):
    client = visit().client
    for start in ("", "/", "/wrong", f"/{TOKEN[:-1]}", f"/{TOKEN}x", "/é", f"/x/{TOKEN}"):
        for response in (
            client.get(f"{start}/"),
            client.get(f"{start}/page.js"),
            client.post(f"{start}/api/open", json=LEVEL),
        ):
            assert (response.status_code, TOKEN in response.text) == (403, False)
    elsewhere = client.post(f"/{TOKEN}/api/open", json=LEVEL, headers={"Host": "other.example"})
    as_a_form = client.post(f"/{TOKEN}/api/open", data=LEVEL)
    assert (elsewhere.status_code, as_a_form.status_code) == (400, 415)
    assert bench.query("SELECT key FROM episodes") == []


@pytest.mark.parametrize("host", ["127.0.0.1:8642", "localhost:9000"])
def test_the_page_is_served_through_a_forwarded_port_and_keeps_its_address_private(visit, host):
    with visit().client.get(f"/{TOKEN}/", headers={"Host": host}) as response:
        assert "<main>" in response.text
        assert response.headers["Referrer-Policy"] == "no-referrer"


def test_bad_requests_get_a_message_and_store_no_turn(visit, bench):
    ada = visit()
    ada.open("sokoban/own")
    for action, body, status, words in (
        ("open", {"tier": "sokoban/none"}, 422, "There is no tier sokoban/none"),
        ("open", {"position": 1}, 422, "own-001 is not on offer"),
        ("open", {"position": -1}, 422, "is not on offer"),
        ("open", {"position": None}, 400, "not one that the page makes"),
        ("turn", {"turn": 1}, 400, "not one that the page makes"),
        ("turn", {"turn": 1, "reply": ["R"]}, 400, "not one that the page makes"),
        ("turn", {"turn": 1, "reply": "R" * 100_000}, 413, "The limit is 100,000 bytes"),
    ):
        response = ada.post(action, **body)
        assert (response.status_code, words in response.text) == (status, True), response.text
    assert ada.client.get(f"/{TOKEN}/..%2Fapp.py").status_code == 404
    assert bench.query("SELECT turns FROM episodes") == [("[]",)]


def test_a_level_that_cannot_be_loaded_says_why_and_leaves_no_trace(visit, bench):
    bench.write("own.xsb", "#####\n#$ .#\n# @ #\n#####\n")
    response = visit().post("open", **LEVEL)
    assert (response.status_code, "own.xsb" in response.text) == (422, True)
    assert bench.query("SELECT key FROM episodes") == []


def test_a_name_is_the_same_however_it_was_typed():
    assert checked_name(" Zoe\N{COMBINING DIAERESIS}  Li ") == "Zoë Li"


@pytest.mark.parametrize("name", ["", "  ", "x" * 61, "a\nb", "\x1b[31m", "\u202eadA", "\udcff"])
def test_a_name_that_cannot_be_shown_is_refused(name):
    with pytest.raises(UserError, match="--name: "):
        checked_name(name)


def test_it_listens_on_loopback_and_names_a_port_that_is_in_use():
    with listen(0) as first:
        host, port = first.getsockname()
        assert (first.family, host) == (socket.AF_INET, "127.0.0.1")
        with pytest.raises(UserError, match=f"port {port} is in use; choose another with --port"):
            listen(port)
