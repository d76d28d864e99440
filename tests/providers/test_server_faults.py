"""What servers really send, through the real SDKs and the verdict on each call."""

import json
from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from puzzlebench import api
from puzzlebench.engine.verdict import judged
from puzzlebench_providers.events import DONE, read_events
from tests.providers.routes import OFF, THINK_8K, route
from tests.providers.server_faults import CASES, STOP_REASONS, model_keys, say
from tests.support.model_server import Held, Say
from tests.support.model_server_dialects import event, typed
from tests.support.reach import reached, reaches

CONDITIONS = {
    "standard": OFF,
    "roomy": api.Settings(thinking=False, max_tokens=3000),
    "think-2k": api.Settings(thinking=True, effort="medium", max_tokens=2048),
}
# The words that the user must be told, by the start of a case's id.
TOLD = {
    "empty-no": "empty reply",
    "empty-zero": "empty reply",
    "empty-length": "generated no token",
    "native-error-empty": "network_error",
    "native-error-midway": "stopped for error",
    "finish-error": "stopped for error",
    "finish-network": "network_error",
    "answer-in-reasoning": "reasoning parser",
    "error-in-200": "no upstream could take the request",
    "error-text": "nothing is served at POST",
    "error-field": "longer than the slot",
    "error-event": "longer than the context of 256",
    "web-page": "web page.*Please sign in to the proxy",
    "context-as-500": "raise the context.*does not fit the context size",
    "context-below": "output_limit.*max_tokens is too large",
    "daily-quota": "day's quota.*(free-models-per-day|Quota used up)",
    "outage-after": "ended before the reply did",
}


def verdict(way, settings=OFF):
    request = way.request(settings, asked=settings)
    try:
        result = way.provider.call(request)
    except api.CallFailed as failure:
        result = failure
    assert len(way.other_end.calls) == 1
    return judged(request, result)


def chat(serve, said, provider="openai-chat", prefix="", **listing):
    server = serve({"tiny": Held(listing=listing)}, said)
    return route(provider, prefix + "tiny", server, base_url=server.url + "/v1")


def chunk(finish_reason=None, **delta):
    return event({"choices": [{"delta": delta, "finish_reason": finish_reason}]})


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_known_fault_has_its_right_result(serve, case):
    server = serve({"tiny": Held(listing=case.get("listing", {}))}, say(case))
    provider, model_id, url = model_keys(case, "tiny", server.url)
    way = route(provider, model_id, server, base_url=url)
    result = verdict(way, CONDITIONS[case.get("condition", "standard")])
    if case["right"] in STOP_REASONS:
        assert result.stop_reason == STOP_REASONS[case["right"]]
        assert ('"moves": "UUL"' in result.text) == (case["right"] == "play UUL")
        assert "DD" not in result.text
        assert set(astuple(result.usage)) <= {None, 40, 300, 400, 2048}
        return
    (words,) = (words for start, words in TOLD.items() if case["id"].startswith(start))
    with pytest.raises(api.CallFailed, match=words):
        raise result
    if "max_requests" in case:
        assert type(result) is (api.ModelUnavailable if "levels" in case else api.Rejected)


