from pathlib import Path

import pytest

from puzzlebench.api import ModelFacts, Settings, UserError
from puzzlebench.study.cases import Breadth, Contestant, name_clashes, resolve_settings, suite_cases
from puzzlebench.study.config import ConfigFile, load_config
from puzzlebench.study.suites import load_suite

ROOT = Path(__file__).parents[2]
MODEL = '[models."q.1"]\nprovider = "ollama"\n'


def load(registry, text, only=()):
    return load_config(ConfigFile("p.toml", text), registry, only)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[model.a]", "unknown key 'model'; did you mean 'models'?"),
        ("[models", "not valid TOML"),
        ('[models.a]\nProvider = "mock"', "models.a: unknown key 'Provider'; did you mean 'provider'?"),
        ('[models.a]\nid = "x"', "models.a.provider: this key is required"),
        ('[models.a]\nprovider = "olama"', "models.a.provider: unknown provider 'olama'; did you mean 'ollama'?"),
        ('[models.a]\nprovider = "mock"\nskil = 1', "models.a: unknown key 'skil'; did you mean 'skill'?"),
        ('[models.a]\nprovider = "mock"\nskill = 7', "models.a.skill: Input should be less than"),
        ('[models.qwen3.8]\nprovider = "ollama"', "models.qwen3.8: a name with a dot needs quotes"),
        (MODEL + 'conditions = ["think8k"]', "models.\"q.1\".conditions: unknown condition 'think8k'; did you mean 'think-8k'?"),
        (MODEL + 'conditions = "standard"', 'models."q.1".conditions: must be a list'),
        (MODEL + 'endpoints = ["gpu0"]', "models.\"q.1\".endpoints: unknown endpoint 'gpu0'"),
        (MODEL + "max_tokens = 5", 'models."q.1".max_tokens: this belongs in a [conditions.NAME] table'),
        (MODEL + "price = { input = 1, output = 1 }", 'models."q.1".price: a local model has no price'),
        (MODEL + 'api_key_env = "sk-live-123"', 'models."q.1".api_key_env: must be the name of an environment variable'),
        (MODEL + 'api_key_env = "gsk_live123"', 'models."q.1".api_key_env: must be the name of an environment variable'),
        (MODEL + 'raw.headers.Authorization = "sk-live"', 'models."q.1".raw: Authorization would be stored'),
        (MODEL + "raw.n = 8", 'models."q.1".raw: one call gives one reply'),
        ('[conditions.a]\nthinking = false\neffort = "high"', "conditions.a: an effort or a thinking_budget needs thinking on"),
        ('[endpoints.a]\nurl = "localhost:11434"', "endpoints.a.url: must start with http://"),
        ('[conditions.a]\neffort = "hgih"', "conditions.a.effort: unknown value 'hgih'; did you mean 'high'?"),
        ("[conditions.a]\nthinking = true", "conditions.a: thinking spends the output cap"),
        ("[conditions.think-8k]\nmax_tokens = 5", "conditions.think-8k: this is a condition of"),
        ('[conditions.a]\nprompt = "standrd"', "conditions.a.prompt: unknown prompt 'standrd'; did you mean 'standard'?"),
    ],
)  # fmt: skip
def test_a_mistake_is_one_line_with_the_file_the_key_and_the_nearest_choice(
    registry, text, message
):
    with pytest.raises(UserError) as raised:
        load(registry, text)
    assert str(raised.value).startswith(f"p.toml: {message}")
    assert "\n" not in str(raised.value)
    assert "sk-live" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('game = "Countdown"\n[tiers.easy]', "game: unknown game 'Countdown'; did you mean 'countdown'"),
        ('game = "countdown"\n[tiers.esay]', "tiers.esay: countdown has no tier 'esay'; did you mean 'easy'"),
        ('game = "countdown"\n[tiers.easy]\nlevel = 3', "tiers.easy: unknown key 'level'; did you mean 'levels'"),
        ('game = "countdown"\n[tiers.easy]\nlevels = 0', "tiers.easy.levels: Input should be greater"),
        ('game = "countdown"', "tiers: this key is required"),
    ],
)  # fmt: skip
def test_a_mistake_in_a_suite_is_named(registry, tmp_path, text, message):
    path = tmp_path / "a.suite.toml"
    path.write_text(text)
    with pytest.raises(UserError) as raised:
        load_suite(path, registry)
    assert str(raised.value).startswith(f"{path}: {message}")


