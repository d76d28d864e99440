import threading

import pytest

from puzzlebench.api import Model, ModelFacts, Oracle, Outage, Request, Settings
from puzzlebench_mock.provider import Mock, MockOptions

ORACLE = Oracle(lambda: "best", lambda rng: "random")


def request(seed=0, oracle=ORACLE, **options):
    model = Model(name="mock", id="mock", options=MockOptions(**options))
    return Request(
        model=model, facts=ModelFacts(), messages=[], settings=Settings(), seed=seed, oracle=oracle
    )


def test_cancelling_ends_the_wait_with_no_reply():
    slow = request(latency=600)
    threading.Timer(0.01, slow.live.cancel).start()
    with pytest.raises(Outage, match="cancelled"):
        Mock().call(slow)


def test_a_wait_that_is_not_cancelled_ends_in_a_reply():
    assert Mock().call(request(latency=0.001)).text == "best"
