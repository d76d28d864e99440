import json
import tracemalloc
from dataclasses import astuple, replace

import pytest

from puzzlebench.api import Prompt, UserError
from puzzlebench.study import sandbox
from puzzlebench.study.conditions import SandboxedPrompt, check_prompt, stored_prompt
from puzzlebench.study.config import ConfigFile, load_config, make_config
from puzzlebench.study.identity import prompt_data
from puzzlebench.study.plugins import load_registry
from puzzlebench.study.suites import make_tier
from puzzlebench.study.validation import Place
from tests.support import countdown

VARIABLES = "The variables are size, left, turn, turns"


@pytest.fixture(scope="module")
def registry():
    return load_registry([countdown])


def tier_of(registry, game="countdown", name="easy"):
    return make_tier(registry.games[game], name, {}, Place("suite"))


def checked(registry, **keys):
    config = make_config({"prompts": {"mine": {"game": "countdown", **keys}}}, registry)
    check_prompt(tier_of(registry), config.condition("countdown", "mine"))
    return config.condition("countdown", "mine")


def test_a_prompt_is_a_condition_of_its_game_alone(registry):
    config = make_config(
        {
            "prompts": {
                "mine": {"game": "sokoban", "extends": "coached", "system": "Be brief."},
                "bare": {"game": "sokoban", "user": "{{ board }}"},
            },
            "conditions": {"bare": {"max_tokens": 7}, "hot": {"prompt": "mine", "temperature": 1}},
        },
        registry,
    )
    mine, coached = (config.condition("sokoban", name) for name in ("mine", "coached"))
    assert (mine.prompt.system, mine.prompt.user) == ("Be brief.", coached.prompt.user)
    assert mine.settings == coached.settings
    assert config.condition("nonogram", "mine") is config.condition("nonogram", "hot") is None
    assert config.condition("sokoban", "hot").prompt == mine.prompt
    bare = config.condition("sokoban", "bare")
    assert (bare.prompt.user, bare.prompt.system, bare.settings.max_tokens) == (
        "{{ board }}",
        "",
        7,
    )


def test_a_template_file_has_the_key_of_the_same_text_inline_and_reaches_other_hosts(
    registry, tmp_path
):
    (tmp_path / "u.txt").write_bytes(b"\xef\xbb\xbfLeft:\r\n{{ left }}\r\n\r\n")
    (tmp_path / "p.toml").write_text('[prompts.mine]\ngame = "countdown"\nuser_file = "u.txt"')
    sent = json.dumps(astuple(ConfigFile.read(tmp_path / "p.toml")))
    (tmp_path / "u.txt").unlink()
    prompt = (
        load_config(ConfigFile(*json.loads(sent)), registry).condition("countdown", "mine").prompt
    )
    assert prompt_data(prompt) == prompt_data(Prompt(name="mine", user="Left:\n{{ left }}"))
    with pytest.raises(UserError, match=r"prompts.mine.user_file: .*u.txt: No such file"):
        ConfigFile.read(tmp_path / "p.toml")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"user": "a\n{{ lfet }}"}, f".user, line 2: 'lfet' is undefined; did you mean 'left'? {VARIABLES}"),
        ({"user": "{% if turn > 3 %}\n\n{{ zzz }}{% endif %}"}, f".user, line 3: 'zzz' is undefined. {VARIABLES}"),
        ({"user": "a", "retry": "{{ sise }}"}, ".retry, line 1: 'sise' is undefined; did you mean 'size'?"),
        ({"user": "a\nLeft: {left}"}, ".user, line 2: {left} would be sent as it is; write {{ left }}"),
        ({"user": "a\n{{ left }"}, ".user, line 2: unexpected '}'"),
        ({"user": "{{ left|uper }}"}, ".user, line 1: No filter named 'uper'"),
        ({"user": "\n{{ left / 0 }}"}, ".user, line 2: division by zero"),
        ({"user": "{{ 'a'.upper }}"}, ".user, line 1: a function cannot be shown"),
        ({"user": "{{ [1, 2]|random }}"}, ".user, line 1: No filter named 'random'"),
        ({"user": "{% include 'other.txt' %}"}, ".user, line 1: a template cannot load another"),
        ({"user": "{{ left.__class__.__mro__ }}"}, ".user, line 1: access to attribute '__class__'"),
        ({"user": "{{ '{0.__class__}'.format(left) }}"}, ".user, line 1: for .format(), use the filter"),
        ({"system": "a"}, ": give it a user template"),
        ({"user": "a", "user_file": "a"}, ": give either user or user_file"),
        ({"extends": "standrd"}, ".extends: unknown prompt 'standrd'; did you mean 'standard'?"),
        ({"user": "a", "game": "sokobn"}, ".game: unknown game 'sokobn'; did you mean 'sokoban'?"),
    ],
)  # fmt: skip
def test_a_mistake_is_one_line_with_its_place(registry, keys, message):
    with pytest.raises(UserError) as raised:
        checked(registry, **keys)
    assert str(raised.value).startswith(f"config: prompts.mine{message}")
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("user", ["{{ lfet }}", "{{ left }"])
def test_a_mistake_in_a_plugins_prompt_is_found_before_any_call(registry, user):
    standard = registry.conditions["countdown"]["standard"]
    with pytest.raises(
        UserError, match=f"^the user template of the prompt 'p', line 1: .*{VARIABLES}$"
    ):
        check_prompt(tier_of(registry), replace(standard, prompt=Prompt(name="p", user=user)))


