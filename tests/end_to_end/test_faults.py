"""Kills, signals, dead endpoints and full disks lose no answered call and repeat none."""

import os
import resource
import signal

import pytest

from tests.support.bench import wait_until
from tests.support.model_server import Say
from tests.support.runs import ONE_STEP, Gate, cloud, episodes, ollama, repeats

TINY = ("suites", "-k", "tiny")


def statuses(project):
    return sorted(status for status, *_ in episodes(project).values())


def hang_ups(handling):
    """For a child, whether or not these tests run under nohup."""
    return {"preexec_fn": lambda: signal.signal(signal.SIGHUP, handling)}


def test_after_kill_9_a_rerun_with_another_n_resumes_at_the_next_call(project, serve):
    gate = Gate("From 4, turn 3")
    server = serve(gate)
    project.config(ollama(server))
    run = project.start_pytest(*TINY)
    wait_until(lambda: gate.held)
    run.signal_group(signal.SIGKILL)
    run.wait()
    gate.open()

    assert "1 to play, 1 recorded" in project.pytest(*TINY, "-n2").ok().stdout
    assert statuses(project) == ["done", "done"]
    assert repeats(server) == {"From 4, turn 3: 2 left.": 2}  # the one that was never answered


@pytest.mark.slow
def test_a_crashed_workers_case_resumes_in_the_same_run(project, serve):
    gate = Gate("From 3, turn 2")
    server = serve(gate)
    project.config(ollama(server))
    project.db = project.folder.parent / "elsewhere.db"  # which moves a new worker's rootdir
    run = project.start_pytest(*TINY, "-n1", "--bench-db", project.db)
    wait_until(lambda: gate.held)
    os.kill(project.query("SELECT pid FROM workers")[0].pid, signal.SIGKILL)
    gate.open()
    assert "2 passed" in run.wait().ok().stdout
    assert repeats(server) == {"From 3, turn 2: 2 left.": 2}


@pytest.mark.parametrize(
    ("number", "to_group", "workers"),
    [(signal.SIGINT, True, "-n1"), (signal.SIGTERM, False, "-n1"), (signal.SIGHUP, True, "-n0")],
)
@pytest.mark.slow
def test_a_signal_keeps_the_call_in_flight_and_starts_no_other(
    project, serve, number, to_group, workers
):
    gate = Gate("From 4, turn 2")
    server = serve(gate)
    project.config(ollama(server))
    run = project.start_pytest(*TINY, workers, "--bench-levels=3", **hang_ups(signal.SIG_DFL))
    wait_until(lambda: gate.held)
    run.signal_group(number) if to_group else os.kill(run.pid, number)
    wait_until(lambda: "stopping once the calls" in run.logs[0].read_text())
    gate.open()

    ended = run.wait()
    assert ended.code == 2
    assert len(server.calls) == 3 + 2
    assert project.query("SELECT count(*) FROM calls WHERE failure IS NULL") == [(5,)]
    assert statuses(project) == ["aborted", "done"]
    assert "tiny/standard" in ended.stdout.partition("= puzzlebench =")[2]
    assert f"1 case not begun: interrupted by {number.name}" in ended.stdout


@pytest.mark.slow
def test_under_nohup_a_run_outlives_its_terminal(project, serve):
    gate = Gate("From 3, turn 2")
    project.config(ollama(serve(gate)))
    run = project.start_pytest(*TINY, "-n1", **hang_ups(signal.SIG_IGN))
    wait_until(lambda: gate.held)
    run.signal_group(signal.SIGHUP)
    gate.open()
    assert "2 passed" in run.wait().ok().stdout


@pytest.mark.slow
def test_a_worker_keeps_its_call_in_flight_long_after_the_controller_is_killed(project, serve):
    # execnet interrupts an orphaned worker after 5 s, and ends it after 15.
    server = serve(Say('{"step": 1}', delay=17))
    project.config(ollama(server))
    run = project.start_pytest(*TINY, "-n1")
    wait_until(lambda: server.calls)
    os.kill(run.pid, signal.SIGKILL)
    wait_until(lambda: statuses(project) == ["aborted"], 40)
    assert project.query("SELECT text FROM calls") == [('{"step": 1}',)]
    assert len(server.calls) == 1


@pytest.mark.slow
def test_a_run_that_runs_out_of_workers_is_not_green(project, serve):
    gate = Gate("turn 2")
    project.config(ollama(serve(gate)))
    run = project.start_pytest(*TINY, "-n1", "--max-worker-restart=0")
    wait_until(lambda: gate.held)
    os.kill(project.query("SELECT pid FROM workers")[0].pid, signal.SIGKILL)
    gate.open()
    ended = run.wait()
    assert ended.code == 1
    assert "2 cases not begun: the session ended early" in ended.stdout


@pytest.mark.slow
def test_a_long_usage_limit_stops_the_model_and_dash_x_stops_the_other_workers(project, serve):
    def limit(call):
        wait_until(lambda: slow.calls)
        return Say("come back later", status=429, headers={"Retry-After": "3600"})

    def after_the_failure(call):
        wait_until(
            lambda: "stopping tiny: a usage limit holds for 1h00m" in run.logs[0].read_text()
        )
        return Say('{"step": 1}', delay=0.5)

    limited, slow = serve(limit), serve(after_the_failure, ["slow"])
    project.config(cloud(limited, more="concurrency = 1") + cloud(slow, "slow", "concurrency = 1"))
    run = project.start_pytest("suites", "-k", "not anchor", "-n2", "-x", "--bench-max-cost=999")
    assert run.wait().code == 1
    assert (len(limited.calls), len(slow.calls)) == (1, 1)


