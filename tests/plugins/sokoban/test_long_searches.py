"""A long search is made once, says that it is running, and can be interrupted."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from random import Random

import pytest

from puzzlebench.api.long_work import watcher
from puzzlebench_sokoban import searches
from puzzlebench_sokoban.board import Board
from puzzlebench_sokoban.native import NativeBoard
from puzzlebench_sokoban.search_cache import SearchCache
from puzzlebench_sokoban.solver import UNKNOWN, Solver
from tests.plugins.sokoban import plain
from tests.plugins.sokoban.playing import hall
from tests.support.bench import wait_until

ROOM = Board.from_rows(hall(12, 3).data["rows"])


def endless(side):
    """Open floor and many boxes: no search finishes. At a side of 12 only A* can try."""
    rng, inner = Random(0), [(r, c) for r in range(2, side) for c in range(2, side) if r % 2]
    pieces = dict(zip(rng.sample(inner, 25), "@" + "$." * 12, strict=True))
    floor = [
        "".join(pieces.get((r, c), " ") for c in range(1, side + 1)) for r in range(1, side + 1)
    ]
    return ["#" * (side + 2), *(f"#{row}#" for row in floor), "#" * (side + 2)]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "puzzlebench" / "sokoban"


@pytest.fixture
def long_searches(monkeypatch):
    """Makes every search of ROOM a long one, and lists those that are made."""
    made, search_once = [], SearchCache.put
    monkeypatch.setattr(searches, "QUICK_NODES", 1)
    monkeypatch.setattr(searches, "QUICK_A_STAR_NODES", 1)
    monkeypatch.setattr(
        SearchCache, "put", lambda *given: made.append(given[1]) or search_once(*given)
    )
    return made


def answers(move_nodes=1000):
    solver, aside = Solver(ROOM, move_nodes), ROOM.move(ROOM.start, "D")
    aside = ROOM.move(ROOM.move(aside, "D"), "D")
    return solver.best, solver.solve(aside), solver.distance(aside), solver.referee_knows(aside)


def test_a_second_solver_searches_nothing(long_searches, monkeypatch):
    first = answers()
    assert plain.solves(ROOM.draw(ROOM.start), first[0].moves)
    assert len(long_searches) == 3
    monkeypatch.delattr(NativeBoard, "a_star")
    monkeypatch.delattr(NativeBoard, "two_ended")
    assert answers() == first


def test_a_spent_budget_is_kept_but_not_mistaken_for_a_larger_one(long_searches):
    assert [answers(1)[3], answers(1)[3], len(long_searches)] == [False, False, 3]
    assert answers(1000)[3] is True


def test_threads_that_need_the_same_search_make_it_once(long_searches):
    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(answers, [1000] * 4))
    assert (len(found), len(long_searches)) == (1, 3)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: text.replace(b"\t11\t", b"\t10\t"),
        lambda text: b"\xff\0" * 50 + text[100:],
        lambda text: b"",
    ],
)
def test_a_damaged_cache_costs_only_a_search(long_searches, cache, damage):
    first, [file] = answers(), cache.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert answers() == first
    assert len(long_searches) > 3
    long_searches.clear()
    assert (answers(), long_searches) == (first, [])


def test_a_cache_that_cannot_be_written_is_done_without(long_searches, cache):
    cache.parent.write_text("a file, where the folder should be")
    assert answers()[0].distance == 11


def test_quick_searches_write_nothing(cache):
    assert answers()[0].distance == 11
    assert not cache.exists()


class Impatient:
    """Stops a search at once, as a run that is ending does."""

    @contextmanager
    def watching(self, stop, overlaps):
        stop()
        try:
            yield
        finally:
            raise KeyboardInterrupt


@pytest.fixture
def impatient():
    token = watcher.set(Impatient())
    yield
    watcher.reset(token)


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("side", [10, 12])
def test_an_interrupted_search_stops_and_is_not_cached(cache, side):
    threads, started = threading.active_count(), time.process_time()
    with pytest.raises(KeyboardInterrupt):
        Solver(Board.from_rows(endless(side)), 1)
    assert time.process_time() - started < 5  # the whole search takes a minute
    assert threading.active_count() == threads
    assert [file.read_text() for file in cache.iterdir()] == [""]


@pytest.mark.usefixtures("impatient", "long_searches")
def test_waiting_for_another_search_can_be_interrupted():
    with SearchCache(ROOM).locked(pytest.fail), pytest.raises(KeyboardInterrupt):
        Solver(ROOM, 1)


def test_the_memory_limit_gives_unknown(monkeypatch):
    monkeypatch.setattr(searches, "MAX_BYTES", 100_000)
    assert Solver(Board.from_rows(endless(10)), 1).best == (UNKNOWN, None)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["solve", "run"])
def test_a_command_says_that_it_is_searching_and_obeys_ctrl_c(bench, command):
    bench.write("big.xsb", "\n".join(endless(10)))
    bench.write("big.suite.toml", 'game = "sokoban"\n[tiers.big]\nfile = "big.xsb"\n')
    if command == "solve":
        running = bench.start("solve", "big.xsb", module="puzzlebench")
    else:
        running = bench.start_pytest("big.suite.toml", "--bench-model=mock/a")
    notice = "searching a 12x12 Sokoban level with 12 boxes"
    wait_until(lambda: any(notice in log.read_text() for log in running.logs), 40)
    running.signal_group(signal.SIGINT)
    finished = running.wait(15)
    assert finished.code != 0
    assert "Traceback" not in finished.output
