"""A real model plays each text condition. It cannot solve a level, so the record is checked."""

import pytest

import puzzlebench

pytestmark = pytest.mark.slow

NAMES = ("standard", "renamed", "turned", "history", "few-shot", "try-once")
# On a CPU, the five tries of `try-first` would take as long as all the rest.
TRY_ONCE = {"game": "sokoban", "extends": "try-first", "tries": 1}
# The server holds the model to the form of an answer, so that its moves are read.
ANSWER = {
    "type": "object",
    "required": ["try", "moves"],
    "properties": {"try": {"const": True}, "moves": {"type": "string", "pattern": "^[UDLR]{1,3}$"}},
}


def suite(levels, turns):
    return {"game": "sokoban", "tiers": {"fresh-short": {"levels": levels, "max_turns": turns}}}


def test_each_text_condition_is_played_and_compared(bench, ollama_url):
    smol = {"provider": "ollama", "base_url": ollama_url, "output_limit": 24}
    results = puzzlebench.run(
        {"smol": smol | {"raw": {"format": ANSWER}, "conditions": list(NAMES)}},
        config={"prompts": {"try-once": TRY_ONCE}},
        suite=suite(levels=2, turns=1),
        db=bench.db,
    )
    episodes = results.episodes(model="smol")
    assert sorted(one["condition"] for one in episodes) == sorted(NAMES * 2)
    assert all(one["calls"] and one["outcome"] != "aborted" for one in episodes)
    read = {
        name: [c["input_tokens"] for c in results.calls(condition=name) if "000" in c["level"]]
        for name in NAMES
    }
    assert read["few-shot"][0] > 2 * read["standard"][0]
    asked, after_try = read["try-once"]
    assert after_try > asked + 100

    diagnosis = bench.cli("diagnose", "smol").ok().stdout
    print(diagnosis)
    assert all(f"sokoban: {name}" in diagnosis for name in NAMES[1:])


def test_a_conversation_that_outgrows_a_real_context_is_aborted(bench, ollama_url):
    small = {"prompt": "history", "max_tokens": 24, "context": 768}
    results = puzzlebench.run(
        {"smol": {"provider": "ollama", "base_url": ollama_url, "raw": {"format": ANSWER}}},
        condition="small",
        config={"conditions": {"small": small}},
        suite=suite(levels=1, turns=9),
        db=bench.db,
    )
    (episode,) = results.episodes(model="smol")
    assert episode["outcome"] == "aborted"
    assert "the conversation has outgrown the context" in episode["problem"]
    first, second = (call["input_tokens"] for call in results.calls() if not call["failure"])
    assert second > first + 100
