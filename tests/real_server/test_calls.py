"""What the providers rely on a real server to do."""

from dataclasses import replace

import pytest

from puzzlebench import api
from tests.plugins.providers.routes import route

STORY = [api.Message("user", "Write a very long story about a dragon.")]
SHORT = api.Settings(thinking=False, max_tokens=8, temperature=0)


@pytest.mark.parametrize(
    ("provider", "model_id", "path"),
    [
        ("ollama", "smol-think", ""),
        ("openai-chat", "smol-think", "/v1"),
        ("openai", "smol-think", "/v1"),
        ("litellm", "ollama_chat/smol-think", ""),
    ],
)
def test_thinking_is_switched_and_spends_the_cap(ollama_url, provider, model_id, path):
    way = route(provider, model_id, base_url=ollama_url + path, local=True)
    off = way.call(SHORT, messages=STORY)
    on = way.call(replace(SHORT, thinking=True), messages=STORY)
    assert (bool(off.text), off.thinking, off.stop_reason) == (True, "", "cap")
    assert (on.text, bool(on.thinking), on.stop_reason) == ("", True, "cap")
    assert (off.usage.output_tokens, on.usage.output_tokens) == (8, 8)


@pytest.mark.parametrize(("provider", "prefix"), [("ollama", ""), ("litellm", "ollama_chat/")])
def test_a_long_prompt_is_refused_and_never_cut(ollama_url, provider, prefix):
    way = route(provider, prefix + "smol", base_url=ollama_url)
    with pytest.raises(api.Rejected, match="context length"):
        way.call(replace(SHORT, context=64), messages=[api.Message("user", "one two " * 100)])


def test_a_full_window_ends_the_reply_and_never_slides(ollama_url):
    way = route("ollama", "smol", base_url=ollama_url)
    reply = way.call(replace(SHORT, context=64, max_tokens=64), messages=STORY)
    assert reply.stop_reason == "cap"
    assert reply.usage.input_tokens + reply.usage.output_tokens <= 64 + 1


def test_a_looping_model_is_no_outage(ollama_url):
    zeros = {"format": {"type": "string", "pattern": "^0{60}$"}}
    way = route("ollama", "smol", base_url=ollama_url, raw=zeros)
    reply = way.call(replace(SHORT, max_tokens=64), messages=STORY)
    assert (reply.stop_reason, reply.usage) == ("loop", api.Usage())


def test_a_model_that_cannot_think_is_not_asked_to(ollama_url):
    way = route("ollama", "smol", base_url=ollama_url)
    assert way.call(replace(SHORT, thinking=True), messages=STORY).sent["think"] is False


def test_a_long_conversation_is_refused_and_loses_no_message(ollama_url):
    exchange = [api.Message("user", "one two " * 8), api.AssistantMessage("assistant", "three")]
    way = route("ollama", "smol", base_url=ollama_url)
    with pytest.raises(api.Rejected, match="context length"):
        way.call(replace(SHORT, context=64), messages=[*exchange * 8, *STORY])


def test_a_loop_through_the_chat_route_is_no_outage(ollama_url):
    zeros = {"schema": {"type": "string", "pattern": "^0{60}$"}}
    raw = {"response_format": {"type": "json_schema", "json_schema": zeros}}
    way = route("openai-chat", "smol", base_url=ollama_url + "/v1", raw=raw)
    assert way.call(replace(SHORT, max_tokens=64), messages=STORY).stop_reason == "loop"


def test_the_servers_facts(ollama_url):
    facts = route("ollama", "smol", base_url=ollama_url).inspect()
    # SmolLM2 135M has 30 layers, and 3 KV heads of size 64.
    assert (facts.memory_per_token, facts.vision) == (4 * 30 * 3 * 64, False)