@pytest.mark.parametrize("prefix", ["", "hosted_vllm/", "openrouter/"])
@pytest.mark.parametrize(
    ("said", "right"),
    [
        (Say("", output_tokens=3), "done"),
        (Say("cut", stop="cap", output_tokens=500), "cap"),
        (Say("cut", stop="cap", output_tokens=60), api.Rejected),
        (Say("20 requests per minute; see the daily limits", status=429), api.Throttled),
        (Say("The request queue is full.", status=503), api.Throttled),
        (Say("Context size has been exceeded.", status=500), api.Throttled),
        (Say("Limit of tokens per day (TPD) reached", status=429), api.ModelUnavailable),
        (Say(stream=chunk(content="half") + chunk("error")), api.Outage),
        (Say(stream=chunk(content="half") + "data: [DONE]\n\n"), api.Outage),
        (Say(stream=chunk(content="a") + "data: {lost\n\n" + chunk("stop")), api.Outage),
        (Say(stream=chunk("stop", content=7)), api.Outage),
        (Say(stream=chunk("length", content="a") + chunk("stop")), "cap"),
        (Say(stream=chunk("STOP", content="a") + event({"usage": "n/a"})), "done"),
        (Say(stream=": waiting\n\ndata: ping\n\n" + chunk("stop", content="a")), "done"),
    ],
)
def test_other_faults_of_the_same_kinds(serve, prefix, said, right):
    result = verdict(chat(serve, said, "litellm" if prefix else "openai-chat", prefix))
    assert getattr(result, "stop_reason", type(result)) == right


def test_a_cap_that_vllm_shrank_to_fit_its_context_is_not_scored(serve):
    said = Say("", thinking="so", stop="cap", input_tokens=400, output_tokens=7792)
    result = verdict(chat(serve, said, owned_by="vllm", max_model_len=8192), THINK_8K)
    assert "context of 8,192" in str(result)


@pytest.mark.parametrize(("context", "right"), [(None, api.Rejected), (8704, api.Reply)])
def test_a_full_ollama_window_is_scored_only_if_the_condition_chose_it(serve, context, right):
    server = serve(respond=Say("cut", stop="cap", input_tokens=8600, output_tokens=104))
    way = route("ollama", "tiny", server, base_url=server.url)
    assert type(verdict(way, api.Settings(max_tokens=512, context=context))) is right


@pytest.mark.parametrize(("before", "billable"), [("", False), ("half", True)])
def test_a_rate_limit_in_a_stream_is_free_if_nothing_came_before_it(serve, before, billable):
    error = {"code": "rate_limit_exceeded", "message": "slow down"}
    stream = typed("response.output_text.delta", delta=before)
    stream += typed("response.failed", response={"status": "failed", "error": error})
    result = verdict(chat(serve, Say(stream=stream), "openai"))
    assert (type(result), result.billable) == (api.Throttled, billable)


def test_litellm_stops_a_model_that_repeats_one_chunk(serve):
    said = Say(stream=chunk(content="push ") * 150 + chunk("stop"))
    result = verdict(chat(serve, said, "litellm", "openai/"))
    assert (result.stop_reason, result.text) == ("loop", "push " * 100)


@pytest.mark.parametrize("bad", [-1, "n/a", 1.5, True, float("nan"), 10**30, [3]])
def test_a_bad_count_from_any_provider_is_dropped(bad):
    model = api.Model(name="m", id="m")
    request = api.Request(model=model, facts=api.ModelFacts(), messages=(), settings=OFF)
    usage = api.Usage(input_tokens="300", output_tokens=bad, cached_tokens=301)
    for result in (api.Reply(text="a", usage=usage), api.Outage("cut", usage=usage)):
        assert judged(request, result).usage == api.Usage(input_tokens=300)


@reaches(split_character=0.1)
@given(
    texts=st.lists(st.text(), min_size=1, max_size=4),
    line_end=st.sampled_from(["\n", "\r\n"]),
    indent=st.sampled_from([None, 1]),
    size=st.integers(1, 40),
)
def test_events_are_the_same_however_the_bytes_are_split(texts, line_end, indent, size):
    events = [{"text": text} for text in texts]
    written = [json.dumps(one, ensure_ascii=False, indent=indent) for one in events]
    body = "".join("data: " + one.replace("\n", "\ndata: ") + "\n\n" for one in written)
    content = (body + "data: [DONE]").replace("\n", line_end).encode()
    reached("split_character", any(byte >> 6 == 2 for byte in content[::size]))
    chunks = (content[start : start + size] for start in range(0, len(content), size))
    assert list(read_events(chunks)) == [*events, DONE]
