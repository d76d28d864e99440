"""What every provider must do, through its real SDK against a loopback server or a stand-in."""

import json
import signal
import time
from dataclasses import replace

import pytest

from puzzlebench import api
from tests.plugins.providers.routes import (
    KEY,
    OFF,
    PROVIDERS,
    SERVED,
    THINK_8K,
    route,
    served_route,
)
from tests.support.model_server import Say
from tests.support.stand_in import StandIn

PROGRAMS = {"claude-code": ("claude", "claude-haiku-5-5"), "codex": ("codex", "gpt-6-sol")}
ALL = [*SERVED, *PROGRAMS]
BEYOND_OLLAMA = [name for name in ALL if "ollama" not in name]  # it has no refusals, cache or quota


def over(names):
    return pytest.mark.parametrize("way", names, indirect=True)


@pytest.fixture(params=ALL)
def way(request, serve, tmp_path, monkeypatch):
    if request.param in PROGRAMS:
        program, model_id = PROGRAMS[request.param]
        stand_in = StandIn(tmp_path / "stand-in", program)
        return route(request.param, model_id, stand_in, program=str(stand_in.path))
    return served_route(request.param, serve, monkeypatch)


def script(way, say):
    if isinstance(way.other_end, StandIn):
        way.other_end.says(say)
    else:
        way.other_end.respond = say


def answer(way, say, settings=OFF):
    """The reply or the failure, after exactly one request."""
    script(way, say)
    request = way.request(settings)
    try:
        outcome = way.send(request)
    except api.CallFailed as failure:
        outcome = failure
    assert len(getattr(way.other_end, "calls", None) or way.other_end.runs) == 1
    return outcome


def test_every_provider_is_under_contract():
    apart = {"hf", "files"}  # they call no server, and have tests of their own
    assert {name for name, *_ in SERVED.values()} | set(PROGRAMS) | apart == set(PROVIDERS)


def test_normal_reply(way):
    reply = answer(way, Say('{"moves": "UD"} ✓', input_tokens=321, output_tokens=17))
    assert (reply.text, reply.thinking, reply.stop_reason) == ('{"moves": "UD"} ✓', "", "done")
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (321, 17)


def test_the_prompt_arrives_and_is_not_stored_among_the_settings(way):
    reply = answer(way, Say("ok"))
    end = way.other_end
    arrived = end.runs[0] if isinstance(end, StandIn) else end.calls[0].body
    for text in ("The rules.", "The board: ▓ é"):
        assert text in json.dumps(arrived, ensure_ascii=False)
        assert text not in json.dumps(reply.sent, ensure_ascii=False)
    assert KEY not in json.dumps(reply.sent)


@over(SERVED)
def test_the_stored_settings_are_those_that_arrived(way):
    reply = answer(way, Say("ok"), THINK_8K)
    left_out = ("messages", "system", "input", "stream", "extra_body")
    stored, arrived = (
        {name: body[name] for name in body if name not in left_out}
        for body in (reply.sent, way.other_end.calls[0].body)
    )
    assert stored == arrived


@over(SERVED)
def test_the_model_that_really_answered_is_named(way):
    reply = answer(way, Say("ok", served_model="swapped", fingerprint="fp_2"))
    assert reply.served_model == "swapped"
    assert reply.fingerprint == ("fp_2" if "chat/comp" in way.other_end.calls[0].path else None)


def test_thinking_is_kept_apart(way):
    reply = answer(way, Say("the answer", thinking="let me see"), THINK_8K)
    assert (reply.text, reply.thinking) == ("the answer", "let me see")


@over(BEYOND_OLLAMA)
def test_each_token_is_counted_once(way):
    counts = {
        "input_tokens": 1000,
        "cached_tokens": 600,
        "cache_write_tokens": 100,
        "output_tokens": 50,
        "reasoning_tokens": None if way.provider.name == "claude-code" else 30,
    }
    assert answer(way, Say("ok", thinking="hm", **counts), THINK_8K).usage == api.Usage(**counts)


@over([name for name in ALL if name not in ("anthropic", "foundry", "litellm-anthropic")])
def test_unreported_usage_is_null(way):
    reply = answer(way, Say("some words", thinking="more words", reports_usage=False))
    assert (reply.text, reply.usage) == ("some words", api.Usage())


def test_cap_hit_with_empty_text(way):
    reply = answer(way, Say("", thinking="and so on", stop="cap"), THINK_8K)
    assert (reply.text, reply.thinking, reply.stop_reason) == ("", "and so on", "cap")


@over(BEYOND_OLLAMA)
def test_refusal(way):
    assert answer(way, Say("I will not", stop="refusal")).stop_reason == "refusal"


