from dataclasses import replace
from types import SimpleNamespace

import pytest

from puzzlebench.api import Column, Scorer, Tile, hookimpl
from tests.support import countdown


class Renamed(countdown.Countdown):
    name = "renamed"


class Clashing(Scorer):
    name = "clashing"
    columns = (Column(name="cost", label="", description=""),)

    def metrics(self, episode):
        return {}


def plugin(**hooks):
    return SimpleNamespace(**{f"puzzlebench_{name}": hookimpl(f) for name, f in hooks.items()})


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (plugin(games=lambda: [countdown.Countdown()]), "the game 'countdown' is already given by plugin"),
        (plugin(games=lambda: [Renamed]), "where an instance of Game belongs"),
        (plugin(games=lambda: [Renamed()]), "has no condition named 'standard'"),
        (plugin(games=lambda: 1 / 0), "ZeroDivisionError"),
        (plugin(game=lambda: [Renamed()]), "unknown hook 'puzzlebench_game'; did you mean 'puzzlebench_games'"),
        (plugin(scorers=lambda: [Clashing()]), "the column 'cost' of chess is given by both puzzlebench itself"),
        (SimpleNamespace(puzzlebench_games=lambda: [Renamed()]), "lacks the decorator"),
    ],
)  # fmt: skip
def test_a_bad_plugin_is_left_out_with_one_message(registry, bad, message):
    before = dict(registry.games), dict(registry.scorers)
    registry.load("bad", lambda: bad)
    [problem] = registry.problems
    assert problem.startswith("plugin bad is left out: ")
    assert message in problem
    assert (registry.games, registry.scorers) == before


def test_a_suite_left_out_of_the_package_spoils_only_its_own_game(registry, tmp_path):
    game = Renamed()
    game.suite = tmp_path / "forgotten.suite.toml"
    standard = replace(registry.conditions["countdown"]["standard"], game="renamed")
    registry.load("bad", lambda: plugin(games=lambda: [game], conditions=lambda: [standard]))
    assert "is it in the package's data?" in registry.problems[0]
    assert "renamed" not in registry.games


def test_a_tile_refuses_a_colour_that_the_report_cannot_draw():
    with pytest.raises(ValueError, match="no 'mauve'; choose from blank"):
        Tile("lamp", fill="mauve")


def test_a_plugin_adds_a_condition_to_anothers_game(registry):
    terse = replace(registry.conditions["countdown"]["standard"], name="terse")
    registry.load("mine", lambda: plugin(conditions=lambda: [terse]))
    assert registry.conditions["countdown"]["terse"] is terse
