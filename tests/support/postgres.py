"""A PostgreSQL server of the tests' own, and an empty database on it."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.core.helpers import free_port
from tests.support.needs import needed_path

USER = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root


class Server:
    def __init__(self, programs, folder):
        self._programs, self._folder, self._port = programs, folder, free_port()
        self.url = f"postgresql://bench:planted-db-password@127.0.0.1:{self._port}"
        self._run("initdb", "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-sync")

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k {self._folder} -F"
        self._run("pg_ctl", "-o", options, "-l", f"{self._folder}/log", "-w", "start")

    def stop(self):
        self._run("pg_ctl", "-m", "immediate", "stop")

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Its connections stay open, and nothing answers on them."""
        pid = Path(self._folder, "data", "postmaster.pid").read_text().split()[0]
        main = psutil.Process(int(pid))
        main.suspend()
        children = main.children()
        try:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.suspend()
            yield
        finally:
            for process in (*children, main):
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", f"{self._folder}/data", *arguments]
        subprocess.run(command, user=USER, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture(scope="session")
def postgres_server():
    programs = needed_path("PUZZLEBENCH_TEST_POSTGRES", "PostgreSQL's bin folder")
    with tempfile.TemporaryDirectory() as folder:
        if USER:
            shutil.chown(folder, USER)
        server = Server(programs, folder)
        server.start()
        yield server
        server.stop()


@pytest.fixture
def postgres(postgres_server):
    import psycopg

    name = f"bench_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres_server.url}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server.url}/{name}"
