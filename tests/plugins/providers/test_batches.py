"""Both batch APIs, through the real SDKs. No request may be paid for twice."""

import time
from dataclasses import replace
from secrets import token_hex

import pytest

from puzzlebench import api
from tests.plugins.providers.routes import PROVIDERS, THINK_8K, route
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
    assert offered == {"anthropic", "openai", "files"}
    foundry = route("anthropic", "ours", resource="ours")
    assert "remove batch" in foundry.provider.batch_problem(foundry.model)


def test_a_line_is_the_same_request_and_reply_as_a_plain_call(way):
    batch = batch_of(way, "a", "b")
    replies = results(way, batch)
    assert [reply.text for reply in replies] == ["to a", "to b"]
    called = [way.send(request) for request in batch.requests.values()]
    assert [replace(one, sent={}) for one in replies] == [replace(one, sent={}) for one in called]
    line, _, plain, _ = way.other_end.calls
    # Only a plain call can meet a gateway's cache, and is set apart from its repeats.
    assert plain.body.pop("metadata", None) or plain.body.pop("stop_sequences")
    assert {**line.body, "stream": True} == plain.body


def test_a_running_batch_has_no_results(way):
    batch, way.other_end.batches.hold = batch_of(way, "a"), True
    assert way.provider.collect_batch(batch, way.provider.submit_batch(batch)) is None


def test_a_failed_line_is_the_failure_of_a_plain_call_and_is_free(way):
    said = {
        "expired": (Say(fault="expired"), api.Outage),
        "cancelled": (Say(fault="canceled"), api.ModelUnavailable),
        "no good": (Say("no good", status=400, code="invalid_request_error"), api.Rejected),
        "broke": (Say("broke", status=500), api.Outage),
        "busy": (Say("busy", status=429, code="rate_limit_error"), api.Throttled),
        "no credit": (Say("no credit", status=402, code="billing_error"), api.ModelUnavailable),
    }
    way.other_end.respond = lambda call: said[call.prompt][0]
    for words, failure in zip(said, results(way, batch_of(way, *said)), strict=True):
        assert (type(failure), failure.billable) == (said[words][1], False)
        assert words in str(failure)


def test_a_conversation_in_a_batch_writes_no_cache(serve):
    server = serve(["claude-haiku-5-5"])
    way = route("anthropic", "claude-haiku-5-5", server, base_url=server.url)
    messages = [
        api.Message("user", "a"),
        api.AssistantMessage("assistant", "b"),
        api.Message("user", "c"),
    ]
    request = replace(way.request(THINK_8K), messages=messages)
    (reply,) = results(way, api.Batch("token", way.model, {"token-0": request}, time.time()))
    assert "cache_control" not in {**server.calls[0].body, **reply.sent}
    assert "cache_control" in way.send(request).sent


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


def test_a_batch_is_gone_only_if_the_vendor_still_lists_batches(way):
    with pytest.raises(api.BatchGone):
        way.provider.collect_batch(batch_of(way, "a"), "other")
    way.other_end.lookup_status = 404
    with pytest.raises(api.ModelUnavailable) as caught:
        way.provider.collect_batch(batch_of(way, "a"), "other")
    assert not isinstance(caught.value, api.BatchGone)
