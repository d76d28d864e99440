"""The parts of the engine that depend on time, under a clock or a provider of the test's own."""

import time
from types import SimpleNamespace

from puzzlebench.api import LiveCall, Outage, Rejected, Reply, Throttled
from puzzlebench.engine.flights import Flights
from puzzlebench.engine.stopping import Stop
from puzzlebench.engine.throttle import Throttle

ANSWER = Reply(text="")


def test_a_providers_own_timeout_is_the_deadline_and_not_an_outage_to_retry():
    def call(request):
        time.sleep(0.02)
        raise Outage("read timed out")

    def ending(timeout):
        request = SimpleNamespace(timeout=timeout, live=LiveCall())
        flights, provider = Flights(Stop()), SimpleNamespace(call=call)
        return flights.launch(provider, request, lambda result, _: result, threaded=True).result()

    assert (type(ending(0.01)), type(ending(60))) == (Rejected, Outage)


def admitted(throttle, most=1000):
    return sum(throttle.admit() for _ in range(most))


def test_throttling_lowers_the_limit_to_what_the_server_took_and_time_lifts_it():
    now = [100.0]
    throttle = Throttle(lambda: now[0])
    assert admitted(throttle) == 1  # the first call's head start
    throttle.leave(ANSWER)
    assert admitted(throttle, 256) == 256

    for _ in range(216):
        throttle.leave(Throttled("slow down"))
    assert admitted(throttle) == 0
    throttle.leave(ANSWER)
    assert admitted(throttle) == 1
    now[0] += 5
    assert admitted(throttle) == 40


def test_retry_after_holds_back_every_call():
    now = [100.0]
    throttle = Throttle(lambda: now[0])
    throttle.admit()
    throttle.leave(Throttled("slow down", retry_after=20))
    now[0] += 19.9
    assert admitted(throttle) == 0
    now[0] += 5.2
    assert 1 <= admitted(throttle) <= 2
