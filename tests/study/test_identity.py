"""The golden keys in this file were computed by the first release. Never change one."""

import json
from dataclasses import dataclass, field, fields

import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from puzzlebench.api import AssistantMessage, ImageMessage, Message, ModelFacts, Prompt
from puzzlebench.store.database import Database
from puzzlebench.store.rows import record_rows, stored_row
from puzzlebench.store.schema import ROWS
from puzzlebench.study import canonical, identity
from puzzlebench.study.cases import Contestant, resolve_settings
from puzzlebench.study.config import ConfigFile, load_config
from puzzlebench.study.plugins import load_registry
from puzzlebench.study.suites import make_tier
from puzzlebench.study.validation import Place
from tests.study import odd_plugin
from tests.support.reach import reached, reaches


@pytest.fixture(scope="module")
def registry():
    return load_registry([odd_plugin])


def tier_and_row(registry, game, tier, rules, model, condition="standard"):
    config = load_config(ConfigFile(text=f"[models.m]\n{model}"), registry)
    tier = make_tier(registry.games[game], tier, rules, Place("suite"))
    contestant = Contestant(config.models["m"], config.condition(game, condition))
    facts = ModelFacts(weights="sha256:1")
    settings, notes = resolve_settings(contestant, facts, config)
    return tier, identity.model_row(tier, contestant, facts, settings, notes, config.redactor())


@pytest.mark.parametrize(
    ("game", "tier", "rules", "model", "condition", "key", "anchor_key"),
    [
        ('sokoban', 'fresh-short', {}, 'provider = "mock"', 'standard', 'c39f10a368c6e9f37193a61f', 'd2812e2723d8d1365f4d26af'),
        ('sokoban', 'micro', {'stop_when': 'cornered', 'max_turns': 5}, 'provider = "mock"\nskill = 0.5\nlatency = 1', 'coached', '50e85deca475a9cb0e264cb9', '5958d64445ec8f98fb4e06ff'),
        ('sokoban', 'ladder', {'set': 'é'}, 'provider = "mock"\nreplies = ["a", "b"]', 'coords', '487ae64601c66d85b0808565', 'aa8dfa8e18af4465cb3e8309'),
        ('sokoban', 'hard', {}, 'provider = "mock"\noutput_limit = 999', 'think-high', '82ec58c2102bbe399b4af713', 'd2812e2723d8d1365f4d26af'),
        ('nonogram', '5x5', {}, 'provider = "mock"', 'standard', 'c49aa42e63d4e886b6e49a46', '8d1a931754ad77e08af6d994'),
        ('nonogram', 'beyond', {}, 'provider = "mock"\n[conditions.c]\neffort = "low"\nmax_tokens = 9\ntemperature = 1', 'c', '00f2720adcb384caff28b3c9', '8d1a931754ad77e08af6d994'),
        ('words', 'easy', {'order': ['b', 'a'], 'mood': 'wild', 'words': ['one']}, 'provider = "echo"\nweights = { 10 = 1, 9 = 2 }\nbatch_size = 4\nplan = "x"\ntimeout = 5', 'standard', '21824095b07772c91b80c726', '643a0630de860874d34fb173'),
        ('words', 'easy', {}, 'provider = "echo"\nraw = { stop_token = "<eos>", a = [1.0, { z = true, b = 1 }] }', 'own', '8c5876d89382a74a7841b0ac', '39cdb95050e4ee94abb1c4c5'),
    ],
)  # fmt: skip
def test_rows_have_the_keys_of_the_first_release(
    registry, game, tier, rules, model, condition, key, anchor_key
):
    tier, row = tier_and_row(registry, game, tier, rules, model, condition)
    assert row["key"] == key
    assert identity.anchor_row(tier, tier.game.anchors()[0])["key"] == anchor_key


@pytest.mark.parametrize(
    ("game", "tier", "level_key", "case_key"),
    [
        ("sokoban", "fresh-short", "1db6c89edea1d930dffb7486", "7c337ff38c5d8b12974e682b"),
        ("sokoban", "ladder", "d037982b4f8e3437ac2f6631", "46e760fc129a93aeb814817e"),
        ("nonogram", "5x5", "8888ec52f8f54d22ffa34b88", "fd1e386b71efa543a12096ab"),
        ("nonogram", "beyond", "b08b626c0351ac270589cafa", "2c115946ad264bc37ce8cdc9"),
        ("words", "easy", "2ecf8f9c376b55bb55b8c7c8", "c25f7807504603fbfdd4e921"),
    ],
)
def test_levels_and_cases_have_the_keys_of_the_first_release(
    registry, game, tier, level_key, case_key
):
    tier = make_tier(registry.games[game], tier, {}, Place("suite"))
    assert identity.level_key(tier, tier.level(1)) == level_key
    assert identity.case_key("row", level_key, 2) == case_key


