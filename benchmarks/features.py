"""Times every feature, through the command and the library, at a usual size and at ten times that.

    python -m benchmarks.features [GROUP ...]

Each figure is of a fresh process, start-up included. The players are mocks or loopback servers.
The group `postgres` needs PUZZLEBENCH_TEST_POSTGRES, and `hf` needs PUZZLEBENCH_TEST_HF.
"""

import argparse
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from random import Random
from urllib.request import Request, urlopen

from benchmarks.processes import Usage, measured
from tests.support.model_server import ModelServer, Say
from tests.support.postgres import running_server

SIDES = ("command", "library")
EXAMPLES = Path(__file__).parents[1] / "examples"
LADDER = "--game sokoban --tier ladder --levels 10"
GRID = json.dumps({"grid": ["#.#.#"] * 5})
EIGHT_PUZZLE = """
from puzzlebench import api

STEPS = {"U": -3, "D": 3, "L": -1, "R": 1}


class Tiles(api.SearchGame):
    name, rules = "tiles", "Move the gap until the tiles are in order."

    def first_position(self, rng):
        position = "12345678_"
        for _ in range(100):
            position = self.after(position, rng.choice(self.legal_moves(position)))
        return position

    def legal_moves(self, position):
        row, column = divmod(position.index("_"), 3)
        return [move for move, room in zip(STEPS, (row, 2 - row, column, 2 - column)) if room]

    def after(self, position, move):
        tile = position[position.index("_") + STEPS[move]]
        return position.replace("_", "x").replace(tile, "_").replace("x", tile)

    def is_won(self, position):
        return position == "12345678_"

    def show(self, position):
        return position


@api.hookimpl
def puzzlebench_games():
    return [Tiles()]
"""
REWARDS = """
from puzzlebench import rl
levels = [one["level"] for one in rl.dataset("sokoban", "fresh-short", {size} // 8)] * 8
reply = "If I push that box left, it may stick to the wall.\\n" * 250 + '{{"moves": "UDLR"}}'
rl.reward([reply] * len(levels), levels)
"""
EPISODES = """
import random
from puzzlebench import rl
env, rng = rl.Env("sokoban", "fresh-short"), random.Random(0)
for seed in range({size}):
    env.reset(seed=seed)
    while not any(env.step('{{"moves": "%s"}}' % "".join(rng.choices("UDLR", k=4)))[2:4]):
        pass
"""


class Trial:
    """One size of one group. The command and the library each have a folder and a database."""

    def __init__(self, root: Path, size: int) -> None:
        self.size = size
        self.folders = {side: root / side for side in SIDES}
        self.databases = dict.fromkeys(SIDES, "puzzlebench.db")
        self.usages: dict[str, dict[str, Usage]] = defaultdict(dict)
        for folder in self.folders.values():
            folder.mkdir()

    def write(self, name: str, text: str) -> None:
        for folder in self.folders.values():
            (folder / name).write_text(text)

    def measure(
        self,
        feature: str,
        command: str = "",
        library: str = "",
        drive: Callable[[subprocess.Popen], None] | None = None,
    ) -> None:
        script = f"import puzzlebench\n{library}"
        arguments = (["-m", "puzzlebench", *shlex.split(command)], ["-c", script])
        for side, given, own in zip(SIDES, (command, library), arguments, strict=True):
            folder = self.folders[side]
            environment = {  # no API key, and an empty cache
                "PATH": os.environ["PATH"],
                "XDG_CACHE_HOME": str(folder / "cache"),
                "PUZZLEBENCH_DB": self.databases[side],
                "DUMMY_KEY": "dummy",
                "HF_HUB_OFFLINE": "1",
                "OMP_NUM_THREADS": "1",
            }
            if given:
                usage = measured([sys.executable, *own], folder, environment, drive)
                self.usages[feature][side] = usage

    def run(self, feature: str, **options: object) -> None:
        flags = " ".join(f"--{name.replace('_', '-')}={value}" for name, value in options.items())
        self.measure(
            feature, f"run --no-report {flags}", f"puzzlebench.run(progress=False, **{options})"
        )

    def export(self, feature: str, what: str, format_name: str, method: str = "") -> None:
        library = method and f"puzzlebench.load().{method}"
        self.measure(feature, f"export {what} --format {format_name}", library)


def mocks(count: int, keys: str = "") -> str:
    return "[tiers.sokoban.ladder]\nmax_turns = 3\n" + "".join(
        f'[models.mock-{k}]\nprovider = "mock"\nskill = {0.6 + 0.4 * k / count}\nreach = 0.6\n'
        f"seed = {k}\ngarbage = 0.1\n{keys}\n"
        for k in range(count)
    )


