import json

import pytest

from puzzlebench import api
from tests.plugins.providers.routes import DEFAULT_64K, OFF, PROVIDERS, THINK_8K, route
from tests.support.model_server import Held, Say

MODELS = {
    "qwen:1b": Held(),
    "gemma": Held(thinks=False, context=8192),
    "gpt-oss:20b": Held(architecture="gptoss"),
}


@pytest.fixture
def server(serve):
    return serve(MODELS)


def ollama(server, model_id="qwen:1b", **keys):
    return route("ollama", model_id, base_url=server.url, **keys)


def test_the_whole_request(server):
    assert ollama(server).call(OFF, seed=7).sent == {
        "model": "qwen:1b",
        "think": False,
        "truncate": False,
        "shift": False,
        "options": {"num_ctx": 512 + 8192, "num_predict": 512, "temperature": 0.2, "seed": 7},
    }


@pytest.mark.parametrize(
    ("model_id", "settings", "think", "ran"),
    [
        ("qwen:1b", THINK_8K, True, (True, None)),
        ("qwen:1b", DEFAULT_64K, True, (None, None)),
        ("gemma", THINK_8K, False, (False, None)),
        ("gemma", DEFAULT_64K, False, (None, None)),
        ("gpt-oss:20b", OFF, "low", (True, "low")),
        ("gpt-oss:20b", THINK_8K, "medium", (True, "medium")),
        ("gpt-oss:20b", api.Settings(thinking=True, effort="max"), "high", (True, "high")),
    ],
)
def test_think_is_always_sent(server, model_id, settings, think, ran):
    way = ollama(server, model_id)
    assert way.call(settings).sent["think"] == think
    assert (way.adapt(settings).thinking, way.adapt(settings).effort) == ran


def test_no_option_makes_a_model_think_that_cannot(server):
    assert ollama(server, "gemma", always_thinks=True).adapt(THINK_8K).thinking is False


def test_a_newer_model_can_be_given_efforts(server):
    assert ollama(server, efforts=["low", "medium"]).call(THINK_8K).sent["think"] == "medium"


@pytest.mark.parametrize(
    ("model_id", "settings", "cap", "context"),
    [
        ("qwen:1b", DEFAULT_64K, 65536, 73728),
        ("gemma", DEFAULT_64K, 8192, 8192),
        ("gemma", api.Settings(max_tokens=100, context=20000), 100, 8192),
        ("qwen:1b", api.Settings(max_tokens=100, context=2000), 100, 2000),
        ("qwen:1b", api.Settings(), None, 40960),
    ],
)
def test_the_context_holds_the_cap_within_the_trained_length(
    server, model_id, settings, cap, context
):
    ran = ollama(server, model_id).adapt(settings)
    assert (ran.max_tokens, ran.context) == (cap, context)


def test_a_load_is_told_apart_from_the_models_time(serve):
    way = ollama(serve(MODELS, load_seconds=0.05))
    assert [way.call().load_seconds for _ in range(2)] == [0.05, 0]


def test_raw_options_join_ours(server):
    sent = ollama(server, raw={"options": {"top_k": 5}, "keep_alive": "1h"}).call().sent
    assert (sent["options"]["top_k"], sent["options"]["num_predict"]) == (5, 512)
    assert sent["keep_alive"] == "1h"


def test_facts(serve):
    server = serve({"gemma": Held(digest="abc", size=1000)})
    facts = ollama(server, "gemma:latest").inspect()
    assert (facts.weights, facts.memory) == ("abc", 1200)
    assert facts.versions["ollama server"] == "0.0.0-loopback"


def test_a_model_that_is_not_pulled(server):
    with pytest.raises(api.ModelUnavailable, match="`ollama pull qwen:2b`"):
        ollama(server, "qwen:2b").inspect()


def test_a_server_that_is_not_running(server):
    server.stop()
    with pytest.raises(api.Unreachable, match="`ollama serve`"):
        ollama(server).inspect()


def test_a_reply_that_ends_in_an_unload_is_no_answer(server):
    server.respond = Say(stream='{"message": {"role": "x"}, "done": true, "done_reason": "unload"}')
    with pytest.raises(api.Outage):
        ollama(server).call()


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://0.0.0.0:11434"),
        (":8080", "http://127.0.0.1:8080"),
        ("box:8080", "http://box:8080"),
        ("[::1]", "http://[::1]:11434"),
        ("https://box/ollama", "https://box/ollama"),
    ],
)
def test_default_url(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert PROVIDERS["ollama"].default_url() == url


def test_probe_loads_cold_and_never_repeats_a_prompt(serve):
    server = serve(MODELS, Say("story", input_tokens=400, output_tokens=128), load_seconds=0.05)
    way = ollama(server)
    speeds = [way.provider.probe(way.model, way.inspect()) for _ in range(2)]
    assert speeds[1] == api.Speed(
        output_tokens_per_second=256,
        prompt_tokens_per_second=4000,
        load_seconds=0.05,
        gpu_share=0.75,
    )
    assert len(server.loads) == 2
    assert len({call.body["messages"][0]["content"] for call in server.calls}) == 4


def test_probe_makes_up_nothing(server):
    server.respond = Say("story", reports_usage=False)
    way = ollama(server)
    speed = way.provider.probe(way.model, way.inspect())
    assert (speed.output_tokens_per_second, speed.load_seconds) == (None, None)


def test_unload_drops_only_the_model_named(server):
    way = ollama(server)
    way.call()
    way.provider.unload(ollama(server, "gemma").model)
    assert server.loaded
    way.provider.unload(way.model)
    assert not server.loaded


@pytest.mark.parametrize(
    ("values", "settings", "think", "ran", "keyed_effort"),
    [
        (["low", "high"], OFF, "low", (True, "low"), "low"),
        (["low", "high"], DEFAULT_64K, "high", (None, None), None),
        ([False, "low", "high"], OFF, False, (False, None), None),
        ([False, "high", "max"], THINK_8K, "high", (True, "high"), None),
        ([True], OFF, True, (True, None), None),
        ([False], THINK_8K, False, (False, None), None),
    ],
)
def test_a_model_is_asked_only_for_the_levels_that_it_lists(
    serve, values, settings, think, ran, keyed_effort
):
    way = ollama(
        serve({"qwen:1b": Held(shown={"thinking": {"values": values, "default": "high"}})})
    )
    assert way.call(settings).sent["think"] == think
    assert (way.adapt(settings).thinking, way.adapt(settings).effort) == ran
    assert way.keyed(settings).effort == keyed_effort


def test_cached_tokens_are_counted(server):
    last = {"done": True, "done_reason": "stop", "prompt_eval_cached_count": 60}
    server.respond = Say(stream=json.dumps(last))
    assert ollama(server).call().usage.cached_tokens == 60


@pytest.mark.parametrize("kv_heads", [8, [16, 0] * 18])
def test_memory_grows_with_the_context(serve, kv_heads):
    sizes = {"block_count": 36, "attention.head_count_kv": kv_heads, "attention.key_length": 128}
    info = {"general.architecture": "q", **{f"q.{name}": size for name, size in sizes.items()}}
    shown = {"model_info": info, "capabilities": ["vision"]}
    facts = ollama(serve({"qwen:1b": Held(shown=shown)})).inspect()
    assert facts.memory_at(40_960) - facts.memory == 4 * 36 * 8 * 128 * 40_960
    assert facts.vision
