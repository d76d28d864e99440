"""Whole runs against real servers. The model cannot play, so only the record is checked."""

import re
import signal
import time
from contextlib import suppress

import psutil
import pytest

from tests.support.bench import wait_until
from tests.support.processes import await_gone

CONDITION = """
[conditions.brief]
thinking = false
max_tokens = 16
"""
# The server holds the model to the form of an answer, so that its moves are read and played.
SMOL = """
[models.smol]
provider = "ollama"
conditions = ["brief"]

[models.smol.raw.format]
type = "object"
required = ["moves"]
properties.moves = { type = "string", pattern = "^[UDLR]{1,3}$" }
"""


def suite(bench, tier, levels, turns):
    text = f'game = "sokoban"\n[tiers.{tier}]\nlevels = {levels}\nmax_turns = {turns}\n'
    return bench.write("sokoban.suite.toml", text).name


def test_micro_levels_reach_the_database_and_the_report(bench, ollama_url, shared_data):
    bench.env |= {
        "OLLAMA_HOST": ollama_url,
        "PUZZLEBENCH_BOXOBAN_DIR": str(shared_data / "boxoban"),
    }
    bench.config(CONDITION + SMOL)
    run = bench.pytest(suite(bench, "micro", 2, 2), "-k", "micro and smol", "-n", 2, report=True)
    print(run.ok().stdout)

    episodes = [episode for episode in bench.export() if episode["model"] == "smol"]
    assert sorted(episode["level"] for episode in episodes) == ["micro-000", "micro-001"]
    assert all(episode["outcome"] != "aborted" and episode["cost"] is None for episode in episodes)
    assert sum(episode["calls"] - episode["unreadable_calls"] for episode in episodes) > 0
    calls = bench.query("SELECT input_tokens, output_tokens, text, failure FROM calls")
    assert len(calls) == sum(episode["calls"] for episode in episodes)
    assert all(
        sent > 200 and 0 < got <= 16 and text and not fault for sent, got, text, fault in calls
    )
    assert "smol" in (bench.folder / "reports/index.html").read_text()


def test_a_server_with_several_slots_plays_that_many_cases_at_once(bench, ollama_variables):
    bench.env |= ollama_variables | {"OLLAMA_NUM_PARALLEL": "3"}
    bench.config(CONDITION + SMOL.replace('"ollama"', '"ollama"\nconcurrency = 4'))
    run = bench.start_pytest(suite(bench, "fresh-short", 3, 1), "-k", "smol", "--bench-gpus", "0")
    output = " ".join(run.wait(900).ok().output.split())
    print(output)

    assert "concurrency is 4, but its endpoints have 3 slots" in output
    assert "OLLAMA_NUM_PARALLEL=4" in output
    calls = bench.query("SELECT started, seconds, failure FROM calls ORDER BY started")
    assert [failure for *_, failure in calls] == [None] * len(calls)
    assert calls[2].started < min(call.started + call.seconds for call in calls[:3])
    episodes = [episode for episode in bench.export() if episode["model"] == "smol"]
    assert [episode["outcome"] != "aborted" for episode in episodes] == [True] * 3


def test_a_level_through_four_providers(bench, ollama_url):
    ways = {
        "ollama": ("smol", ""),
        "openai-chat": ("smol", "/v1"),
        "anthropic": ("smol", ""),
        "litellm": ("ollama_chat/smol", ""),
    }
    models = "".join(
        f'[models.{name}]\nprovider = "{name}"\nid = "{model_id}"\n'
        f'base_url = "{ollama_url}{path}"\nconditions = ["brief"]\n'
        for name, (model_id, path) in ways.items()
    )
    bench.env["OLLAMA_HOST"] = ollama_url
    bench.config(CONDITION.replace("16", "4") + models)
    bench.pytest(suite(bench, "fresh-short", 1, 1)).ok()

    episodes = [episode for episode in bench.export() if episode["model"] in ways]
    assert sorted(episode["model"] for episode in episodes) == sorted(ways)
    for episode in episodes:
        assert episode["cap_hits"] == episode["calls"] > 0
        assert (episode["output_tokens"], episode["cost"]) == (4 * episode["calls"], None)
    # The same prompt reached the model by every route.
    assert len({episode["input_tokens"] for episode in episodes}) == 1


def test_probe(bench, ollama_url):
    bench.env["OLLAMA_HOST"] = ollama_url
    bench.config('[models.smol]\nprovider = "ollama"\nraw.options.num_predict = 16\n')
    assert re.search(r"generation \d.*prompt \d.*cold load \d", bench.cli("probe").ok().stdout)
    ((output, prompt, load, share),) = bench.query(
        "SELECT output_tokens_per_second, prompt_tokens_per_second, load_seconds, gpu_share"
        " FROM probes"
    )
    assert min(output, prompt, load) > 0
    assert share == 0


@pytest.fixture
def two_gpus(bench, ollama_variables):
    """A run on servers of its own, once each of the two has loaded the model."""
    bench.env |= ollama_variables
    bench.config(CONDITION + SMOL)
    run = bench.start_pytest(suite(bench, "fresh-short", 3, 1), "--bench-gpus", "0,1", "-n", 2)
    seen = {}

    def is_loaded_twice():
        time.sleep(0.2)  # listing processes is costly
        for child in psutil.Process(run.pid).children(recursive=True):
            with suppress(psutil.Error):
                # A server also starts runners with no model, to look for GPUs.
                for role in {"serve", "--model"} & set(child.cmdline()):
                    seen[child.pid] = role, child.environ()["CUDA_VISIBLE_DEVICES"]
        assert run.process.poll() is None, run.wait().output
        return {("--model", "0"), ("--model", "1")} <= set(seen.values())

    wait_until(is_loaded_twice)
    return run, seen


def test_bench_gpus(bench, two_gpus):
    run, processes = two_gpus
    run.wait().ok()
    # A set, since a server's child looks like it between its fork and its exec.
    pins = {devices for role, devices in processes.values() if role == "serve"}
    assert pins == {"0", "0,1", "1"}
    assert sorted(bench.query("SELECT DISTINCT endpoint FROM calls")) == [("gpu0",), ("gpu1",)]
    await_gone(processes)


def test_bench_gpus_leaves_no_server_after_kill_9(two_gpus):
    run, processes = two_gpus
    run.signal_group(signal.SIGKILL)
    await_gone(processes)
