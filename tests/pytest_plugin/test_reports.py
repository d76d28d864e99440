"""pytest's options, hooks and workers keep their meaning while many cases share a process."""

import os
import signal
from xml.etree import ElementTree

import psutil
import pytest

from tests.support.bench import wait_until
from tests.support.model_server import Say
from tests.support.runs import Gate, cloud, ollama, repeats

SHARED = ("suites", "-k", "tiny", "--bench-levels=6", "--bench-max-cost=99")

HOOKS = """
import pytest

def log(item, phase):
    with open("hooks.log", "a") as file:
        print(item.get_closest_marker("case").kwargs["level"], phase, file=file)

def pytest_runtest_setup(item):
    if item.name.startswith("easy-001"):
        pytest.skip("not this one")
    log(item, "setup")

def pytest_runtest_call(item):
    log(item, "call")

def pytest_runtest_teardown(item):
    log(item, "teardown")
"""

SHUFFLE = """
import os, random

def pytest_collection_modifyitems(items):
    random.Random(os.environ.get("PYTEST_XDIST_WORKER")).shuffle(items)
"""


def with_hooks(project, hooks):
    project.write("conftest.py", (project.folder / "conftest.py").read_text() + hooks)


@pytest.mark.slow
def test_hooks_junit_and_last_failed_see_each_shared_case(project, serve):
    broken = ["From 5,"]

    def respond(call):
        if any(words in call.prompt for words in broken):
            return Say("bad request", status=400)
        return Say('{"step": 3}', delay=0.5)

    server = serve(respond)
    project.config(cloud(server, more="concurrency = 6"))
    with_hooks(project, HOOKS)
    run = project.start(*SHARED, "--bench-no-report", "--junitxml=cases.xml").wait()
    assert "4 passed, 1 skipped, 1 error" in run.stdout
    assert not [call for call in server.calls if "From 4," in call.prompt]

    lines = (project.folder / "hooks.log").read_text().splitlines()
    phases = [line.split()[1] for line in lines if line.startswith("easy-003")]
    assert phases == ["setup", "call", "teardown"]
    cases = list(ElementTree.parse(project.folder / "cases.xml").iter("testcase"))
    kinds = sorted("".join(child.tag for child in case) for case in cases)
    assert kinds == ["", "", "", "", "error", "skipped"]
    assert min(float(case.get("time")) for case in cases if not len(case)) >= 0.5

    broken.clear()
    assert "1 passed" in project.start(*SHARED, "--bench-no-report", "--lf").wait().ok().stdout


@pytest.mark.slow
def test_dash_x_keeps_the_calls_in_flight_and_starts_no_other(project, serve):
    def respond(call):
        if "From 4," in call.prompt:
            wait_until(lambda: len(server.calls) == 3)
            return Say("bad request", status=400)
        wait_until(lambda: "E" in run.logs[0].read_text().partition("count.suite.toml")[2])
        return Say('{"step": 1}', delay=0.2)

    server = serve(respond)
    project.config(cloud(server, more="concurrency = 3"))
    run = project.start_pytest(*SHARED, "-x")
    assert run.wait().code == 1
    assert len(server.calls) == 3
    assert project.query("SELECT count(*) FROM calls WHERE failure IS NULL") == [(2,)]


@pytest.mark.slow
def test_workers_that_collect_in_different_orders_file_each_reply_under_its_model(project, serve):
    def respond(call):
        return Say(f'{call.model} {{"step": 3}}')

    models = ("ant", "bee")
    project.config(ollama(serve(respond, models), serve(respond, models), models=models))
    with_hooks(project, SHUFFLE)
    run = project.pytest("suites", "-k", "not anchor", "--bench-levels=8", "-n2").ok()
    assert "16 passed" in run.stdout
    assert {(call["model"], call["text"][:3]) for call in project.export("calls")} == {
        ("ant", "ant"),
        ("bee", "bee"),
    }


