"""Files that are huge or deep, credentials in the config, and `raw` against the spending cap."""

import base64
import json
import math
from pathlib import Path

import pytest

from puzzlebench.api import Message, ModelFacts, Settings, Usage, UserError
from puzzlebench.study.cases import Contestant, resolve_settings
from puzzlebench.study.config import ConfigFile, load_config
from puzzlebench.study.plugins import load_registry
from puzzlebench.study.pricing import charge, worst_case
from puzzlebench.study.suites import load_suite

PAID = '[models.m]\nprovider = "openai-chat"\nprice = { input = 0, output = 100 }\n'


@pytest.fixture(scope="module")
def registry():
    return load_registry()


def load(registry, text):
    return load_config(ConfigFile("p.toml", text), registry)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("KEY = " + "9" * 5000, "thousands of digits"),
        ("KEY = 0x" + "f" * 5000, "this number is too large"),
        ("KEY = " + "9" * 401, "this number is too large"),
        ("KEY" + ".a" * 40_000 + " = 1", "nested more than 40 deep (at line"),
        ("KEY" + ' . \'a\'."b\\""' * 20_000 + " = 1", "nested more than 40 deep"),
        ("KEY = { " + "a." * 40_000 + "a = 1 }", "nested more than 40 deep"),
        ("[" + "a." * 40_000 + "a]", "nested more than 40 deep"),
        ("KEY" + ".a" * 100 + " = 1", "nested more than 40 deep"),
        ("KEY = " + "[" * 2000 + "]" * 2000, "nested more than 40 deep"),
        ("k" * 200_000 + " = 1", "unknown key 'kkk"),
    ],
    ids=lambda text: text[:20],
)
def test_a_huge_or_deep_file_gets_one_short_line(registry, tmp_path, line, message):
    suite = tmp_path / "a.suite.toml"
    suite.write_text('game = "sokoban"\n[tiers.micro]\n' + line.replace("KEY", "stop_when"))
    for read in (
        lambda: load(registry, PAID + line.replace("KEY", "raw")),
        lambda: load_suite(suite, registry),
    ):
        with pytest.raises(UserError, match=r"^\S+toml: ") as raised:
            read()
        assert message in str(raised.value)
        assert len(str(raised.value)) < 600


def test_a_config_with_no_end_is_refused():
    with pytest.raises(UserError, match="larger than the limit of 1 MB"):
        ConfigFile.read(Path("/dev/zero"))


@pytest.mark.parametrize("name", ["a\\u0000b", "~a\\u0000", "a" * 5000], ids=range(3))
def test_a_tiers_file_with_an_impossible_name_is_refused(registry, tmp_path, name):
    suite = tmp_path / "a.suite.toml"
    suite.write_text(f'game = "nonogram"\n[tiers.mine]\nfile = "{name}"')
    with pytest.raises(UserError, match=r"tiers.mine.file: this is not a file's name"):
        load_suite(suite, registry)


@pytest.mark.parametrize(
    ("login", "sent"),
    [
        ("user:long-password", "user:long-password"),
        ("me:p%40ss", "me:p@ss"),
        ("a-token", "a-token:"),
    ],
)
def test_the_login_of_a_url_is_struck_out_of_a_quoted_header(registry, login, sent):
    redactor = load(registry, PAID + f'base_url = "http://{login}@127.0.0.1:1"').redactor()
    header = base64.b64encode(sent.encode()).decode()
    assert redactor.message(f"bad header: Basic {header}") == "bad header: Basic [key]"


@pytest.mark.parametrize(
    "key",
    [
        'auth_token = "S"', 'token = "S"', 'extra_body.authToken = "S"', 'azure_ad_token = "S"',
        'aws_session_token = "S"', 'extra_headers.X-Auth = "Bearer S"', 'headers.Cookie = "S"',
        'headers.Ocp-Apim-Subscription-Key = "S"', 'vertex_credentials = "S"',
        'fallbacks = [{ private_key = "S" }]', 'api_base = "http://me:S@127.0.0.1"',
    ],
)  # fmt: skip
def test_a_credential_in_raw_is_sent_but_never_stored_or_shown(registry, key):
    secret = "dummy/credential+1"
    config = load(
        registry, PAID + "raw." + key.replace('S"', f'{secret}"').replace(":S", f":{secret}")
    )
    raw, redactor = config.models["m"].model.raw, config.redactor()
    assert secret in json.dumps(raw)
    assert "dummy" not in json.dumps(redactor.data(raw))
    assert "dummy" not in redactor.message(f"{secret} dummy%2Fcredential%2B1 dummy\\/credential+1")


def test_settings_that_only_sound_like_credentials_are_kept(registry):
    raw = {"stop_token": "<|end_of_turn|>", "pad_token": "x", "prompt_cache_key": "study-number-1", "key": "C", "author": "me"}  # fmt: skip
    assert load(registry, "").redactor().data(raw) == raw


@pytest.mark.parametrize(
    ("raw", "tokens"),
    [
        ("max_tokens = 64000.0", 64000),
        ('max_tokens = "64000"', 64000),
        ("max_completion_tokens = 6.4e4", 64000),
        ("options.num_predict = 64000", 64000),
        ("extra_body.generationConfig.maxOutputTokens = 64000", 64000),
        ("best_of = 3", 300),
        ("max_tokens = 5", 100),
    ],
)
def test_the_worst_case_counts_an_output_cap_however_raw_spells_it(registry, raw, tokens):
    entry = load(registry, f"{PAID}raw.{raw}").models["m"]
    bound = worst_case(entry, [Message("user", "")], Settings(max_tokens=100))
    assert bound == pytest.approx(tokens * 100 / 1e6)


@pytest.mark.parametrize(
    "raw", ["options.num_predict = -1", "max_tokens = 0", "max_tokens = inf", "max_tokens = nan", 'n_predict = "all"']
)  # fmt: skip
def test_raw_that_lifts_the_output_cap_of_a_paid_model_is_refused(registry, raw):
    config = load(registry, f"{PAID}raw.{raw}")
    entry = config.models["m"]
    assert worst_case(entry, [], Settings(max_tokens=100)) == math.inf
    with pytest.raises(UserError, match=r"models.m.raw: .* with no bound"):
        resolve_settings(
            Contestant(entry, config.condition("sokoban", "standard")), ModelFacts(), config
        )


def test_a_batch_costs_half(registry):
    entry, usage = load(registry, PAID).models["m"], Usage(input_tokens=1, output_tokens=10_000)
    assert (charge(entry, usage).cost, charge(entry, usage, batch=True).cost) == (1, 0.5)