@pytest.mark.slow
def test_a_second_interrupt_gives_up_the_call_in_flight(project, serve):
    gate = Gate("turn 2")
    project.config(ollama(serve(gate)))
    run = project.start_pytest(*TINY, "-n1", "--bench-progress=0.6")
    wait_until(lambda: gate.held)
    run.signal_group(signal.SIGINT)
    wait_until(lambda: run.logs[0].read_text().partition("stopping")[2].count("cases done") > 1)
    run.signal_group(signal.SIGINT)
    assert "interrupted during a call" in run.wait(60).stdout
    gate.open()


@pytest.mark.slow
def test_status_shows_a_live_run_and_a_second_run_leaves_its_case_alone(project, serve):
    gate = Gate("From 3, turn 2")
    server = serve(gate)
    project.config(ollama(server))
    first = project.start_pytest(*TINY, "--bench-progress=0.2")
    activity = "main: tiny/standard, easy-000, turn 2, distance 2, call "
    wait_until(lambda: activity in first.logs[0].read_text())
    status = project.cli("status").ok().stdout
    assert "0 of 2 model cases done" in status
    assert activity in status

    second = project.pytest(*TINY).ok()
    assert "1 case skipped: held by another run" in second.stdout
    gate.open()
    assert "2 passed" in first.wait().ok().stdout
    assert statuses(project) == ["done", "done"]
    assert not repeats(server)


@pytest.mark.slow
def test_a_case_whose_holder_dies_meanwhile_is_played_before_the_run_ends(project, serve):
    firsts, seconds = Gate("From 3, turn 2"), Gate("From 4, turn 2")
    project.config(ollama(serve(lambda call: firsts(call) and seconds(call))))
    first = project.start_pytest(*TINY)
    wait_until(lambda: firsts.held)
    second = project.start_pytest(*TINY)
    wait_until(lambda: seconds.held)  # so it has passed over the first's case
    first.signal_group(signal.SIGKILL)
    first.wait()
    firsts.open()
    seconds.open()
    assert "2 passed" in second.wait().ok().stdout
    assert statuses(project) == ["done", "done"]


@pytest.mark.slow
def test_a_dead_endpoint_is_retired_and_its_cases_move(project, serve):
    def die_soon(call):
        if len(dying.calls) == 2:
            dying.stop()
        return ONE_STEP

    dying, sound = serve(die_soon), serve(Say('{"step": 1}', delay=0.02))
    project.config(ollama(dying, sound))
    run = project.pytest(*TINY, "-n2", "--bench-levels=6").ok()
    assert "6 passed" in run.stdout
    assert "that endpoint is retired" in run.stdout
    assert statuses(project) == ["done"] * 6
    assert repeats(dying, sound) == {dying.calls[1].prompt: 2}


@pytest.mark.slow
def test_a_bad_key_stops_that_model_with_one_request_and_the_others_go_on(project, serve):
    key = "sk-planted-0123456789abcdef"
    server = serve(Say(f"Incorrect API key: {key}", status=401))
    echo = serve(Say(f'Your key is {key}. {{"step": 3}}', thinking=key))
    project.env["MY_CREDENTIAL"] = key
    project.config(
        cloud(server, more='api_key_env = "MY_CREDENTIAL"')
        + cloud(echo, "echo", more='id = "tiny"\napi_key_env = "MY_CREDENTIAL"')
    )
    run = project.pytest("suites", "-k", "not anchor", "--bench-max-cost=9", "-l", report=True)
    assert "2 passed, 2 errors" in run.stdout
    assert len(server.calls) == 1
    assert key in str(server.calls[0].headers)
    summary = run.stdout.partition("= puzzlebench =")[2]
    assert summary.count("the key was refused") == 1
    assert "2 cases aborted: tiny: the key was refused" in summary

    shown = run.output + project.cli("export", "calls").ok().stdout
    written = b"".join(path.read_bytes() for path in project.folder.rglob("*") if path.is_file())
    assert b"Your key is [key]" in written
    assert key not in shown
    assert key.encode() not in written


@pytest.mark.slow
def test_retry_after_is_honoured_and_the_deadline_ends_a_call(project, serve):
    def respond(call):
        if len(server.calls) == 1:
            return Say("slow down", status=429, headers={"Retry-After": "1.5"})
        return Say('{"step": 3}', delay=60 if "From 4" in call.prompt else 0)

    server = serve(respond)
    project.config(cloud(server, more="timeout = 3"))
    run = project.pytest(*TINY, "--bench-max-cost=9")
    assert server.calls[1].started - server.calls[0].ended >= 1.5
    assert "1 case aborted: tiny: no whole reply within 3 s" in run.stdout
    assert len(server.calls) == 3


@pytest.mark.slow
def test_a_full_disk_stops_the_run_and_the_answered_call_is_kept(project, serve):
    room = 400_000
    big = Say('{"step": 1}', thinking="x" * 30_000)
    server = serve(big)
    project.config(ollama(server))
    project.pytest("suites", "-k", "solver").ok()

    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    run = project.start_pytest(*TINY, "--bench-levels=5", preexec_fn=fill_the_disk).wait()
    assert run.code == 1
    assert "if the disk is full, free some space and run again" in run.stdout
    assert "Traceback" not in run.output
    assert project.query("PRAGMA integrity_check") == [("ok",)]
    assert 0 < len(server.calls) < 22

    project.pytest(*TINY, "--bench-levels=5").ok()
    assert statuses(project) == ["done"] * 5
    assert not repeats(server)