@over(["anthropic", "litellm-anthropic"])
def test_a_refusal_keeps_the_vendors_category(way):
    reply = answer(way, Say(stop="refusal", category="reasoning_extraction"))
    assert reply.refusal == "reasoning_extraction: Declined."


@over(["ollama", "litellm-ollama", "openai-chat", "litellm-openai"])
def test_a_looping_model_that_ollama_gives_up_on_is_no_outage(way):
    reply = answer(way, Say("so ", stop="loop", fingerprint="fp_ollama"))
    assert (reply.text, reply.stop_reason, reply.usage) == ("so " + "0" * 31, "loop", api.Usage())


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (429, api.Throttled),
        (500, api.Outage),
        (400, api.Rejected),
        (401, api.ModelUnavailable),
        (402, api.ModelUnavailable),
        (404, api.ModelUnavailable),
    ],
)
def test_error_status(way, status, kind):
    failure = answer(way, Say("the reason", status=status))
    assert type(failure) is kind
    assert "the reason" in str(failure)


@over(SERVED)
def test_rate_limit_says_how_long_to_wait_and_costs_nothing(way):
    failure = answer(way, Say("slow down", status=429, headers={"Retry-After": "7"}))
    assert (failure.retry_after, failure.billable) == (7, False)


@over(BEYOND_OLLAMA)
def test_an_exhausted_quota_is_no_rate_limit(way):
    failure = answer(way, Say("no more", status=429, code="insufficient_quota"))
    assert type(failure) is api.ModelUnavailable


@pytest.mark.parametrize("fault", ["error", "early", "cut"])
def test_a_broken_stream_is_an_outage_that_may_be_billed(way, fault):
    failure = answer(way, Say('{"moves": "U"}', fault=fault))
    assert type(failure) is api.Outage
    assert failure.billable
    assert failure.usage is None  # part of a count would be charged as the whole


@over(SERVED)
def test_wrong_key(way, monkeypatch):
    request = way.request()
    monkeypatch.setenv("OUR_KEY", "another-dummy-key")
    with pytest.raises(api.ModelUnavailable, match="key was refused"):
        way.send(request)


@over(SERVED)
@pytest.mark.parametrize("value", ["", "two\nlines"])
def test_an_unusable_key_is_named_before_the_run(way, monkeypatch, value):
    monkeypatch.setenv("OUR_KEY", value)
    with pytest.raises(api.ModelUnavailable, match="OUR_KEY"):
        way.inspect()
    assert not way.other_end.lookups


@over(SERVED)
def test_a_dead_server_is_unreachable(way):
    request = way.request()
    way.other_end.stop()
    with pytest.raises(api.Unreachable, match=way.other_end.url) as caught:
        way.send(request)
    assert not caught.value.billable
    if not getattr(way.model.options, "foundry", False):  # which has no free request
        with pytest.raises(api.Unreachable):
            way.inspect()


def test_inspecting_calls_no_model_and_records_a_version(way):
    assert way.inspect().versions[way.provider.name.removesuffix("-chat")][0].isdigit()
    assert not getattr(way.other_end, "calls", None)
    assert not getattr(way.other_end, "runs", None)


@pytest.mark.parametrize("settings", [OFF, THINK_8K, api.Settings()], ids=["off", "on", "unset"])
def test_adapted_settings_are_honoured_as_they_are(way, settings):
    adapted = way.adapt(settings)
    assert way.adapt(adapted) == adapted


def test_the_row_key_holds_no_address(way):
    assert set(way.provider.identity(way.model)) <= {"base_model"}


@over(PROGRAMS)
def test_the_harness_can_cut_a_call_short(way):
    class Deadline(BaseException):
        pass

    def expire(*_):
        raise Deadline

    request = way.request()
    script(way, Say("late", delay=60))
    previous, start = signal.signal(signal.SIGALRM, expire), time.monotonic()
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        with pytest.raises(Deadline):
            way.send(request)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert time.monotonic() - start < 30


@over(SERVED)
def test_a_vendors_variables_go_to_no_other_host(way, monkeypatch):
    for name in ("OLLAMA_API", "OPENAI_API", "OPENAI_ADMIN", "ANTHROPIC_API"):
        monkeypatch.setenv(f"{name}_KEY", "ambient-key")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "ambient-token")
    way.other_end.key = None
    if not getattr(way.model.options, "foundry", False):
        way.model = replace(way.model, api_key_env=None)
    assert answer(way, Say("ok")).text == "ok"
    assert "ambient" not in str(way.other_end.calls + way.other_end.lookups)
