"""The providers under the harness, as a user meets them."""

import re
import signal
from collections import Counter, defaultdict

import pytest

from puzzlebench.study.config import ConfigFile, load_config
from tests.plugins.providers.routes import PROVIDERS
from tests.plugins.providers.server_faults import CASES, STOP_REASONS, model_keys, say, told
from tests.support.bench import wait_until
from tests.support.model_server import Held, Say
from tests.support.parts import load_registry
from tests.support.stand_in import StandIn


def test_every_starter_example_is_a_valid_model():
    text = "\n".join(provider.starter for provider in PROVIDERS.values())
    uncommented = re.sub(r"^# (\[|\w+ = )", r"\1", text, flags=re.MULTILINE)
    config = load_config(ConfigFile(text=uncommented), load_registry())
    assert {entry.provider.name for entry in config.models.values()} == set(PROVIDERS)


@pytest.mark.slow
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
            "retries = 1\nlocal = false\nprice = { input = 1, output = 1 }\n"
        )
    bench.config("".join(tables))
    tier = "[tiers.fresh-short]\nlevels = 2\nmax_turns = 1"
    suite = bench.write("few.suite.toml", f'game = "sokoban"\n{tier}')
    output = bench.pytest(suite.name, "--bench-max-cost=100").output

    calls, turns, episodes = (
        by_model(bench.export(what)) for what in ("calls", "turns", "episodes")
    )
    shown = dict(re.findall(r"cases? aborted: ([\w-]+)(.*)", output))
    assert len(shown) >= 20
    requests = Counter(call.model for call in server.calls)
    for name, case in CASES.items():
        right = STOP_REASONS.get(case["right"])
        assert [call["stop_reason"] for call in calls[name]] == [right] * (requests[name] or 1), (
            name
        )
        scored = [episode for episode in episodes[name] if episode["outcome"] != "aborted"]
        assert len(scored) == (2 if right else 0), name
        if right == "done":
            assert ([turn["answer"] for turn in turns[name]], requests[name]) == (["UUL"] * 2, 2)
        elif right:
            assert all(one["unreadable_calls"] == one["calls"] > 0 for one in scored), name
        else:
            # The summary lists only the commonest reasons, and sends the user to the export.
            assert re.search(told(case), shown.get(name) or episodes[name][0]["problem"]), name
            assert all(re.search(told(case), call["failure"]) for call in calls[name]), name
            is_lasting = "max_requests" in case or name.startswith(
                ("answer-in", "empty-length", "error-field")
            )
            assert requests[name] == (
                0
                if name == "context-below-cap"
                else 1
                if "levels" in case
                else 2
                if is_lasting
                else 4
            ), name
        for record in calls[name] + episodes[name]:
            assert all((record[it] or 0) >= 0 for it in ("input_tokens", "output_tokens", "cost"))


@pytest.mark.slow
@pytest.mark.parametrize("workers", [(), ("-n2",)], ids=["alone", "xdist"])
def test_a_pool_of_chat_servers_outlives_one_of_them(bench, serve, workers):
    def die_at_the_fourth(_):
        if len(dying.calls) > 3:
            dying.stop()
        return answer

    answer = Say('{"moves": "UD"}', delay=0.2)
    dying, down = serve(respond=die_at_the_fourth), serve()
    servers = {
        "dying": dying,
        "down": down,
        "other": serve(["other"]),
        "well": serve(respond=answer),
    }
    down.stop()
    bench.config(
        "".join(
            f'[endpoints.{name}]\nurl = "{it.url}/v1"\nslots = 3\n' for name, it in servers.items()
        )
        + f'[models.tiny]\nprovider = "openai-chat"\nendpoints = {list(servers)}\n'
    )
    tier = "[tiers.fresh-short]\nlevels = 8\nmax_turns = 2"
    suite = bench.write("few.suite.toml", f'game = "sokoban"\n{tier}')
    output = bench.pytest(suite.name, "-k", "tiny", *workers).ok().output

    assert "it serves other, not tiny" in " ".join(output.split())
    assert not servers["other"].calls
    answered = [call for call in bench.export("calls") if call["stop_reason"]]
    assert len({(call["level"], call["turn"]) for call in answered}) == len(answered) == 16
    assert {call["endpoint"] for call in answered} == {"dying", "well"}
    assert sum(call["endpoint"] == "well" for call in answered) == len(servers["well"].calls)


def by_model(records):
    found = defaultdict(list)
    for record in records:
        found[record["model"]].append(record)
    return found
