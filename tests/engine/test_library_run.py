import asyncio
import os
import signal
import threading
from contextlib import closing

import pytest

from puzzlebench.api import UserError
from puzzlebench.results.load import load_rows
from puzzlebench.results.warnings import load_not_begun
from puzzlebench.store.schema import RUNS
from tests.engine.helpers import chat, played
from tests.support import countdown
from tests.support.parts import Database
from tests.support.runs import cloud


def three(messages):
    assert [message["role"] for message in messages] == ["user"]
    return '{"step": 3}'


def test_a_function_plays_once_and_only_the_selection_comes_back(play):
    asked = []
    models = {"mine": lambda messages: asked.append(messages[-1]["content"]) or three(messages)}
    play(three, tier="long", levels=1)
    for _ in range(2):
        episodes = play(models).episodes()
    assert asked == [
        "From 3, turn 1: 3 left.",
        "From 4, turn 1: 4 left.",
        "From 4, turn 2: 1 left.",
    ]
    mine = [one["outcome"] for one in episodes if one["condition"] != "anchor"]
    assert mine == ["solved", "solved"]


@pytest.mark.slow
def test_the_command_reuses_what_the_library_played(project, serve, play):
    server = serve()
    project.config(cloud(server))
    play("tiny", config=project.folder / "puzzlebench.toml", db=project.db, max_cost=9)
    output = project.pytest("suites", "-k", "tiny", "--bench-max-cost=9").ok().stdout
    assert "0 to play, 2 recorded" in output


def test_it_runs_inside_an_event_loop_and_off_the_main_thread(play, tmp_path):
    async def answer():
        return '{"step": 3}'

    async def cell():
        return play(three)

    expected = played(asyncio.run(cell()), "three")
    models, db = {"three": lambda _: asyncio.run(answer())}, tmp_path / "other.db"
    found = []
    thread = threading.Thread(target=lambda: found.append(play(models, db=db)))
    thread.start()
    thread.join()
    assert played(found[0], "three") == expected


def test_an_empty_reply_is_the_functions_own_and_an_exception_is_never_scored(play, capsys):
    def flaky(messages):
        return "" if "From 3" in messages[0]["content"] else 1 / 0

    episodes = play(flaky).episodes(model="flaky")
    assert [(one["outcome"], one.get("fallback_turns")) for one in episodes] == [
        ("won_by_fallback", 3),
        ("aborted", None),
    ]
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_an_interrupt_keeps_the_call_in_flight_and_is_then_raised(play):
    asked = []

    def model(messages):
        asked.append(messages[0]["content"])
        if len(asked) == 2:
            os.kill(os.getpid(), signal.SIGINT)
        return '{"step": 1}'

    with pytest.raises(KeyboardInterrupt):
        play(model)
    assert len(asked) == 2
    play(model)
    assert len(asked) == len(set(asked)) == 3 + 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": lambda _: ""}, "give it as"),
        ({"models": None}, "no model is given"),
        ({"models": {"a": "mock"}}, "cannot be called"),
        ({"models": {"a": lambda _: None}}, "returned NoneType, not a str"),
        ({"models": three, "tier": "esy"}, "did you mean 'easy'"),
        ({"models": three, "game": "countdwn"}, "did you mean 'countdown'"),
        ({"models": three, "condition": "coached"}, "no case to play"),
        ({"models": three, "levels": 0}, "levels: 0 is not a whole number"),
        ({"models": three, "max_cost": float("nan")}, "not an amount"),
    ],
)
def test_a_mistake_is_named(play, arguments, message):
    with pytest.raises(UserError, match=message):
        play(**arguments)


def test_a_paid_model_needs_a_cap(play, serve):
    server = serve()
    with pytest.raises(UserError, match="allow that with max_cost"):
        play(chat(server))
    assert not server.calls


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_cost": "2"}, "max_cost: '2' is not an amount"),
        ({"models": 5}, "models: 5 is not a name, a function"),
        ({"models": [None]}, "models: None is not a name, a function"),
        ({"config": {"models": ["a"]}}, "models: must be a table"),
        ({"plugins": countdown}, "plugins: give a list"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(play, arguments, message):
    with pytest.raises(UserError, match=message):
        play(**{"models": three} | arguments)


def test_a_level_that_a_file_holds_twice_is_not_left_as_not_begun(play, tmp_path):
    def not_begun():
        with closing(Database(tmp_path / "library.db")) as database, database.read() as connection:
            runs = connection.execute(RUNS.select()).all()
            return sum(load_not_begun(connection, load_rows(connection), runs).values())

    (tmp_path / "own.xsb").write_text("#####\n#@$.#\n#####\n\n" * 2 + "#####\n#.$@#\n#####\n")
    suite = {"game": "sokoban", "tiers": {"own": {"file": str(tmp_path / "own.xsb")}}}
    own = {"game": None, "tier": None, "suite": suite}
    priced = {"m": {"provider": "mock", "price": {"input": 1, "output": 1}}}
    play(priced, **own, max_cost=0)
    assert not_begun() == 3
    for _ in range(2):
        assert len(play(priced, **own, max_cost=9).episodes(model="m")) == 2
        assert not_begun() == 0