def study(trial: Trial) -> None:
    trial.write("puzzlebench.toml", mocks(trial.size))
    trial.measure("estimate", f"run --estimate {LADDER}")
    for feature in ("run, on 10 Sokoban levels", "run again"):
        trial.run(feature, game="sokoban", tier="ladder", levels=10)
    trial.measure("run again, with `-n 2`", f"run --no-report {LADDER} -n 2")
    trial.measure("report", "report")
    trial.measure("report again", "report")
    trial.measure(
        "compare", "compare mock-0 mock-1", "puzzlebench.load().compare('mock-0', 'mock-1')"
    )
    trial.measure("diagnose", "diagnose mock-0")
    trial.measure("manifest", "manifest")
    trial.export("summary", "summary", "csv", "summary()")
    trial.export("calls as CSV", "calls", "csv")
    trial.export("calls as JSON Lines", "calls", "jsonl", "calls()")
    if find_spec("pyarrow"):
        trial.export("calls as Parquet", "calls", "parquet", "table('calls')")
    trial.measure("rescore", "rescore")
    trial.measure("merge", "merge puzzlebench.db --db merged.db")


def spread(trial: Trial) -> None:
    trial.write("puzzlebench.toml", mocks(trial.size))
    trial.measure("run, with `-n 2`", f"run --no-report {LADDER} -n 2")


def capped(trial: Trial) -> None:
    trial.write("puzzlebench.toml", mocks(trial.size, "price = { input = 1, output = 5 }"))
    trial.run(
        "run, a call at a time under a cap", game="sokoban", tier="ladder", levels=10, max_cost=1000
    )


def selection(trial: Trial) -> None:
    trial.write("puzzlebench.toml", mocks(1))
    every_suite = f"run --collect-only -q --levels 100 --repeats {trial.size // 100}"
    trial.measure("selecting one tier of all by `-k`", f"{every_suite} -k 'fresh-short and mock'")


def postgres(trial: Trial) -> None:
    trial.write("puzzlebench.toml", mocks(trial.size))
    with running_server(Path(os.environ["PUZZLEBENCH_TEST_POSTGRES"])) as server:
        trial.databases = {side: server.new_database() for side in SIDES}
        trial.run("run, on PostgreSQL", game="sokoban", tier="ladder", levels=10)
        trial.export("calls, from PostgreSQL", "calls", "jsonl", "calls()")


def grade(trial: Trial) -> None:
    rng, lines = Random(0), []
    for k in range(trial.size):
        reply = json.dumps({"moves": "".join(rng.choices("UDLR", k=20))})
        level = {"tier": "fresh-short", "level": f"fresh-short-{k % 100:03}"}
        lines.append(json.dumps({"model": f"mock-{k // 100}", **level, "reply": reply}))
    trial.write("replies.jsonl", "\n".join(lines))
    trial.measure("grade", "grade replies.jsonl")


