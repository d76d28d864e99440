"""A price that cannot be right is refused before it can let the cap be passed."""

import pytest

import puzzlebench
from puzzlebench.api import UserError
from puzzlebench.study.raw import cost_problem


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
