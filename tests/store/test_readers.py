"""Reading changes no byte. Only a write upgrades a database, and it says so."""

import ctypes
import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

import puzzlebench
from puzzlebench.api import UserError
from puzzlebench.cli import make_app
from puzzlebench.store.database import Database
from puzzlebench.store.schema import FORMAT_VERSION
from puzzlebench.store.upgrade import copy_tables, stored_version

FIXTURES = Path(__file__).parents[1] / "fixtures"
OLD = FIXTURES / "format-0002"
RUN = ("run", "-k", "free and fresh-short", "--bench-levels=2")
NO_LOCKS = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
static int refused(int fd) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/project/");
}
#define FAIL_OR(test, call) if ((test) && refused(fd)) { errno = ENOSYS; return -1; } return call
#define NEXT(name) ((int (*)(int, int, ...))dlsym(RTLD_NEXT, name))
#define LOCKS (how == F_SETLK || how == F_SETLKW || how == F_GETLK)
int flock(int fd, int how) { FAIL_OR(1, NEXT("flock")(fd, how)); }
int lock(int fd, int how, void *with) { FAIL_OR(LOCKS, NEXT("fcntl64")(fd, how, with)); }
__asm__(".globl fcntl64, fcntl; .set fcntl64, lock; .set fcntl, lock");
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def command(*words):
    result = CliRunner().invoke(make_app(words[0]), list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def version_of(url):
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.connect() as connection:
        version = stored_version(connection)
    engine.dispose()
    return version


def obey_permissions():
    """Make the child of root heed a file's mode, as every other user's does."""
    drop_capability, ignore_modes = 24, 1
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(drop_capability, ignore_modes, 0, 0, 0)


@pytest.fixture
def old(bench):
    shutil.copy(OLD / "results.sqlite", bench.db)
    shutil.copy(OLD / "puzzlebench.toml", bench.folder)
    return bench


@pytest.mark.slow
@pytest.mark.parametrize("fixture", ["format-0001", "format-0002"])
def test_no_reading_command_changes_an_older_format(fixture, bench, tmp_path, monkeypatch):
    shutil.copy(FIXTURES / fixture / "results.sqlite", bench.db)
    shutil.copy(FIXTURES / fixture / "puzzlebench.toml", bench.folder)
    monkeypatch.chdir(bench.folder)
    before = contents(bench.folder)
    assert "mock-free" in command("rows").stdout
    for words in ("status", "doctor", "manifest", "export calls", "report"):
        command(*words.split())
    command("compare", "mock-free/standard", "mock-free/think-2k")
    assert puzzlebench.load().episodes()
    assert contents(bench.folder) == before


def test_the_first_write_upgrades_it_says_so_and_keeps_a_copy(old):
    def episodes(path):
        return puzzlebench.load(path).episodes()

    before = episodes(old.db)
    said = command("hide", "mock-priced", "--db", old.db).stderr
    kept = old.folder / "puzzlebench.db.format-0002.bak"
    assert f"from format 0002 to {FORMAT_VERSION}" in said
    assert kept.name in said
    assert version_of(f"sqlite:///{kept}") == "0002"
    assert episodes(kept) == before

    assert not command("unhide", "mock-priced", "--db", old.db).stderr
    assert episodes(old.db) == before


def test_an_older_format_on_postgresql_is_read_as_it_is_and_upgraded_whole(old, postgres):
    ours = sa.create_engine(f"sqlite:///{old.db}", poolclass=sa.NullPool)
    theirs = sa.create_engine(postgres.replace(":", "+psycopg:", 1), poolclass=sa.NullPool)
    with ours.connect() as source, theirs.begin() as target:
        copy_tables(source, target)
    expected = puzzlebench.load(old.db).episodes()

    assert puzzlebench.load(postgres).episodes() == expected
    command("status", "--db", postgres)
    assert version_of(postgres) == "0002"

    said = []
    Database(postgres, create=True, say=said.append).close()
    assert (version_of(postgres), len(said)) == (FORMAT_VERSION, 1)
    assert "planted-db-password" not in said[0]
    assert puzzlebench.load(postgres).episodes() == expected


def test_a_log_that_was_copied_without_its_index_is_read_and_left_alone(old, tmp_path):
    Database(old.db, create=True).close()
    copies = tmp_path / "copies"
    copies.mkdir()
    with closing(sqlite3.connect(old.db, isolation_level=None)) as writer:
        writer.execute("UPDATE result_rows SET model = 'in-the-log' WHERE model = 'mock-priced'")
        for name in ("puzzlebench.db", "puzzlebench.db-wal"):
            shutil.copy(old.folder / name, copies)
    before = contents(copies)
    assert "in-the-log" in command("rows", "--db", copies / "puzzlebench.db").stdout
    assert contents(copies) == before


@pytest.mark.slow
@pytest.mark.parametrize("locked", ["file", "folder"])
def test_a_read_only_database_is_read_and_can_be_played_on_later(old, locked):
    def cli(*words):
        return old.start(*words, module="puzzlebench", preexec_fn=obey_permissions).wait()

    Database(old.db, create=True).close()
    before, path = contents(old.folder), old.db if locked == "file" else old.folder
    mode = path.stat().st_mode
    path.chmod(mode & ~0o222)
    assert "mock-free" in cli("rows").ok().stdout
    assert "read-only" in cli("hide", "mock-priced").stderr
    assert contents(old.folder) == before
    path.chmod(mode)
    cli("hide", "mock-priced").ok()


@pytest.mark.slow
def test_a_file_system_with_no_locks_is_named_and_still_gets_its_report(old, tmp_path):
    library = tmp_path / "no_locks.so"
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(compiler, input=NO_LOCKS, text=True, check=True)
    old.env["LD_PRELOAD"] = str(library)

    assert "mock-free" in old.cli("rows").ok().stdout
    refused = old.cli(*RUN)
    assert refused.code
    assert "cannot lock files" in refused.output
    assert "--db" in refused.output

    old.db = tmp_path / "local.db"
    old.cli(*RUN).ok()
    assert (old.folder / "reports" / "index.html").exists()


def test_it_is_not_upgraded_under_a_run_of_an_earlier_release(old):
    with closing(sqlite3.connect(old.db)) as connection, connection:
        connection.execute(
            "INSERT INTO workers SELECT 'w', key, 'main', 'node-7', 1, 0, ?, 0, '{}' FROM runs"
            " LIMIT 1",
            (time.time(),),
        )
    before = contents(old.folder)
    with pytest.raises(UserError, match="earlier release is using it on node-7"):
        Database(old.db, create=True)
    assert contents(old.folder) == before
