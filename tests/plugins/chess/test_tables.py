"""The cache of tables."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from puzzlebench_chess import tables
from puzzlebench_chess._native import ffi, lib

load = tables.table.__wrapped__  # as a new process would


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """The names of the tables that are built, with an empty cache."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    built, build = [], tables.build
    monkeypatch.setattr(tables, "build", lambda name: built.append(name) or build(name))
    return built


def test_workers_that_start_together_build_once(builds):
    with ThreadPoolExecutor(6) as pool:
        [values] = set(pool.map(load, ["KRK"] * 6))
    assert len(values) == lib.chess_table_bytes(lib.CHESS_KRK)
    assert builds == ["KRK"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda sound: b"",
        lambda sound: sound[:-1],
        lambda sound: sound + b"\0",
        lambda sound: sound[:999] + bytes([sound[999] ^ 2]) + sound[1000:],
    ],
)
def test_a_damaged_table_is_built_and_saved_again(builds, tmp_path, damage):
    sound = load("KQK")
    path = tmp_path / "puzzlebench/chess" / f"KQK-{tables.ENDINGS['KQK'].digest}"
    path.write_bytes(damage(sound))
    assert load("KQK") == load("KQK") == sound == path.read_bytes()
    assert builds == ["KQK", "KQK"]


def test_a_cache_that_cannot_be_written_only_costs_a_build(builds, tmp_path):
    (tmp_path / "puzzlebench").write_text("a file, where the folder should be")
    assert load("KQK") == load("KQK")
    assert builds == ["KQK", "KQK"]


def test_a_build_stops_when_asked():
    values, watch = ffi.new("uint8_t[]", lib.chess_table_bytes(0)), ffi.new("chess_watch *")
    watch.stop = 1
    assert lib.chess_build(0, tables.Loaded([]).pointer, values, watch) == lib.CHESS_STOPPED


@pytest.mark.slow
def test_processes_that_start_together_share_one_build_and_show_its_progress(tmp_path):
    code = "from puzzlebench_chess.tables import table; table('KQKR')"
    env = {"XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}
    workers = [
        subprocess.Popen([sys.executable, "-c", code], env=env, stderr=subprocess.PIPE, text=True)
        for _ in range(3)
    ]
    said = "".join(worker.communicate()[1] for worker in workers)
    assert [worker.returncode for worker in workers] == [0, 0, 0]
    assert said.count("building the chess table KQKR") == 1
