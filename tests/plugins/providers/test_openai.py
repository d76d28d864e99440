import pytest

from puzzlebench import api
from tests.plugins.providers.routes import DEFAULT_64K, OFF, THINK_8K, route
from tests.support.model_server import Held, Say
from tests.support.model_server_dialects import event, typed

XHIGH = api.Settings(thinking=True, effort="xhigh", max_tokens=512)


def chat(server, model_id="tiny", **keys):
    return route("openai-chat", model_id, base_url=server.url + "/v1", **keys)


def responses(server, model_id="tiny"):
    return route("openai", model_id, base_url=server.url + "/v1")


def chunk(finish_reason=None, **delta):
    return event({"choices": [{"delta": delta, "finish_reason": finish_reason}]})


@pytest.mark.parametrize(
    ("model_id", "settings", "cap", "reasoning", "temperature"),
    [
        ("gpt-6-sol", OFF, 512, {"effort": "none"}, 0.2),
        ("gpt-6-astra", OFF, 512, {"effort": "low", "summary": "auto"}, None),
        ("gpt-6.1-sol", OFF, 512, {"effort": "low", "summary": "auto"}, None),
        ("gpt-5.5-pro", OFF, 512, {"effort": "medium", "summary": "auto"}, None),
        ("gpt-6-sol", THINK_8K, 8192, {"effort": "medium", "summary": "auto"}, None),
        ("gpt-5.1", XHIGH, 512, {"effort": "high", "summary": "auto"}, None),
        ("gpt-6-luna", DEFAULT_64K, 65536, {"summary": "auto"}, None),
        ("gpt-4.1", THINK_8K, 8192, None, 0.2),
        ("gpt-4o", DEFAULT_64K, 16384, None, None),
    ],
)
def test_each_model_is_asked_as_it_allows(serve, model_id, settings, cap, reasoning, temperature):
    sent = responses(serve([model_id]), model_id).call(settings).sent
    assert (sent.get("reasoning"), sent.get("temperature")) == (reasoning, temperature)
    assert (sent["max_output_tokens"], sent["store"]) == (cap, False)


def test_a_reply_that_fills_the_cap_is_a_cap_hit_whatever_the_server_calls_it(serve):
    server = serve(respond=Say("cut sho", output_tokens=512))
    assert responses(server).call(OFF).stop_reason == "cap"


def test_a_reply_that_the_server_cut_for_its_own_reasons_is_not_scored_but_is_costed(serve):
    response = {
        "status": "incomplete",
        "incomplete_details": {"reason": "reasoning_deadline_exceeded"},
        "usage": {"input_tokens": 5, "output_tokens": 7},
    }
    server = serve(respond=Say(stream=typed("response.incomplete", response=response)))
    with pytest.raises(api.Outage, match="reasoning_deadline") as caught:
        responses(server).call()
    assert caught.value.usage == api.Usage(input_tokens=5, output_tokens=7)


@pytest.mark.parametrize(
    ("owner", "keys", "off", "on"),
    [
        ("library", {}, {"reasoning_effort": "none"}, {"reasoning_effort": "medium"}),
        (
            "vllm",
            {},
            {"chat_template_kwargs": {"enable_thinking": False}},
            {"chat_template_kwargs": {"enable_thinking": True}},
        ),
        (
            "vllm",
            {"thinking_field": "reasoning"},
            {"reasoning": {"effort": "none"}},
            {"reasoning": {"effort": "medium"}},
        ),
        ("vllm", {"thinking_field": "none"}, {}, {}),
    ],
)
def test_thinking_is_switched_as_the_server_expects(serve, owner, keys, off, on):
    way = chat(serve({"tiny": Held(listing={"owned_by": owner})}), **keys)
    for settings, expected in ((OFF, off), (THINK_8K, on)):
        sent = way.call(settings).sent
        assert {
            name: sent[name] for name in sent if name.startswith(("reason", "chat"))
        } == expected
        assert way.adapt(settings).thinking is (settings.thinking if expected else None)
    assert way.adapt(THINK_8K).effort == ("medium" if "medium" in str(on) else None)


def test_a_flaky_look_up_never_picks_the_switch(serve):
    server = serve()
    server.lookup_status = 503
    with pytest.raises(api.Outage):
        chat(server).inspect()
    assert chat(server, thinking_field="reasoning").call().text == "ok"


def test_a_mistyped_model_on_vllm_is_caught_before_the_run(serve):
    server = serve({"Qwen/Qwen3-8B": Held(listing={"owned_by": "vllm"})})
    with pytest.raises(api.ModelUnavailable, match="set id to Qwen/Qwen3-8B"):
        chat(server, "qwen3").inspect()


@pytest.mark.parametrize("status", [403, 404, 405, 501])
def test_a_server_need_not_list_its_models(serve, status):
    server = serve()
    server.lookup_status = status
    assert chat(server).call().text == "ok"


@pytest.mark.parametrize(
    ("model_id", "keys", "field"),
    [
        ("qwen", {}, "max_tokens"),
        ("gpt-oss:20b", {}, "max_tokens"),
        ("openai/gpt-6-sol", {}, "max_tokens"),
        ("gpt-6-sol", {}, "max_completion_tokens"),
        ("qwen", {"cap_field": "max_completion_tokens"}, "max_completion_tokens"),
    ],
)
def test_the_cap_goes_in_the_field_that_is_heeded(serve, model_id, keys, field):
    sent = chat(serve([model_id]), model_id, **keys).call().sent
    assert {name: sent[name] for name in sent if name.startswith("max_")} == {field: 512}