@pytest.mark.slow
def test_ctrl_c_while_a_crashed_worker_is_replaced_keeps_the_other_workers_call(project, serve):
    gate = Gate("turn 1")
    servers = serve(gate), serve(gate)
    project.config(ollama(*servers))
    run = project.start_pytest("suites", "-k", "tiny", "-n2")
    wait_until(lambda: gate.held == 2)
    controller = psutil.Process(run.pid)
    workers = set(controller.children())
    os.kill(project.query("SELECT pid FROM workers")[0].pid, signal.SIGKILL)
    while not set(controller.children()) - workers:
        pass
    run.signal_group(signal.SIGINT)
    wait_until(lambda: "stopping once the calls" in run.logs[0].read_text())
    gate.open()
    ended = run.wait()
    assert (ended.code, "INTERNALERROR" in ended.output) == (2, False)
    # Before the signal comes, the other worker may take the case, and send its lost call again.
    taken_over = len(repeats(*servers))
    assert taken_over <= 1
    assert sum(len(server.calls) for server in servers) == 2 + taken_over
    assert project.query("SELECT turn FROM calls WHERE failure IS NULL") == [(1,)] * (
        1 + taken_over
    )


@pytest.mark.slow
def test_a_rerun_starts_no_worker_and_goes_through_phases_only_if_something_watches(project):
    arguments = ("suites", "-k", "solver", "--bench-levels=3", "-v", "-n1")
    assert "[gw0]" in project.pytest(*arguments).ok().stdout
    unwatched = project.pytest(*arguments, "--durations=0", "--durations-min=0").ok().stdout
    assert unwatched.count("RECORDED") == 3
    assert "teardown" not in unwatched
    assert "[gw0]" not in unwatched

    project.pytest(*arguments, "--junitxml=cases.xml").ok()
    assert len(list(ElementTree.parse(project.folder / "cases.xml").iter("testcase"))) == 3
    with_hooks(project, HOOKS)
    assert "2 passed, 1 skipped" in project.pytest(*arguments).ok().stdout


# As pytest-rerunfailures does, it reads the scheduler's config and asks for the item again.
CRASHES = """
import os

start = Countdown.start

def crash(self, level, options):
    if level.data == 4 and "PYTEST_XDIST_WORKER" in os.environ:
        os._exit(9)
    return start(self, level, options)

Countdown.start = crash

def pytest_handlecrashitem(crashitem, report, sched):
    assert sched.config.option.numprocesses == 1
    sched.mark_test_pending(crashitem)
"""


@pytest.mark.slow
def test_a_case_that_crashes_three_workers_fails_alone(project):
    with_hooks(project, CRASHES)
    run = project.pytest("suites", "-k", "solver", "--bench-levels=6", "-n1")
    assert (run.code, "INTERNALERROR" in run.output) == (1, False)
    assert "1 failed, 5 passed" in run.stdout
    assert "easy-001[solver/anchor]" in run.stdout.rpartition("FAILED")[2]
    assert "solver/anchor" in run.stdout.partition("= puzzlebench =")[2]


PRINTS = """
import os
from puzzlebench.api import Provider, Reply

class Chatty(Provider):
    name, billing, key_variables = "chatty", "local", ["CHATTY_KEY"]

    def call(self, request):
        print("calling with", os.environ["CHATTY_KEY"])
        return Reply(text='{"step": 3}')

@hookimpl
def puzzlebench_providers():
    return [Chatty()]
"""


def test_what_a_provider_prints_is_captured_without_its_key(project):
    with_hooks(project, PRINTS)
    project.env["CHATTY_KEY"] = "a-dummy-key-123"
    run = project.pytest("suites", "-k", "easy-000 and chatty", "--bench-model=chatty/a", "-rP")
    assert "calling with" in run.ok().stdout.partition("Captured stdout call")[2]
    assert "a-dummy-key-123" not in run.output