def test_a_field_that_we_add_later_enters_a_key_only_when_it_is_used(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class NextPrompt(Prompt):
        hints: tuple[str, ...] = ()
        notes: list[str] = field(default_factory=list)

    monkeypatch.setattr(canonical, "_OUR_FIELDS", canonical._OUR_FIELDS | set(fields(NextPrompt)))
    before = identity.prompt_data(Prompt(name="p", user="u"))
    assert before.keys() == {"name", "user", "system", "retry"}
    assert identity.prompt_data(NextPrompt(name="p", user="u")) == before
    used = NextPrompt(name="p", user="u", hints=("h",))
    assert identity.prompt_data(used) == before | {"hints": ["h"]}


def test_a_message_is_stored_without_what_could_differ_when_its_case_resumes():
    plain = identity.message_data(Message("user", "hi"))
    assert plain == {"role": "user", "text": "hi"}
    assert identity.message_data(ImageMessage("user", "hi")) == plain
    png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x03\0\0\0\x02" + b"compressed pixels"
    assert identity.message_data(ImageMessage("user", "hi", [png])) == plain | {"images": [[3, 2]]}
    earlier = AssistantMessage("assistant", "RR", "hmm", [{"signature": "s"}])
    assert identity.message_data(earlier) == {"role": "assistant", "text": "RR"}


def test_a_value_with_no_stable_form_is_refused():
    with pytest.raises(TypeError, match="has no stable form"):
        canonical.digest({"options": [object()]})


@reaches(reordered=0.2)
@given(st.lists(st.sampled_from("abcdefgh"), min_size=2, unique=True), st.randoms())
def test_the_order_of_a_set_never_counts_and_that_of_a_list_does(words, rng):
    shuffled = rng.sample(words, len(words))
    reached("reordered", shuffled != words)
    ours = canonical.canonical({"set": dict.fromkeys(words).keys(), "list": words})
    assert ours == canonical.canonical({"set": dict.fromkeys(shuffled).keys(), "list": words})
    assert canonical.same_but_for_order(ours, {"set": shuffled, "list": words})
    assert not canonical.same_but_for_order(ours, {"set": words, "list": words[::-1]})
    assert not canonical.same_but_for_order(ours, {"set": [*words[1:], words[1]], "list": words})


SETS = {"words": list("abcd"), "nested": [{"tags": list("wxyz")}]}
WITH_SETS = 'provider = "echo"\nstops = ["p", "q", "r"]\nraw.auth_token = "dummy-token-123"'
# The same row, as the first release stored it under PYTHONHASHSEED=1.
AS_RELEASED = {
    "key": "938d7275e5947cb9c9837452",
    "rules": {"words": list("dabc"), "nested": [{"tags": list("xzwy")}]},
    "options": {
        "stops": list("rqp"),
        "raw": {"auth_token": "dummy-token-123"},
        "provider_version": 2,
    },
}


def test_sets_are_sorted_and_a_new_token_starts_no_new_row(registry):
    _, row = tier_and_row(registry, "words", "easy", SETS, WITH_SETS)
    assert (row["rules"], row["options"]["stops"]) == (SETS, list("pqr"))
    _, rotated = tier_and_row(registry, "words", "easy", SETS, WITH_SETS.replace("123", "456"))
    assert rotated["key"] == row["key"]


def test_a_row_that_the_first_release_stored_unsorted_keeps_its_key(registry, tmp_path):
    _, row = tier_and_row(registry, "words", "easy", SETS, WITH_SETS)
    _, other = tier_and_row(registry, "words", "easy", SETS, WITH_SETS.replace('"p"', '"o"'))
    database = Database(tmp_path / "a.db", create=True)
    assert stored_row(database, row) == row
    record_rows(database, [row | AS_RELEASED, row | AS_RELEASED | {"key": "k", "model": "peer"}])

    assert stored_row(database, other)["key"] == other["key"]
    for _ in range(2):
        found = stored_row(database, row)
        assert found["key"] == AS_RELEASED["key"]
        assert record_rows(database, [found]) == []
    with database.read() as connection:
        stored = {one.model: one for one in connection.execute(sa.select(ROWS))}
    database.close()
    assert stored["m"].rules == stored["peer"].rules == SETS
    assert "dummy-token" not in json.dumps(stored["m"].options)


def test_top_p_enters_a_key_only_when_it_is_set(registry):
    model = 'provider = "mock"\n[conditions.c]\n'
    rows = [
        tier_and_row(registry, "words", "easy", {}, model + keys, "c")[1]
        for keys in ("", "top_p = 0.9\ntop_k = 40")
    ]
    assert rows[1]["settings"] == rows[0]["settings"] | {"top_p": 0.9, "top_k": 40}
    assert "top_p" not in rows[0]["settings"]
    assert rows[0]["key"] != rows[1]["key"]
