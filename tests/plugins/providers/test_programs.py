"""`claude-code` and `codex`, with stand-ins."""

import signal
from pathlib import Path

import pytest

from puzzlebench import api
from tests.plugins.providers.routes import DEFAULT_64K, OFF, THINK_8K, route
from tests.support.model_server import Say
from tests.support.processes import await_gone
from tests.support.stand_in import StandIn, claude_events, codex_events


def program(tmp_path, provider, model_id, **keys):
    stand_in = StandIn(tmp_path / model_id, provider.removesuffix("-code"))
    return route(provider, model_id, stand_in, program=str(stand_in.path), **keys)


@pytest.fixture
def claude(tmp_path):
    return program(tmp_path, "claude-code", "claude-sonnet-5-5")


@pytest.fixture
def codex(tmp_path):
    return program(tmp_path, "codex", "gpt-6-sol")


@pytest.fixture(params=["claude", "codex"])
def either(request):
    return request.getfixturevalue(request.param)


def command(way):
    return " ".join(argument or "''" for argument in way.other_end.runs[-1]["arguments"])


def test_it_runs_in_an_empty_folder_that_is_gone_afterwards(either):
    either.call()
    (run,) = either.other_end.runs
    assert (run["files"], Path(run["folder"]).exists()) == ([], False)


def test_its_version_is_recorded(either):
    assert either.inspect().versions == {either.provider.name: "9.8.7"}


def test_there_is_no_cap_and_no_temperature(either):
    assert either.adapt(THINK_8K) == api.Settings(thinking=True, effort="medium")


@pytest.mark.parametrize(
    ("name", "withheld", "kept"),
    [
        (
            "claude",
            "ANTHROPIC_API_KEY ANTHROPIC_BASE_URL CLAUDE_CODE_USE_BEDROCK CLAUDE_CODE_EFFORT_LEVEL",
            "CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CONFIG_DIR",
        ),
        ("codex", "OPENAI_API_KEY CODEX_API_KEY OPENAI_BASE_URL", "CODEX_HOME"),
    ],
)
def test_no_variable_overrides_the_subscription(request, monkeypatch, name, withheld, kept):
    way = request.getfixturevalue(name)
    for variable in f"{withheld} {kept}".split():
        monkeypatch.setenv(variable, "planted")
    way.call()
    given = way.other_end.runs[0]["environment"]
    assert {variable for variable in given if given[variable] == "planted"} == set(kept.split())


def test_a_long_prompt_does_not_stall(either):
    either.call(messages=[api.Message("user", "x" * 500_000)])
    assert len(either.other_end.runs[0]["stdin"]) == 500_000


def test_notices_among_the_events_are_passed_over(either):
    stand_in = either.other_end
    stand_in.prints(["An update is available", "42", *stand_in.events_for(Say("ok"))])
    assert either.call().text == "ok"


@pytest.mark.parametrize(
    ("errors", "kind"),
    [("error: unknown option '--safe-mode'", api.ModelUnavailable), ("out of memory", api.Outage)],
)
def test_a_program_that_only_complains(either, errors, kind):
    either.other_end.prints([], status=1, errors=errors)
    with pytest.raises(kind, match=errors):
        either.call()


def test_a_deadline_ends_the_program_and_all_that_it_started(either):
    def expire_once_running(*_):
        if either.other_end.runs:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    either.other_end.says(Say("late", delay=60))
    request = either.request()
    previous = signal.signal(signal.SIGALRM, expire_once_running)
    signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    with pytest.raises(KeyboardInterrupt):
        either.provider.call(request)
    signal.signal(signal.SIGALRM, previous)
    await_gone(either.other_end.runs[0]["pids"])


@pytest.mark.parametrize("provider", ["claude-code", "codex"])
def test_the_program_is_looked_for_on_the_path(provider, tmp_path, monkeypatch):
    with pytest.raises(api.ModelUnavailable, match="give its path as `program`"):
        route(provider, "any").inspect()
    monkeypatch.setenv("PATH", str(StandIn(tmp_path / "on", provider.split("-")[0]).path.parent))
    assert route(provider, "any").call().text == "ok"
    with pytest.raises(api.ModelUnavailable, match="remove base_url and api_key_env"):
        route(provider, "any", api_key_env="OUR_KEY").inspect()


