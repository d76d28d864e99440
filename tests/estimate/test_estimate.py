"""Estimates, held against the runs that they foretell."""

import io
import os
import re
import signal
from dataclasses import replace
from random import Random
from types import SimpleNamespace

import pytest
from rich.console import Console

from puzzlebench import api
from puzzlebench.estimate.gather import estimate
from puzzlebench.estimate.remainder import Span
from puzzlebench.estimate.text import print_estimate
from puzzlebench.library.selection import chosen_cases, chosen_config
from puzzlebench.study.cases import Breadth
from tests.engine.helpers import PRICE, chat
from tests.support import countdown
from tests.support.model_server import Say
from tests.support.parts import load_registry
from tests.support.runs import cloud

FULL_NONSENSE = Say("x" * 100, input_tokens=120, output_tokens=100)


class Bounded(countdown.Countdown):
    def most_turns_left(self, state):
        return state.turns - state.turn + 1

    def simulate(self, state, answer):
        return self.play(state, answer)


@api.hookimpl
def _conditions():
    [standard, *_] = countdown.puzzlebench_conditions()
    return [
        standard,
        api.variation(standard, "talk", api.Extras(history=True)),
        api.variation(standard, "tries", api.Extras(tries=2, tried="{{ left }} would be left.")),
    ]


BOUNDED = SimpleNamespace(
    __name__="bounded",
    __file__=__file__,
    puzzlebench_games=api.hookimpl(lambda: [Bounded()]),
    puzzlebench_conditions=_conditions,
)


@pytest.fixture
def play(play):
    return lambda *models, **keys: play(*models, **{"plugins": [BOUNDED], "tier": "long"} | keys)


@pytest.fixture
def foresee(tmp_path):
    def foresee(models, *, levels=2, tier="long", condition="standard", plugin=BOUNDED, **keys):
        config = chosen_config(keys.pop("config", {}), models, load_registry([plugin]))
        cases = chosen_cases(config, None, ["countdown"], [tier], Breadth([condition], levels))
        return estimate(config, cases, **{"db": str(tmp_path / "library.db")} | keys)

    return foresee


def printed(found, cap=None):
    console = Console(file=io.StringIO(), width=100)
    print_estimate(found, cap, console)
    return console.file.getvalue()


def spent(results):
    return sum(call["cost"] for call in results.calls())


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.slow
def test_the_smallest_cap_starts_a_call_and_one_just_below_does_not(
    play, foresee, serve, monkeypatch, batch
):
    monkeypatch.setenv("DUMMY_KEY", "dummy")
    server = serve(Say('{"step": 1}', output_tokens=100))
    model = chat(server, provider="openai", api_key_env="DUMMY_KEY", batch=batch)
    cap = float(re.search(r"lets one call start is ([\d.]+\d)", printed(foresee(model)))[1])
    assert cap == pytest.approx(0.0507 if batch else 0.1013)
    assert "would start no call" in printed(foresee(model), cap - 0.0001)

    play(model, max_cost=cap - 0.0001)
    assert len(server.calls) == 0
    play(model, max_cost=cap)
    assert len(server.calls) == 1


@pytest.mark.parametrize(("condition", "calls"), [("standard", 20), ("talk", 20), ("tries", 40)])
def test_the_worst_player_makes_the_worst_cases_calls_and_costs_no_more(
    play, foresee, serve, condition, calls
):
    def worst(call):
        messages = call.body["messages"]
        tries = condition == "tries" and len(messages) < 5
        text = '{"step": 1, "try": true}'.ljust(100) if tries else FULL_NONSENSE.text
        size = sum(len(message["content"]) + 90 for message in messages)
        return replace(FULL_NONSENSE, text=text, input_tokens=size)

    model = chat(serve(worst), price={"input": 1000, "output": 1000})
    [line] = foresee(model, condition=condition).lines
    results = play(model, condition=condition, max_cost=99)
    assert line.worst.calls == Span(calls, calls)
    assert len(results.calls()) == calls
    assert spent(results) <= line.worst.dollars.high < 1.3 * spent(results)


