"""Batches, through the real SDKs and a loopback server."""

import signal
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing

import pytest

from tests.engine.helpers import PRICE, finished, played, varied
from tests.support.bench import wait_until
from tests.support.model_server import Say
from tests.support.runs import episodes

VENDORS = {"anthropic": "", "openai": "/v1"}
WIN = Say('{"step": 3}')
DOUBT = 0.6  # seconds


@pytest.fixture(autouse=True)
def dummy_key(monkeypatch):
    monkeypatch.setenv("DUMMY_KEY", "dummy")


@pytest.fixture(autouse=True)
def haste(monkeypatch):
    monkeypatch.setattr("puzzlebench.engine.pending.DOUBT_SECONDS", DOUBT)
    monkeypatch.setattr("puzzlebench.engine.batches._LINGER_SECONDS", 0.2)


def open_batches(play):
    with closing(sqlite3.connect(play.keywords["db"])) as database:
        return database.execute("SELECT count(*) FROM batches").fetchone()[0]


def model(vendor, server, **keys):
    table = {"provider": vendor, "base_url": server.url + VENDORS[vendor], "price": PRICE}
    return {"tiny": table | {"api_key_env": "DUMMY_KEY", "batch": True} | keys}


def paid_twice(server):
    return [prompt for prompt, n in Counter(c.prompt for c in server.batches.paid).items() if n > 1]


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.slow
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


def edit_batches(play, assignment):
    with closing(sqlite3.connect(play.keywords["db"])) as database, database:
        database.execute(f"UPDATE batches SET {assignment}")


def leave_out(play, server, models, **options):
    """End a run with its batch still at the vendor, by refusing the key once it is accepted."""
    server.batches.on_accept = lambda _: setattr(server, "lookup_status", 401)
    play(models, max_cost=9, **options)
    server.batches.on_accept = server.lookup_status = None
    assert len(server.batches.accepted) == 1


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.slow
def test_a_batch_that_is_listed_late_after_a_slow_failure_is_not_sent_again(play, serve, vendor):
    def fail_slowly(_):
        time.sleep(DOUBT)
        raise ConnectionError("a gateway gave up")

    server = serve(WIN)
    server.batches.on_accept, server.batches.listed_after = fail_slowly, DOUBT * 1.5
    assert finished(play(model(vendor, server), levels=1, max_cost=9)) == [True]
    assert len(server.batches.accepted) == 1


@pytest.mark.slow
def test_a_submission_that_never_arrived_is_sent_again(play, serve):
    server = serve(WIN)
    server.batches.refuse = [504]
    assert finished(play(model("openai", server), levels=1, max_cost=9)) == [True]
    assert len(server.batches.paid) == 1


@pytest.mark.parametrize(
    ("vendor", "change"),
    [
        ("anthropic", "settings"),
        ("openai", "price"),
        ("anthropic", "name"),
        ("openai", "no such model"),
    ],
)
@pytest.mark.slow
def test_any_run_collects_a_batch_as_it_was_submitted(play, serve, capsys, vendor, change):
    server = serve(WIN)
    leave_out(play, server, model(vendor, server))
    direct = model(vendor, server, batch=False, output_limit=50)["tiny"]
    later = {
        "settings": {"tiny": direct},
        "price": {"tiny": direct | {"price": {"input": 1, "output": 1}}},
        "name": {"other": direct | {"id": "tiny"}},
        "no such model": {"mock": {"provider": "mock"}},
    }
    play(later[change], levels=1, max_cost=9)
    assert "tiny: collected a batch of 2 requests" in capsys.readouterr().err
    assert open_batches(play) == 0

    results = play(model(vendor, server), levels=1, max_cost=9)
    batched = [call for call in results.calls(model="tiny") if call["batched"]]
    assert len(server.batches.accepted) == 1
    assert {call["cost"] for call in batched} == {(100 * 10 + 10 * 1000) / 2e6}


def test_a_batch_that_is_out_counts_against_the_budget_at_its_worst_case(play, serve, capsys):
    server, budget = serve(WIN), {"budget": 0.15}  # a request's worst case is just over $0.05
    leave_out(play, server, model("openai", server))
    server.batches.hold = True
    other = {"other": model("openai", server, batch=False, id="tiny")["tiny"]}
    play(other, levels=1, config=budget)
    assert "budget of $0.15 leaves no room" in capsys.readouterr().err

    server.batches.hold = False
    play("mock/collects", levels=1)
    assert finished(play(other, levels=1, config=budget), "other") == [True]


def test_a_line_of_unknown_cost_keeps_its_room_and_nothing_waits_for_it(play, serve, capsys):
    server = serve(Say('{"step": 1}', reports_usage=False))
    assert finished(play(model("openai", server), levels=1, max_cost=0.08)) == [False]
    assert "leaves no room" in capsys.readouterr().err
    assert len(server.batches.paid) == 1


def test_a_batch_that_is_still_running_is_named_and_not_waited_for(play, serve, capsys):
    server = serve(WIN)
    leave_out(play, server, model("openai", server))
    server.batches.hold = True
    play("mock/other", levels=1)
    assert "tiny: a batch of 2 requests is still out" in capsys.readouterr().err
    assert open_batches(play) == 1


