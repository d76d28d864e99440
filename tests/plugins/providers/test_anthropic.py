import pytest

from puzzlebench import api
from tests.plugins.providers.routes import DEFAULT_64K, OFF, THINK_8K, route
from tests.support.model_server import Held, Say

ADAPTIVE = {"type": "adaptive", "display": "summarized"}
MEDIUM, LOW = {"effort": "medium"}, {"effort": "low"}
BUDGET_2K = api.Settings(thinking=True, thinking_budget=2000, max_tokens=4096)


def budget(tokens):
    return {"type": "enabled", "budget_tokens": tokens, "display": "summarized"}


@pytest.mark.parametrize("prefix", ["", "anthropic/"], ids=["direct", "litellm"])
@pytest.mark.parametrize(
    ("model_id", "settings", "cap", "thinking", "output_config"),
    [
        ("claude-haiku-5-5", OFF, 512, {"type": "disabled"}, None),
        ("claude-sonnet-5-5", OFF, 512, {"type": "between_tools"}, None),
        ("claude-opus-5-5", OFF, 512, ADAPTIVE, LOW),
        ("claude-fable-5-1", OFF, 512, ADAPTIVE, LOW),
        ("claude-haiku-4-5", OFF, 512, {"type": "disabled"}, None),
        ("claude-sonnet-5-5", THINK_8K, 8192, ADAPTIVE, MEDIUM),
        ("claude-haiku-4-5-20251001", THINK_8K, 8192, budget(7168), None),
        ("claude-haiku-4-5", BUDGET_2K, 4096, budget(2000), None),
        ("claude-sonnet-5-5", BUDGET_2K, 4096, ADAPTIVE, None),
        ("claude-haiku-5-5", DEFAULT_64K, 65536, ADAPTIVE, None),
        ("claude-haiku-4-5", DEFAULT_64K, 64000, None, None),
        ("claude-opus-4-8", api.Settings(), 128000, None, None),
    ],
)
def test_each_model_is_asked_as_it_allows(
    serve, prefix, model_id, settings, cap, thinking, output_config
):
    server = serve([model_id])
    way = route("litellm" if prefix else "anthropic", prefix + model_id, base_url=server.url)
    way.call(settings)
    body, ran = server.calls[0].body, way.adapt(settings)
    assert (body.get("thinking"), body.get("output_config")) == (thinking, output_config)
    assert body["max_tokens"] == ran.max_tokens == cap
    assert ran.effort == (output_config or {}).get("effort")
    assert ran.thinking_budget == (thinking or {}).get("budget_tokens")
    assert (ran.temperature, body.get("temperature")) == (None, None)


def test_a_model_newer_than_the_catalogue_is_looked_up(serve):
    def supported(**flags):
        return {name: {"supported": flag} for name, flag in flags.items()}

    types = supported(adaptive=True, between_tools=True, disabled=False, enabled=False)
    capabilities = {
        "thinking": {"supported": True, "types": types},
        "effort": {"supported": True, "xhigh": None, **supported(low=True, medium=False)},
    }
    listing = {"capabilities": capabilities, "max_tokens": 50_000}
    server = serve({"claude-opus-5-6": Held(listing=listing)})
    way = route("anthropic", "claude-opus-5-6", base_url=server.url)
    assert way.call(OFF).sent["thinking"] == {"type": "between_tools"}
    assert way.adapt(THINK_8K).effort == "low"
    assert way.adapt(DEFAULT_64K).max_tokens == 50_000


def test_a_flaky_look_up_never_changes_the_settings(serve):
    server = serve(["claude-opus-5-5", "claude-opus-5-6"])
    server.lookup_status = 529
    assert route("anthropic", "claude-opus-5-5", base_url=server.url).adapt(OFF).effort == "low"
    with pytest.raises(api.Outage):
        route("anthropic", "claude-opus-5-6", base_url=server.url).inspect()


def test_raw_replaces_a_table_of_another_type_and_extends_any_other(serve):
    server = serve(["claude-opus-5-5"])
    raw = {"thinking": {"type": "new"}, "output_config": {"speed": 2}, "top_k": 3}
    sent = route("anthropic", "claude-opus-5-5", base_url=server.url, raw=raw).call().sent
    assert sent["thinking"] == {"type": "new"}
    assert (sent["output_config"], sent["top_k"]) == ({"effort": "low", "speed": 2}, 3)


def test_the_usual_key_goes_to_the_usual_host(serve, monkeypatch):
    server = serve(["claude-haiku-5-5"], key="dummy-key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    way = route("anthropic", "claude-haiku-5-5")
    with pytest.raises(api.ModelUnavailable, match="set ANTHROPIC_API_KEY"):
        way.inspect()
    monkeypatch.setenv("ANTHROPIC_API_KEY", " dummy-key\n")
    assert way.call().text == "ok"


def test_another_host_that_wants_a_key_says_how_to_give_one(serve, monkeypatch):
    server = serve(["claude-haiku-5-5"], key="dummy-key")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "x-secret: dummy-key")
    with pytest.raises(api.ModelUnavailable, match="api_key_env"):
        route("anthropic", "claude-haiku-5-5", base_url=server.url).inspect()
    assert "dummy-key" not in str(server.lookups)


def test_a_redirect_does_not_take_the_key_along(serve, monkeypatch):
    other = serve()
    server = serve(["ours"], Say(status=307, headers={"location": other.url + "/v1/messages"}))
    monkeypatch.setenv("ANTHROPIC_FOUNDRY_API_KEY", "dummy-key")
    way = route("anthropic", "ours", base_url=server.url, foundry=True, base_model="claude-opus-5")
    with pytest.raises(api.ModelUnavailable, match="307"):
        way.call()
    assert not other.calls


def test_foundry_from_the_environment(serve, monkeypatch):
    server = serve(["ours"], key="dummy-key")
    way = route("anthropic", "ours", foundry=True, base_model="claude-sonnet-5-5")
    with pytest.raises(api.ModelUnavailable, match="resource or base_url"):
        way.inspect()
    monkeypatch.setenv("ANTHROPIC_FOUNDRY_BASE_URL", server.url + "/anthropic/")
    monkeypatch.setenv("ANTHROPIC_FOUNDRY_API_KEY", "dummy-key")
    sent = way.call().sent
    assert (sent["model"], sent["thinking"]) == ("ours", {"type": "between_tools"})
    assert server.calls[0].path == "/anthropic/v1/messages"
    with pytest.raises(api.ModelUnavailable, match="base_model"):
        route("anthropic", "ours", foundry=True).inspect()


@pytest.mark.parametrize(
    ("say", "kind"),
    [
        (Say("Your credit balance is too low", status=400), api.ModelUnavailable),
        (Say("half", fault="error", code="billing_error"), api.ModelUnavailable),
        (Say("half", fault="error", code="invalid_request_error"), api.Rejected),
        (Say("half", fault="error", code="rate_limit_error"), api.Throttled),
        (Say("busy", status=529), api.Throttled),
        (Say("half", stop="pause_turn"), api.Rejected),
    ],
)
def test_errors_are_sorted_by_what_they_say(serve, say, kind):
    server = serve(["claude-haiku-5-5"], say)
    with pytest.raises(api.CallFailed) as caught:
        route("anthropic", "claude-haiku-5-5", base_url=server.url).call()
    assert caught.type is kind


def test_a_full_window_is_a_cap_hit(serve):
    server = serve(["claude-haiku-5-5"], Say("half", stop="model_context_window_exceeded"))
    assert route("anthropic", "claude-haiku-5-5", base_url=server.url).call().stop_reason == "cap"
