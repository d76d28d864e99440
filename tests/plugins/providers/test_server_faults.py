"""What servers really send, through the real SDKs and the verdict on each call."""

import json
from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from puzzlebench import api
from puzzlebench.engine.failures import Overfull, judged
from puzzlebench_providers.stream import DONE, read_events
from tests.plugins.providers.routes import OFF, SERVED, THINK_8K, route, served_route
from tests.plugins.providers.server_faults import CASES, STOP_REASONS, model_keys, say, told
from tests.support.model_server import Held, Say
from tests.support.model_server_dialects import event, typed
from tests.support.reach import reached, reaches

END = "data: [DONE]\n\n"
CONDITIONS = {
    "standard": OFF,
    "roomy": api.Settings(thinking=False, max_tokens=3000),
    "think-2k": api.Settings(thinking=True, effort="medium", max_tokens=2048),
}
STOPS = {"context": api.RowUnavailable, "daily": api.ModelUnavailable}


def verdict(way, settings=OFF):
    request = way.request(settings, asked=settings)
    try:
        result = way.send(request)
    except api.CallFailed as failure:
        result = failure
    assert len(way.other_end.calls) <= 1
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
    with pytest.raises(api.CallFailed, match=told(case)):
        raise result
    if "max_requests" in case:
        assert type(result) is (
            STOPS[case["id"].split("-")[0]] if "levels" in case else api.Rejected
        )


@pytest.mark.parametrize("prefix", ["", "hosted_vllm/", "openrouter/"])
@pytest.mark.parametrize(
    ("said", "right"),
    [
        (Say("", output_tokens=3), "done"),
        (Say("cut", stop="cap", output_tokens=500), "cap"),
        (Say("cut", stop="cap", output_tokens=60), api.Rejected),
        (Say("20 requests per minute; see the daily limits", status=429), api.Throttled),
        (Say("The request queue is full.", status=503), api.Throttled),
        (Say("Context size has been exceeded.", status=500), Overfull),
        (Say("Limit of tokens per day (TPD) reached", status=429), api.ModelUnavailable),
        (Say("Request too large on tokens per min (TPM)", status=429), api.RowUnavailable),
        (Say("model requires more system memory (9 GiB)", status=500), api.RowUnavailable),
        (Say("Method Not Allowed", status=405), api.ModelUnavailable),
        (Say("This model is retired", status=410), api.ModelUnavailable),
        (Say(stream=chunk("null", content="a") + chunk("stop")), "done"),
        (Say(stream=chunk(content="half") + chunk("error")), api.Outage),
        (Say("Proxy Authentication Required", status=407), api.ModelUnavailable),
        (Say("Failed to parse input at pos 0: exceeds the context", status=500), "garbled"),
        (Say("error parsing tool call: raw='{'", status=500), "garbled"),
        (
            Say("a reply of 512 tokens is more than this plan allows", status=400),
            api.RowUnavailable,
        ),
        (Say("the request is malformed", status=400), api.Rejected),
        (Say(stream=chunk(content="Moves: UUL") + END), "done"),
        (Say(stream=chunk(content='{"moves": "UUL"}') + END), "done"),
        (Say(stream=chunk(content='{"moves": "UUL"}')), api.Outage),
        (Say(stream=chunk(content='{"moves": "UU') + END), api.Outage),
        (Say(stream=chunk(content="First I push the") + END), api.Outage),
        (Say(stream=chunk(content="<think>Up, then.") + END), api.Outage),
        (Say(stream=chunk(content=" and so" * 512) + END), "cap"),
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


@pytest.mark.parametrize("name", [name for name in SERVED if name != "foundry"])
@pytest.mark.parametrize(
    "body",
    [
        '{"detail": "no upstream is free"}',
        '{"choices": null, "base_resp": {"status_msg": "no upstream is free"}}',
        'data: {"code": 7, "msg": "no upstream is free"}\n\ndata: [DONE]\n\n',
        "no upstream is free",
    ],
)
def test_an_error_in_a_form_of_the_servers_own_reaches_the_user(serve, monkeypatch, name, body):
    way = served_route(name, serve, monkeypatch)
    way.other_end.respond = Say(stream=body)
    with pytest.raises(api.Outage, match="no upstream is free"):
        raise verdict(way)


@pytest.mark.parametrize(
    ("reason", "output", "last", "right"),
    [
        ("tool_use", 9, "message_stop", "done"),
        (None, 9, "message_stop", "done"),
        (None, 512, "message_stop", "cap"),
        (None, 0, "message_stop", "done"),
        (None, 9, "ping", api.Outage),
    ],
)
def test_a_mislabelled_end_in_the_messages_api(serve, reason, output, last, right):
    stream = typed("content_block_start", content_block={"type": "text", "text": "a"})
    stream += typed("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": output})
    server = serve(respond=Say(stream=stream + typed(last)))
    result = verdict(route("anthropic", "tiny", server, base_url=server.url))
    assert getattr(result, "stop_reason", type(result)) == right


def test_a_cap_that_vllm_shrank_to_fit_its_context_is_not_scored(serve):
    said = Say("", thinking="so", stop="cap", input_tokens=400, output_tokens=8000)
    result = verdict(chat(serve, said, owned_by="vllm", max_model_len=8400), THINK_8K)
    assert "context of 8,400" in str(result)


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
