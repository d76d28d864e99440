"""Everything goes wrong at once, and the results are those of a calm run."""

import json
import os
import signal
import threading
import time
from contextlib import suppress
from random import Random

import pytest

from benchmarks.faults import database_away
from tests.support.bench import wait_until
from tests.support.model_server import Say
from tests.support.runs import ollama

MODELS = ("ant", "bee")
ARGUMENTS = ("suites", "-k", "not anchor", "--bench-levels=40")
ANSWERS = (
    "SELECT model, CAST(messages AS TEXT), calls.started FROM calls"
    " JOIN episodes ON episodes.key = episode_key JOIN result_rows ON result_rows.key = row_key"
    " WHERE failure IS NULL"
)


def calm(call):
    rng = Random(call.model + call.prompt)
    return Say("no idea" if rng.random() < 0.2 else f'{{"step": {rng.randint(1, 3)}}}')


def results(project):
    fields = ("level", "model", "outcome", "turns", "calls", "fallback_turns", "output_tokens")
    return sorted([str(episode[name]) for name in fields] for episode in project.export())


def pool(servers, slots):
    endpoints = {f"e{n}": f"{server.url}/v1" for n, server in enumerate(servers)}
    return "".join(
        [
            *(f'[endpoints.{e}]\nurl = "{url}"\nslots = {slots}\n' for e, url in endpoints.items()),
            *(
                f'[models.{m}]\nprovider = "openai-chat"\nendpoints = {[*endpoints]}\n'
                for m in MODELS
            ),
        ]
    )


@pytest.mark.slow
@pytest.mark.parametrize("route", ["ollama", "pool"])
def test_chaos_ends_with_the_results_of_a_calm_run(request, project, serve, location, route):
    def configure(servers, slots):
        project.config(pool(servers, slots) if route == "pool" else ollama(*servers, models=MODELS))

    configure([serve(calm, MODELS)], slots=1)
    project.pytest(*ARGUMENTS).ok()
    expected = results(project)
    calm_calls = len(project.query(ANSWERS))

    rng, lock = Random(5), threading.Lock()

    def stormy(call):
        with lock:
            roll = rng.random()
        if roll < 0.06:
            return Say("busy", status=429 if roll < 0.03 else 500)
        return Say(calm(call).text, delay=0.2 if route == "pool" else 0.03)

    servers = [serve(stormy, MODELS) for _ in range(3)]
    project.db = location
    configure(servers, slots=4)

    def after(share):
        wait_until(lambda: sum(len(one.calls) for one in servers) >= share * calm_calls)

    first = project.start_pytest(*ARGUMENTS, "-n2")
    after(0.1)
    os.kill(project.query("SELECT pid FROM workers")[0].pid, signal.SIGKILL)
    second = project.start_pytest(*ARGUMENTS)
    after(0.3)
    servers[0].stop()
    after(0.4)
    # A run that has yet to begin does not wait for a database that is away.
    wait_until(lambda: " to play, " in second.logs[0].read_text())
    is_served = str(location).startswith("postgresql")
    with database_away(location, request.getfixturevalue("postgres_server") if is_served else None):
        time.sleep(1)
    after(0.5)
    with suppress(ProcessLookupError):
        os.kill(first.pid, signal.SIGKILL)
    after(0.7)
    second.signal_group(signal.SIGKILL)
    first.wait()
    second.wait()
    first.signal_group(signal.SIGKILL)  # any worker that has outlived its controller
    project.pytest(*ARGUMENTS).ok()

    assert results(project) == expected
    answers = project.query(ANSWERS)
    assert len(answers) == calm_calls
    # Once a call was committed, no server was asked it again.
    sent = [(call.model, call.prompt, call.started) for one in servers for call in one.calls]
    for model, messages, started in answers:
        request = (model, json.loads(messages)[-1]["text"])
        assert sum(call[:2] == request and call[2] >= started for call in sent) == 1
    assert project.query("SELECT count(*) FROM calls WHERE failure IS NOT NULL")[0][0] > 0
