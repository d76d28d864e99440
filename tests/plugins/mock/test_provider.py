import threading
from dataclasses import replace
from statistics import fmean

import pytest

from puzzlebench.api import Model, ModelFacts, Oracle, Outage, Request, Settings
from puzzlebench.play.scripted import oracle_for
from puzzlebench_mock.provider import Mock, MockOptions
from tests.support.parts import load_registry

ORACLE = Oracle(lambda: "best", lambda rng: "random")


def request(seed=0, oracle=ORACLE, **options):
    model = Model(name="mock", id="mock", options=MockOptions(**options))
    return Request(
        model=model, facts=ModelFacts(), messages=[], settings=Settings(), seed=seed, oracle=oracle
    )


def test_cancelling_ends_the_wait_with_no_reply():
    slow = request(latency=600)
    threading.Timer(0.01, slow.live.cancel).start()
    with pytest.raises(Outage, match="cancelled"):
        Mock().call(slow)


def test_a_wait_that_is_not_cancelled_ends_in_a_reply():
    assert Mock().call(request(latency=0.001)).text == "best"


def share_of_best(difficulty, **options):
    oracle = replace(ORACLE, difficulty=lambda: difficulty)
    return fmean(Mock().call(request(k, oracle, **options)).text == "best" for k in range(400))


def test_with_a_reach_skill_falls_with_difficulty_and_has_halved_there():
    shares = [share_of_best(difficulty, skill=0.8, reach=0.5) for difficulty in (0, 0.5, 1)]
    assert shares == pytest.approx([0.8, 0.4, 0], abs=0.06)


def test_with_no_reach_difficulty_changes_nothing():
    assert share_of_best(0, skill=0.5) == share_of_best(1, skill=0.5)


def test_defects_go_to_a_game_that_can_play_them_and_are_ignored_by_others():
    flawed = replace(ORACLE, with_defects=lambda defects, rng: f"looks {defects.lookahead} ahead")
    assert Mock().call(request(oracle=flawed, lookahead=2)).text == "looks 2 ahead"
    assert Mock().call(request(oracle=flawed)).text == "best"
    assert Mock().call(request(lookahead=2, reach=0)).text == "best"


def test_the_new_options_stay_out_of_a_row_key_until_they_are_used():
    assert Mock().identity(request(skill=0.5).model) == {"skill": 0.5}
    assert Mock().identity(request(reach=0.5).model) == {"reach": 0.5}


@pytest.mark.parametrize(
    ("game", "easy", "hard"),
    [
        ("sokoban", "fresh-short", "fresh-long"),
        ("nonogram", "5x5", "20x20"),
        ("chess", "mate-in-1", "krk"),
        ("skills", "read", "judge"),
    ],
)
def test_each_built_in_game_rates_a_harder_tier_as_more_difficult(game, easy, hard):
    game = load_registry().games[game]
    options = game.options()
    starts = (game.start(game.levels(tier, options).load(0), options) for tier in (easy, hard))
    low, high = (oracle_for(game, start).difficulty() for start in starts)
    assert 0 <= low < high <= 1