def nonograms(trial: Trial, feature: str, **options: object) -> None:
    trial.run(feature, game="nonogram", tier="5x5", levels=50, repeats=trial.size // 50, **options)


def files(trial: Trial) -> None:
    trial.write("puzzlebench.toml", '[models.tiny]\nprovider = "files"')
    nonograms(trial, "`files`: write a round")
    choice = {"message": {"content": GRID}, "finish_reason": "stop"}
    body = {"choices": [choice], "usage": {"prompt_tokens": 300, "completion_tokens": 30}}
    for folder in trial.folders.values():
        [requests] = folder.glob("batches/*.requests.jsonl")
        with (folder / "batches/all.results.jsonl").open("w") as results:
            for line in requests.read_text().splitlines():
                named = {"custom_id": json.loads(line)["custom_id"]}
                response = {"response": {"status_code": 200, "body": body}}
                print(json.dumps(named | response), file=results)
    nonograms(trial, "`files`: take it in")


def batches(trial: Trial) -> None:
    with ModelServer(["tiny"], Say(GRID)) as server:
        trial.write(
            "puzzlebench.toml",
            f'[models.tiny]\nprovider = "anthropic"\nbase_url = "{server.url}"\nbatch = true\n'
            'api_key_env = "DUMMY_KEY"\nprice = { input = 1, output = 5 }',
        )
        nonograms(trial, "a batch", max_cost=1000)


def hf(trial: Trial) -> None:
    trial.write(
        "puzzlebench.toml",
        f'[models.tiny]\nprovider = "hf"\nid = "{os.environ["PUZZLEBENCH_TEST_HF"]}"\n'
        'conditions = ["brief"]\n[conditions.brief]\nprompt = "brief"\nmax_tokens = 8\n'
        '[prompts.brief]\ngame = "skills"\nuser = "{{ board }}"',
    )
    trial.run("`hf`, 8 tokens a call", game="skills", tier="read", levels=trial.size)


def game(name: str, tier: str, feature: str, trial: Trial, condition: str = "standard") -> None:
    trial.write("puzzlebench.toml", mocks(1))
    trial.run(feature, game=name, tier=tier, levels=trial.size, condition=condition)


def level_files(trial: Trial) -> None:
    trial.measure("generate", f"generate sokoban fresh-long --levels {trial.size}")
    trial.measure("solve", "solve fresh-long.xsb --json")


def hanoi(trial: Trial) -> None:
    trial.write("conftest.py", (EXAMPLES / "hanoi/conftest.py").read_text())
    game("hanoi", "rungs", "small game: Hanoi", trial)


def tiles(trial: Trial) -> None:
    trial.write("conftest.py", EIGHT_PUZZLE)
    game("tiles", "rungs", "small game: 8-puzzle, random starts", trial)


def training(trial: Trial) -> None:
    for kind in ("dataset", "demonstrations", "preferences"):
        command = f"generate sokoban fresh-short --levels {trial.size} --as {kind}"
        library = f"from puzzlebench import rl\nrl.{kind}('sokoban', 'fresh-short', {trial.size})"
        trial.measure(f"`rl.{kind}`", command if kind != "dataset" else "", library)


def rewards(trial: Trial) -> None:
    trial.measure("`rl.reward`, 3,000 words a reply", library=REWARDS.format(size=trial.size))
    trial.measure("`rl.Env`, random replies", library=EPISODES.format(size=trial.size))


def play(trial: Trial) -> None:
    """Make the page's requests: a few moves on each level, then giving up, and its review."""

    def drive(server: subprocess.Popen) -> None:
        address = next(line for line in server.stdout if line.startswith("Open ")).split()[1]

        def post(action: str, **body: object) -> dict:
            headers = {"Content-Type": "application/json"}
            request = Request(f"{address}api/{action}", json.dumps(body).encode(), headers)
            with urlopen(request) as response:
                return json.load(response)

        for position in range(trial.size):
            place = {"tier": "sokoban/fresh-long", "position": position}
            screen = post("open", **place)
            for reply in [*(json.dumps({"moves": move}) for move in "UDLR" * 5), None]:
                if "review" not in screen:
                    screen = post("turn", **place, turn=screen["turn"], reply=reply)
        server.send_signal(signal.SIGINT)

    command = f"play --name Ada --levels {trial.size} --port 0 --no-browser"
    trial.measure("play, up to 20 moves a level", command, drive=drive)


# Each group's work, its usual size, and what that counts.
GROUPS: dict[str, tuple[Callable[[Trial], None], int, str]] = {
    "study": (study, 20, "rows"),
    "spread": (spread, 20, "rows"),
    "capped": (capped, 20, "rows"),
    "selection": (selection, 400, "cases"),
    "postgres": (postgres, 20, "rows"),
    "grade": (grade, 500, "replies"),
    "files": (files, 200, "calls"),
    "batches": (batches, 200, "calls"),
    "hf": (hf, 2, "levels"),
    "image": (
        partial(game, "nonogram", "25x25", "`image`: 25x25", condition="image"),
        30,
        "levels",
    ),
    "history": (
        partial(game, "sokoban", "fresh-long", "`history`", condition="history"),
        30,
        "levels",
    ),
    "chess": (partial(game, "chess", "kqk", "`chess`: KQK"), 20, "levels"),
    "pddl": (partial(game, "pddl", "stacking", "`pddl`: Blocksworld"), 10, "levels"),
    "judge": (partial(game, "skills", "judge", "`skills`: judge"), 40, "levels"),
    "hanoi": (hanoi, 30, "levels"),
    "tiles": (tiles, 3, "levels"),
    "levels": (level_files, 200, "levels"),
    "training": (training, 500, "levels"),
    "rewards": (rewards, 400, "episodes"),
    "play": (play, 5, "levels"),
}
NEEDS = {"postgres": "PUZZLEBENCH_TEST_POSTGRES", "hf": "PUZZLEBENCH_TEST_HF"}
HEADING = """\
| Feature | Usual size | Command | Ten times | Library | Ten times | Longest wait | Peak memory |
|---|--:|--:|--:|--:|--:|--:|--:|"""


def print_group(name: str) -> None:
    work, size, unit = GROUPS[name]
    trials = []
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as root:
            trials.append(Trial(Path(root), size * times))
            work(trials[-1])
    for feature in trials[0].usages:
        usages = [trial.usages[feature].get(side) for side in SIDES for trial in trials]
        cpu = " | ".join(f"{usage.cpu:.1f} s" if usage else "" for usage in usages)
        wait = max(usage.wall for usage in usages if usage)
        peak = max(usage.megabytes for usage in usages if usage)
        print(
            f"| {feature} | {size:,} {unit} | {cpu} | {wait:.1f} s | {peak:,.0f} MB |", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    names = parser.parse_args().groups or GROUPS
    if unknown := [name for name in names if name not in GROUPS]:
        parser.error(f"there is no group {unknown[0]}; choose from {', '.join(GROUPS)}")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's would be ignored
    print(HEADING)
    for name in names:
        if name in NEEDS and NEEDS[name] not in os.environ:
            print(f"{name} is left out: it needs {NEEDS[name]}", file=sys.stderr)
        else:
            print_group(name)


if __name__ == "__main__":
    main()
