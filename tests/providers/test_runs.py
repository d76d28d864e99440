"""The providers under the harness, as a user meets them."""

import re
import signal

import pytest

from puzzlebench.study.config import ConfigFile, load_config
from puzzlebench.study.registry import load_registry
from tests.providers.routes import PROVIDERS
from tests.providers.server_faults import CASES, STOP_REASONS, model_keys, say
from tests.support.bench import wait_until
from tests.support.model_server import Held, Say
from tests.support.stand_in import StandIn


def test_every_starter_example_is_a_valid_model():
    text = "\n".join(provider.starter for provider in PROVIDERS.values())
    uncommented = re.sub(r"^# (\[|\w+ = )", r"\1", text, flags=re.MULTILINE)
    config = load_config(ConfigFile(text=uncommented), load_registry())
    assert {entry.provider.name for entry in config.models.values()} == set(PROVIDERS)


def test_ctrl_c_lets_a_programs_call_finish(bench, tmp_path):
    claude = StandIn(tmp_path / "stand-in", "claude")
    claude.says(Say("no moves", delay=1, input_tokens=10**6, output_tokens=0))
    bench.config(
        f'[models.ours]\nprovider = "claude-code"\nid = "claude-sonnet-5-5"\n'
        f'program = "{claude.path}"'
    )
    suite = bench.write("one.suite.toml", 'game = "sokoban"\n[tiers.fresh-short]\nlevels = 1')
    run = bench.start_pytest(suite.name, "-k", "ours")
    wait_until(lambda: claude.runs or run.process.poll() is not None)
    run.signal_group(signal.SIGINT)
    output = run.wait().output

    assert "uncapped" in output
    calls = bench.query("SELECT text, failure, cost > 0 FROM calls")
    assert calls == [("no moves", None, True)] * len(claude.runs)  # priced, with no cap given


@pytest.mark.slow
def test_every_server_fault_in_one_real_run(bench, serve):
    held = {name: Held(listing=case.get("listing", {})) for name, case in CASES.items()}
    server = serve(held, lambda call: say(CASES[call.model]))
    tables = []
    for name, case in CASES.items():
        provider, model_id, url = model_keys(case, name, server.url)
        tables.append(
            f'[models.{name}]\nprovider = "{provider}"\nid = "{model_id}"\nbase_url = "{url}"\n'
            f'conditions = ["{case.get("condition", "standard")}"]\nconcurrency = 1\n'
            f"retries = {3 if 'max_requests' in case else 0}\n"
            "price = { input = 1, output = 1 }\n"
        )
    bench.config("".join(tables))
    suite = bench.write("few.suite.toml", 'game = "sokoban"\n[tiers.fresh-short]\nlevels = 2')
    bench.pytest(suite.name, "--bench-max-cost", "100")

    calls = bench.export("calls")
    for name, case in CASES.items():
        own = [call for call in calls if call["model"] == name]
        assert {call["stop_reason"] for call in own} == {STOP_REASONS.get(case["right"])}, name
        if "max_requests" in case:
            assert len(own) == (1 if "levels" in case else 2), name
    figures = ("input_tokens", "output_tokens", "cost")
    assert all((call[name] or 0) >= 0 for call in calls for name in figures)
