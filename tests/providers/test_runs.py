"""The providers under the harness, as a user meets them."""

import re
import signal

from puzzlebench.study.config import ConfigFile, load_config
from puzzlebench.study.registry import load_registry
from tests.providers.routes import PROVIDERS
from tests.support.bench import wait_until
from tests.support.model_server import Say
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
