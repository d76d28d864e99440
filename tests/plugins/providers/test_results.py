"""What a server's odd ways do to a run's results, through the library and the real SDKs."""

import json
import threading
from contextlib import suppress
from itertools import count, repeat

import pytest

import puzzlebench
from puzzlebench import api
from tests.plugins.providers.routes import SERVED
from tests.support.model_server import Held, Say
from tests.support.model_server_dialects import event, typed

ANSWER = '{"moves": "RDL"}'
END = "data: [DONE]\n\n"
VLLM = {"owned_by": "vllm"}
WAYS = [name for name in SERVED if name != "foundry"]


def chunk(finish_reason=None, **delta):
    return event({"choices": [{"delta": delta, "finish_reason": finish_reason}]})


@pytest.fixture
def play(serve, tmp_path, capsys):
    """Play one turn of some Sokoban levels, one call at a time, against a server of its own."""

    def run(respond, way="openai-chat", condition="standard", *, held=None, tier=(), **keys):
        provider, model_id, path, _ = SERVED[way]
        model_id = keys.pop("id", model_id)
        name = model_id.partition("/")[2] if provider == "litellm" else model_id
        run.server = serve({name: held or Held()}, respond)
        table = {"provider": provider, "id": model_id, "base_url": run.server.url + path}
        repeats = keys.pop("repeats", 1)
        table |= {"local": True, "concurrency": 1, "retries": 0, **keys}
        tiers = {"fresh-short": {"levels": 1, "max_turns": 1, **dict(tier)}}
        results = puzzlebench.run(
            {"m": {name: value for name, value in table.items() if value is not None}},
            max_cost=1,
            suite={"game": "sokoban", "tiers": tiers},
            condition=condition,
            repeats=repeats,
            db=tmp_path / "results.db",
        )
        run.said = " ".join(capsys.readouterr().err.split())
        run.requests = [call.body for call in run.server.calls]
        return results

    return run


def answers(results):
    return [None if turn["fallback"] else turn["answer"] for turn in results.turns(model="m")]


def scored(results):
    episodes = results.episodes(model="m")
    return [episode["condition"] for episode in episodes if episode["outcome"] != "aborted"]


@pytest.mark.parametrize(
    ("items", "right"),
    [
        ([("commentary", "RD"), ("final_answer", "RD")], "RD"),
        ([("commentary", "I will trace the board first."), ("final_answer", "Moves: RDL")], "RDL"),
        ([("commentary", f"One idea is {ANSWER}."), ("final_answer", "I found no plan.")], None),
        ([("commentary", ANSWER)], None),
        ([(None, "I will trace the board first."), (None, "Moves: RDL")], "RDL"),
    ],
)
def test_commentary_is_kept_but_never_played(play, items, right):
    stream = ""
    for phase, text in items:
        item = {"type": "message", "role": "assistant", "phase": phase}
        stream += typed("response.output_item.added", item=item)
        stream += typed("response.output_text.delta", delta=text)
        stream += typed("response.output_item.done", item={**item, "content": [{"text": text}]})
    results = play(Say(stream=stream + typed("response.completed", response={})), "openai")
    assert answers(results) == [right]
    call = results.calls()[0]
    assert all(text in call["thinking"] + call["text"] for _, text in items)


@pytest.mark.parametrize("way", ["openai-chat", "litellm-openai", "openai", "anthropic"])
def test_a_reply_with_no_text_is_left_out_of_the_history(play, way):
    def respond(call):
        messages = call.body.get("messages") or call.body["input"]
        if not all(message["content"] for message in messages):
            return Say("Assistant message must have either content or tool_calls", status=400)
        if len(play.server.calls) == 1:
            return Say(thinking="Let me think about the box", stop="cap", output_tokens=400)
        return Say(ANSWER)

    assert answers(play(respond, way, "history")) == ["RDL"]
    if way in ("openai-chat", "litellm-openai"):
        first, second = (body["messages"] for body in play.requests)
        assert [message["role"] for message in second] == ["system", "user"]
        assert second[1]["content"].startswith(first[1]["content"] + "\n\n")