@pytest.mark.parametrize(
    "user",
    [
        "{{ 'a' * 10**12 }}",
        "{{ 9 ** (9 ** 12) }}",
        "{{ [left] * 10**9 }}",
        "{{ 'a'|center(10**10) }}",
        "{{ 'a'.ljust(10**10) }}",
        "{{ '%9999999999d' % 1 }}",
        "{{ '%*d'|format(10**10, 1) }}",
        "{{ ['a']|map('center', 10**10)|join }}",
        "{{ range(9999)|join('a' * 99999) }}",
        "{{ ('a' * 99999)|replace('a', 'a' * 99999) }}",
        "{{ [1]|batch(10**10, 0)|list }}",
        "{% set x = 'ab' %}" + "{% set x = x ~ x %}" * 50,
        "{% set x = 'a' * 999999 %}{{ " + " ~ ".join(["x"] * 200) + " }}",
        "{% set x = ['a' * 999] %}" + "{% set x = [x, x] %}" * 50 + "{{ x }}",
        "{% set x = 'a' * 999 %}" + "{% set x %}{{ x }}{{ x }}{% endset %}" * 50,
        "{% set x = 99 %}" + "{% set x = x * x %}" * 50,
        "{% for a in range(9999) %}" + "text" * 9999 + "{% endfor %}",
        "{% set r = 'a' * 99999 %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
        "{% macro m(n) %}{{ m(n) }}{% endmacro %}{{ m(1) }}",
        "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
        "{{ left }}" * 20000,
    ],
    ids=lambda user: user[:40],
)
def test_a_runaway_template_is_refused_in_bounded_time_and_memory(registry, monkeypatch, user):
    monkeypatch.setattr(sandbox, "_SECONDS", 0.1)
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match=r"^config: prompts.mine.user.*(too|more than|at most)"):
            checked(registry, user=user)
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()


def test_the_sandbox_renders_what_plain_jinja_does(registry):
    user = """
{% macro line(n, text) %}{{ "%2d"|format(n) }}: {{ text|upper }}{% endmacro %}
{% set seen = namespace(count=0) %}
{% for row in board.splitlines() if row %}
{% set seen.count = seen.count + row.count("$") %}
{{ line(loop.index0, row|replace(" ", "-")) }}{{ loop.cycle("a", "b") }}{{ "." if loop.last }}
{% else %}none
{% endfor %}
{{ seen.count }} {{ "=" * width }} {{ range(width)|join }} {{ height % 3 }} {{ 2 ** 4 }} {{ board[:3] }}
{% for a, b in {"k": [1, 2]}.items() %}{{ a ~ b }}{% endfor %}{{ later|default("-") }}
{{ board|indent(2) }} {{ boxes.split(", ")|map("trim")|list|tojson }} {{ "%d%% of %s" % (5, "x") }}
"""
    tier = tier_of(registry, "sokoban", "fresh-short")
    view = tier.game.view(tier.game.start(tier.level(0), tier.options))
    config = make_config({"prompts": {"p": {"game": "sokoban", "user": user}}}, registry)
    check_prompt(tier, config.condition("sokoban", "p"))
    standard = config.condition("sokoban", "standard").prompt
    for plain in (Prompt(name="p", user=user), standard):
        boxed = SandboxedPrompt(**prompt_data(plain))
        assert boxed.messages(view, retry=True) == plain.messages(view, retry=True)


def test_a_stored_prompt_runs_no_code_unless_it_is_installed(registry):
    installed = prompt_data(countdown.PROMPT)
    assert stored_prompt(installed, registry) is countdown.PROMPT
    with pytest.raises(UserError, match="unsafe"):
        stored_prompt(installed | {"user": "{{ ''.__class__ }}"}, registry).messages({})
