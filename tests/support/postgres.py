"""A PostgreSQL server of the tests' own, and an empty database on it."""

import os
import shutil
import subprocess
import tempfile
import uuid

import pytest

from tests.core.helpers import free_port
from tests.support.needs import needed_path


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