def test_a_template_with_another_thinking_switch_is_not_scored_until_it_is_named(play):
    def respond(call):
        if call.body["chat_template_kwargs"].get("thinking"):
            return Say(ANSWER, thinking="Round the box.")
        return Say(thinking=ANSWER)

    results = play(respond, condition="think-8k", held=Held(listing=VLLM), tier={"levels": 5})
    assert (scored(results), len(play.requests)) == ([], 3)
    assert 'template_switch = "thinking"' in play.said
    mended = play(
        respond, condition="think-8k", held=Held(listing=VLLM), template_switch="thinking"
    )
    assert answers(mended) == ["RDL"]


def test_a_model_that_has_answered_may_stop_after_its_thinking(play):
    def respond(_):
        return Say(ANSWER if len(play.server.calls) == 1 else "", thinking="Round the box.")

    assert answers(play(respond, condition="think-8k", tier={"levels": 2})) == ["RDL", None]


def test_a_row_that_meets_only_one_refusal_of_no_known_cause_is_stopped(play):
    def respond(call):
        return Say("no can do", status=400) if call.body["max_tokens"] == 400 else Say(ANSWER)

    results = play(respond, condition=["standard", "roomy"], tier={"levels": 5})
    assert (scored(results), len(play.requests)) == (["roomy"] * 5, 5 + 3)


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (404, "No endpoints found that support image input"),
        (400, "content must be a string"),
        (500, "image input is not supported - hint: you may need to provide the mmproj"),
    ],
)
def test_a_refused_picture_stops_its_row_after_one_call(play, status, words):
    def respond(call):
        return Say(words, status=status) if "image_url" in str(call.body) else Say(ANSWER)

    results = play(respond, condition=["image", "standard"], tier={"levels": 3})
    assert (scored(results), len(play.requests)) == (["standard"] * 3, 3 + 1)
    assert f"leave this condition out (HTTP {status}: {words})" in play.said


def test_a_server_that_ignores_the_cap_stops_the_row_and_its_cost_is_counted(play):
    said = Say(pieces=repeat(chunk(content=" and on")))
    price = {"input": 1, "output": 1}
    results = play(said, tier={"levels": 3}, local=False, price=price)
    (call,) = results.calls()
    assert "ignores the output cap" in call["failure"]
    assert call["cost"] > 3 * 400 / 10**6


def test_a_server_that_batches_gets_many_calls_at_once(play):
    everyone = threading.Barrier(12, timeout=60)

    def respond(_):
        everyone.wait()
        return Say(ANSWER)

    results = play(respond, held=Held(listing=VLLM), tier={"levels": 12}, concurrency=None)
    assert answers(results) == ["RDL"] * 12


@pytest.mark.parametrize("status", [400, 501])
def test_a_refused_thinking_field_is_named(play, status):
    def respond(call):
        if "chat_template_kwargs" in call.body:
            return Say("chat_template is not supported for Mistral tokenizers.", status=status)
        return Say(ANSWER)

    assert not scored(play(respond, held=Held(listing=VLLM)))
    assert 'thinking_field = "none"' in play.said
    assert answers(play(respond, held=Held(listing=VLLM), thinking_field="none")) == ["RDL"]


@pytest.mark.parametrize("is_streamed", [False, True])
def test_output_that_the_server_cannot_parse_is_scored_as_unreadable(play, is_streamed):
    words = "The model produced output that does not match the expected peg-native format"
    stream = chunk(content=ANSWER) + event({"error": {"code": 500, "message": words}})
    results = play(Say(stream=stream) if is_streamed else Say(words, status=500))
    assert answers(results) == [None]
    assert {call["stop_reason"] for call in results.calls()} == {"garbled"}


@pytest.mark.parametrize(
    ("way", "stream"),
    [
        ("openai-chat", chunk(content=ANSWER) + END),
        ("openai", typed("response.output_text.delta", delta=ANSWER) + END),
        ("ollama", json.dumps({"message": {"content": ANSWER}, "done": True})),
    ],
)
def test_a_whole_answer_with_no_stop_reason_and_no_counts_is_played(play, way, stream):
    assert (answers(play(Say(stream=stream), way)), len(play.requests)) == (["RDL"], 1)


