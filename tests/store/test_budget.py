"""The cap and the budget hold against what servers really bill, and across runs and jobs."""

import json
import shutil
import signal
import sqlite3
from contextlib import closing, suppress
from functools import partial
from itertools import chain, repeat
from pathlib import Path

import pytest
import sqlalchemy as sa

import puzzlebench
from puzzlebench.api import UserError
from puzzlebench.store import spending
from puzzlebench.store.database import Database, StoreFailed
from tests.support import countdown
from tests.support.bench import wait_until
from tests.support.commands import cli
from tests.support.model_server import Say
from tests.support.runs import Gate, cloud, repeats

OLD = Path(__file__).parents[1] / "fixtures" / "format-0002"
PRICE = {"input": 0, "output": 100}  # so the cap of 100 tokens makes a worst case of one cent
A_CENT = Say('{"step": 1}', output_tokens=100)


@pytest.fixture
def play(tmp_path, serve):
    def play(server, *, budget=None, db=tmp_path / "a.db", keys=None, **options):
        table = {"provider": "openai-chat", "base_url": f"{server.url}/v1", "price": PRICE}
        config = {"models": {"tiny": table | (keys or {})}, "budget": budget}
        selection = {"game": "countdown", "tier": "easy", "levels": 40, "progress": False}
        with suppress(UserError):  # raised if nothing could be played
            puzzlebench.run(config=config, db=db, plugins=[countdown], **selection | options)

    return play


def billed(*servers):
    calls = [call for server in servers for call in server.calls]
    return round(sum(call.said.output_tokens for call in calls) * PRICE["output"] / 1e6, 9)


def money(db, kind="paid"):
    with closing(Database(db)) as database, database.read() as connection:
        return spending.spent_and_set_aside(connection, kind=kind)


def test_a_server_that_ignores_the_output_cap_stays_within_the_spending_cap(play, serve, location):
    server = serve(Say('{"step": 1}', output_tokens=2000, delay=0.02))
    play(server, max_cost=2.5, db=location, keys={"concurrency": 40})
    assert billed(server) == 2.4


def test_a_few_short_replies_do_not_show_that_the_output_cap_is_heeded(play, serve):
    answers = chain([A_CENT] * 12, repeat(Say('{"step": 1}', output_tokens=8000, delay=0.1)))
    server = serve(lambda call: next(answers))
    play(server, max_cost=10, keys={"concurrency": 40})
    assert 9 < billed(server) <= 10


def test_a_later_run_remembers_that_the_output_cap_is_ignored(play, serve):
    server = serve(Say('{"step": 1}', output_tokens=2000))
    play(server, budget=0.5)
    play(server, budget=0.5)
    assert billed(server) == 0.4


def test_a_budget_lets_a_paid_model_run_and_holds_over_runs_and_drops(play, serve, tmp_path):
    server = serve(A_CENT)
    play(server, budget=0.105, max_cost=0.045)
    assert billed(server) == 0.04
    play(server, budget=0.105)
    assert billed(server) == 0.1
    cli(None, "drop", "tiny", "--yes", "--db", tmp_path / "a.db").ok()
    play(server, budget=0.105, max_cost=9)
    assert billed(server) == 0.1
    play(server, budget=0.125)
    assert billed(server) == 0.12


def test_a_budget_counts_what_was_merged_in_and_repriced(play, serve, tmp_path):
    server, ours, theirs = serve(A_CENT), tmp_path / "a.db", tmp_path / "b.db"
    play(server, max_cost=0.025, db=ours)
    play(server, max_cost=0.035, db=theirs)
    for _ in range(2):
        cli(None, "merge", theirs, "--db", ours).ok()
        assert money(ours) == pytest.approx((0.05, 0))

    config = tmp_path / "dearer.toml"
    config.write_text(cloud(server).replace("input = 10, output = 1000", "input = 0, output = 200"))
    cli(None, "rescore", "--config", config, "--db", theirs)
    assert money(theirs) == pytest.approx((0.06, 0))


def test_a_rehearsal_with_a_mock_is_held_to_the_budget_and_uses_none_of_it(play, serve, tmp_path):
    mock = {"provider": "mock", "price": PRICE}
    options = {"game": "countdown", "levels": 40, "plugins": [countdown], "db": tmp_path / "a.db"}
    puzzlebench.run({"rehearsal": mock}, config={"budget": 0.025}, progress=False, **options)
    assert 0.015 < money(tmp_path / "a.db", "mock")[0] <= 0.025
    play(server := serve(A_CENT), budget=0.025)
    assert billed(server) == 0.02


