"""Many calls at once, hanging up, proxies and certificates, through each real SDK."""

import asyncio
import json
import os
import ssl
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from itertools import chain, repeat

import pytest

from puzzlebench import api
from puzzlebench_providers import connection, stream
from tests.plugins.providers.routes import OFF, SERVED, THINK_8K, route, served_route
from tests.support.bench import wait_until
from tests.support.model_server import Held, Say
from tests.support.model_server_dialects import DIALECTS, event, typed

READ_BY_US = ["ollama", "anthropic", "openai", "openai-chat", "litellm-openai"]


@pytest.fixture(params=[name for name in SERVED if name != "foundry"])
def way(request, serve, monkeypatch):
    return served_route(request.param, serve, monkeypatch)


def over(*names):
    return pytest.mark.parametrize("way", names, indirect=True)


def piece(way, text, field="content"):
    """One event of the way's API that holds this text."""
    return {
        "ollama": json.dumps({"message": {field: text}}) + "\n",
        "anthropic": typed("content_block_delta", delta={"text": text}),
        "openai": typed("response.output_text.delta", delta=text),
    }.get(way.provider.name, event({"choices": [{"delta": {field: text}}]}))


def slowly(pieces, seconds):
    for one in pieces:
        yield one
        time.sleep(seconds)


@over(*READ_BY_US)
@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux are tokens left to gather")
def test_many_streams_are_read_seldom_and_their_ends_are_seen_at_once(way, monkeypatch):
    """The pause outlasts the deadline, so only the connection's end can bring the reply."""
    for name, value in {"_MANY_STREAMS": 1, "_PAUSE_SHARE": 1e9, "_LONGEST_PAUSE": 600}.items():
        monkeypatch.setattr(connection, name, value)
    request, seen = way.request(), []

    def pieces(call):
        dialect = next(one for end, one in DIALECTS.items() if call.path.endswith(end))
        yield piece(way, "First. ")
        wait_until(lambda: request.live.tokens)
        time.sleep(0.05)
        yield from slowly([piece(way, "word")] * 10, 0.01)
        seen.append(request.live.tokens)
        yield from dialect.stream(call, Say("."), 0)

    way.other_end.respond = lambda call: Say(pieces=pieces(call))
    reply = asyncio.run(asyncio.wait_for(way.provider.call(request), 30))
    assert (reply.stop_reason, seen, request.live.tokens) == ("done", [1], 12)


@over("openai-chat")
@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux are tokens left to gather")
@pytest.mark.parametrize("said", ["close", "keep-alive"])
def test_only_a_server_that_says_it_will_close_is_given_long_pauses(way, monkeypatch, said):
    pauses = {"_PAUSE_SHARE": 0, "_FREE_PAUSE_SHARE": 1e9, "_LONGEST_PAUSE": 600}
    for name, value in {"_MANY_STREAMS": 1, **pauses}.items():
        monkeypatch.setattr(connection, name, value)
    request, seen = way.request(), []

    def pieces():
        yield piece(way, "word")
        wait_until(lambda: request.live.tokens)
        time.sleep(0.05)
        yield from slowly([piece(way, "word")], 0.05)
        wait_until(lambda: said == "close" or request.live.tokens == 2)
        seen.append(request.live.tokens)
        yield event({"choices": [{"delta": {}, "finish_reason": "stop"}]})

    way.other_end.respond = Say(pieces=pieces(), headers={"Connection": said})
    assert asyncio.run(asyncio.wait_for(way.provider.call(request), 30)).text == "wordword"
    assert seen == [1 if said == "close" else 2]


@over("openai-chat")
@pytest.mark.parametrize("fault", ["stall", "cut"])
def test_a_reply_left_to_gather_is_whole_however_its_connection_ends(way, monkeypatch, fault):
    monkeypatch.setattr(connection, "_MANY_STREAMS", 1)
    last = event({"choices": [{"delta": {}, "finish_reason": "stop"}]}) + "data: [DONE]\n\n"
    pieces = slowly([*[piece(way, "word")] * 5, last], 0.02)
    way.other_end.respond = Say(pieces=pieces, fault=fault)
    assert asyncio.run(asyncio.wait_for(way.provider.call(way.request()), 30)).text == "word" * 5


@pytest.mark.parametrize("calls", [4, pytest.param(120, marks=pytest.mark.slow)])
def test_calls_overlap_and_each_gets_its_own_reply(way, calls):
    everyone = threading.Barrier(calls, timeout=60)

    def respond(call):
        everyone.wait()
        return Say(call.prompt)

    async def ask_all():
        requests = (replace(first, messages=[api.Message("user", one)]) for one in prompts)
        return await asyncio.gather(*map(way.provider.call, requests))

    way.other_end.respond, first = respond, way.request()
    prompts = [f"number {number}" for number in range(calls)]
    assert [reply.text for reply in asyncio.run(ask_all())] == prompts