@pytest.mark.parametrize("field", ["max_model_len", "context_window"])
def test_a_cap_above_the_listed_context_makes_no_request(play, field):
    results = play(Say(ANSWER), condition=["roomy", "standard"], held=Held(listing={field: 1536}))
    assert scored(results) == ["standard"]
    assert [body["max_tokens"] for body in play.requests] == [400]
    assert "output_limit" in play.said


def test_a_cap_that_leaves_no_room_for_the_prompt_is_blamed_in_any_words(play):
    held = Held(listing={"max_model_len": 3100})
    play(Say("The input is too long.", status=400), condition="roomy", held=held)
    assert "output_limit" in play.said


@pytest.mark.parametrize("way", WAYS)
def test_native_sets_only_the_cap(play, way):
    assert answers(play(Say(ANSWER), way, "native")) == ["RDL"]
    (body,) = play.requests
    for name in ("temperature", "top_p", "top_k", "effort", "enable_thinking", "disabled"):
        assert name not in json.dumps({**body, "messages": None, "input": None})


def test_native_fits_its_cap_to_the_servers_context_and_says_so(play):
    results = play(Say(ANSWER), condition="native", held=Held(listing={"max_model_len": 16384}))
    assert (answers(results), play.requests[0]["max_tokens"]) == (["RDL"], 12288)
    assert "cap 12,288" in str(results.summary(model="m"))


@pytest.mark.parametrize(
    ("way", "prefix"), [("openai-chat", ""), ("litellm-openai", "openrouter/")]
)
def test_claude_through_a_router_gets_its_cache_and_its_signed_thinking(play, way, prefix):
    fragments = [{"text": "Round "}, {"text": "the box."}, {"signature": "signed"}]
    stream = "".join(
        chunk(reasoning=one.get("text"), reasoning_details=[{"type": "reasoning.text", **one}])
        for one in fragments
    )
    said = Say(stream=stream + chunk("stop", content=ANSWER))
    play(said, way, "history", tier={"max_turns": 2}, id=prefix + "anthropic/claude-haiku-5.5")
    first, second = play.requests
    whole = {"type": "reasoning.text", "text": "Round the box.", "signature": "signed"}
    assert second["messages"][2]["reasoning_details"] == [whole]
    assert second["messages"][-1]["content"][-1]["cache_control"] == {"type": "ephemeral"}
    assert "cache_control" not in str(first)


@pytest.mark.parametrize("way", WAYS)
def test_no_two_repeats_are_the_same_request(play, way):
    play(Say(ANSWER), way, repeats=3)
    assert len({json.dumps(body, sort_keys=True) for body in play.requests}) == 3


@pytest.mark.parametrize("way", ["openai-chat", "litellm-openai"])
def test_a_seed_that_is_refused_is_left_out_from_then_on(play, way):
    def respond(call):
        return Say('Unknown name "seed"', status=400) if "seed" in call.body else Say(ANSWER)

    assert (answers(play(respond, way, repeats=2)), len(play.requests)) == (["RDL"] * 2, 3)


@pytest.mark.parametrize(
    ("counted", "keys", "is_scored"),
    [(295, {}, False), (400, {}, False), (620, {}, True), (400, {"vision": True}, True)],
)
def test_a_picture_that_the_server_does_not_count_is_not_scored(play, counted, keys, is_scored):
    results = play(Say(ANSWER, input_tokens=counted), condition="image", **keys)
    assert bool(scored(results)) is is_scored
    assert ("dropped the picture" in play.said) is not is_scored


_FUNCTION = {"name": "push", "arguments": ANSWER}
TOOL_CALLS = {
    "openai-chat": chunk(tool_calls=[{"function": {"name": "push"}}])
    + chunk("tool_calls", tool_calls=[{"function": {"arguments": ANSWER}}]),
    "openai": typed(
        "response.completed", response={"output": [{"type": "function_call", **_FUNCTION}]}
    ),
    "anthropic": typed("content_block_start", content_block={"type": "tool_use", "name": "push"})
    + typed("content_block_delta", delta={"partial_json": ANSWER})
    + typed("message_delta", delta={"stop_reason": "tool_use"}),
    "ollama": json.dumps(
        {
            "message": {
                "tool_calls": [{"function": {"name": "push", "arguments": {"moves": "RDL"}}}]
            },
            "done": True,
            "done_reason": "stop",
        }
    ),
}


