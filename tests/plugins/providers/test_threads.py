"""Many calls at once, and cancelling one, through each real SDK."""

import os
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from puzzlebench import api
from puzzlebench_providers import connection
from tests.plugins.providers.routes import PROVIDERS, SERVED, route, served_route
from tests.support.bench import wait_until
from tests.support.model_server import Say


@pytest.fixture(params=[name for name in SERVED if name != "foundry"])
def way(request, serve, monkeypatch):
    return served_route(request.param, serve, monkeypatch)


def test_only_the_two_programs_are_not_thread_safe():
    assert {name for name in PROVIDERS if not PROVIDERS[name].thread_safe} == {
        "claude-code",
        "codex",
    }


@pytest.mark.parametrize("calls", [4, pytest.param(120, marks=pytest.mark.slow)])
def test_calls_overlap_and_each_gets_its_own_reply(way, calls):
    everyone = threading.Barrier(calls, timeout=60)

    def respond(call):
        everyone.wait()
        return Say(call.prompt)

    way.other_end.respond, first = respond, way.request()
    prompts = [f"number {number}" for number in range(calls)]
    requests = [
        replace(first, messages=[api.Message("user", one)], live=api.LiveCall()) for one in prompts
    ]
    with ThreadPoolExecutor(calls) as pool:
        assert [reply.text for reply in pool.map(way.provider.call, requests)] == prompts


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
        assert way.provider.call(replace(request, model=model)).text == "ok"
    finally:
        removed.clear()


@pytest.mark.parametrize(
    "said", [Say(delay=60), Say("some words", fault="stall")], ids=["head", "body"]
)
def test_cancelling_ends_one_call_before_or_after_its_headers(way, said):
    way.other_end.respond = Say("ok")
    way.call()  # a connection that was kept alive would hide its socket
    way.other_end.respond, request, other = said, way.request(), way.request()
    with ThreadPoolExecutor(2) as pool:
        call, other_call = (pool.submit(way.provider.call, one) for one in (request, other))
        wait_until(lambda: len(way.other_end.calls) == 3 and (said.delay or request.live.tokens))
        request.live.cancel()
        assert isinstance(call.exception(timeout=20), api.Outage)
        assert not other_call.done()
        other.live.cancel()


def test_a_call_that_is_already_cancelled_is_never_sent(way):
    request = way.request()
    request.live.cancel()
    with pytest.raises(api.Outage):
        way.provider.call(request)
    assert not way.other_end.calls


def test_a_call_over_tls_is_verified_and_can_be_cancelled(serve, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "/usr/bin/openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext"
    files = ["-keyout", key, "-out", certificate]
    try:
        subprocess.run([*command.split(), "subjectAltName=IP:127.0.0.1", *files], check=True)
    except FileNotFoundError:
        pytest.skip("needs openssl")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    server = serve(respond=Say("some words", fault="stall"), tls=tls)
    with pytest.raises(api.Unreachable, match="CERTIFICATE_VERIFY_FAILED"):
        route("openai-chat", "tiny", base_url=server.url + "/untrusted").inspect()

    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setattr(connection, "tls_context", connection.tls_context.__wrapped__)
    way = route("openai-chat", "tiny", base_url=server.url + "/v1")
    requests = [way.request(), way.request()]
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(way.provider.call, request) for request in requests]
        wait_until(lambda: all(request.live.tokens for request in requests), seconds=20)
        for request, call in zip(requests, calls, strict=True):
            request.live.cancel()
            assert isinstance(call.exception(timeout=20), api.Outage)