def test_a_call_outlives_a_change_of_the_environment(way, serve, monkeypatch):
    """pytest removes PYTEST_CURRENT_TEST between tests, while calls are in flight."""
    request = way.request()
    # As in an xdist worker, nothing has reached this server before.
    fresh = serve(way.other_end.models, key=way.other_end.key)
    model = replace(way.model, base_url=way.model.base_url.replace(way.other_end.url, fresh.url))
    way.provider.prepare(model)
    names, removed = type(os.environ).__iter__, ["JUST_REMOVED"] * 2

    def list_names(environment):
        yield from [removed.pop()] if removed else []
        yield from names(environment)

    monkeypatch.setattr(type(os.environ), "__iter__", list_names)
    try:
        assert way.send(replace(request, model=model)).text == "ok"
    finally:
        removed.clear()


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_cancelled_call_hangs_up(way, has_begun):
    def respond(_):
        if not has_begun:
            cancelled.wait(60)
        return Say(pieces=slowly(chain([piece(way, "words")], repeat("\n")), 0.01))

    async def cancel():
        call = asyncio.create_task(way.provider.call(request))
        await asyncio.to_thread(wait_until, lambda: way.other_end.calls)
        call.cancel()
        with suppress(asyncio.CancelledError):
            await call
        cancelled.set()
        # While the loop still runs, so that it is not the loop's end that closes the connection.
        await asyncio.to_thread(wait_until, lambda: not way.other_end.connections, 30)
        return call

    cancelled, way.other_end.respond, request = threading.Event(), respond, way.request()
    assert asyncio.run(cancel()).cancelled()


@over(*READ_BY_US)
@pytest.mark.parametrize("words", [1, 200])
def test_a_stream_that_runs_far_past_its_cap_is_hung_up_on_and_costed(way, words):
    pieces = (piece(way, f" {number % 10}" + " word" * (words - 1)) for number in range(10**6))
    way.other_end.respond = Say(pieces=slowly(pieces, 0.002 * (words > 1)))
    with pytest.raises(api.RowUnavailable, match="ignores the output cap") as caught:
        way.call(OFF)
    assert caught.value.usage.input_tokens > 0
    assert 3 * OFF.max_tokens < caught.value.usage.output_tokens < 10**5


@over("openai-chat")
@pytest.mark.parametrize("pieces", [list("word " * 512), [" " * 128] * 512, ["-" * 80] * 512])
def test_a_reply_within_its_cap_is_read_however_it_is_split(way, pieces):
    end = event({"choices": [{"finish_reason": "length"}]})
    halves = ["".join(piece(way, one) for one in pieces), end]
    way.other_end.respond = Say(pieces=slowly(halves, 0.05))
    assert way.call(OFF).text == "".join(pieces)


@pytest.fixture
def impatient(monkeypatch):
    """Fields of a request whose stream stalls in a fifth of a second."""
    monkeypatch.setattr(stream, "LEAST_STALL_SECONDS", 0.2)
    return {"timeout": 1}


@over(*READ_BY_US)
@pytest.mark.parametrize("then", ["silence", "keep-alives", "a byte at a time", "half an event"])
def test_a_stream_that_has_stalled_is_hung_up_on(way, impatient, then):
    first = piece(way, "Up, and")
    pieces = {
        "silence": [first],
        "keep-alives": chain([first], repeat("\n")),
        "a byte at a time": (piece(way, "ab"[number % 2]) for number in range(10**6)),
        "half an event": chain([first[:9]], repeat("x")),
    }[then]
    way.other_end.respond = Say(pieces=slowly(pieces, 0.03), fault="stall")
    with pytest.raises(api.Outage, match="stalled") as caught:
        way.call(**impatient)
    assert (caught.value.billable, caught.value.usage) == (True, None)


@pytest.mark.parametrize(
    ("way", "before"),
    [
        ("openai-chat", event({"choices": [{"delta": {"role": "assistant"}}]})),
        ("openai", typed("response.reasoning_summary_text.delta", delta="Planning.")),
    ],
    indirect=["way"],
)
def test_a_model_that_is_slow_to_begin_is_waited_for(way, impatient, before):
    pieces = [before, piece(way, "Up.") + "data: [DONE]\n\n"]
    way.other_end.respond = Say(pieces=slowly(pieces, 0.5), delay=0.3)
    assert way.call(**impatient).text == "Up."


@over("openai-chat")
def test_keep_alives_after_some_thinking_show_that_it_goes_on(way, monkeypatch):
    monkeypatch.setattr(stream, "LEAST_STALL_SECONDS", 1)
    pieces = [piece(way, "Hm.", "reasoning"), *[": wait\n\n"] * 30, piece(way, "Up.")]
    way.other_end.respond = Say(pieces=slowly([*pieces, "data: [DONE]\n\n"], 0.05))
    assert way.call(timeout=1).text == "Up."


