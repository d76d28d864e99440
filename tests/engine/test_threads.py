"""Blocking and async models, the threads that they are called on, and being a good guest."""

import asyncio
import signal
import threading
import time
from functools import partial
from types import SimpleNamespace

import pytest

from puzzlebench.api import Outage, Provider, Reply, hookimpl, long_work
from puzzlebench.engine import threads
from tests.engine.helpers import finished
from tests.engine.test_no_hangs import ends
from tests.support import countdown

WINS = '{"step": 3}'


@pytest.mark.slow
def test_an_async_function_plays_many_cases_at_once_on_one_loop(play, tmp_path):
    loops, everyone = set(), asyncio.Barrier(4)

    async def model(messages):
        loops.add(asyncio.get_running_loop())
        await everyone.wait()
        return WINS

    for name in ("first", "second"):  # what the first run bound to the loop still works
        models = {name: {"function": model, "concurrency": 4}}
        assert finished(play(models, tier="long", levels=4), name) == [True] * 4
    assert len(loops) == 1


def test_inside_a_notebooks_loop_a_function_is_called_on_the_users_thread(play):
    used = set()

    def blocking(messages):
        used.add(threading.current_thread())
        return WINS

    async def awaited(messages):
        return WINS

    async def cell():
        return play({"blocking": blocking, "awaited": awaited}, levels=2)

    results = asyncio.run(cell())
    assert finished(results, "blocking") == finished(results, "awaited") == [True, True]
    assert used == {threading.current_thread()}


def test_a_function_may_start_a_loop_of_its_own(play):
    results = play({"tiny": lambda _: asyncio.run(asyncio.sleep(0, WINS))}, levels=1)
    assert finished(results) == [True]


def test_an_async_provider_is_cancelled_at_its_deadline(play, capsys):
    cancelled = []

    class Slow(Provider):
        name, billing = "slow", "local"

        async def call(self, request):
            try:
                await asyncio.sleep(60 if request.case.startswith("easy-001[") else 0)
            except asyncio.CancelledError:
                cancelled.append(request.case)
                raise
            return Reply(text=WINS)

    plugin = SimpleNamespace(puzzlebench_providers=hookimpl(lambda: [Slow()]))
    model = {"provider": "slow", "timeout": 0.3, "concurrency": 3}
    results = play({"tiny": model}, levels=3, plugins=[countdown, plugin])
    assert finished(results) == [True, False, True]
    assert cancelled == ["easy-001[tiny/standard]"]
    assert "no whole reply within 0.3 s" in capsys.readouterr().err


def test_a_providers_own_timeout_is_the_deadline_and_not_an_outage_to_retry(play, capsys):
    calls = []

    async def model(messages):
        calls.append(messages)
        time.sleep(0.2)  # so that it fails before the loop can see the deadline
        raise Outage("read timed out")

    play({"tiny": {"function": model, "timeout": 0.1}}, levels=1)
    assert len(calls) == 1
    assert "no whole reply within 0.1 s" in capsys.readouterr().err


def test_a_deadline_leaves_the_alarm_to_others(play, capsys):
    """pytest-timeout, among others, keeps its limit with SIGALRM."""
    alarms = []

    def model(messages):
        alarms.append((signal.getsignal(signal.SIGALRM), signal.getitimer(signal.ITIMER_REAL)))
        time.sleep(60)

    before = signal.getsignal(signal.SIGALRM)
    assert finished(play({"tiny": {"function": model, "timeout": 0.2}}, levels=1)) == [False]
    assert "aborted: tiny: no whole reply within 0.2 s" in capsys.readouterr().err
    assert alarms == [(before, (0, 0))]


@pytest.mark.parametrize("kind", ["one at a time", "on threads", "async"])
def test_a_function_that_raises_keyboard_interrupt_ends_the_run(play, kind):
    def model(messages):
        raise KeyboardInterrupt

    async def awaited(messages):
        model(messages)

    def run():
        function, at_once = awaited if kind == "async" else model, 1 if "one" in kind else 4
        with pytest.raises(KeyboardInterrupt):
            play({"tiny": {"function": function, "concurrency": at_once}}, levels=8)
        return "interrupted"

    assert ends(run) == "interrupted"


FORKS = """
import multiprocessing, time
import puzzlebench

def model(messages):
    with multiprocessing.get_context("fork").Pool(2) as pool:  # which ends them with SIGTERM
        pool.apply_async(time.sleep, [600])
        return pool.apply(str, ['{"step": 3}'])

results = puzzlebench.run(model, game="countdown", tier="easy", levels=2)
print([episode["outcome"] for episode in results.episodes(condition="standard")])
"""


def test_a_models_forked_helpers_can_be_terminated(project):
    project.write("forks.py", FORKS)
    assert "['solved', 'solved']" in project.start(module="forks").wait(120).ok().stdout