@pytest.mark.parametrize("step", ["reserve", "settle", "release"])
@pytest.mark.parametrize("was_committed", [False, True])
def test_a_transaction_that_is_tried_again_counts_its_money_once(
    step, was_committed, play, serve, tmp_path, monkeypatch
):
    faults = [StoreFailed("the connection was lost", may_pass=True)]
    word = {"reserve": "INSERT INTO reservations", "settle": "UPDATE accounts"}

    def fail_once(connection, _, statement, *__):
        if faults and statement.startswith(word.get(step, "DELETE FROM reservations")):
            if was_committed:
                connection.info["fails"] = faults.pop()
            else:
                raise faults.pop()

    def fail_after_commit(_, connection, durable):
        if fault := connection.info.pop("fails", None):
            raise fault

    monkeypatch.setattr("puzzlebench.store.sqlite.Checkpoints.after_commit", fail_after_commit)
    monkeypatch.setattr("puzzlebench.store.writer._RETRY_SECONDS", 0)
    # After a bad key, the calls that have yet to start give their reservations back.
    server = serve(Say("bad key", status=401, output_tokens=0) if step == "release" else A_CENT)
    sa.event.listen(sa.Engine, "after_cursor_execute", fail_once)
    try:
        play(server, max_cost=99, levels=2)
    finally:
        sa.event.remove(sa.Engine, "after_cursor_execute", fail_once)
    assert not faults
    assert money(tmp_path / "a.db") == pytest.approx((billed(server), 0))


@pytest.mark.slow
@pytest.mark.parametrize("place", ["sqlite", "postgres", "pgbouncer"])
def test_two_jobs_at_once_share_one_budget(project, serve, place, request):
    if place != "sqlite":
        project.db = request.getfixturevalue(place)
    server = serve(Say('{"step": 1}', input_tokens=0, output_tokens=100, delay=0.05))
    project.config("budget = 3.05\n" + cloud(server))
    run = partial(project.start_pytest, "suites", "-k", "tiny", "--bench-levels=60")
    ended = [job.wait() for job in (run(), run("-n2"))]
    assert len(server.calls) == 30
    assert any("the database's budget of $3.05 leaves no room" in job.stdout for job in ended)
    assert all(job.code for job in ended)


@pytest.mark.slow
def test_calls_that_a_kill_lost_are_shown_and_stay_charged(project, serve):
    gate = Gate("turn 2")
    server = serve(gate)
    project.config("budget = 1000\n" + cloud(server))
    arguments = ("suites", "-k", "tiny", "--bench-levels=3")
    run = project.start_pytest(*arguments)
    wait_until(lambda: gate.held == 3)
    so_far = cli(None, "export", "summary", "--format=markdown", "--db", project.db).ok().stdout
    assert "Total cost: $0.033 paid." in so_far.replace("\\", "")
    run.signal_group(signal.SIGKILL)
    run.wait()
    gate.open()
    output = " ".join(project.pytest(*arguments).ok().stdout.split())
    assert "$0.30 is set aside for calls of unknown cost" in output
    assert "at least $0.13 paid (3 calls lost in flight can have cost $0.30 more)" in output


@pytest.mark.slow
def test_replies_that_met_a_locked_database_survive_a_kill_and_are_counted(project, serve):
    gate, cache = Gate("turn 2"), project.folder.parent / "cache"
    server = serve(gate)
    project.env["XDG_CACHE_HOME"] = str(cache)
    project.config("budget = 1000\n" + cloud(server))
    arguments = ("suites", "-k", "tiny", "--bench-levels=3")
    run = project.start_pytest(*arguments)
    wait_until(lambda: gate.held == 3)
    with closing(sqlite3.connect(project.db, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        gate.open()
        wait_until(lambda: len(list(cache.rglob("puzzlebench-*.json"))) == 3)
        run.signal_group(signal.SIGKILL)
        run.wait()
    assert "at least" not in project.pytest(*arguments).ok().stdout
    assert not repeats(server)
    assert money(project.db) == pytest.approx((0.011 * len(server.calls), 0))


def test_an_upgrade_counts_what_was_spent_and_what_is_out_in_a_batch(tmp_path):
    db = shutil.copy(OLD / "results.sqlite", tmp_path)
    with closing(sqlite3.connect(db)) as old, old:
        old.execute("UPDATE result_rows SET kind = 'paid' WHERE model = 'mock-priced'")
        [(spent, run, row, episode)] = old.execute(
            "SELECT sum(cost), calls.run_key, row_key, episode_key FROM calls"
            " JOIN episodes ON episodes.key = episode_key WHERE cost > 0"
        )
        lines = json.dumps([{"key": "call", "episode_key": episode, "reserved": 0.25}])
        old.execute("INSERT INTO batches VALUES ('out', ?, ?, 'id', 0, ?)", (run, row, lines))
    Database(db, create=True).close()
    assert money(db) == pytest.approx((spent, 0.25))