@pytest.mark.parametrize(
    "model_id", ["openai/gpt-oss-120b", "anthropic/claude-opus-5.5", "openai/gpt-6-astra"]
)
def test_a_model_that_cannot_stop_thinking_is_known_on_any_server(serve, model_id):
    ran = chat(serve([model_id]), model_id).adapt(OFF)
    assert (ran.thinking, ran.effort) == (True, "low")


def test_a_model_distilled_from_claude_is_not_taken_for_it(serve):
    model_id = "someone/Qwen-27B-Claude-Opus-5.5-Distilled"
    assert chat(serve([model_id]), model_id).adapt(OFF) == OFF


@pytest.mark.parametrize(
    ("stream", "reply"),
    [
        (chunk(reasoning="hm") + chunk("stop", content="yes"), ("yes", "hm", "done")),
        (chunk(refusal="no") + chunk("stop"), ("no", "", "refusal")),
    ],
)
def test_other_fields_of_a_chunk(serve, stream, reply):
    got = chat(serve(respond=Say(stream=stream))).call()
    assert (got.text, got.thinking, got.stop_reason) == reply


@pytest.mark.parametrize(
    "stream", [chunk("error", content="half"), chunk("abort"), "data: {half\n\n", "<html>"]
)
def test_a_stream_that_is_no_answer_is_an_outage(serve, stream):
    with pytest.raises(api.Outage):
        chat(serve(respond=Say(stream=stream))).call()


def test_a_whole_reply_is_kept_though_the_line_drops_before_its_usage(serve):
    reply = chat(serve(respond=Say(stream=chunk("stop", content="yes"), fault="cut"))).call()
    assert (reply.text, reply.stop_reason, reply.usage) == ("yes", "done", api.Usage())


def test_reasoning_that_is_only_in_the_total_is_output(serve):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}
    stream = chunk("stop", content="yes") + event({"choices": [], "usage": usage})
    assert chat(serve(respond=Say(stream=stream))).call().usage.output_tokens == 105


def test_the_usual_variables_go_only_to_the_usual_host(serve, monkeypatch):
    usual, other = serve(key="ambient-key"), serve()
    monkeypatch.setenv("OPENAI_BASE_URL", usual.url + "/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "ambient-key")
    monkeypatch.setenv("OPENAI_ORG_ID", "ambient-organisation")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "x-secret: ambient-header")
    route("openai", "tiny").call()
    responses(other).call()
    assert str(usual.calls).count("ambient") == 3
    assert "ambient" not in str(other.calls + other.lookups)


def test_a_refused_summary_is_left_out_from_then_on(serve):
    def respond(call):
        if "summary" not in call.body["reasoning"]:
            return Say("ok")
        error = '{"error": {"message": "Verify your organization", "param": "reasoning.summary"}}'
        return Say(status=400, stream=error)

    server = serve(respond=respond)
    replies = [responses(server).call(THINK_8K) for _ in range(2)]
    assert [reply.sent["reasoning"] for reply in replies] == [{"effort": "medium"}] * 2
    assert len(server.calls) == 3


def test_raw_can_remove_the_summary(serve):
    way = route(
        "openai", "tiny", base_url=serve().url + "/v1", raw={"reasoning": {"summary": False}}
    )
    assert way.call(THINK_8K).sent["reasoning"] == {"effort": "medium"}


def test_deepseek_has_its_own_switch_and_efforts_under_the_same_keys(serve):
    way = chat(serve({"tiny": Held(listing={"owned_by": "deepseek"})}))
    off, on = way.call(OFF).sent, way.call(THINK_8K).sent
    assert (off["thinking"], off.get("reasoning_effort")) == ({"type": "disabled"}, None)
    assert (on["thinking"], on["reasoning_effort"]) == ({"type": "enabled"}, "high")
    assert way.adapt(THINK_8K) == api.Settings(thinking=True, effort="high", max_tokens=8192)
    assert (way.keyed(OFF), way.keyed(THINK_8K)) == (OFF, THINK_8K)


def test_llamacpp_says_its_slots_context_and_vision(serve):
    server = serve({"tiny": Held(listing={"owned_by": "llamacpp", "meta": {"n_ctx": 4096}})})
    server.pages["/props"] = {"total_slots": 4, "modalities": {"vision": False}}
    facts = chat(server).inspect()
    assert (facts.slots, facts.context, facts.vision) == (4, 4096, False)


def test_a_server_joins_a_pool_only_if_it_is_up_and_holds_the_model(serve):
    def inspect(way):
        return way.provider.inspect_endpoint(way.model)

    server = serve({"tiny": Held(listing={"owned_by": "sglang", "max_model_len": 9000})})
    assert inspect(chat(server)).context == 9000
    assert not isinstance(chat(server).provider, api.UsesEndpoints)
    with pytest.raises(api.ModelUnavailable, match="serves tiny, not huge"):
        inspect(chat(server, "huge"))
    with pytest.raises(api.ModelUnavailable, match="add /v1"):
        inspect(route("openai-chat", "tiny", base_url=server.url))
    server.lookup_status = 503
    with pytest.raises(api.Outage):
        inspect(chat(server, thinking_field="none"))
    server.stop()
    with pytest.raises(api.Unreachable):
        inspect(chat(server))