def test_a_database_cannot_send_a_key_to_an_address_of_its_own(play, serve, capsys):
    server, other = serve(WIN), serve(WIN)
    leave_out(play, server, model("openai", server))
    edit_batches(play, f"details = replace(details, '{server.url}', '{other.url}')")
    play("mock/other", levels=1)
    assert not other.lookups
    assert "put the model back in the config" in capsys.readouterr().err

    edit_batches(play, "submitted = submitted - 32 * 86400")  # no vendor has it any more
    play("mock/other", levels=1)
    assert (open_batches(play), other.lookups) == (0, [])


def test_a_batch_of_the_format_before_is_collected_through_the_config(play, serve):
    server = serve(WIN)
    leave_out(play, server, model("openai", server), levels=1)
    edit_batches(play, "details = NULL")
    assert finished(play(model("openai", server), levels=1, max_cost=9)) == [True]
    assert len(server.batches.accepted) == 1


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.slow
def test_the_cases_of_a_batch_that_vanished_are_freed(play, serve, vendor):
    server = serve(WIN)
    leave_out(play, server, model(vendor, server), levels=1)
    server.batches.vanished.add(server.batches.accepted[0].id)
    assert finished(play(model(vendor, server), levels=1, max_cost=9)) == [True]
    assert len(server.batches.accepted) == 2


def test_a_batch_that_another_key_cannot_see_has_not_vanished(play, serve, monkeypatch, capsys):
    server = serve(WIN)
    leave_out(play, server, model("openai", server), levels=1)
    monkeypatch.setenv("DUMMY_KEY", "of another account")
    server.batches.vanished.add(server.batches.accepted[0].id)
    assert finished(play(model("openai", server), levels=1, max_cost=9)) == [False]
    assert "that submitted it" in capsys.readouterr().err

    server.batches.vanished.clear()  # a new key of the same account sees it
    assert finished(play(model("openai", server), levels=1, max_cost=9)) == [True]
    assert len(server.batches.accepted) == 1


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.slow
def test_a_cancel_stops_the_model_for_this_run(play, serve, capsys, vendor):
    says = [WIN, Say('{"step": 1}'), Say(fault="canceled")]
    server = serve(lambda _: says.pop() if says[1:] else WIN)
    assert finished(play(model(vendor, server), max_cost=9)) == [False, False]
    assert len(server.batches.accepted) == 1
    assert "cancelled" in capsys.readouterr().err
    assert finished(play(model(vendor, server), max_cost=9)) == [True, True]
    assert not paid_twice(server)


@pytest.mark.parametrize(
    ("vendor", "words", "fails_whole"),
    [
        ("openai", "Unsupported parameter: 'temperature' is not supported with this model.", False),
        ("openai", "Your prompt was flagged.", False),
        ("anthropic", "extra_field: Extra inputs are not permitted", False),
        ("openai", "This model cannot be used with the Batch API.", True),
    ],
)
def test_a_lasting_refusal_is_submitted_once(play, serve, capsys, vendor, words, fails_whole):
    server = serve(Say(words, status=400, code="invalid_request_error"))
    if fails_whole:
        server.batches.check = lambda _: [{"code": "invalid_request", "line": 1, "message": words}]
    assert finished(play(model(vendor, server), max_cost=9)) == [False, False]
    assert len(server.batches.accepted) == 1
    assert words in capsys.readouterr().err


def test_a_refused_summary_is_left_out_of_the_next_batch(play, serve):
    def respond(call):
        asks = "summary" in call.body["reasoning"]
        return Say("reasoning.summary needs a verified organisation", status=400) if asks else WIN

    models = model("openai", serve(respond))
    assert finished(play(models, condition="think-8k", levels=1, max_cost=99)) == [True]


def test_a_round_that_is_too_large_for_the_queue_goes_in_turn(play, serve):
    def check(batch):
        held = [one for one in server.batches.accepted if not (one.ended or one.errors)]
        if sum(len(one.calls) for one in [*held, batch]) > 4:
            return [{"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}]
        return None

    server = serve(WIN)
    server.batches.check = check
    results = play(model("openai", server, retries=0), levels=1, repeats=12, max_cost=9)
    assert finished(results) == [True] * 12
    assert len(server.batches.paid) == 12
    assert len(server.batches.accepted) <= 8


def test_one_request_that_never_fits_the_queue_is_given_up(play, serve, capsys):
    server = serve(WIN)
    server.batches.check = lambda _: [{"code": "token_limit_exceeded", "message": "Limit: 9"}]
    assert finished(play(model("openai", server, retries=0), max_cost=9)) == [False, False]
    assert "Limit: 9" in capsys.readouterr().err


@pytest.mark.slow
def test_a_round_is_one_batch_however_many_workers_there_are(project, serve):
    server = serve(WIN)
    project.config(
        f'[models.tiny]\nprovider = "openai"\nbase_url = "{server.url}/v1"\n'
        'api_key_env = "DUMMY_KEY"\nprice = { input = 1, output = 1 }\nbatch = true\n'
    )
    project.pytest("suites", "-k", "tiny", "--bench-levels=4", "--bench-max-cost=9", "-n2").ok()
    assert [len(batch.calls) for batch in server.batches.accepted] == [4, 3]