def test_a_half_played_case_counts_only_what_is_left(play, foresee, serve):
    model = chat(serve(FULL_NONSENSE))
    play(model, levels=1, max_cost=0.35)  # three calls: a turn and a half
    found = foresee(model, levels=1)
    assert found.lines[0].worst.calls == Span(7, 7)
    assert "in 1 begun case" in printed(found)

    play(model, levels=1, max_cost=9)
    [line] = foresee(model, levels=1).lines
    assert (line.left, line.selected, line.smallest_cap) == (0, 1, None)


@pytest.mark.slow
def test_finished_episodes_give_a_narrow_range_that_holds_the_rest(play, foresee):
    model = {"mock": {"provider": "mock", "skill": 0.3, "garbage": 0.3, "price": PRICE}}
    guess = foresee(model, levels=40)
    assert "broad guess" in printed(guess)
    first = play(model, levels=10, max_cost=99)
    calls, cost = len(first.calls()), spent(first)

    found = foresee(model, levels=50)
    assert "from 10 finished episodes in this database" in printed(found)
    likely, rest = found.lines[0].likely, play(model, levels=50, max_cost=99)
    assert likely.calls.low < len(rest.calls()) - calls < likely.calls.high
    assert likely.dollars.low < spent(rest) - cost < likely.dollars.high < 3 * likely.dollars.low
    assert "it has none on easy" in printed(foresee(model, tier="easy"))


def test_batches_cost_half_and_have_no_time(foresee, serve, monkeypatch):
    monkeypatch.setenv("DUMMY_KEY", "dummy")
    model = chat(serve(), provider="openai", api_key_env="DUMMY_KEY")["tiny"]
    full, half = (foresee({"tiny": model | {"batch": batch}}).lines[0] for batch in (False, True))
    assert half.likely.dollars.high == pytest.approx(full.likely.dollars.high / 2)
    assert half.worst.dollars.high == pytest.approx(full.worst.dollars.high / 2)
    assert (half.wall_time, full.wall_time is None) == (None, False)


@pytest.mark.slow
def test_the_time_follows_concurrency_endpoints_and_cases(foresee, serve):
    def seconds(models, levels=8, **keys):
        return foresee(models, levels=levels, **keys).wall_time.high

    server, other = serve(models=("tiny", "twin")), serve(models=("tiny", "twin"))
    serial = seconds(chat(server, concurrency=1))
    assert seconds(chat(server, concurrency=4)) == pytest.approx(serial / 4)
    assert seconds(chat(server, concurrency=256)) == pytest.approx(serial / 8)
    two_clouds = chat(server, concurrency=1) | {"twin": chat(other, concurrency=1)["tiny"]}
    assert seconds(two_clouds) == pytest.approx(serial)

    local = {"provider": "ollama"}
    config = {"endpoints": {"a": {"url": server.url, "slots": 3}, "b": {"url": other.url}}}
    assert seconds({"tiny": local}, config=config) == pytest.approx(serial / 4)
    assert seconds({"tiny": local, "twin": local}, config=config) == pytest.approx(serial / 2)
    assert seconds({"tiny": local}, gpus=[0, 1]) == pytest.approx(serial / 2)


def test_what_is_not_known_is_not_shown_as_nothing(foresee, serve):
    server = serve()
    unpriced = {"provider": "openai-chat", "base_url": f"{server.url}/v1", "local": False}
    text = printed(foresee({"tiny": unpriced}))
    assert re.search(r"tiny/standard +20 +\S+ +unknown +unknown", text)
    assert "$" not in text
    assert "total" not in text
    both = printed(foresee(chat(server) | {"other": unpriced | {"id": "tiny"}}))
    assert re.search(r"total +40 +\S+ +over \$2\.0", both)

    text = printed(foresee(chat(server), plugin=countdown))
    assert re.search(r"tiny/standard +unknown +unknown +unknown +\$0\.1013", text)
    assert "countdown has no `most_turns_left`" in text


