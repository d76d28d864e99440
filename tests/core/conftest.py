import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

from puzzlebench.registry import load_registry
from tests.core.helpers import ONE_STEP, free_port
from tests.support import countdown
from tests.support.model_server import ModelServer
from tests.support.needs import needed_path


@pytest.fixture
def project(bench):
    """A project whose conftest.py gives the countdown game, with a suite of it in `suites/`."""
    bench.write("conftest.py", Path(countdown.__file__).read_text())
    bench.write("suites/count.suite.toml", 'game = "countdown"\n[tiers.easy]\n')
    return bench


@pytest.fixture
def registry():
    return load_registry([countdown])


@pytest.fixture
def serve():
    with ExitStack() as servers:

        def start(respond=ONE_STEP, models=("tiny",), **options):
            return servers.enter_context(ModelServer(models, respond, **options))

        yield start


@pytest.fixture(scope="session")
def postgres_server():
    programs = needed_path("PUZZLEBENCH_TEST_POSTGRES", "PostgreSQL's bin folder")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -F"
        run("pg_ctl", "-o", options, "-l", f"{folder}/log", "-w", "start")
        yield f"postgresql://bench:planted-db-password@127.0.0.1:{port}"
        run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def postgres(postgres_server):
    import psycopg

    name = f"bench_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """An empty database of each kind."""
    return request.getfixturevalue("postgres") if request.param == "postgres" else tmp_path / "a.db"
