"""Many calls at once, through the real SDK and a loopback server."""

import re
import threading
import time

import pytest

from tests.engine.helpers import Crowd, chat, finished, played, varied
from tests.support.model_server import Held, Say
from tests.support.runs import repeats


def spent(server):
    said = [call.said for call in server.calls if call.said.status == 200]
    return sum(one.input_tokens * 10 + one.output_tokens * 1000 for one in said) / 10**6


@pytest.mark.parametrize("at_once", [12, pytest.param(256, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_episodes_are_the_same_one_at_a_time_and_many_at_once(play, serve, tmp_path, at_once):
    crowd, levels = Crowd(at_once), at_once + 4
    many = play(chat(serve(crowd), concurrency=at_once), levels=levels, max_cost=999)
    alone = Crowd(1)
    one = play(chat(serve(alone), concurrency=1), levels=levels, max_cost=999, db=tmp_path / "1.db")
    assert (crowd.peak, alone.peak) == (at_once, 1)
    assert played(many) == played(one)
    assert finished(many) == [True] * levels


def test_a_mock_on_threads_plays_as_it_does_alone(play, tmp_path):
    mock = {"provider": "mock", "skill": 0.5, "garbage": 0.2, "outages": 0.2}
    one = play({"tiny": mock}, levels=12)
    many = play({"tiny": mock | {"concurrency": 8}}, levels=12, db=tmp_path / "8.db")
    assert played(one) == played(many)


def test_the_cap_holds_and_cases_beyond_it_leave_nothing(play, serve, capsys):
    server = serve(Say('{"step": 3}', input_tokens=20, output_tokens=100, delay=0.05))
    results = play(chat(server, concurrency=64), levels=100, max_cost=0.35)
    assert len(server.calls) == 3
    assert spent(server) <= 0.35
    episodes = results.episodes()
    assert len({episode["level"] for episode in episodes}) == 3
    assert re.search(r"9[67] cases not begun: the spending cap of \$0.35", capsys.readouterr().err)


def test_cheap_replies_free_the_room_that_their_worst_case_held(play, serve):
    server = serve(Say('{"step": 3}', input_tokens=1, output_tokens=1))
    results = play(chat(server, concurrency=16), levels=8, max_cost=0.25)
    assert finished(results) == [True] * 8


@pytest.mark.slow
def test_a_deadline_ends_one_call_alone(play, serve):
    server = serve(lambda call: Say('{"step": 3}', delay=60 if "From 5," in call.prompt else 0))
    results = play(chat(server, concurrency=4, timeout=2), levels=4, max_cost=9)
    statuses = finished(results)
    assert statuses == [True, True, False, True]


@pytest.mark.slow
def test_throttled_calls_back_off_together_and_recover(play, serve):
    until = []

    def respond(call):
        until[:] = until or [time.monotonic() + 2.5]
        if time.monotonic() < until[0]:
            return Say("slow down", status=429, headers={"Retry-After": "0.5"})
        return crowd(call)

    crowd = Crowd(1, lambda _: time.sleep(0.2) or Say('{"step": 3}'))
    server = serve(respond)
    results = play(chat(server, concurrency=32), tier="long", levels=32, max_cost=99)
    assert finished(results) == [True] * 32
    assert sum(call.said.status == 429 for call in server.calls) <= 6  # alone, they would send 160
    assert crowd.peak >= 16


def test_a_server_that_takes_few_calls_at_once_aborts_no_case(play, serve):
    room = threading.Semaphore(4)

    def respond(call):
        if not room.acquire(blocking=False):
            return Say("slow down", status=429)
        time.sleep(0.03)
        room.release()
        return Say('{"step": 3}')

    server = serve(respond)
    results = play(chat(server, concurrency=32, retries=2), levels=32, max_cost=99)
    assert finished(results) == [True] * 32
    assert sum(call.said.status == 429 for call in server.calls) < 64


def test_a_route_that_never_recovers_ends_its_cases_unscored(play, serve):
    server = serve(Say("slow down", status=429, headers={"Retry-After": "0"}))
    results = play(chat(server, retries=2), levels=6, max_cost=9)
    assert finished(results) == [False] * 6
    assert len(server.calls) <= 6 * 3


def test_a_bad_key_costs_one_request(play, serve, capsys):
    server = serve(Say("no", status=401))
    play(chat(server, concurrency=32), levels=40, max_cost=99)
    assert len(server.calls) == 1
    assert "wants a key" in capsys.readouterr().err


def test_a_model_that_only_refuses_is_stopped(play, serve, capsys):
    server = serve(Say("", stop="refusal"))
    play(chat(server, concurrency=1), levels=20, max_cost=99)
    assert len(server.calls) == 10
    assert "it refused 10 calls in a row" in capsys.readouterr().err


def pool(*servers, slots):
    endpoints = {f"e{n}": {"url": f"{s.url}/v1", "slots": slots} for n, s in enumerate(servers)}
    models = {"tiny": {"provider": "openai-chat", "endpoints": list(endpoints)}}
    return {"endpoints": endpoints, "models": models}


def test_a_pool_of_chat_servers_fills_every_slot(play, serve):
    crowds = Crowd(5), Crowd(5)
    servers = [serve(crowd) for crowd in crowds]
    play(config=pool(*servers, slots=5), levels=14)
    assert [crowd.peak for crowd in crowds] == [5, 5]
    assert not repeats(*servers)


@pytest.mark.parametrize("fault", [500, 503, "dead"])
@pytest.mark.slow
def test_cases_leave_a_failing_server_within_seconds(play, serve, fault):
    failing = serve(
        lambda _: Say("no", status=fault) if fault != "dead" else failing.stop() or Say()
    )
    results = play(config=pool(failing, serve(varied), slots=3), levels=8)
    assert finished(results) == [True] * 8
    assert 0 < len(failing.calls) <= 3 * 2


def test_concurrency_that_cannot_be_used_is_said_with_its_remedy(play, serve, capsys):
    model = {"provider": "ollama", "base_url": serve().url, "concurrency": 4}
    play({"tiny": model}, levels=1)
    said = " ".join(capsys.readouterr().err.split())
    assert "concurrency is 4, but its endpoints have 1 slot" in said
    assert "OLLAMA_NUM_PARALLEL=4, and give it slots = 4" in said


@pytest.mark.parametrize(
    ("provider", "path", "remedy"),
    [("ollama", "", "this family of models one slot"), ("openai-chat", "/v1", "with -np 4")],
)
def test_slots_that_a_server_lacks_are_said_with_its_remedy(
    play, serve, capsys, provider, path, remedy
):
    server = serve(models={"tiny": Held(architecture="qwen35", listing={"owned_by": "llamacpp"})})
    server.pages["/props"] = {"total_slots": 1}
    models = {"tiny": {"provider": provider, "endpoints": ["one"]}}
    endpoints = {"one": {"url": server.url + path, "slots": 4}}
    play(config={"endpoints": endpoints, "models": models}, levels=1)
    said = " ".join(capsys.readouterr().err.split())
    assert "its server works on 1 call at once" in said
    assert remedy in said
