"""A price that cannot be right is refused before it can let the cap be passed, or is corrected."""

from contextlib import closing

import pytest

import puzzlebench
from puzzlebench.api import UserError
from puzzlebench.curate.rescore import reprice
from puzzlebench.study.config import make_config
from puzzlebench.study.raw import cost_problem
from tests.results.store import Store
from tests.support.parts import Database


def test_a_price_in_dollars_a_token_is_refused_with_its_unit(tmp_path):
    model = {"provider": "mock", "price": {"input": 0.000001, "output": 0.000005}}
    with pytest.raises(UserError, match=r"price\.input.*a million tokens.*write 1\b"):
        puzzlebench.run({"m": model}, tier="fresh-short", max_cost=1, db=tmp_path / "a.db")


@pytest.mark.parametrize(
    "raw",
    [
        {"service_tier": "priority"},
        {"inference_geo": "us"},
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"tools": [{"type": "function"}, {"type": "code_interpreter"}]},
        {"extra_body": {"tools": [{"googleSearch": {}}]}},
        {"web_search_options": {}},
        {"plugins": [{"id": "web"}]},
    ],
    ids=str,
)
def test_what_is_billed_beyond_the_list_price_needs_a_price(raw):
    assert "give the model a price" in cost_problem(raw, "m", own_price=False)
    assert cost_problem(raw, "m", own_price=True) is None


@pytest.mark.parametrize(
    "raw",
    [
        {"inference_geo": "global", "service_tier": "flex", "enable_search": False},
        {"tools": [{"type": "function", "function": {"name": "search"}}]},
        {"tools": [{"name": "search", "input_schema": {"type": "object"}}]},
        {"thinking": {"type": "adaptive"}, "response_format": {"type": "json_object"}},
    ],
    ids=str,
)
def test_what_costs_only_its_tokens_keeps_the_list_price(raw):
    assert cost_problem(raw, "m", own_price=False) is None


def test_a_price_taken_out_of_the_config_gives_way_to_the_list_price(location, registry):
    config = make_config({"models": {"claude-haiku-4-5": {"provider": "anthropic"}}}, registry)
    with closing(Database(location, create=True)) as database:
        store = Store(database)
        for source in ("config", "list"):
            row = store.row("claude-haiku-4-5", source, kind="paid", provider="anthropic")
            usage = {"input_tokens": 100_000, "output_tokens": 0}
            store.call(store.episode(row, "easy", 0), cost=7, price={"source": source}, **usage)
        assert list(reprice(database, config)) == [
            "claude-haiku-4-5/config (maze): 1 call repriced, from $7.00 to $0.10"
        ]