@pytest.mark.parametrize("where", ["start", "play"])
def test_long_searches_hold_up_no_other_cases_calls(play, where):
    others_done, waited = threading.Event(), []

    def search(at, size):
        is_planning = threading.current_thread() is threading.main_thread()
        if at == where and size < 6 and not is_planning:  # three levels outnumber the threads
            work = partial(others_done.wait, 20)
            waited.append(long_work(work, stop=print, describe=str, overlaps=where == "play"))

    class Slow(countdown.Countdown):
        starts_on_any_thread = True

        def start(self, level, options):
            search("start", level.data)
            return super().start(level, options)

        def play(self, state, answer):
            search("play", state.size)
            return super().play(state, answer)

    def model(messages):
        if "From 7, turn 3" in messages[-1]["content"]:
            others_done.set()
        return WINS

    plugin = SimpleNamespace(
        puzzlebench_games=hookimpl(lambda: [Slow()]),
        puzzlebench_conditions=countdown.puzzlebench_conditions,
    )
    results = play({"tiny": {"function": model, "concurrency": 5}}, levels=5, plugins=[plugin])
    assert finished(results) == [True] * 5
    assert set(waited) == {True}


def test_a_game_may_hold_a_lock_around_a_long_search(play):
    lock = threading.Lock()

    class Locking(countdown.Countdown):
        starts_on_any_thread = True

        def play(self, state, answer):
            with lock:
                long_work(partial(time.sleep, 0.02), stop=print, describe=str)
            return super().play(state, answer)

    plugin = SimpleNamespace(
        puzzlebench_games=hookimpl(lambda: [Locking()]),
        puzzlebench_conditions=countdown.puzzlebench_conditions,
    )
    model = {"function": lambda _: WINS, "concurrency": 4}
    assert finished(ends(lambda: play({"tiny": model}, levels=4, plugins=[plugin]))) == [True] * 4


def test_calls_begin_while_the_levels_of_later_cases_are_still_being_made(play):
    made, made_by_first_call = [], []

    class Slow(countdown.Countdown):
        def start(self, level, options):
            time.sleep(0.02)
            made.append(level)
            return super().start(level, options)

    async def model(messages):
        made_by_first_call.append(len(made))
        return WINS

    plugin = SimpleNamespace(
        puzzlebench_games=hookimpl(lambda: [Slow()]),
        puzzlebench_conditions=countdown.puzzlebench_conditions,
    )
    play({"tiny": {"function": model, "concurrency": 40}}, levels=40, plugins=[plugin])
    assert made_by_first_call[0] < 20 < 40 <= len(made)


def on_the_loop(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, threads.loop()).result(30)


def test_quick_errands_keep_their_order_and_never_overlap_another_threads(monkeypatch):
    monkeypatch.setattr(threads, "_PATIENCE_SECONDS", 20)  # however busy the machine is
    monkeypatch.setattr(threads, "_IDLE_SHARE", 1)
    queues, log = [threads.Errands(1), threads.Errands(2)], []

    def errand(name):
        log.append(name)
        time.sleep(0.001)
        log.append(name)

    async def ask():
        runs = (queues[k % 2].run(partial(errand, k)) for k in range(60))
        await asyncio.gather(*runs)

    on_the_loop(ask())
    for one in queues:
        one.close()
    assert log[::2] == log[1::2]
    assert sorted(log[::2], key=lambda k: k % 2) == [*range(0, 60, 2), *range(1, 60, 2)]


def test_a_slow_errand_holds_up_neither_the_loop_nor_a_second_thread():
    errands, release = threads.Errands(2), threading.Event()

    async def ask():
        slow = asyncio.ensure_future(errands.run(partial(release.wait, 20)))
        await asyncio.ensure_future(errands.run(int))
        release.set()
        return await slow

    assert on_the_loop(ask()) is True
    errands.close()


def test_a_loop_that_is_never_idle_still_gets_its_errands_done():
    errands = threads.Errands(1)

    async def spin():
        done = asyncio.ensure_future(errands.run(lambda: 7))
        while not done.done():
            await asyncio.sleep(0)
        return done.result()

    assert on_the_loop(spin()) == 7
    errands.close()


def test_the_loop_stops_waiting_for_a_thread_that_only_waits(monkeypatch):
    monkeypatch.setattr(threads, "_PATIENCE_SECONDS", 20)
    monkeypatch.setattr(threads, "_IDLE_SHARE", 1e-6)
    errands, has_run = threads.Errands(1), threading.Event()

    async def ask():
        await errands.run(partial(time.sleep, 0.05))
        asyncio.get_running_loop().call_later(0.05, has_run.set)
        return await errands.run(partial(has_run.wait, 5))

    assert on_the_loop(ask()) is True
    errands.close()
    with pytest.raises(RuntimeError, match="has ended"):
        on_the_loop(errands.run(int))


def test_a_mocks_deadline_does_not_count_the_calls_of_other_mocks(play):
    slow = {"provider": "mock", "latency": 0.2, "timeout": 0.7}
    models = {"instant": {"provider": "mock"}} | {f"slow-{k}": slow for k in range(5)}
    results = play(models, levels=1)
    assert [finished(results, name) for name in models] == [[True]] * 6
