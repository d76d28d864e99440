"""`games`, `tiers` and `[tiers.GAME.TIER]`, and a study built from Python values."""

import subprocess
import sys
import tracemalloc

import pytest

from puzzlebench.api import UserError
from puzzlebench.study.cases import Breadth, suite_cases
from puzzlebench.study.config import make_config
from puzzlebench.study.plugins import load_registry
from puzzlebench.study.suites import make_suite
from puzzlebench.study.validation import Place
from tests.support import countdown

SUITES = {"countdown": ("easy", "long"), "nonogram": ("5x5", "10x10")}


@pytest.fixture(scope="module")
def registry():
    return load_registry([countdown])


def cases(registry, model, breadth=None, **tables):
    config = make_config({"models": {"m": {"provider": "mock", **model}}, **tables}, registry)
    for game, names in SUITES.items():
        suite = {"game": game, "tiers": {name: {"levels": 1} for name in names}}
        yield from suite_cases(
            make_suite(suite, registry, Place("s")), config, breadth or Breadth()
        )


def played(*arguments, **tables):
    tiers = {}
    for case in cases(*arguments, **tables):
        tiers.setdefault(case.model_and_condition[1], {})[case.tier.name] = None
    return {condition: " ".join(names) for condition, names in tiers.items()}


@pytest.mark.parametrize(
    ("limits", "tiers"),
    [
        ({}, "easy long 5x5 10x10"),
        ({"games": ["nonogram"]}, "5x5 10x10"),
        ({"tiers": ["long", "5x5"]}, "long 5x5"),
        ({"tiers": ["countdown/easy", "nonogram/my-own"]}, "easy"),
        ({"games": ["countdown", "nonogram"], "tiers": ["easy"]}, "easy 5x5 10x10"),
    ],
)
def test_a_model_or_a_condition_plays_only_within_its_limits_and_so_do_anchors(
    registry, limits, tiers
):
    expected = {"standard": tiers, "anchor": tiers}
    assert played(registry, limits) == expected
    assert played(registry, {"conditions": [{"name": "standard", **limits}]}) == expected
    if limits:
        assert played(registry, {}, conditions={"standard": limits}) == expected


def test_limits_combine_and_hold_for_a_condition_from_the_command_line(registry):
    model = {"games": ["countdown"], "conditions": ["hot", {"name": "think-2k", "tiers": ["long"]}]}
    hot = {"hot": {"temperature": 1, "tiers": ["easy", "5x5"]}}
    assert played(registry, model, conditions=hot) == {
        "hot": "easy",
        "think-2k": "long",
        "anchor": "easy long",
    }
    assert played(registry, model, Breadth(["hot"]), conditions=hot)["hot"] == "easy"


@pytest.mark.parametrize(
    ("model", "tables", "message"),
    [
        ({"games": ["nonograms"]}, {}, "models.m.games: unknown game 'nonograms'; did you mean 'nonogram'?"),
        ({"tiers": ["esay"]}, {}, "models.m.tiers: unknown tier 'esay'; did you mean 'easy'?"),
        ({"games": "nonogram"}, {}, "models.m.games: must be a list"),
        ({"games": ["nonogram"], "conditions": ["coached"]}, {}, "no game and tier is left for 'coached'"),
        ({"tiers": ["easy"]}, {"conditions": {"standard": {"tiers": ["long"]}}}, "no game and tier is left"),
        ({"conditions": [{"name": "standard", "tier": ["easy"]}]}, {}, "did you mean 'tiers'?"),
        ({"conditions": ["standard", {"name": "standard"}]}, {}, "'standard' is listed twice"),
        ({}, {"tiers": {"countdown": {"esay": {}}}}, "tiers.countdown: unknown built-in tier 'esay'"),
        ({}, {"tiers": {"countdwn": {"easy": {}}}}, "unknown game 'countdwn'; did you mean 'countdown'?"),
        ({}, {"tiers": {"easy": {"levels": 1}}}, "name its game too, as in [tiers.countdown.easy]"),
        ({}, {"tiers": {"countdown": {"levels": 1}}}, "belongs in a table [tiers.countdown.TIER]"),
        ({}, {"tiers": {"countdown": {"easy": {"turn": 1}}}}, "did you mean 'turns'?"),
    ],
)  # fmt: skip
def test_a_limit_that_would_silently_play_nothing_is_refused(registry, model, tables, message):
    with pytest.raises(UserError) as raised:
        list(cases(registry, model, **tables))
    assert message in str(raised.value)


def test_a_tier_of_ones_own_is_warned_of_only_if_its_games_suites_lack_it(registry, tmp_path):
    names = ["sokoban/mine", "sokoban/mien", "sokoban/ladder", "nonogram/elsewhere"]
    config = make_config({"models": {"m": {"provider": "mock", "tiers": names}}}, registry)
    suite = {"game": "sokoban", "tiers": {"mine": {"file": "mine.xsb"}}}
    [warning] = config.missing_tiers(make_suite(suite, registry, Place("s"), tmp_path))
    assert warning.endswith("'sokoban/mien', which no suite of this run has; did you mean 'mine'?")


def test_the_config_can_set_a_tiers_rules_and_levels(registry):
    tiers = {"countdown": {"easy": {"turns": 9, "levels": 3}, "long": {"turns": 7}}}
    found = cases(registry, {"games": ["countdown"]}, tiers=tiers)
    assert {case.level_name: case.tier.rules["turns"] for case in found} == {
        "easy-000": 9,
        "easy-001": 9,
        "easy-002": 9,
        "long-000": 7,
    }


def test_listing_50_000_cases_loads_no_level_and_takes_little_memory(registry, monkeypatch):
    monkeypatch.setattr(countdown, "Level", None)
    tracemalloc.start()
    listed = list(cases(registry, {"tiers": ["easy"]}, Breadth(levels=1700, repeats=10)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(listed) == 51_000
    assert peak < 150 * len(listed)


def test_a_study_with_a_function_for_a_model_needs_no_pytest():
    script = """
import sys
sys.modules["pytest"] = sys.modules["_pytest"] = None
from puzzlebench import api
from puzzlebench.study import cases, config, identity, plugins, suites, validation

class Function(api.Provider):
    name, billing = "function", "local"
    def call(self, request): return api.Reply(text="R")

found = plugins.load_registry()
found.add(plugins.Contribution(providers=[Function()]))
study = config.make_config({"models": {"f": {"provider": "function"}}}, found)
suite = {"game": "sokoban", "tiers": {"ladder": {}}}
tiers = suites.make_suite(suite, found, validation.Place("suite"))
print(next(cases.suite_cases(tiers, study, cases.Breadth())).name, found.problems)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "ladder-000[f/standard] []\n", done.stderr
