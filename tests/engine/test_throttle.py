"""The throttle, under a clock of the test's own."""

from puzzlebench.api import Reply, Throttled
from puzzlebench.engine.limits import Throttle

ANSWER = Reply(text="")


def admitted(throttle, most=1000):
    return sum(throttle.admit() for _ in range(most))


def test_throttling_lowers_the_limit_to_what_the_server_took_and_time_lifts_it():
    now = [100.0]
    throttle = Throttle(lambda: now[0])
    assert admitted(throttle, 256) == 256

    for _ in range(216):
        throttle.leave(Throttled("slow down"), 100)
    assert admitted(throttle) == 0
    throttle.leave(ANSWER, 100)
    assert admitted(throttle) == 1
    now[0] += 5
    assert admitted(throttle) == 40


def test_retry_after_holds_back_every_call():
    now = [100.0]
    throttle = Throttle(lambda: now[0])
    throttle.admit()
    throttle.leave(Throttled("slow down", retry_after=20), 100)
    now[0] += 19.9
    assert admitted(throttle) == 0
    now[0] += 5.2
    assert 1 <= admitted(throttle) <= 2
