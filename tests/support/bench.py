"""A user's project folder, in which real `pytest` and `puzzlebench` processes run."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from dataclasses import dataclass

import pytest
import sqlalchemy as sa

from tests.support.parts import Database


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    def ok(self):
        assert self.code == 0, self.output
        return self


class Running:
    """A process in a group of its own, as a shell would start it."""

    def __init__(self, command, folder, env, log, **options):
        self.logs = log.with_suffix(".out"), log.with_suffix(".err")
        with self.logs[0].open("w") as out, self.logs[1].open("w") as err:
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
                **options,
            )
        self.pid = self.process.pid

    def signal_group(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def wait(self, timeout=240):
        code = self.process.wait(timeout)
        return Finished(code, *(log.read_text() for log in self.logs))


class Bench:
    def __init__(self, folder):
        self.folder = folder / "project"
        self.folder.mkdir(exist_ok=True)
        self.env = {"COLUMNS": "120", "TMPDIR": str(folder)}
        self.db = self.folder / "puzzlebench.db"
        self._logs = folder
        self._started = []

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def config(self, text):
        return self.write("puzzlebench.toml", text)

    def start(self, *arguments, module="pytest", **options):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        env = os.environ | {"PUZZLEBENCH_DB": str(self.db)} | self.env
        log = self._logs / f"process-{len(self._started)}"
        self._started.append(Running(command, self.folder, env, log, **options))
        return self._started[-1]

    def start_pytest(self, *arguments, report=False, **options):
        quiet = [] if report else ["--bench-no-report"]
        return self.start(*arguments, *quiet, "-pno:cacheprovider", **options)

    def pytest(self, *arguments, report=False):
        """No HTML unless `report`, since it is slow."""
        return self.start_pytest(*arguments, report=report).wait()

    def cli(self, *arguments):
        return self.start(*arguments, module="puzzlebench").wait()

    def export(self, what="episodes"):
        lines = self.cli("export", what, "--format", "jsonl").ok().stdout.splitlines()
        return [json.loads(line) for line in lines]

    def query(self, sql):
        database = Database(self.db)
        try:
            with database.read() as connection:
                return connection.execute(sa.text(sql)).all()
        finally:
            database.close()

    def close(self):
        for running in self._started:
            running.signal_group(signal.SIGKILL)
            running.process.wait()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)


@pytest.fixture
def bench(tmp_path):
    project = Bench(tmp_path)
    yield project
    project.close()
