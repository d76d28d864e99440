"""A name that a plugin or a config already uses wins over one that puzzlebench adds later."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from puzzlebench.api import Column, ModelFacts, Prompt, Scorer, Turn, UserError, hookimpl
from puzzlebench.cli.overview import list_everything
from puzzlebench.play.scoring import Scoring
from puzzlebench.study.cases import Contestant, name_clashes, resolve_settings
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
    """As if this release had added the game `go`, and a condition and a scorer for Sokoban."""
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
    assert list(registry.conditions["go"]) == ["standard"]
    assert [registry.is_built_in(one) for one in registry.scorers_for("go")] == [False]
    assert load_suite(tmp_path / "go.suite.toml", registry) == []
    list_everything(make_config({}, registry))
    assert "note: the built-in game 'go' gives way to a plugin's" in capsys.readouterr().out


def test_a_broken_plugin_takes_nothing_from_us(registry):
    ours = registry.games["go"]
    registry.load("theirs", lambda: plugin(games=[game("go")]))
    assert (registry.games["go"], registry.notices) == (ours, [])
    assert list(registry.conditions["go"]) == ["standard", "blitz"]


@pytest.mark.parametrize(
    "given",
    [
        {"games": [game("sokoban")], "conditions": [condition("sokoban", "standard")]},
        {"conditions": [condition("sokoban", "coached")]},
        {"scorers": [scorer("mine", None, "one_shot")]},
    ],
)
def test_a_name_of_the_first_release_stays_ours(registry, given):
    registry.load("theirs", lambda: plugin(**given))
    [problem] = registry.problems
    assert "is already in use" in problem


def test_a_plugins_condition_does_not_start_to_play_our_games(registry):
    registry.load("theirs", lambda: plugin(conditions=[condition("words", "recap")]))
    config = make_config({}, registry)
    assert [name for name in registry.games if config.condition(name, "recap")] == ["words"]


def test_a_condition_in_the_config_keeps_its_name_and_its_plugins_prompt(registry):
    registry.load("theirs", lambda: plugin(conditions=[condition("sokoban", "mine", "recap")]))
    config = make_config(
        {"conditions": {"blitz": {"max_tokens": 5}, "c": {"prompt": "recap"}}}, registry
    )
    assert config.condition("go", "blitz").prompt.user == "go standard"
    assert config.condition("sokoban", "c").prompt.user == "sokoban mine"
    assert "the built-in condition 'blitz' gives way to the config's" in config.notices


def test_a_plugins_scorer_and_column_win_and_our_other_columns_stay(registry):
    theirs = scorer("causes", None, "blunders", "pass_at_k")
    registry.load("theirs", lambda: plugin(scorers=[theirs]))
    owners = {
        column.name: one is theirs
        for one in registry.scorers_for("sokoban")
        for column in one.columns
    }
    assert (registry.problems, owners["blunders"], owners["slips"]) == ([], True, False)
    assert len(registry.notices) == 3
    both = [one for one in registry.scorers_for("sokoban") if one.name == "causes"]
    turn = Turn(number=1, before=None, answer=None, after=None)
    [stored] = Scoring(registry.games["sokoban"], both).turns([turn])
    assert (stored["metrics"]["blunders"], stored["metrics"]["slips"]) == (id(theirs), id(both[0]))


def test_a_providers_option_wins_over_a_later_key_and_a_clash_with_an_older_one_is_named(registry):
    keys = {"provider": "echo", "batch": 8, "tiers": "gold", "timeout": 5}
    config = make_config({"models": {"m": keys}}, registry)
    entry = config.models["m"]
    assert (entry.model.options.batch, entry.model.options.tiers) == (8, "gold")
    assert (entry.keys.batch, entry.keys.tiers, entry.keys.timeout) == (False, None, 5)
    assert "the model key 'batch' gives way to the option of provider echo" in config.notices
    [warning] = name_clashes([], config)
    assert warning.startswith("config: models.m.timeout is puzzlebench's own key")


def test_a_provider_of_the_first_release_cannot_honour_top_p(registry):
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