def test_a_config_saved_on_windows_reads_the_same(registry, tmp_path):
    path = tmp_path / "p.toml"
    path.write_bytes(b"\xef\xbb\xbf" + MODEL.replace("\n", "\r\n").encode())
    assert list(load_config(ConfigFile.read(path), registry).models) == ["q.1"]


@pytest.mark.parametrize(
    ("keys", "kind"),
    [
        ('provider = "ollama"', "local"),
        ('provider = "openai-chat"\nbase_url = "http://localhost:8000/v1"', "local"),
        ('provider = "openai-chat"\nbase_url = "http://[::1]:1"\nprice = {input=1, output=1}', "paid"),
        ('provider = "openai-chat"\nbase_url = "https://models.example/v1"', "paid"),
        ('provider = "openai-chat"\nbase_url = "https://models.example/v1"\nlocal = true', "local"),
        ('provider = "codex"', "subscription"),
    ],
)  # fmt: skip
def test_who_pays(registry, keys, kind):
    assert load(registry, f"[models.m]\n{keys}").models["m"].kind == kind


def test_bench_model_reuses_the_configs_entry_so_that_nothing_is_played_twice(registry):
    config = load(
        registry, '[models.q]\nprovider = "ollama"\nid = "a/b:1"', ["ollama/a/b:1", "mock/x"]
    )
    assert {name: entry.model.id for name, entry in config.models.items()} == {
        "q": "a/b:1",
        "x": "x",
    }


def test_a_users_condition_starts_from_its_prompts_preset(registry):
    config = load(registry, '[conditions.hot]\ntemperature = 1\n[conditions.c]\nprompt = "coached"')
    assert config.condition("countdown", "hot").settings == Settings(
        thinking=False, max_tokens=100, temperature=1
    )
    assert config.condition("countdown", "c") is None
    assert config.condition("sokoban", "c").settings.max_tokens == 3000


def test_an_output_limit_lowers_a_presets_cap_and_the_row_says_so(registry):
    config = load(registry, '[models.m]\nprovider = "mock"\noutput_limit = 4096')
    contestant = Contestant(config.models["m"], config.condition("countdown", "think-8k"))
    settings, notes = resolve_settings(contestant, ModelFacts(), config)
    assert (settings.max_tokens, notes) == (4096, ["cap 4,096"])


def test_cases_go_round_the_tiers_and_clashing_names_are_warned_of(registry, tmp_path):
    path = tmp_path / "a.suite.toml"
    path.write_text('game = "countdown"\n[tiers.easy]\n[tiers.long]\nlevels = 1')
    tiers = load_suite(path, registry)
    config = load(registry, '[models.LongCat]\nprovider = "mock"')
    cases = list(suite_cases(tiers, config, Breadth()))
    assert [case.level_name for case in cases[:3]] == ["easy-000", "long-000", "easy-001"]
    [warning] = name_clashes(tiers, config)
    assert "-k long also selects the model 'LongCat'" in warning


def test_the_checkouts_own_names_never_clash(registry):
    config = load_config(ConfigFile.read(ROOT / "puzzlebench.toml"), registry)
    suites = sorted((ROOT / "puzzles").glob("*.suite.toml"))
    tiers = [tier for suite in suites for tier in load_suite(suite, registry)]
    assert list(name_clashes(tiers, config, "mock and kqkr")) == []
    [warning] = name_clashes(tiers, config, "mock and (KQK or krk)")
    assert warning.startswith("-k kqk also selects the tier 'kqkr'")
    others = " ".join([*config.condition_names(), *registry.providers, *registry.games])
    assert [tier.name for tier in tiers if tier.name in others] == []