def test_claude_has_its_tools_and_settings_off(claude):
    claude.call()
    for part in ("--tools ''", "--strict-mcp-config", "--safe-mode", "--system-prompt The rules."):
        assert part in command(claude)
    assert claude.other_end.runs[0]["environment"]["CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK"] == "1"


@pytest.mark.parametrize(
    ("model_id", "settings", "flags"),
    [
        ("claude-haiku-4-5", OFF, {"thinking": "disabled"}),
        ("claude-sonnet-5", OFF, {"thinking": "disabled"}),
        ("claude-sonnet-5-5", OFF, {"thinking": "adaptive", "effort": "low"}),
        ("haiku", OFF, {"thinking": "adaptive", "effort": "low"}),
        ("opus", OFF, {"thinking": "adaptive", "effort": "low"}),
        ("claude-haiku-5-5", THINK_8K, {"thinking": "adaptive", "effort": "medium"}),
        ("claude-haiku-4-5", THINK_8K, {"max-thinking-tokens": 7168}),
        ("claude-haiku-5-5", DEFAULT_64K, {}),
    ],
)
def test_claude_thinks_as_the_model_allows(tmp_path, model_id, settings, flags):
    way = program(tmp_path, "claude-code", model_id)
    sent = dict(way.call(settings).sent)
    assert all(f"--{name} {value}" in command(way) for name, value in sent.items())
    sent.pop("thinking-display", None)
    assert sent == {"model": model_id, **flags}


@pytest.mark.parametrize(
    ("place", "change", "kind", "message"),
    [
        (0, {"tools": ["mcp__chess"]}, api.Rejected, "void.*mcp__chess"),
        (0, {"tools": None}, api.Rejected, "void.*did not list"),
        (1, {"message": {"content": [{"type": "tool_use", "name": "Bash"}]}}, api.Rejected, "Bash"),
        (0, {"apiKeySource": "/login managed key"}, api.ModelUnavailable, "bill an API key"),
        (1, {"type": "system", "subtype": "model_refusal_fallback"}, api.Rejected, "another model"),
        (1, {"message": {"model": "claude-opus-4-8"}}, api.Rejected, "another model.*opus"),
        (
            1,
            {"type": "rate_limit_event", "rate_limit_info": {"isUsingOverage": True}},
            api.ModelUnavailable,
            "costs money",
        ),
        (2, {"subtype": "error_during_execution"}, api.Outage, "gave up"),
        (
            2,
            {"is_error": True, "result": "You've hit your limit"},
            api.ModelUnavailable,
            "again later",
        ),
    ],
)
def test_claude_replies_that_do_not_count(claude, place, change, kind, message):
    events = claude_events(Say("ok"))
    events[place] |= change
    claude.other_end.prints(events)
    with pytest.raises(kind, match=message):
        claude.call()


def test_codex_has_its_tools_off_and_cannot_stop_thinking(tmp_path):
    way = program(tmp_path, "codex", "gpt-6-sol", raw={"features": {"new_tool": False}})
    way.call(OFF)
    for part in (
        "--ignore-user-config",
        "--sandbox read-only",
        "-c features.shell_tool=false",
        "-c features.new_tool=false",
        '-c model_reasoning_effort="low"',
    ):
        assert part in command(way)
    assert way.other_end.runs[0]["instructions"] == "The rules."


@pytest.mark.parametrize("tool", ["command_execution", "file_change", "web_search", "a_new_kind"])
def test_codex_using_a_tool_is_void(codex, tool):
    codex.other_end.prints([{"type": "item.started", "item": {"type": tool}}, *codex_events(Say())])
    with pytest.raises(api.Rejected, match=f"void.*{tool}"):
        codex.call()


@pytest.mark.parametrize("login", ["Not logged in", "Logged in using an API key - sk-***"])
def test_codex_must_be_on_a_subscription(codex, login):
    codex.other_end.prints([], login=login)
    with pytest.raises(api.ModelUnavailable, match="`codex login`"):
        codex.inspect()
