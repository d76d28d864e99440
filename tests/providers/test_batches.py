"""Both batch APIs, through the real SDKs. No request may be paid for twice."""

import time
from dataclasses import replace
from secrets import token_hex

import pytest

from puzzlebench import api
from tests.providers.routes import PROVIDERS, THINK_8K, route
from tests.support.model_server import Say


@pytest.fixture(params=[("anthropic", "claude-haiku-5-5", ""), ("openai", "gpt-6-sol", "/v1")])
def way(request, serve):
    provider, model_id, path = request.param
    server = serve([model_id], lambda call: Say(f"to {call.prompt}", thinking="hm"))
    return route(provider, model_id, server, base_url=server.url + path)


def batch_of(way, *prompts, age=100):
    token, request = token_hex(12), way.request(THINK_8K)
    requests = {
        f"{token}-{number}": replace(request, messages=[api.Message("user", prompt)])
        for number, prompt in enumerate(prompts)
    }
    return api.Batch(token, way.model, requests, time.time() - age)


def results(way, batch):
    found = dict(way.provider.collect_batch(batch, way.provider.submit_batch(batch)))
    return [found[line] for line in batch.requests]


def test_which_models_have_batches():
    offered = {name for name, one in PROVIDERS.items() if isinstance(one, api.SubmitsBatches)}
    assert offered == {"anthropic", "openai"}
    foundry = route("anthropic", "ours", resource="ours")
    assert "remove batch" in foundry.provider.batch_problem(foundry.model)


def test_a_line_is_the_same_request_and_reply_as_a_plain_call(way):
    batch = batch_of(way, "a", "b")
    replies = results(way, batch)
    assert [reply.text for reply in replies] == ["to a", "to b"]
    assert replies == [way.provider.call(request) for request in batch.requests.values()]
    line, _, plain, _ = way.other_end.calls
    assert {**line.body, "stream": True} == plain.body


def test_a_running_batch_has_no_results(way):
    batch, way.other_end.batches.hold = batch_of(way, "a"), True
    assert way.provider.collect_batch(batch, way.provider.submit_batch(batch)) is None


def test_expired_and_errored_lines_are_free_outages(way):
    said = {"a": Say(fault="expired"), "b": Say("no good", status=400), "c": Say(stop="refusal")}
    way.other_end.respond = lambda call: said.get(call.prompt) or Say("cut", stop="cap")
    expired, errored, _, capped = results(way, batch_of(way, *"abcd"))
    assert [(type(one), one.billable) for one in (expired, errored)] == [(api.Outage, False)] * 2
    assert ("expired" in str(expired), "no good" in str(errored)) == (True, True)
    assert capped.stop_reason == "cap"


@pytest.mark.parametrize(("status", "may_be_taken"), [(400, False), (429, False), (504, True)])
def test_only_a_plain_refusal_shows_that_a_batch_was_not_taken(way, status, may_be_taken):
    way.other_end.batches.refuse = [status]
    with pytest.raises(api.CallFailed, match="was refused") as caught:
        way.provider.submit_batch(batch_of(way, "a"))
    assert caught.value.billable is may_be_taken


def test_a_batch_whose_submission_was_cut_off_is_found_among_others(way):
    held, batch = way.other_end.batches, batch_of(way, "a", "b")
    held.drop, held.page_size = 1, 1
    with pytest.raises(api.Outage) as caught:
        way.provider.submit_batch(batch)
    assert (caught.value.billable, len(held.paid)) == (True, 2)
    for prompts in ("cd", "e"):
        way.provider.submit_batch(batch_of(way, *prompts))
    assert way.provider.find_batch(batch) == held.accepted[0].id
    assert way.provider.find_batch(batch_of(way, "never", "sent")) is None


def test_a_batch_is_not_called_lost_while_the_vendor_cannot_tell(way):
    with pytest.raises(api.Outage, match="yet"):
        way.provider.find_batch(batch_of(way, "a", age=0))
    batch, way.other_end.batches.hold = batch_of(way, "a"), True
    vendor_id = way.provider.submit_batch(batch)
    if way.provider.name == "openai":
        assert way.provider.find_batch(batch) == vendor_id
    else:
        with pytest.raises(api.Outage, match="running batch"):
            way.provider.find_batch(batch)
    way.other_end.lookup_status = 503
    with pytest.raises(api.Outage):
        way.provider.find_batch(batch)


def test_an_unknown_batch_is_given_up_only_once_its_results_cannot_exist(way):
    with pytest.raises(api.ModelUnavailable, match="key that submitted it"):
        way.provider.collect_batch(batch_of(way, "a"), "other")
    ((_, failure),) = way.provider.collect_batch(batch_of(way, "a", age=40 * 86400), "other")
    assert (type(failure), failure.billable) == (api.Outage, True)
