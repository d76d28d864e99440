import os
import socket
import ssl
from contextlib import ExitStack

import pytest

from tests.support.model_server import ModelServer


@pytest.fixture
def serve(monkeypatch):
    """Start ModelServers. A connection to anywhere else is stopped, and fails the test."""
    ours, strays, connect = set(), [], socket.socket.connect

    def guarded(sock, address):
        if tuple(address) not in ours:
            strays.append(address)
            raise ConnectionRefusedError(f"{address} is not a server of this test")
        return connect(sock, address)

    def start(*arguments, **options):
        server = stack.enter_context(ModelServer(*arguments, **options))
        ours.add(("127.0.0.1", server.port))
        return server

    # Nothing here speaks TLS, and each new client would spend 50 ms on reading certificates.
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *_, **__: None)
    monkeypatch.setattr(socket.socket, "connect", guarded)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with ExitStack() as stack:
        yield start
    assert not strays


@pytest.fixture(autouse=True)
def _no_real_programs(monkeypatch, tmp_path, serve):
    """The PATH holds only what a test puts there."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HOME", str(tmp_path))
