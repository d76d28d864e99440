"""History, images and sampling settings, as each API wants them."""

import json
from dataclasses import replace

import pytest

from puzzlebench import api
from tests.plugins.providers.routes import MESSAGES, OFF, SERVED, THINK_8K, route, served_route
from tests.support.model_server import Held, Say

THOUGHT = {"type": "thinking", "thinking": "let me see", "signature": "signed"}
PNG_URL = "data:image/png;base64,UE5H"
SAMPLED = replace(OFF, top_p=0.9, top_k=20)


@pytest.fixture
def way(request, serve, monkeypatch):
    return served_route(request.param, serve, monkeypatch)


def over(*names):
    return pytest.mark.parametrize("way", names, indirect=True)


def second_turn(way, said):
    """The body of the call that follows this reply."""
    way.other_end.respond = said
    reply = way.call(THINK_8K)
    blocks = json.loads(json.dumps(reply.blocks))  # as they come back from the database
    earlier = api.AssistantMessage("assistant", reply.text, reply.thinking, blocks)
    way.call(THINK_8K, messages=[*MESSAGES, earlier, api.Message("user", "Next.")])
    return way.other_end.calls[-1].body


@over("anthropic", "litellm-anthropic")
def test_claude_gets_its_signed_thinking_back_and_caches_only_a_conversation(way):
    body = second_turn(way, Say("up", thinking="let me see"))
    assert body["messages"][1]["content"] == [THOUGHT, {"type": "text", "text": "up"}]
    assert ["cache_control" in str(call.body) for call in way.other_end.calls] == [False, True]


@over("anthropic", "litellm-anthropic", "openai")
def test_thinking_that_led_to_no_text_is_not_sent_back(way):
    assert "let me see" not in str(second_turn(way, Say("", thinking="let me see", stop="cap")))


@over("openai")
def test_responses_gets_its_encrypted_reasoning_back(way):
    _, _, reasoning, message, _ = second_turn(way, Say("up", thinking="let me see"))["input"]
    assert (reasoning["encrypted_content"], message["content"][0]["text"]) == ("sealed", "up")


@over("ollama", "openai-chat", "litellm-openai", "litellm-ollama")
def test_other_servers_get_the_text_back(way):
    messages = second_turn(way, Say("up", thinking="let me see"))["messages"]
    assert [one["role"] for one in messages] == ["system", "user", "assistant", "user"]
    assert messages[2]["content"] == "up"


@over("openai-chat")
def test_a_conversation_through_ollamas_chat_route_is_refused(way):
    with pytest.raises(api.Rejected, match='provider = "ollama"'):
        second_turn(way, Say("up", fingerprint="fp_ollama"))


@pytest.mark.parametrize(
    ("way", "part"),
    [
        *((name, {"images": ["UE5H"]}) for name in ("ollama", "litellm-ollama")),
        *(
            (name, {"source": {"type": "base64", "media_type": "image/png", "data": "UE5H"}})
            for name in ("anthropic", "litellm-anthropic")
        ),
        *((name, {"image_url": {"url": PNG_URL}}) for name in ("openai-chat", "litellm-openai")),
        ("openai", {"type": "input_image", "image_url": PNG_URL}),
    ],
    indirect=["way"],
)
def test_an_image_is_sent_with_its_text_and_is_not_stored_among_the_settings(way, part):
    reply = way.call(messages=[api.ImageMessage("user", "Look.", [b"PNG"])])
    (call,) = way.other_end.calls
    (message,) = call.body.get("messages") or call.body["input"]
    image = message if "images" in part else message["content"][0]
    assert ({name: image[name] for name in part}, call.prompt) == (part, "Look.")
    assert "UE5H" not in str(reply.sent)


@over(*SERVED)
def test_a_sampling_setting_is_claimed_exactly_if_it_is_sent(way):
    ran, sent = way.adapt(SAMPLED), way.call(SAMPLED).sent
    sent = sent.get("options", sent)
    assert (ran.top_p, ran.top_k) == (sent.get("top_p"), sent.get("top_k"))
    assert ran.top_p == (None if "claude" in str(way.model) else 0.9)
    assert ran.top_k == (20 if "qwen:1b" in way.model.id else None)


def test_top_k_goes_to_a_chat_server_that_is_known_to_take_it(serve):
    server = serve({"tiny": Held(listing={"owned_by": "sglang"})})
    assert (
        route("openai-chat", "tiny", base_url=server.url + "/v1").call(SAMPLED).sent["top_k"] == 20
    )
