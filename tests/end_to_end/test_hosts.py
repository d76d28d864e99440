"""Workers on another host, through a real sshd on loopback, against PostgreSQL."""

import getpass
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.bench import wait_until
from tests.support.needs import needed_path
from tests.support.runs import free_port


@pytest.fixture
def ssh_spec(tmp_path):
    sshd = needed_path("PUZZLEBENCH_TEST_SSHD", "the path of OpenSSH's sshd")
    port = free_port()
    for name in ("host_key", "user_key"):
        keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name]
        subprocess.run(keygen, check=True)
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host_key\nPidFile none\n"
        f"AuthorizedKeysFile {tmp_path}/user_key.pub\nStrictModes no\nUsePAM yes\n"
        f"PasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        f"SetEnv XDG_CACHE_HOME={tmp_path}/cache\n"
    )
    (tmp_path / "known_hosts").write_text(f"* {(tmp_path / 'host_key.pub').read_text()}")
    (tmp_path / "ssh_config").write_text(
        f"Host other\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nBatchMode yes\n"
        f"IdentityFile {tmp_path}/user_key\nUserKnownHostsFile {tmp_path}/known_hosts\n"
    )

    def listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen([sshd, "-D", "-e", "-f", tmp_path / "sshd_config"]) as server:
        wait_until(listening, 20)
        yield (
            f"ssh=other//ssh_config={tmp_path}/ssh_config"
            f"//python={Path(sys.executable)}//chdir={tmp_path}/elsewhere"
        )
        server.terminate()


@pytest.mark.slow
def test_installed_suites_run_on_another_host_against_one_database(bench, postgres, ssh_spec):
    bench.db = postgres
    bench.write("mine.toml", '[models.mock]\nprovider = "mock"\nlatency = 0.3\n')
    selection = ("-k", "mock and (5x5 or fresh-short)", "--bench-levels=3", "-v")
    places = ("--tx", ssh_spec, "--tx", "popen", "--config", "mine.toml")
    run = bench.cli("run", *selection, *places).ok()
    assert "6 passed" in run.stdout
    assert "[gw0] [" in run.stdout
    assert "[gw1] [" in run.stdout
    assert "planted-db-password" not in run.output
    assert [one["outcome"] for one in bench.export() if one["model"] == "mock"] == ["solved"] * 6
    assert (bench.folder / "reports/index.html").exists()


def test_other_hosts_cannot_share_a_sqlite_file(bench):
    run = bench.cli("run", "--tx", "ssh=127.0.0.1", "--bench-model", "mock/a")
    assert "workers on other hosts need --bench-db postgresql://" in run.stderr
