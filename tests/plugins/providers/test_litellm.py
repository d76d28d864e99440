import subprocess
import sys

import pytest

from puzzlebench import api
from puzzlebench_providers import stream
from puzzlebench_providers.litellm import sdk
from tests.plugins.providers.routes import OFF, THINK_8K, route
from tests.support.model_server import Say
from tests.support.model_server_dialects import event

XHIGH = api.Settings(thinking=True, effort="xhigh", max_tokens=512)


def test_ollama_gets_the_body_that_the_native_provider_sends(serve):
    server = serve()
    for settings in (OFF, THINK_8K, XHIGH):
        native = route("ollama", "tiny", base_url=server.url).call(settings).sent
        through = route("litellm", "ollama_chat/tiny", base_url=server.url).call(settings).sent
        assert through == {**native, "stream": True}


@pytest.mark.parametrize(
    ("model_id", "settings", "ran"),
    [
        ("gemini/gemini-3-pro-preview", OFF, (True, "low", None)),
        ("gemini/gemini-2.5-flash", OFF, (False, None, None)),
        ("gemini/gemini-2.5-flash", THINK_8K, (True, None, 2048)),
        ("groq/openai/gpt-oss-120b", OFF, (True, "low", None)),
        ("xai/grok-4", THINK_8K, (None, None, None)),
        ("bedrock/anthropic.claude-sonnet-5-5", OFF, (False, None, None)),
        ("openai/gpt-4.1", THINK_8K, (False, None, None)),
    ],
)
def test_what_litellm_would_rewrite_is_known_before_the_run(model_id, settings, ran):
    way = route("litellm", model_id)
    got = way.provider.adapt(way.model, api.ModelFacts(), settings)
    assert (got.thinking, got.effort, got.thinking_budget) == ran


@pytest.mark.parametrize(
    ("model_id", "remedy"),
    [
        ("ollama/tiny", "ollama_chat/"),
        ("gpt-6-sol", "names no route"),
        ("nobody/tiny", "names no route"),
        ("mistral/mistral-small", "set MISTRAL_API_KEY"),
    ],
)
def test_a_model_that_cannot_run_says_why(model_id, remedy):
    with pytest.raises(api.ModelUnavailable, match=remedy):
        route("litellm", model_id).inspect()


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "litellm", None)
    with pytest.raises(api.ModelUnavailable, match=r"pip install '\.\[litellm\]'"):
        route("litellm", "openai/tiny").inspect()


def test_no_sdk_is_imported_until_it_is_used():
    code = "import sys, puzzlebench_providers as p; p.puzzlebench_providers(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "puzzlebench_providers.litellm" in loaded
    assert not loaded & {
        "aiohttp",
        "anthropic",
        "genai_prices",
        "httpx",
        "litellm",
        "ollama",
        "openai",
    }


def test_the_import_used_the_bundled_table():
    sdk.load()
    from litellm.litellm_core_utils.get_model_cost_map import get_model_cost_map_source_info

    source = get_model_cost_map_source_info()
    assert (source["source"], source["is_env_forced"]) == ("local", True)


def test_an_azure_deployment_keeps_its_effort(serve):
    server = serve(["ours"])
    way = route("litellm", "azure/ours", base_url=server.url, base_model="gpt-6-sol")
    assert (way.adapt(THINK_8K).effort, way.call(THINK_8K).text) == ("medium", "ok")
    body = server.calls[0].body
    assert (body["reasoning_effort"], body["max_completion_tokens"]) == ("medium", 8192)


def gemini(serve, finish_reason, fault=None):
    """A route whose replies litellm itself reads."""
    candidate = {"content": {"parts": [{"text": "yes"}]}, "finishReason": finish_reason}
    counts = {"promptTokenCount": 30, "candidatesTokenCount": 2, "totalTokenCount": 32}
    said = {"candidates": [candidate], "usageMetadata": counts, "modelVersion": "gemini-swapped"}
    server = serve(["gemini-3.8-flash"], Say(stream=event(said), fault=fault))
    return route("litellm", "gemini/gemini-3.8-flash", base_url=server.url)


@pytest.mark.parametrize(
    ("reason", "right"), [("STOP", "done"), ("MAX_TOKENS", "cap"), ("SAFETY", "refusal")]
)
def test_a_reply_that_litellm_reads(serve, reason, right):
    reply = gemini(serve, reason).call()
    assert (reply.stop_reason, reply.served_model) == (right, "gemini-swapped")
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (30, 2)


@pytest.mark.parametrize("reason", [None, "OTHER", "MALFORMED_RESPONSE"])
def test_a_broken_reply_that_litellm_reads_is_an_outage(serve, reason):
    with pytest.raises(api.Outage):
        gemini(serve, reason).call()


def test_a_stalled_call_that_litellm_reads_is_hung_up_on(serve, monkeypatch):
    monkeypatch.setattr(stream, "LEAST_STALL_SECONDS", 0.2)
    with pytest.raises(api.Outage, match="stalled"):
        gemini(serve, None, "stall").call(timeout=4)
