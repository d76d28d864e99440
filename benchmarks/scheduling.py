"""Makespan over its lower bound, with loopback servers that charge for each load and each call.

    python -m benchmarks.scheduling

A real pytest run plays Sokoban through the real provider. The makespan runs from the first call to
the end of the last. The bound spreads every call, and one load for each model or each endpoint
(whichever are more), evenly over the endpoints.
"""

import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from random import Random

from tests.support.model_server import Call, ModelServer, Say
from tests.support.runs import ollama

LOAD_SECONDS = 6
# For each number of endpoints: the levels, and each model's mean seconds a call.
STUDIES = {
    2: (30, {"quick": 0.4, "steady": 0.8, "slow": 1.2, "slowest": 2.4}),
    8: (60, {f"model-{n}": mean for n, mean in enumerate([0.5, 0.5, 1, 1, 1.5, 2, 2, 3, 4, 5])}),
}


def measure(endpoints: int) -> str:
    levels, means = STUDIES[endpoints]

    def respond(call: Call) -> Say:
        spread = Random(call.model + call.prompt).uniform(0.25, 1.75)
        return Say('{"moves": "U"}', delay=means[call.model] * spread)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = [
            stack.enter_context(ModelServer(list(means), respond, load_seconds=LOAD_SECONDS))
            for _ in range(endpoints)
        ]
        (folder / "puzzlebench.toml").write_text(ollama(*servers, models=means))
        (folder / "a.suite.toml").write_text('game = "sokoban"\n[tiers.fresh-short]\nmax_turns = 1')
        command = [sys.executable, "-m", "pytest", "a.suite.toml", "-k", "ollama", "-n", "auto"]
        options = [f"--bench-levels={levels}", "--bench-no-report", "--bench-db=a.db"]
        subprocess.run([*command, *options], cwd=folder, check=True, stdout=subprocess.DEVNULL)

    calls = [call for server in servers for call in server.calls]
    makespan = max(call.ended for call in calls) - min(call.started for call in calls)
    work = sum(call.said.delay for call in calls) + LOAD_SECONDS * max(len(means), endpoints)
    bound = work / endpoints
    return (
        f"{endpoints} endpoints, {len(means)} models, {len(calls)} cases: "
        f"{sum(len(server.loads) for server in servers)} loads, "
        f"{makespan:.1f} s over a bound of {bound:.1f} s = {makespan / bound:.3f}"
    )


if __name__ == "__main__":
    for count in STUDIES:
        print(measure(count), flush=True)
