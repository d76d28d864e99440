"""Batches, through the real SDKs and a loopback server."""

import signal
import threading
from collections import Counter

import pytest

from tests.core.helpers import episodes
from tests.engine.helpers import PRICE, played, varied
from tests.support.bench import wait_until
from tests.support.model_server import Say

VENDORS = {"anthropic": "", "openai": "/v1"}


@pytest.fixture(autouse=True)
def dummy_key(monkeypatch):
    monkeypatch.setenv("DUMMY_KEY", "dummy")


def model(vendor, server, **keys):
    table = {"provider": vendor, "base_url": server.url + VENDORS[vendor], "price": PRICE}
    return {"tiny": table | {"api_key_env": "DUMMY_KEY", "batch": True} | keys}


def paid_twice(server):
    return [prompt for prompt, n in Counter(c.prompt for c in server.batches.paid).items() if n > 1]


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_batch_plays_the_same_row_at_half_the_price(play, serve, tmp_path, vendor):
    server = serve(lambda call: varied(call) if "turn 1" in call.prompt else Say('{"step": 3}'))
    batched = play(model(vendor, server), levels=4, max_cost=9)
    assert len(server.batches.accepted[0].calls) == 4
    assert len(server.batches.accepted) <= 4
    assert len(server.calls) == len(server.batches.paid)

    direct = play(model(vendor, server, batch=False), levels=4, max_cost=9, db=tmp_path / "d.db")
    assert played(batched) == played(direct)
    for one, other in zip(
        batched.episodes(model="tiny"), direct.episodes(model="tiny"), strict=True
    ):
        assert (one["row"], one["cost"]) == (other["row"], pytest.approx(other["cost"] / 2))
        assert one["seconds"] is None
        assert other["seconds"] > 0


def test_expired_and_errored_lines_are_sent_again_and_never_scored(play, serve):
    faults = [Say(fault="expired"), Say("broke", status=500)]
    server = serve(lambda _: faults.pop() if faults else Say('{"step": 3}'))
    results = play(model("anthropic", server), levels=1, repeats=2, max_cost=9)
    found = [(one["outcome"], one["calls"]) for one in results.episodes(model="tiny")]
    assert found == [("solved", 1)] * 2
    assert len(server.batches.paid) == 2


def test_the_cap_counts_what_is_submitted(play, serve):
    server = serve(Say('{"step": 3}', output_tokens=100))
    play(model("openai", server), levels=20, max_cost=0.17)  # three worst cases, at half price
    assert len(server.batches.paid) == 3


def test_a_submission_whose_answer_is_lost_is_found_and_not_sent_again(play, serve):
    server = serve(Say('{"step": 3}'))
    server.batches.drop = 1
    results = play(model("openai", server), levels=1, max_cost=9)
    assert results.episodes(model="tiny")[0]["outcome"] == "solved"
    assert len(server.batches.accepted) == 1


@pytest.mark.slow
@pytest.mark.parametrize("vendor", VENDORS)
def test_a_kill_as_the_vendor_accepts_and_an_interrupt_pay_for_nothing_twice(
    project, serve, location, vendor
):
    def configure(batch):
        project.config(
            f'[models.tiny]\nprovider = "{vendor}"\nbase_url = "{server.url}{VENDORS[vendor]}"\n'
            f'api_key_env = "DUMMY_KEY"\nprice = {{ input = 1, output = 1 }}\nbatch = {batch}\n'
        )

    def kill(_):
        first.signal_group(signal.SIGKILL)
        first.wait()
        killed.set()

    server, killed = serve(Say('{"step": 2}')), threading.Event()
    project.db, server.batches.on_accept = location, kill
    configure("true")
    arguments = ("suites", "-k", "tiny", "--bench-levels=4", "--bench-max-cost=9")
    first = project.start_pytest(*arguments)
    assert killed.wait(120)

    server.batches.on_accept = lambda _: setattr(server.batches, "hold", True)
    second = project.start_pytest(*arguments, "-n2")
    wait_until(lambda: "submitted a batch" in second.logs[0].read_text())
    second.signal_group(signal.SIGINT)
    assert second.wait().code == 2

    server.batches.hold = False
    configure("false")  # what is with the vendor is still collected
    assert "collecting a batch" in project.pytest(*arguments).ok().stdout
    assert [status for status, *_ in episodes(project).values()] == ["done"] * 4
    assert len(server.calls) == len({call.prompt for call in server.calls}) == 2 + 2 + 3 + 3
    assert not paid_twice(server)
    assert project.query("SELECT count(*) FROM batches") == [(0,)]


def test_a_model_that_would_wait_behind_a_batch_is_named(play, serve, capsys):
    models = model("openai", serve(Say('{"step": 3}'))), {"mine": lambda _: '{"step": 3}'}
    play(models, levels=1, max_cost=9)
    assert "mine needs a worker to itself, so it waits for the batches" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("model_id", "cost"),
    [("gpt-4o", 0.12525), ("gpt-5", 0.01775)],  # only the last halves its cache
)
def test_cached_tokens_cost_the_listed_batch_rate(play, serve, model_id, cost):
    usage = {"input_tokens": 100_000, "cached_tokens": 80_000, "output_tokens": 50}
    server = serve(Say('{"step": 3}', **usage), [model_id])
    models = model("openai", server, id=model_id, price=None, local=False)
    (episode,) = play(models, levels=1, max_cost=9).episodes(model="tiny")
    assert episode["cost"] == pytest.approx(cost)