@pytest.mark.parametrize("way", TOOL_CALLS)
def test_a_call_to_an_offered_tool_is_kept_and_not_scored(play, way):
    results = play(Say(stream=TOOL_CALLS[way]), way, raw={"tools": [{"name": "push"}]})
    assert not scored(results)
    assert "tool calls are not answered" in play.said
    assert results.calls()[0]["text"] == f"Tool call: push {ANSWER}"


@pytest.mark.parametrize("way", TOOL_CALLS)
def test_a_call_to_a_tool_that_nobody_offered_is_kept_and_unreadable(play, way):
    results = play(Say(stream=TOOL_CALLS[way]), way)
    assert (answers(results), results.calls()[0]["text"]) == ([None], f"Tool call: push {ANSWER}")


@pytest.mark.parametrize("way", ["ollama", "litellm-ollama"])
def test_weights_that_change_during_a_run_stop_the_model(play, way):
    held, calls = Held(digest="old"), count(1)

    def respond(_):
        held.digest = "new" if next(calls) >= 2 else "old"
        return Say(ANSWER)

    results = play(respond, way, held=held, tier={"levels": 4})
    assert (len(scored(results)), len(play.requests)) == (2, 2)
    assert "weights changed during the run, from old to new" in play.said


@pytest.mark.parametrize("end", ["", "/", "/chat/completions"])
@pytest.mark.parametrize("route", ["", "openai/", "hosted_vllm/"])
def test_an_address_keeps_its_query_as_its_path_is_extended(serve, tmp_path, route, end):
    server = serve(["m"], Say(ANSWER))
    url = f"{server.url}/openai/deployments/m{end}?api-version=2025-01-01-preview"
    model = {"provider": "litellm" if route else "openai-chat", "id": route + "m", "base_url": url}
    puzzlebench.run({"m": model}, tier="5x5", levels=1, db=tmp_path / "results.db")
    assert {(call.path, call.query) for call in server.calls} == {
        ("/openai/deployments/m/chat/completions", "api-version=2025-01-01-preview")
    }


@pytest.mark.parametrize(
    ("provider", "model_id", "variable", "keys", "is_paid"),
    [
        ("anthropic", "claude-haiku-5-5", None, {}, True),
        ("anthropic", "claude-haiku-5-5", None, {"local": True}, False),
        ("anthropic", "qwen", None, {}, False),
        ("anthropic", "qwen", "ANTHROPIC_BASE_URL", {}, False),
        ("openai", "gpt-6-sol", None, {}, True),
        ("openai-chat", "anthropic/claude-haiku-5.5", None, {}, True),
        ("openai-chat", "gpt-6-sol", "OPENAI_BASE_URL", {}, True),
        ("openai-chat", "qwen", "OPENAI_BASE_URL", {}, False),
        ("litellm", "openai/gpt-6-sol", None, {}, True),
        ("litellm", "openai/gpt-oss-120b", None, {}, False),
    ],
)
def test_a_model_that_is_sold_is_paid_through_a_tunnel_too(
    serve, tmp_path, monkeypatch, provider, model_id, variable, keys, is_paid
):
    server = serve([model_id, model_id.partition("/")[2]], Say(ANSWER))
    url = server.url + "/v1" * (provider != "anthropic")
    table = {"provider": provider, "id": model_id, **keys}
    if variable:
        monkeypatch.setenv(variable, url)
    else:
        table["base_url"] = url
    selection = {"tier": "5x5", "levels": 1, "db": tmp_path / "results.db"}
    with suppress(api.UserError):
        puzzlebench.run({"m": table}, **selection)
    assert bool(server.calls) is not is_paid
    calls = puzzlebench.run({"m": table}, max_cost=1, **selection).calls()
    assert {bool(call["cost"]) for call in calls} == {is_paid}
