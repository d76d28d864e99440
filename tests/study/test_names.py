"""A plugin replaces a built-in of its name, and any other clash is an error that names both."""

import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from puzzlebench.api import Column, ModelFacts, Options, Prompt, Scorer, Turn, UserError, hookimpl
from puzzlebench.cli.setup import list_everything
from puzzlebench.play.scoring import Scoring, as_columns_read
from puzzlebench.study.cases import Contestant, resolve_settings
from puzzlebench.study.config import make_config
from puzzlebench.study.plugins import load_registry
from puzzlebench.study.suites import load_suite
from tests.study import odd_plugin
from tests.support import countdown

[STANDARD, *_] = countdown.puzzlebench_conditions()


def plugin(**given):
    hooks = {
        f"puzzlebench_{kind}": hookimpl(lambda items=items: items) for kind, items in given.items()
    }
    return SimpleNamespace(**hooks)


def game(name, suite=None):
    return type("Game", (countdown.Countdown,), {"name": name, "suite": suite})()


def scorer(name, game, *columns):
    columns = [Column(name=column, label="", description="") for column in columns]
    members = {"name": name, "game": game, "columns": columns, "metrics": lambda self, episode: {}}
    members["turn_metrics"] = lambda self, turn: {one.name: id(self) for one in columns}
    return type("Scorer", (Scorer,), members)()


def condition(game, name, prompt="standard"):
    return replace(
        STANDARD, game=game, name=name, prompt=Prompt(name=prompt, user=f"{game} {name}")
    )


@pytest.fixture
def registry(tmp_path):
    """With the built-in game `go`, and a condition and a scorer for Sokoban."""
    suite = tmp_path / "go.suite.toml"
    suite.write_text('game = "go"\n[tiers.easy]')
    later = plugin(
        games=[game("go", suite)],
        conditions=[condition("go", "standard"), condition("go", "blitz"), condition("sokoban", "recap", "recap")],
        scorers=[scorer("go", "go", "stones"), scorer("causes", "sokoban", "blunders", "slips")],
    )  # fmt: skip
    registry = load_registry([odd_plugin])
    registry.load("later", lambda: later, built_in=True)
    assert registry.problems == registry.notices == []
    assert all("standard" in registry.conditions[name] for name in registry.games)
    return registry


def test_a_plugins_game_replaces_ours_whole_and_list_says_so(registry, tmp_path, capsys):
    theirs = game("go")
    given = plugin(games=[theirs], conditions=[condition("go", "standard")], scorers=[scorer("go", "go", "stones")])  # fmt: skip
    registry.load("theirs", lambda: given)
    assert registry.problems == []
    assert registry.games["go"] is theirs
    assert list(registry.conditions["go"]) == ["standard", "native"]
    assert [registry.is_built_in(one) for one in registry.scorers_for("go")] == [False]
    assert load_suite(tmp_path / "go.suite.toml", registry) == []
    list_everything(make_config({}, registry))
    assert "note: plugin theirs replaces the built-in game 'go'" in capsys.readouterr().out


def test_a_broken_plugin_takes_nothing_from_us(registry):
    ours = registry.games["go"]
    registry.load("theirs", lambda: plugin(games=[game("go")]))
    assert (registry.games["go"], registry.notices) == (ours, [])
    assert list(registry.conditions["go"]) == ["standard", "blitz", "native"]


def provider(name, **options):
    fields = {"__annotations__": dict.fromkeys(options, int), **options}
    members = {"name": name, "options": type("Keys", (Options,), fields)}
    return type("Provider", (odd_plugin.Echo,), members)()


def test_a_plugin_replaces_a_built_in_provider_condition_or_scorer(registry):
    mock, coached = provider("mock"), condition("sokoban", "coached")
    causes = scorer("causes", "sokoban", "blunders")
    registry.load("p", lambda: plugin(providers=[mock], conditions=[coached], scorers=[causes]))
    assert (registry.problems, len(registry.notices)) == ([], 3)
    assert (registry.providers["mock"], registry.scorers["causes"]) == (mock, causes)
    assert registry.conditions["sokoban"]["coached"] is coached


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"providers": [provider("echo")]}, "provider 'echo' is already given by plugin .*odd_plugin"),
        ({"conditions": [condition("words", "own")]}, "words condition 'own' is already given by plugin"),
        ({"conditions": [condition("go", "anchor")]}, "'anchor' is already given by puzzlebench"),
        ({"scorers": [scorer("mine", None, "slips")]}, "'slips' of sokoban .* scorer 'causes' and the scorer 'mine'"),
        ({"scorers": [scorer("mine", "go", "pass_at_2")]}, "'pass_at_2' of go .* puzzlebench itself and"),
        ({"providers": [provider("mine", timeout=1)]}, "option 'timeout' of its provider 'mine' is also a key"),
    ],
)  # fmt: skip
def test_any_other_clash_names_both(registry, given, message):
    registry.load("theirs", lambda: plugin(**given))
    [problem] = registry.problems
    assert re.search(f"plugin theirs is left out: .*{message}", problem)


@pytest.mark.parametrize("table", ["conditions", "prompts"])
def test_the_config_cannot_redefine_a_preset(registry, table):
    with pytest.raises(
        UserError, match=f"{table}.blitz: this is a condition of puzzlebench itself"
    ):
        make_config({table: {"blitz": {"max_tokens": 5}}}, registry)


def test_two_scorers_cannot_give_one_metric(registry):
    both = [scorer("one", None, "slips"), scorer("other", None, "slips")]
    turn = Turn(number=1, before=None, answer=None, after=None)
    with pytest.raises(ValueError, match="both the scorer 'one' and the scorer 'other'"):
        Scoring(registry.games["go"], both).turns([turn])


def test_a_stored_built_in_metric_beside_a_plugins_still_feeds_our_column():
    read = as_columns_read({"extra_moves": 99, "built-in extra_moves": 0})
    assert read == {"plugin's extra_moves": 99, "extra_moves": 0}


def test_a_provider_that_does_not_list_top_p_cannot_honour_it(registry):
    preset = replace(condition("words", "nucleus"), settings=replace(STANDARD.settings, top_p=0.9))
    registry.load("theirs", lambda: plugin(conditions=[preset]))
    tables = {"models": {"m": {"provider": "echo"}}, "conditions": {"c": {"top_k": 40}}}
    config = make_config(tables, registry)

    def resolved(name):
        contestant = Contestant(config.models["m"], config.condition("words", name))
        return resolve_settings(contestant, ModelFacts(), config)

    assert resolved("nucleus") == (STANDARD.settings, ["default top_p"])
    with pytest.raises(UserError, match=r"conditions.c.top_k: model 'm' \(echo\) cannot honour 40"):
        resolved("c")
