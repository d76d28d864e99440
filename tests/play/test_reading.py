"""Every sample reply through a real pytest run, as a model of its own."""

import json

import pytest

from puzzlebench_nonogram.non_format import non_text
from tests.api.test_reading_rules import ROWS, SAMPLES, text_of

PROVIDER = """
import json
from pathlib import Path
from puzzlebench import api

REPLIES = json.loads(Path(__file__).with_name("replies.json").read_text())

class Samples(api.Provider):
    name = "samples"
    billing = "local"

    def inspect(self, model):
        return api.ModelFacts()

    def adapt(self, model, facts, settings):
        return settings

    def call(self, request):
        text, stop = REPLIES[request.model.id]
        usage = api.Usage(input_tokens=9, output_tokens=request.settings.max_tokens)
        return api.Reply(text=text, stop_reason=stop, usage=usage)

@api.hookimpl
def puzzlebench_providers():
    return [Samples()]
"""
LEVEL = "######\n#.$  #\n#    #\n#  @ #\n######\n"  # UUL solves it
SUITES = {
    "sokoban": 'game = "sokoban"\n[tiers.mine]\nfile = "mine.xsb"\n',
    "nonogram": 'game = "nonogram"\n[tiers.mine]\nfile = "mine.non"\n',
}


@pytest.mark.slow
def test_each_sample_is_played_once_or_not_at_all(bench):
    replies = {sample["id"]: [text_of(sample), sample["stop"]] for sample in SAMPLES}
    bench.write("conftest.py", PROVIDER)
    bench.write("replies.json", json.dumps(replies))
    bench.write("mine.xsb", LEVEL)
    bench.write("mine.non", non_text("mine", ROWS))
    for game, suite in SUITES.items():
        bench.write(f"{game}.suite.toml", suite)
    plain = {"sokoban": "roomy", "nonogram": "direct"}
    bench.config(
        "".join(
            f'[models.{one["game"][0]}_{one["id"]}]\nprovider = "samples"\nid = "{one["id"]}"\n'
            f'conditions = ["{"think-2k" if one["thinking"] else plain[one["game"]]}"]\n'
            for one in SAMPLES
        )
    )
    chosen = "(sokoban and s_) or (nonogram and n_)"
    bench.pytest("sokoban.suite.toml", "nonogram.suite.toml", "-k", chosen).ok()

    played = {(one["game"], one["model"]): one for one in bench.export()}
    for sample in SAMPLES:
        episode = played[sample["game"], f"{sample['game'][0]}_{sample['id']}"]
        if sample["right"].startswith("play"):
            assert (episode["outcome"], episode["calls"]) == ("solved", 1), sample["id"]
        elif sample["game"] == "nonogram":
            assert episode["outcome"] == "no_grid", sample["id"]
        else:
            assert episode["fallback_turns"] == episode["turns"], sample["id"]
        assert episode["cap_hits"] == (episode["calls"] if sample["right"] == "cut" else 0)
