"""What a run shows while a level's solver searches."""

import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from puzzlebench.api import hookimpl, long_work
from puzzlebench.engine.progress import progress_lines
from tests.support import countdown
from tests.support.bench import wait_until
from tests.support.parts import Database


@pytest.mark.parametrize("concurrency", [1, 2])
def test_the_progress_and_the_notice_name_the_level(play, tmp_path, capsys, concurrency):
    shown, noticed = [], threading.Event()

    def search():
        with closing(Database(tmp_path / "library.db")) as database:
            wait_until(lambda: shown.extend(progress_lines(database)) or "solver" in shown[-1], 20)
        noticed.wait(20)

    def describe():
        noticed.set()
        return "searching"

    class Slow(countdown.Countdown):
        starts_on_any_thread = True

        def start(self, level, options):
            if level.data == 4:
                long_work(search, stop=print, describe=describe, quiet_seconds=0)
            return super().start(level, options)

    plugin = SimpleNamespace(
        puzzlebench_games=hookimpl(lambda: [Slow()]),
        puzzlebench_conditions=countdown.puzzlebench_conditions,
    )
    play({"m": {"function": lambda _: '{"step": 3}', "concurrency": concurrency}}, plugins=[plugin])
    assert shown[-1].startswith("  main: m/standard, easy-001, solver ")
    assert "puzzlebench: easy-001: searching\n" in capsys.readouterr().err