@pytest.mark.parametrize("provider", ["ollama", "openai-chat"])
def test_recorded_cases_stay_recorded_while_the_server_is_down(play, foresee, serve, provider):
    server = serve()
    url = server.url + "/v1" * (provider != "ollama")
    model = {"tiny": {"provider": provider, "base_url": url}}
    config = {"conditions": {"mine": {"temperature": 0.5}}}
    play(model, levels=1, condition="mine", config=config)
    server.stop()
    found = foresee(model, levels=3, condition="mine", config=config)
    assert (found.lines[0].left, found.lines[0].episodes) == (2, 1)
    assert "tiny could not be checked" in printed(found)

    config["conditions"]["mine"]["temperature"] = 0.7
    assert foresee(model, levels=3, condition="mine", config=config).lines[0].left == 3


@pytest.mark.slow
def test_it_reads_either_kind_of_database_even_when_it_is_empty(play, foresee, location):
    model = {"mock": {"provider": "mock"}}
    assert foresee(model, db=str(location)).lines[0].left == 2
    play(model, levels=1, db=location)
    [line] = foresee(model, db=str(location)).lines
    assert (line.left, line.episodes) == (1, 1)


@pytest.mark.parametrize(
    ("game", "tier"),
    [("sokoban", "fresh-short"), ("chess", "kqk"), ("nonogram", "5x5"), ("skills", "read")],
)
def test_a_built_in_game_keeps_to_its_most_turns(game, tier):
    game = load_registry().games[game]
    options, rng = game.options(), Random(0)
    for position in range(3):
        state = game.start(game.levels(tier, options).load(position), options)
        while game.outcome(state) is None:
            most = game.most_turns_left(state)
            assert most >= 1
            reply = rng.choice([game.random(state, rng), '{"moves": "UUUU", "move": "a1a1"}'])
            if (answer := game.read(state, reply)) is not None:
                state = game.play(state, answer)
                assert game.outcome(state) or game.most_turns_left(state) < most


@pytest.mark.slow
def test_the_option_needs_no_cap_or_key_and_leaves_the_folder_as_it_was(project, serve):
    def files():
        return {path for path in project.folder.rglob("*") if "__pycache__" not in path.parts}

    server = serve()
    project.config(cloud(server) + cloud(server, "keyless", 'api_key_env = "NO_SUCH_KEY"'))
    with (project.folder / "conftest.py").open("a") as conftest:
        conftest.write("\ndef pytest_xdist_setupnodes():\n    raise SystemExit('workers')\n")
    before = files()
    run = project.start("suites", "--bench-estimate", "-n2", "--junitxml=j.xml").wait().ok()
    assert re.search(r"keyless/standard +2 of 2", run.stdout)
    assert "no tests ran" not in run.stdout
    assert (files(), server.calls) == (before, [])


def test_a_level_that_cannot_start_is_left_out_and_named(foresee, monkeypatch):
    start = Bounded.start
    monkeypatch.setattr(
        Bounded, "start", lambda *given: 1 / (given[1].data - 100) and start(*given)
    )
    text = printed(foresee({"mock": {"provider": "mock"}}, levels=3))
    assert "2 of 2" in text
    assert "Left out, 1 case that cannot be played: countdown: ZeroDivisionError" in text


@pytest.mark.slow
def test_calls_that_wait_in_a_batch_are_not_counted_again(play, foresee, serve, monkeypatch):
    monkeypatch.setenv("DUMMY_KEY", "dummy")
    server = serve()
    server.batches.on_accept = lambda _: os.kill(os.getpid(), signal.SIGINT)
    model = chat(server, provider="openai", api_key_env="DUMMY_KEY", batch=True)
    with pytest.raises(KeyboardInterrupt):
        play(model, max_cost=9)
    found = foresee(model)
    assert (found.lines[0].worst.calls.high, found.lines[0].smallest_cap) == (18, None)
    assert "Not counted: 2 calls already submitted" in printed(found)
