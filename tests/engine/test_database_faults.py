"""A database that is locked, silent, restarted, moved or full costs no answered call."""

import json
import resource
import signal
import sqlite3
from contextlib import closing

import pytest

from puzzlebench.store.spending import _MONEY_LOCK
from tests.support.bench import wait_until
from tests.support.model_server import Say
from tests.support.runs import Gate, episodes, ollama, repeats

TINY = ("suites", "-k", "tiny")
ROOMY = "--bench-condition=native"  # under a small cap, so long a reply would be hung up on


def statuses(project):
    return [status for status, *_ in episodes(project).values()]


def with_room_for(size):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return {"preexec_fn": limit}


def rescued(project):
    return [*project.folder.parent.rglob("puzzlebench-*-*")]


@pytest.fixture
def project(project):
    project.env["XDG_CACHE_HOME"] = str(project.folder.parent / "cache")
    return project


@pytest.mark.slow
def test_a_reply_that_fits_nowhere_is_said_to_be_lost(project, serve):
    project.config(ollama(serve(Say('{"step": 3}', thinking="x" * 1_000_000))))
    run = project.start_pytest(*TINY, "--bench-levels=1", ROOMY, **with_room_for(600_000)).wait()
    assert run.code == 1
    assert "AN ANSWERED CALL WAS LOST" in run.stdout
    assert rescued(project) == []


@pytest.mark.slow
def test_a_rescued_reply_follows_a_database_that_is_moved(project, serve):
    server = serve(Say('{"step": 3}', thinking="x" * 570_000))
    project.config(ollama(server))
    assert (
        project.start_pytest(*TINY, "--bench-levels=1", ROOMY, **with_room_for(600_000)).wait().code
    )
    assert len(rescued(project)) == 1

    for path in list(project.folder.glob("puzzlebench.db*")):
        path.rename(path.with_name(path.name.replace("puzzlebench", "moved")))
    project.db = project.folder / "moved.db"
    project.pytest(*TINY, "--bench-levels=1", ROOMY).ok()
    assert (statuses(project), len(server.calls), rescued(project)) == (["done"], 1, [])


@pytest.mark.slow
def test_a_run_waits_out_a_long_lock_with_its_reply_in_a_file(project, serve):
    gate = Gate("From 3, turn 2")
    server = serve(gate)
    project.config(ollama(server))
    run = project.start_pytest(*TINY)
    wait_until(lambda: gate.held)
    with closing(sqlite3.connect(project.db, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        gate.open()
        wait_until(lambda: rescued(project))
    assert "2 passed" in run.wait().ok().stdout
    assert not repeats(server)
    assert rescued(project) == []


@pytest.mark.slow
def test_a_run_goes_on_after_postgresql_restarts(project, serve, postgres, postgres_server):
    gate = Gate("From 3, turn 2")
    server = serve(gate)
    project.db = postgres
    project.config(ollama(server))
    run = project.start_pytest(*TINY)
    wait_until(lambda: gate.held)
    with postgres_server.stopped():
        gate.open()
        wait_until(lambda: "the database does not answer" in run.logs[0].read_text())
    assert "2 passed" in run.wait().ok().stdout
    assert not repeats(server)


@pytest.mark.slow
def test_ctrl_c_ends_a_run_whose_postgresql_is_silent(project, serve, postgres, postgres_server):
    gate = Gate("From 3, turn 2")
    server = serve(gate)
    project.db = postgres
    project.config(ollama(server))
    run = project.start_pytest(*TINY)
    wait_until(lambda: gate.held)
    with postgres_server.frozen():
        gate.open()
        run.signal_group(signal.SIGINT)
        ended = run.wait(90)
    assert ended.code == 2
    assert "Traceback" not in ended.output
    project.pytest(*TINY).ok()
    assert statuses(project) == ["done", "done"]
    assert not repeats(server)


@pytest.mark.slow
def test_a_worker_that_deadlocks_as_it_restores_a_reply_tries_again(project, serve, postgres):
    import psycopg

    project.db = postgres
    project.config(ollama(serve(Say('{"step": 3}'))))
    project.pytest(*TINY, "--bench-levels=1", ROOMY).ok()
    call = project.query("SELECT * FROM calls")[0]._asdict() | {"key": "a" * 32}
    name = f"cache/puzzlebench/rescued/puzzlebench-{call['run_key']}-{call['key']}.json"
    project.write(f"../{name}", json.dumps(call))
    with psycopg.connect(postgres) as other:  # as a live worker, which holds the accounts' lock
        other.execute("SET deadlock_timeout = '1min'")
        other.execute(f"ALTER DATABASE {other.info.dbname} SET deadlock_timeout = '3s'")
        other.commit()
        other.execute(f"SELECT pg_advisory_xact_lock({_MONEY_LOCK})")
        run = project.start_pytest(*TINY)
        wait_until(lambda: other.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall())
        other.execute("SELECT 1 FROM episodes FOR UPDATE")
    assert "2 passed" in run.wait().ok().stdout
    assert rescued(project) == []
