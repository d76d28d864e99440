"""What a killed, suspended or distant run leaves for the next one."""

import shutil
import signal
import threading
import time
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa

import puzzlebench
from puzzlebench.api import UserError
from puzzlebench.store.database import Database
from puzzlebench.store.schema import RUNS, WORKERS
from tests.support.bench import wait_until
from tests.support.runs import Gate, cloud, ollama, repeats

TINY = ("suites", "-k", "tiny")


@contextmanager
def worker_elsewhere(path, *, silent_for):
    """Record a worker on another host. With no silence, it goes on renewing its lease."""
    leave = threading.Event()

    def renew():
        while not silent_for and not leave.wait(0.1):
            with database.write() as connection:
                connection.execute(sa.update(WORKERS).values(heartbeat=time.time()))

    with closing(Database(path, create=True)) as database:
        with database.write() as connection:
            connection.execute(sa.insert(RUNS).values(key="far", started=0, versions={}))
            worker = {"key": "far/main", "run_key": "far", "name": "main", "activity": {}}
            process = {"host": "node-7 pid:[1]", "pid": 1, "process_started": 0}
            heartbeat = time.time() - silent_for
            connection.execute(sa.insert(WORKERS).values(heartbeat=heartbeat, **worker, **process))
        thread = threading.Thread(target=renew)
        thread.start()
        try:
            yield
        finally:
            leave.set()
            thread.join()


def play(db, calls):
    def model(messages):
        calls.append(messages)
        return '{"moves": "UDLRUDLRUDLRUDLRUDLR"}'

    return puzzlebench.run({"m": model}, tier="fresh-short", levels=1, db=db, progress=False)


def test_a_sqlite_file_that_another_host_is_using_is_refused(tmp_path):
    calls, db = [], tmp_path / "on-nfs.db"
    with worker_elsewhere(db, silent_for=0), pytest.raises(UserError) as refusal:
        play(db, calls)
    assert all(word in str(refusal.value) for word in ("node-7", "PostgreSQL", "merge"))
    assert not calls


def test_a_sqlite_file_whose_other_host_has_died_is_played_on(tmp_path):
    calls, db = [], tmp_path / "requeued.db"
    with worker_elsewhere(db, silent_for=19):
        play(db, calls)
    assert calls


@pytest.mark.slow
def test_a_suspended_run_keeps_its_cases_however_old_its_heartbeat(project, serve):
    gate = Gate("From 3, turn 2")
    server = serve(gate)
    project.config(ollama(server))
    first = project.start_pytest(*TINY, "--bench-levels=1")
    wait_until(lambda: gate.held)
    with closing(Database(project.db)) as database, database.write() as connection:
        first.signal_group(signal.SIGSTOP)  # while it cannot be holding the lock
        connection.execute(sa.update(WORKERS).values(heartbeat=WORKERS.c.heartbeat - 150))
    assert "1 skipped" in project.pytest(*TINY, "--bench-levels=1").stdout
    first.signal_group(signal.SIGCONT)
    gate.open()
    first.wait().ok()
    assert not repeats(server)


@pytest.mark.slow
def test_a_requeued_job_plays_its_cases_once_their_lease_ends(project, serve, location):
    def last_heard_from(seconds_ago):
        with closing(Database(location)) as database, database.write() as connection:
            killed = sa.update(WORKERS).where(WORKERS.c.pid == first.pid)
            connection.execute(killed.values(host="node-7", heartbeat=time.time() - seconds_ago))

    gate, project.db = Gate("turn 2"), location
    project.config(cloud(serve(gate)))
    first = project.start_pytest(*TINY, "--bench-max-cost=999")
    wait_until(lambda: gate.held == 2)
    first.signal_group(signal.SIGKILL)
    first.wait()
    gate.open()
    last_heard_from(21)
    second = project.start_pytest(*TINY, "--bench-max-cost=999")
    wait_until(lambda: "waiting for cases" in second.logs[0].read_text())
    last_heard_from(121)
    assert "2 passed" in second.wait().ok().stdout


@pytest.mark.slow
def test_the_one_file_of_a_killed_run_holds_its_calls(project, serve, tmp_path):
    gate = Gate("From 3, turn 3")
    project.config(ollama(serve(gate)))
    run = project.start_pytest(*TINY, "--bench-levels=1")
    wait_until(lambda: gate.held)
    run.signal_group(signal.SIGKILL)
    run.wait()
    gate.open()
    assert len(puzzlebench.load(shutil.copy(project.db, tmp_path)).calls()) == 2


@pytest.mark.slow
def test_a_model_whose_name_is_not_ascii_plays_in_the_c_locale(bench):
    bench.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    bench.config('[models."modèle-漢"]\nprovider = "mock"\ntiers = ["fresh-short"]')
    run = bench.cli("run", "-k", "fresh-short", "--bench-levels=1").ok()
    assert "Error" not in run.output
    [episode] = puzzlebench.load(bench.db).episodes(model="modèle-漢")
    assert episode["outcome"] != "aborted"
    for words in ("rows", "export episodes", "manifest", "list"):
        bench.cli(*words.split()).ok()
