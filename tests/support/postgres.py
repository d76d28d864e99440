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

from tests.support.needs import needed_path
from tests.support.runs import free_port

USER = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root


class Server:
    def __init__(self, programs, folder):
        self._programs, self.folder, self.port = programs, Path(folder), free_port()
        self.url = f"postgresql://bench:planted-db-password@127.0.0.1:{self.port}"
        self._run("initdb", "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-sync")

    def new_database(self, encoding="UTF8"):
        import psycopg

        name = f"bench_{uuid.uuid4().hex}"
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(
                f"CREATE DATABASE {name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0"
            )
        return f"{self.url}/{name}"

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -F"
        self._run("pg_ctl", "-o", options, "-l", f"{self.folder}/log", "-w", "start")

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
        pid = Path(self.folder, "data", "postmaster.pid").read_text().split()[0]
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
        command = [self._programs / program, "-D", f"{self.folder}/data", *arguments]
        subprocess.run(command, user=USER, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def running_server(programs):
    with tempfile.TemporaryDirectory() as folder:
        if USER:
            shutil.chown(folder, USER)
        server = Server(programs, folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres_server():
    programs = needed_path("PUZZLEBENCH_TEST_POSTGRES", "PostgreSQL's bin folder")
    with running_server(programs) as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    return postgres_server.new_database()


@pytest.fixture
def pgbouncer(postgres_server):
    """An empty database behind a pooler that shares two connections, a transaction at a time."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not program:
        pytest.skip("needs PgBouncer: install pgbouncer")
    name, port = postgres_server.new_database().rpartition("/")[2], free_port()
    settings = postgres_server.folder / f"{name}.ini"
    settings.write_text(
        f"[databases]\n{name} = host=127.0.0.1 port={postgres_server.port} user=bench\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
        "log_connections = 0\nlog_disconnections = 0\n"
    )
    with subprocess.Popen([program, settings], user=USER, stderr=subprocess.PIPE) as pooler:
        try:
            assert any(b"listening on" in line for line in pooler.stderr)
            yield f"postgresql://bench@127.0.0.1:{port}/{name}"
        finally:
            pooler.kill()
