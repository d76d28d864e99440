"""Time the PDDL reader and solver beside Fast Downward, in CPU time, on tasks from PlanBench.

    pip install up-fast-downward
    python benchmarks/pddl_solver.py PLANBENCH

PLANBENCH is the folder that examples/planbench/convert.py writes. Fast Downward's searches are
timed by its own clock, without its translator or its start, and its answers must equal ours.
"""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from puzzlebench_pddl import reader, rules
from puzzlebench_pddl.native import Grounded
from puzzlebench_pddl.replies import read_plan
from puzzlebench_pddl.solver import Solver
from puzzlebench_pddl.task import write_problem

READ = ("blocks-long/p002", "logistics/p100", "boxes/p013")
WHOLE = ("blocks-long/p034", "blocks-long/p035", "boxes/p013")
HARD = ("blocks-long/p002", "logistics/p100", "boxes/p013")
REPLIES = ("blocks-long/p035", "blocks-long/p002", "logistics/p100")
LM_CUT, BLIND = "astar(lmcut())", "astar(blind())"


def ours(work):
    """Return the result and the least CPU time of three runs, each with no cache."""
    times = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            os.environ["XDG_CACHE_HOME"] = cache
            reader._read_domain.cache_clear()
            started = time.process_time()
            result = work()
            times.append(time.process_time() - started)
    return result, min(times)


def child_seconds(*command):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


class Problem:
    def __init__(self, data, name):
        self.name, self.file = name, data / f"{name}.pddl"
        self.domain = self.file.with_name("domain.pddl")

    def read(self):
        sources = (reader.Source("", path.read_text()) for path in (self.domain, self.file))
        return reader.read_task(*sources)

    def translate(self, problem=None):
        """Write output.sas, and return the CPU time."""
        module = "fast_downward.translate"
        return child_seconds(sys.executable, "-m", module, self.domain, problem or self.file)


def search(configuration):
    """Run Fast Downward on output.sas. Return its plan's length, if any, and its search time."""
    package = Path(find_spec("up_fast_downward").origin).parent
    program = package / "downward/builds/release/bin/downward"
    with Path("output.sas").open() as task:
        command = [program, "--search", configuration]
        output = subprocess.run(command, stdin=task, capture_output=True, text=True).stdout
    length = re.search(r"Plan length: (\d+)", output)
    return length and int(length[1]), float(re.search(r"Search time: ([\d.e-]+)s", output)[1])


def make_goal_unreachable():
    """Add to output.sas a goal that no action touches, so that a search lists every state."""
    text = Path("output.sas").read_text()
    variables = text.count("begin_variable")
    never = "begin_variable\nnever\n-1\n2\nAtom no()\nAtom yes()\nend_variable\n"
    head, mark, tail = text.rpartition("end_variable\n")
    text = (head + mark + never + tail).replace("end_state", "0\nend_state")
    text = text.replace(f"end_metric\n{variables}\n", f"end_metric\n{variables + 1}\n")
    goals = int(re.search(r"begin_goal\n(\d+)", text)[1])
    text = text.replace(f"begin_goal\n{goals}\n", f"begin_goal\n{goals + 1}\n{variables} 1\n")
    Path("output.sas").write_text(text)


def reading(problem):
    _, seconds = ours(lambda: Grounded(problem.read()))
    return seconds, min(problem.translate() for _ in range(3))


def whole_space(problem):
    grounded = Grounded(problem.read())
    space, seconds = ours(lambda: grounded.explore(10**6))
    problem.translate()
    make_goal_unreachable()
    length, theirs = search(BLIND)
    assert space is not None
    assert length is None
    return seconds, theirs


def one_query(problem):
    task = problem.read()
    solver, seconds = ours(lambda: Solver(task))
    problem.translate()
    length, theirs = search(LM_CUT)
    assert solver.best.distance == length
    return seconds, theirs


def whole_reply(problem):
    lines = map(json.loads, (problem.file.parents[1] / "replies.jsonl").read_text().splitlines())
    replies = {(f"{one['tier']}/{one['level']}", one["model"]): one["reply"] for one in lines}
    task = problem.read()
    states = [task.start]
    for step in read_plan(task, replies[problem.name, "o1-preview"]):
        if not isinstance(after := task.after(states[-1], rules.parse_step(step)), frozenset):
            break
        states.append(after)
    distances, seconds = ours(lambda: Solver(task).distances(states))
    theirs = 0
    for state, distance in zip(states, distances, strict=True):
        Path("state.pddl").write_text(write_problem(task, state))
        problem.translate("state.pddl")
        length, more = search(LM_CUT)
        assert distance == length
        theirs += more
    return seconds, theirs


def main(data):
    parts = (
        ("read and ground", reading, READ),
        ("whole space", whole_space, WHOLE),
        ("one query", one_query, HARD),
        ("all states of a reply", whole_reply, REPLIES),
    )
    print(f"{'':22} {'':18} {'ours, ms':>9} {'theirs, ms':>11} {'ratio':>6}")
    for label, measure, names in parts:
        for name in names:
            own, theirs = measure(Problem(data, name))
            print(
                f"{label:22} {name:18} {own * 1000:9.1f} {theirs * 1000:11.0f} {theirs / own:6.1f}"
            )
    imports = child_seconds(sys.executable, "-c", "import fast_downward.translate.main")
    print(
        f"Of the translator's time, starting Python and importing it take {imports * 1000:.0f} ms."
    )
    print(f"Our peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(folder)
