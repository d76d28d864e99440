"""Each model is priced as its seller lists it, or not at all."""

import genai_prices
import pytest

from tests.plugins.providers.routes import route

OPENROUTER = {"base_url": "https://openrouter.ai/api/v1"}
GATEWAY = {"base_url": "https://gateway.invalid/v1"}


@pytest.mark.parametrize(
    ("provider", "model_id", "keys", "seller"),
    [
        ("anthropic", "claude-haiku-5-5", {}, "anthropic"),
        ("anthropic", "ours", {"resource": "lab", "base_model": "claude-sonnet-5-5"}, "azure"),
        ("openai", "gpt-6-sol", {}, "openai"),
        ("openai-chat", "gpt-6-sol", GATEWAY, "openai"),
        ("openai-chat", "openai/gpt-oss-120b", OPENROUTER, "openrouter"),
        ("litellm", "gemini/gemini-2.5-flash", {}, "google"),
        ("litellm", "groq/openai/gpt-oss-120b", {}, "groq"),
        ("claude-code", "claude-opus-5-5", {}, "anthropic"),
        ("codex", "gpt-6-sol", {}, "openai"),
    ],
)
def test_the_reference_finds_a_list_price(provider, model_id, keys, seller):
    way = route(provider, model_id, **keys)
    provider_id, name = way.provider.price_reference(way.model)
    usage = genai_prices.Usage(input_tokens=1000, output_tokens=1000)
    price = genai_prices.calc_price(usage, name, provider_id=provider_id)
    assert (price.provider.id, price.total_price > 0) == (seller, True)


@pytest.mark.parametrize(
    ("provider", "model_id", "keys"),
    [
        ("ollama", "gpt-oss:120b", {}),
        ("litellm", "ollama_chat/gpt-oss:120b", {}),
        ("openai-chat", "gpt-oss-120b", GATEWAY),
    ],
)
def test_an_open_model_on_an_unknown_host_has_no_list_price(provider, model_id, keys):
    way = route(provider, model_id, **keys)
    assert way.provider.price_reference(way.model) is None
