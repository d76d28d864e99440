import heapq
from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from puzzlebench.api import Endpoint
from puzzlebench.engine.dispatch import RETIRED_SECONDS, Assignment, Dispatcher, Job, Lane, Result
from tests.support.bench import wait_until
from tests.support.model_server import Say
from tests.support.reach import reached, reaches
from tests.support.runs import cloud, ollama

GPU0, GPU1 = (Endpoint(name=f"gpu{n}", url=f"{n}", gpus=(n,)) for n in range(2))
BOTH = Endpoint(name="both", url="2", gpus=(0, 1))


def jobs_of(sizes):
    lanes = [lane for lane, size in sizes.items() for _ in range(size)]
    return [Job(index, Assignment(), lane) for index, lane in enumerate(lanes)]


def take(dispatcher, workers):
    """A job for the first worker that can have one."""
    return next(filter(None, (dispatcher.take(f"w{n}", workers) for n in range(workers))), None)


def simulate(sizes, workers, load=10):
    """Each case takes one second. Gives each job with its start and end, and the models loaded."""
    dispatcher, now, ends, log = Dispatcher(jobs_of(sizes)), 0, [], []
    loaded, loads = {}, Counter()
    while dispatcher.waiting or ends:
        while job := take(dispatcher, workers):
            cold = bool(job.lane.endpoints) and loaded.get(job.assignment.endpoint) is not job.lane
            loaded[job.assignment.endpoint] = job.lane
            loads[job.lane.model] += cold
            heapq.heappush(ends, (now + 1 + load * cold, job.index, now, job))
        now, _, started, job = heapq.heappop(ends)
        dispatcher.finish(job, Result("won", seconds=1, load_seconds=now - started - 1))
        log.append((job, started, now))
    return log, loads


@reaches(concurrent=0.2, several_gpus=0.03)
@given(
    st.lists(
        st.tuples(
            st.sets(st.sampled_from([GPU0, GPU1, BOTH])),
            st.sampled_from([None, 1, 2]),
            st.integers(1, 8),
            st.booleans(),
        ),
        min_size=1,
        max_size=5,
    ),
    st.integers(1, 5),
)
def test_every_job_runs_once_within_every_limit(models, workers):
    sizes = {
        Lane(f"m{n}", on, most, alone): size for n, (on, most, size, alone) in enumerate(models)
    }
    log, _ = simulate(sizes, workers)
    assert sorted(job.index for job, *_ in log) == list(range(sum(sizes.values())))
    for job, moment, _ in log:
        assert job.assignment.endpoint in (job.lane.endpoints or [None])
        running = [other for other, start, end in log if start <= moment < end]
        gpus = [g for one in running if one.lane.endpoints for g in one.assignment.endpoint.gpus]
        reached("concurrent", len(running) > 1)
        reached("several_gpus", len(gpus) > 1)
        assert len(gpus) == len(set(gpus))
        assert sum(one.lane is job.lane for one in running) <= (job.lane.concurrency or 99)
        shares = any(not one.lane.alone for one in running)
        assert sum(one.lane.alone for one in running) + shares <= workers


def test_an_idle_endpoint_joins_a_busy_model_only_if_the_work_outweighs_a_load():
    def loads(long):
        sizes = {Lane("long", [GPU0, GPU1]): long, Lane("short", [GPU0, GPU1]): 12}
        return simulate(sizes, 2)[1]

    assert loads(18) == {"long": 1, "short": 1}
    assert loads(24) == {"long": 2, "short": 1}


def test_two_cases_use_two_idle_gpus():
    dispatcher = Dispatcher(jobs_of({Lane("m", [GPU0, GPU1]): 2}))
    assert [take(dispatcher, 2).assignment.endpoint for _ in range(2)] == [GPU0, GPU1]


def test_cloud_cases_never_take_the_workers_that_the_gpus_need():
    sizes = {Lane("wide", [BOTH]): 2, Lane("small", [GPU0, GPU1]): 9, Lane("cloud", (), 8): 9}
    dispatcher = Dispatcher(jobs_of(sizes))
    taken = [take(dispatcher, 3) for _ in range(3)]
    assert [job and job.lane.model for job in taken] == ["wide", "cloud", None]


def test_a_retired_endpoint_is_tried_again_later_and_a_dead_last_one_ends_its_cases():
    now = 0
    dispatcher = Dispatcher(jobs_of({Lane("m", [GPU0, GPU1]): 9}), clock=lambda: now)
    dispatcher.finish(take(dispatcher, 2), Result("moved", stops="endpoint"))
    moved = take(dispatcher, 2)
    assert (moved.index, moved.assignment.endpoint, moved.assignment.can_move) == (0, GPU1, False)
    assert take(dispatcher, 2) is None

    now = RETIRED_SECONDS
    again = take(dispatcher, 2)
    assert again.assignment.endpoint == GPU0
    down = Result("aborted", "down", stops="endpoint")
    dispatcher.finish(moved, down)
    dispatcher.finish(again, down)
    assert [take(dispatcher, 2).assignment.known_result for _ in range(7)] == [down] * 7


@pytest.mark.slow
def test_models_stay_loaded_and_endpoints_that_share_a_gpu_never_work_at_once(project, serve):
    reply = Say('{"step": 1}', delay=0.02)

    def once_both_cards_work(_call):
        wait_until(lambda: all(card.loads for card in cards))
        return reply

    cards = [serve(once_both_cards_work, ["ant", "bee"]) for _ in range(2)]
    wide, paid = serve(reply, ["big"]), serve(reply)
    for server in (*cards, wide):
        server.reported_load_seconds = 300  # outweighs the work left, however busy this machine is
    project.config(
        ollama(*cards, wide, models=["ant", "bee", "big"], gpus=[[0], [1], [0, 1]])
        + cloud(paid, more="concurrency = 1")
    )
    arguments = ("suites", "-k", "not anchor", "--bench-levels=4", "--bench-max-cost=9")
    # Loaded before xdist, whose own count would then be asked for first.
    run = project.pytest(*arguments, "-n", "auto", "-p", "puzzlebench").ok()
    assert "3 workers [16 items]" in run.stdout

    assert sorted(cards[0].loads + cards[1].loads + wide.loads) == ["ant", "bee", "big"]
    assert wide.loaded is None  # it made room for the single cards
    for calls in (cards[0].calls + wide.calls, cards[1].calls + wide.calls, paid.calls):
        for one, other in combinations(calls, 2):
            assert one.ended <= other.started or other.ended <= one.started
    assert cards[0].calls[0].started < cards[1].calls[-1].ended
    assert cards[1].calls[0].started < cards[0].calls[-1].ended


def test_instant_mocks_share_a_bunch_and_a_slow_ones_cases_are_spread():
    quick, other, slow = (Lane(name, may_bunch=True) for name in ("quick", "other", "slow"))
    dispatcher = Dispatcher(jobs_of({quick: 4, other: 3, slow: 3, Lane("priced"): 1}))

    def play_a_bunch():
        jobs = list(iter(lambda: dispatcher.take("w0", 2), None))
        for job in jobs:
            dispatcher.finish(job, Result("won", seconds=5 if job.lane is slow else 0))
        return [job.lane.model for job in jobs]

    assert [play_a_bunch() for _ in range(6)] == [
        ["quick"],
        ["quick", "quick", "quick", "other", "slow"],
        ["other", "other"],
        ["slow"],
        ["slow"],
        ["priced"],
    ]
