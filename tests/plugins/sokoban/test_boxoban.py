"""Finding the Boxoban files: a clone, the cache, or a download from a loopback server."""

import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from puzzlebench.api import LevelsUnavailable
from puzzlebench_sokoban import boxoban as module
from tests.plugins.sokoban.playing import GAME, load

TEXT = b"; 0\n#####\n#@$.#\n#####\n\n; 1\n#####\n#.$@#\n#####\n\n"


@pytest.fixture(autouse=True)
def small_tier(monkeypatch, tmp_path):
    tier = replace(module.TIERS["hard"], sha256=hashlib.sha256(TEXT).hexdigest())
    monkeypatch.setitem(module.TIERS, "hard", tier)
    monkeypatch.setattr(module, "_failures", {})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.asked.append(self.path)
            self.send_response(served.status)
            self.end_headers()
            self.wfile.write(served.body)

    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.asked, served.status, served.body = [], 200, TEXT
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("PUZZLEBENCH_BOXOBAN_URL", f"http://127.0.0.1:{served.server_port}/")
        yield served
        served.shutdown()


def test_a_file_is_downloaded_once_and_only_when_a_level_is_needed(server):
    assert "not downloaded yet" in GAME.data_problem("hard")
    assert (GAME.data_problem("ladder"), server.asked) == (None, [])
    assert [load("hard", index).data["rows"][1] for index in (0, 1)] == ["#@$.#", "#.$@#"]
    assert (GAME.data_problem("hard"), server.asked) == (None, ["/hard/000.txt"])


@pytest.mark.parametrize(("status", "cause"), [(200, "wrong checksum"), (404, "HTTP 404")])
def test_a_bad_download_is_not_kept_or_tried_for_every_case(server, tmp_path, status, cause):
    server.status, server.body = status, b"<html>Sign in</html>"
    for index in (0, 1):
        with pytest.raises(LevelsUnavailable, match=f"{cause}.*PUZZLEBENCH_BOXOBAN_DIR"):
            load("hard", index)
    assert len(server.asked) == 1
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_offline_the_message_is_one_line_that_names_the_setting():
    with pytest.raises(LevelsUnavailable, match=r"\A[^\n]*PUZZLEBENCH_BOXOBAN_DIR[^\n]*\Z"):
        load("hard", 0)


def test_a_clone_is_checked_and_never_downloaded_into(server, tmp_path, monkeypatch):
    monkeypatch.setenv("PUZZLEBENCH_BOXOBAN_DIR", str(tmp_path))
    path = tmp_path / "hard" / "000.txt"
    with pytest.raises(LevelsUnavailable, match="is missing"):
        load("hard", 0)
    path.parent.mkdir()
    path.write_bytes(TEXT[:-5])
    assert "wrong checksum" in GAME.data_problem("hard")
    path.write_bytes(TEXT.replace(b"\n", b"\r\n"))
    assert (load("hard", 1).data["rows"][1], server.asked) == ("#.$@#", [])
