import os

import pytest

from puzzlebench.api import Message, Settings, Usage
from puzzlebench.study.config import ConfigFile, load_config
from puzzlebench.study.pricing import charge, has_price, worst_case
from tests.support.model_server import Say
from tests.support.runs import cloud, episodes, repeats

MILLION = 1_000_000


def entry(registry, keys):
    return load_config(ConfigFile(text=f"[models.m]\n{keys}"), registry).models["m"]


def tally(server):
    said = [call.said for call in server.calls if call.said.status == 200 and not call.said.fault]
    return sum(one.input_tokens * 10 + one.output_tokens * 1000 for one in said) / MILLION


def test_each_kind_of_token_is_priced_once(registry):
    model = entry(registry, 'provider = "mock"\nprice = { input = 2, output = 10, cached = 0.5 }')
    usage = Usage(input_tokens=1000, cached_tokens=400, output_tokens=300, reasoning_tokens=200)
    assert charge(model, usage).cost == pytest.approx((600 * 2 + 400 * 0.5 + 300 * 10) / MILLION)
    assert charge(model, Usage(input_tokens=5)) is None


def test_list_prices_come_with_their_source_and_unknown_is_not_zero(registry):
    haiku = entry(registry, 'provider = "anthropic"\nid = "claude-haiku-5-5"')
    priced = charge(haiku, Usage(input_tokens=10_000, output_tokens=2_000))
    assert priced.cost == pytest.approx((10_000 * 0.10 + 2_000 * 0.50) / MILLION)
    assert priced.price["source"].startswith("genai-prices")
    assert not has_price(entry(registry, 'provider = "anthropic"\nid = "never-heard-of"'))
    assert not has_price(entry(registry, 'provider = "ollama"\nid = "gpt-oss-120b"'))


def test_the_worst_case_counts_bytes_and_a_cap_in_the_raw_override(registry):
    keys = 'provider = "mock"\nprice = { input = 1e6, output = 1e6 }\nraw = { max_tokens = 900 }'
    bound = worst_case(entry(registry, keys), [Message("user", "é" * 50)], Settings(max_tokens=10))
    assert bound == 100 + 100 + 900


@pytest.mark.slow
def test_eight_workers_spend_what_the_server_tallies_and_never_pass_the_cap(project, serve):
    def respond(call):
        number = server.calls.index(call)
        if number % 7 == 3:
            return Say("busy", status=429, headers={"Retry-After": "0"})
        return Say('{"step": 1}', input_tokens=20, output_tokens=40 + number % 60, delay=0.05)

    server = serve(respond)
    project.config(cloud(server))
    arguments = ("suites", "-k", "tiny", "--bench-levels=12")
    run = project.pytest(*arguments, "-n8", "--bench-max-cost=1.5")
    assert run.code == 1
    assert "the spending cap of $1.5 leaves no room" in run.stdout
    assert 1.5 - 0.11 < tally(server) <= 1.5  # it stops only when no worst case fits
    [(recorded, spent)] = project.query(
        "SELECT sum(cost), (SELECT sum(spent) FROM accounts) FROM calls"
    )
    assert [recorded, spent] == pytest.approx([tally(server)] * 2)

    project.pytest(*arguments, "--bench-max-cost=100").ok()
    played = episodes(project).values()
    assert sum(metrics["cost"] for *_, metrics in played) == pytest.approx(tally(server))
    assert sum(call.said.status == 200 for call in server.calls) == 3 + 4 + 5 * 10


@pytest.mark.slow
def test_a_call_that_breaks_off_is_charged_at_its_worst_case(project, serve):
    server = serve(Say('{"st', fault="cut"))
    project.config(cloud(server))
    run = project.pytest("suites", "-k", "tiny and 000", "--bench-max-cost=0.15")
    assert "the spending cap of $0.15 leaves no room" in run.stdout
    assert len(server.calls) == 1
    assert project.query("SELECT worst_case FROM reservations") == [(pytest.approx(0.1012, 1e-3),)]


@pytest.mark.skipif(
    not os.environ.get("PUZZLEBENCH_TEST_MANY_WORKERS"),
    reason="needs 4 GB of memory: set PUZZLEBENCH_TEST_MANY_WORKERS",
)
@pytest.mark.slow
def test_32_workers_share_one_sqlite_file(project, serve):
    server = serve(Say('{"step": 1}', delay=0.1))
    project.config(cloud(server, more="concurrency = 32"))
    arguments = ("suites", "-k", "tiny", "-n32", "--bench-levels=96", "--bench-max-cost=99")
    assert "96 passed" in project.start_pytest(*arguments).wait(900).ok().stdout
    assert project.query("SELECT count(*) FROM calls") == [(len(server.calls),)]
    assert not repeats(server)
