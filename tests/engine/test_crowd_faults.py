"""Signals and kills with hundreds of calls in flight, in real pytest processes."""

import os
import signal
import sqlite3
import threading
from contextlib import closing

import pytest

from tests.support.bench import wait_until
from tests.support.runs import ONE_STEP, cloud, episodes, repeats

pytestmark = pytest.mark.slow

AT_ONCE = 256
ARGUMENTS = ("suites", "-k", "tiny", f"--bench-levels={AT_ONCE + 10}", "--bench-max-cost=999")
ANSWERED = "SELECT count(*) FROM calls WHERE failure IS NULL"


class SecondTurns:
    """Answers each first turn, and holds each second one until opened."""

    def __init__(self):
        self.held, self.open = [], threading.Event()

    def __call__(self, call):
        if "turn 2" in call.prompt and not self.open.is_set():
            self.held.append(call.prompt)
            self.open.wait(120)
        return ONE_STEP


@pytest.fixture(params=["-n0", "-n2"])
def crowded(request, project, serve):
    """A run that has 256 calls in flight, its server, and the gate that holds them."""
    project.env["XDG_CACHE_HOME"] = str(project.folder.parent / "cache")
    gate = SecondTurns()
    server = serve(gate)
    project.write("suites/count.suite.toml", 'game = "countdown"\n[tiers.easy]\nturns = 3\n')
    project.config(cloud(server, more=f"concurrency = {AT_ONCE}"))
    run = project.start_pytest(*ARGUMENTS, request.param, "--bench-progress=0.6")
    wait_until(lambda: len(gate.held) == AT_ONCE)
    yield run, server, gate
    gate.open.set()


def finish(project):
    project.pytest(*ARGUMENTS).ok()
    assert [status for status, *_ in episodes(project).values()] == ["done"] * (AT_ONCE + 10)


def test_ctrl_c_waits_for_every_call_and_starts_no_other(project, crowded):
    run, server, gate = crowded
    wait_until(lambda: f"{AT_ONCE} calls" in run.logs[0].read_text())
    run.signal_group(signal.SIGINT)
    wait_until(lambda: "stopping once the calls" in run.logs[0].read_text())
    gate.open.set()
    ended = run.wait()
    assert ended.code == 2
    assert "10 cases not begun: interrupted by SIGINT" in ended.stdout
    assert project.query(ANSWERED) == [(2 * AT_ONCE,)] == [(len(server.calls),)]
    finish(project)
    assert not repeats(server)


def test_a_second_ctrl_c_gives_them_all_up_at_once(project, crowded):
    run, _, gate = crowded
    run.signal_group(signal.SIGINT)
    wait_until(lambda: run.logs[0].read_text().partition("stopping")[2].count("cases done") > 1)
    run.signal_group(signal.SIGINT)
    assert f"{AT_ONCE} cases aborted: interrupted during a call" in run.wait(60).stdout
    assert not gate.open.is_set()
    assert project.query(ANSWERED) == [(AT_ONCE,)]


def test_a_kill_loses_only_the_calls_that_were_not_answered(project, crowded):
    run, server, gate = crowded
    run.signal_group(signal.SIGKILL)
    run.wait()
    gate.open.set()
    finish(project)
    assert repeats(server) == dict.fromkeys(gate.held, 2)


@pytest.mark.parametrize("crowded", ["-n0"], indirect=True)
def test_replies_that_a_locked_database_has_not_taken_outlive_a_kill(project, crowded):
    run, server, gate = crowded
    with closing(sqlite3.connect(project.db, isolation_level=None, timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        gate.open.set()
        cache = project.folder.parent / "cache"
        wait_until(lambda: len([*cache.rglob("puzzlebench-*.json")]) == AT_ONCE)
        wait_until(lambda: "the database does not answer" in run.logs[0].read_text())
        run.signal_group(signal.SIGKILL)
        run.wait()
    finish(project)
    assert not repeats(server)


@pytest.mark.parametrize("crowded", ["-n2"], indirect=True)
def test_a_rerun_straight_after_the_controller_is_killed_finishes_the_work(project, crowded):
    run, server, gate = crowded
    os.kill(run.pid, signal.SIGKILL)
    rerun = project.start_pytest(*ARGUMENTS)
    wait_until(lambda: "has yet to let go of" in rerun.logs[0].read_text())
    gate.open.set()
    assert f"{AT_ONCE + 10} passed" in rerun.wait().ok().stdout
    assert not repeats(server)
