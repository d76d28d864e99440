"""No call is repeated or lost in the middle of a conversation."""

import signal
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from puzzlebench import api
from puzzlebench.curate.reopen import plan_reopening, reopen_episodes
from puzzlebench.curate.rescore import rescore_episodes
from tests.engine.helpers import played
from tests.play.helpers import (
    EVERYTHING,
    SCRIPT,
    WALK,
    WALK_FILE,
    answered,
    model,
    replies_in,
    scripted,
)
from tests.support.bench import wait_until
from tests.support.model_server import Say
from tests.support.parts import Database, load_registry

ALL = {"condition": "all", "config": EVERYTHING}


def test_a_case_that_stops_before_every_call_sends_what_an_unbroken_one_does(play, serve, tmp_path):
    refused = set()

    def refuse_each_once(call):
        is_new = replies_in(call) not in refused
        refused.add(replies_in(call))
        return Say("not now", status=400) if is_new else scripted(call)

    broken, whole = serve(refuse_each_once), serve(scripted)
    for _ in SCRIPT:
        (episode,) = play(model(broken, "openai"), **ALL).episodes(model="tiny")
        assert "not now" in episode["problem"]
    results = play(model(broken, "openai"), **ALL)
    assert played(results) == played(play(model(whole, "openai"), **ALL, db=tmp_path / "whole.db"))
    assert answered(broken) == answered(whole)
    # A failed call is exported with its whole conversation too.
    sizes = [len(call["messages"]) for call in results.calls()]
    assert sizes == [2, 2, 4, 4, 6, 6, 8, 8, 10, 10, 12, 12]
    assert [len(call["messages"]) for call in results.calls(run="last")] == [12]


def test_the_cap_stops_a_turn_between_its_tries(play, serve):
    server = serve(lambda call: Say(SCRIPT[replies_in(call)], output_tokens=2000))
    play(model(server), **ALL, max_cost=5)  # each call costs $2, and could cost $2.05
    assert len(server.calls) == 2
    (episode,) = play(model(server), **ALL).episodes(model="tiny")
    assert (episode["outcome"], len(server.calls)) == ("solved", 6)


@pytest.mark.slow
@pytest.mark.parametrize("route", ["anthropic", "openai"])
def test_batches_send_the_same_conversation(play, serve, tmp_path, route):
    batched, direct = serve(scripted), serve(scripted)
    results = play(model(batched, route, batch=True), **ALL)
    assert played(results) == played(play(model(direct, route), **ALL, db=tmp_path / "direct.db"))
    assert len(batched.batches.accepted) == len(SCRIPT)
    assert answered(batched) == answered(direct)


class BetterReader(WALK.Walk):
    reader_version = 2

    def read(self, state, reply):
        return -2 if reply == "no idea" else super().read(state, reply)


def test_rescore_changes_nothing_and_a_better_reader_plays_on_from_its_reply(play, serve, tmp_path):
    server = serve(scripted)
    (before,) = play(model(server), **ALL).episodes(model="tiny")
    better = SimpleNamespace(**vars(WALK))
    better.puzzlebench_games = api.hookimpl(lambda: [BetterReader()])
    with closing(Database(tmp_path / "walk.db")) as database:
        tally = rescore_episodes(database, load_registry([module_of(WALK)]))
        assert (tally.replayed, tally.changed, tally.failures) == (3, 0, [])
        assert tally.misread.total() == 0
        plan = plan_reopening(database, load_registry([module_of(better)]), [before["row"]])
        assert (list(plan.first_misread.values()), plan.later_calls) == ([(1, 2)], 4)
        reopen_episodes(database, plan)

    server.respond = Say('{"step": -3}')
    results = play(model(server), **ALL, plugins=[better])
    assert [turn["answer"] for turn in results.turns(model="tiny")] == [-2, -3]
    assert len(server.calls) == 7
    (last,) = results.calls(run="last")
    assert [one["text"] for one in last["messages"][2::2]] == list(SCRIPT[:2])
    set_aside = [call for call in results.calls() if call["failure"]]
    assert [len(call["messages"]) for call in set_aside] == [6, 8, 10, 12]


def module_of(plugin):
    return SimpleNamespace(**vars(plugin) | {"__file__": str(WALK_FILE)})


@pytest.mark.slow
def test_a_run_killed_between_two_tries_goes_on_from_there(bench, serve):
    release = threading.Event()

    def hold_the_third(call):
        if replies_in(call) == 2:
            release.wait(120)
        return scripted(call)

    server = serve(hold_the_third)
    bench.write("conftest.py", WALK_FILE.read_text())
    suite = bench.write("walk.suite.toml", 'game = "walk"\n[tiers.path]\nlevels = 1\n')
    bench.config(f"""
        [prompts.all]
        game = "walk"
        extends = "try-first"
        history = true
        turned = 1
        [models.tiny]
        provider = "ollama"
        base_url = "{server.url}"
        conditions = ["all"]
    """)
    run = bench.start_pytest(suite)
    wait_until(lambda: len(server.calls) == 3)
    run.signal_group(signal.SIGKILL)
    run.wait()
    release.set()
    bench.pytest(suite).ok()
    assert list(map(replies_in, server.calls)) == [0, 1, 2, 2, 3, 4, 5]
    assert server.calls[2].body == server.calls[3].body

    shown = bench.cli("show", "path-000[tiny/all]").ok().stdout
    assert "--- board at the start ---\n............F....@..\n" in shown
    assert "--- tried ---\n-1\n--- tried ---\n3\n--- answer ---\n-2\n" in shown
    assert shown.count("--- the conversation so far ---") == 5