def test_a_call_that_a_batching_server_has_set_aside_is_waited_for(serve, monkeypatch):
    def respond(call):
        if call.prompt == "busy":
            return Say(pieces=slowly([*[piece(way, " Up." * 9)] * 75, end], 0.02))
        return Say(pieces=slowly([piece(way, "Up."), end], 1.5))

    async def ask_both():
        prompts = ([api.Message("user", one)] for one in ("busy", "set aside"))
        requests = [way.request(THINK_8K, messages=one, timeout=1) for one in prompts]
        return await asyncio.gather(*map(way.provider.call, requests))

    monkeypatch.setattr(stream, "LEAST_STALL_SECONDS", 1)
    server = serve({"tiny": Held(listing={"owned_by": "vllm"})}, respond)
    way, end = route("openai-chat", "tiny", base_url=server.url + "/v1"), "data: [DONE]\n\n"
    assert asyncio.run(ask_both())[1].text == "Up."


def test_this_machine_is_reached_with_no_proxy(way, serve, monkeypatch):
    proxy = serve()
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.port}")
    assert way.call().text == "ok"
    assert (proxy.calls, proxy.lookups) == ([], [])


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_a_proxy_that_ollamas_sdk_lacks_does_not_break_its_import(serve, scheme):
    code = (
        "import sys; sys.modules['socksio'] = None\n"
        "from puzzlebench_providers.ollama.client import Client\n"
        "print(Client(sys.argv[1]).version())"
    )
    environment = {**os.environ, "ALL_PROXY": f"{scheme}://127.0.0.1:{serve().port}"}
    said = subprocess.check_output([sys.executable, "-c", code, serve().url], env=environment)
    assert b"loopback" in said


def behind_proxy(way, monkeypatch, scheme, proxy):
    """A request for the way's model at a name that only the proxy can know."""
    request = way.request()
    monkeypatch.setenv("ALL_PROXY", proxy)
    url = way.model.base_url.replace("http://127.0.0.1", f"{scheme}://models.invalid")
    return replace(request, model=replace(way.model, base_url=url))


def test_another_host_is_reached_through_the_proxy(way, monkeypatch):
    assert way.send(behind_proxy(way, monkeypatch, "http", way.other_end.url)).text == "ok"
    assert way.other_end.calls[0].headers["host"].startswith("models.invalid")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_wants_a_login_costs_nothing(way, monkeypatch, scheme):
    request = behind_proxy(way, monkeypatch, scheme, way.other_end.url)
    way.other_end.respond, way.other_end.lookup_status = Say("log in", status=407), 407
    with pytest.raises(api.ModelUnavailable, match="proxy wants a login") as caught:
        way.send(request)
    assert not caught.value.billable


def test_a_socks_proxy_names_its_package(way, monkeypatch):
    monkeypatch.setitem(sys.modules, "socksio", None)
    request = behind_proxy(way, monkeypatch, "https", f"socks5://127.0.0.1:{way.other_end.port}")
    for attempt in (lambda: way.provider.inspect(request.model), lambda: way.send(request)):
        with pytest.raises(api.ModelUnavailable, match="pip install socksio"):
            attempt()


@pytest.fixture
def own_authority(tmp_path):
    """A server's TLS context, and the file of the certificate that vouches for it."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "/usr/bin/openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext"
    files = ["-keyout", key, "-out", certificate]
    try:
        subprocess.run([*command.split(), "subjectAltName=IP:127.0.0.1", *files], check=True)
    except FileNotFoundError:
        pytest.skip("needs openssl")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return tls, certificate


def test_a_certificate_that_is_not_trusted_is_named(way, serve, own_authority):
    server, request = serve(way.other_end.models, tls=own_authority[0]), way.request()
    model = replace(way.model, base_url=way.model.base_url.replace(way.other_end.url, server.url))
    with pytest.raises(api.ModelUnavailable, match=r"certificate.*SSL_CERT_FILE"):
        way.provider.inspect(model)
    with pytest.raises(api.ModelUnavailable, match=r"certificate.*SSL_CERT_FILE"):
        way.send(replace(request, model=model))


@pytest.mark.parametrize(("provider", "path"), [("openai-chat", "/v1"), ("ollama", "")])
def test_an_authority_in_the_variable_is_trusted(serve, own_authority, monkeypatch, provider, path):
    tls, certificate = own_authority
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setattr(connection, "tls_context", connection.tls_context.__wrapped__)
    assert route(provider, "tiny", base_url=serve(tls=tls).url + path).call().text == "ok"


def test_a_download_names_the_certificate_and_heeds_the_variable(
    serve, own_authority, monkeypatch, tmp_path
):
    from puzzlebench_sokoban import boxoban

    tls, certificate = own_authority
    url = serve(tls=tls).url
    monkeypatch.delattr(ssl.SSLContext, "load_verify_locations")  # the fixture's stand-in
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv(boxoban.URL_VARIABLE, url)
    with pytest.raises(api.LevelsUnavailable, match="SSL_CERT_FILE"):
        boxoban.levels("hard").load(0)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv(boxoban.URL_VARIABLE, url + "/trusted")
    with pytest.raises(api.LevelsUnavailable, match="HTTP 404"):
        boxoban.levels("hard").load(0)
