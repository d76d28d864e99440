"""A row holds one model and measures what its label says, and a stop ends only what it concerns."""

import threading
import time

import pytest

from tests.engine.helpers import chat, finished
from tests.support.model_server import Say

WINS = '{"step": 3}'
CUT_OFF = Say("Let me think", stop="cap", output_tokens=100)


def said(capsys):
    return " ".join(capsys.readouterr().err.split())


def test_a_model_stops_before_another_served_model_adds_to_its_row(play, serve, capsys):
    server = serve(lambda _: Say(WINS, served_model="v1" if len(server.calls) < 2 else "v2"))
    model = chat(server, concurrency=1)
    results = play(model, levels=6, max_cost=9)
    assert len(server.calls) == 2
    assert "now answers as v2, but this row holds v1" in said(capsys)
    assert finished(results) == [True, False]
    kept = [call for call in results.calls() if call["failure"]]
    assert [(call["text"], call["cost"] > 0) for call in kept] == [(WINS, True)]

    assert finished(play(model, levels=6, max_cost=9)) == [True, False]
    assert len(server.calls) == 3
    assert "give the new one another name" in said(capsys)
    renamed = {"new": model["tiny"] | {"id": "tiny"}}
    assert finished(play(renamed, levels=2, max_cost=9), "new") == [True, True]


@pytest.mark.parametrize("concurrency", [1, 40])
def test_a_row_that_measures_only_a_cap_that_nobody_chose_stops_for_good(
    play, serve, capsys, concurrency
):
    server = serve(CUT_OFF)
    model = chat(server, concurrency=concurrency)
    for _ in range(2):
        play(model, levels=40, max_cost=99)
        assert len(server.calls) == 16
        message = said(capsys)
        assert "tiny/standard: 16 of its 16 replies were cut off" in message
        assert "the cap of 100 tokens. Give the model the condition native" in message


@pytest.mark.parametrize("named_in", ["the run", "the config"])
def test_a_row_whose_condition_was_named_plays_on_under_its_cap(play, serve, named_in):
    model = chat(serve(CUT_OFF), **({"conditions": ["standard"]} if "config" in named_in else {}))
    condition = "standard" if "run" in named_in else None
    results = play(model, levels=5, max_cost=99, condition=condition)
    assert finished(results) == [True] * 5
    assert len(list(results.calls())) > 16


def test_a_row_that_is_often_cut_off_plays_on(play, serve):
    server = serve(lambda _: CUT_OFF if len(server.calls) % 4 else Say('{"step": 1}'))
    assert finished(play(chat(server, concurrency=1), levels=5, max_cost=99)) == [True] * 5
    assert len(server.calls) > 16


@pytest.mark.parametrize("status", [400, 404])
def test_a_refused_picture_stops_only_its_row_after_one_call(play, serve, capsys, status):
    def respond(call):
        if "image_url" in str(call.body):
            return Say("No endpoints found that support image input", status=status)
        return Say("no idea")

    server = serve(respond)
    conditions = ["standard", "image"]
    results = play(
        chat(server), game="nonogram", tier="5x5", condition=conditions, levels=12, max_cost=999
    )
    assert sum(call.said.status == status for call in server.calls) == 1
    assert "tiny/image: " in said(capsys)
    outcomes = [one["outcome"] for one in results.episodes(condition="standard")]
    assert len(outcomes) == 12
    assert "aborted" not in outcomes


class SharedContext:
    """As llama.cpp's slots: when more than `room` calls fill it, it fails every one of them."""

    def __init__(self, room):
        self.room, self.active, self.lock = room, [], threading.Lock()

    def __call__(self, call):
        with self.lock:
            self.active.append(doomed := threading.Event())
            if len(self.active) > self.room:
                for one in self.active:
                    one.set()
        time.sleep(0.15)
        with self.lock:
            self.active.remove(doomed)
        return Say("Context size has been exceeded.", status=500) if doomed.is_set() else Say(WINS)


@pytest.mark.slow
def test_calls_that_overfill_a_shared_context_go_on_fewer_at_once(play, serve):
    server = serve(SharedContext(room=1))
    results = play(chat(server, concurrency=4, retries=2), levels=16, max_cost=99)
    assert finished(results) == [True] * 16
    assert sum(call.said.status == 500 for call in server.calls) <= 4 + 2 + 2
