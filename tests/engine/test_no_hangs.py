"""Faults after which a run must still end by itself."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from puzzlebench.api import ModelUnavailable, Provider, Reply, Usage, hookimpl
from puzzlebench.engine import worker as worker_module
from tests.engine.helpers import PRICE
from tests.support import countdown

SOLVES = Reply(text='{"step": 3}', usage=Usage(input_tokens=1, output_tokens=1))


class Vendor(Provider):
    """Its model `broken` fails in the way that `fault` names."""

    name, thread_safe = "vendor", True

    def __init__(self, fault):
        self.fault = fault

    def call(self, request):
        if request.model.name != "broken":
            return SOLVES
        if self.fault == "cancelled":
            raise asyncio.CancelledError
        return Reply(text="", usage=SOLVES.usage, load_seconds="soon")

    def batch_problem(self, model):
        return None

    def submit_batch(self, batch):
        return 1 / 0 if self.fault == "submit" else "id"

    def find_batch(self, batch):
        return None

    def collect_batch(self, batch, vendor_id):
        raise ModelUnavailable("the key was refused")


def ends(work):
    """What `work` returns or raises. Fails if it hangs."""
    found = []

    def run():
        try:
            found.append(work())
        except Exception as error:
            found.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(30)
    assert found, "the run hangs"
    return found[0]


@pytest.mark.parametrize("fault", ["collect", "submit", "cancelled", "unstorable"])
def test_money_set_aside_for_a_call_that_never_settles_keeps_nobody_waiting(play, fault):
    plugin = SimpleNamespace(puzzlebench_providers=hookimpl(lambda: [Vendor(fault)]))
    table = {"provider": "vendor", "price": PRICE}
    models = {"broken": table | {"batch": fault in ("collect", "submit")}, "sound": table}
    # There is room for one worst case, so `sound` waits to learn what `broken` has cost.
    results = ends(lambda: play(models, levels=1, max_cost=0.12, plugins=[countdown, plugin]))
    found = {one["model"]: one["outcome"] for one in results.episodes(condition="standard")}
    assert found == {"broken": "aborted"}


def test_an_error_outside_any_case_reaches_the_caller(play, monkeypatch):
    monkeypatch.setattr(worker_module, "restore_rescued", lambda _: 1 / 0)
    assert isinstance(ends(lambda: play({"mine": lambda _: ""})), ZeroDivisionError)
