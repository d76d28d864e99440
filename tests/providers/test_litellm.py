import subprocess
import sys

import pytest

from puzzlebench import api
from puzzlebench_providers.litellm import sdk
from tests.providers.routes import OFF, THINK_8K, route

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
    assert not loaded & {"anthropic", "genai_prices", "httpx", "litellm", "ollama", "openai"}


def test_the_import_used_the_bundled_table():
    sdk.load()
    from litellm.litellm_core_utils.get_model_cost_map import get_model_cost_map_source_info

    source = get_model_cost_map_source_info()
    assert (source["source"], source["is_env_forced"]) == ("local", True)
