"""The nearest settings, for any model."""

import hypothesis
from hypothesis import given
from hypothesis import strategies as st

from puzzlebench import api
from puzzlebench_providers.abilities import EFFORTS, Abilities, ThinkingOptions, nearest
from tests.support.reach import reached, reaches

tokens = st.none() | st.integers(1, 200_000) | st.integers(1020, 1030)
wanted = st.builds(
    api.Settings,
    thinking=st.sampled_from([True, True, False, None]),
    effort=st.none() | st.sampled_from([*EFFORTS, "none"]),
    thinking_budget=tokens,
    max_tokens=tokens,
    context=tokens,
    temperature=st.none() | st.sampled_from([0, 0.2]),
)
abilities = st.builds(
    Abilities,
    thinking=st.sampled_from(["never", "optional", "always"]),
    efforts=st.lists(st.sampled_from(EFFORTS), unique=True),
    temperature=st.sampled_from(["never", "without thinking", "always"]),
    output_limit=tokens,
) | st.builds(Abilities, budget=st.sampled_from(["required", "optional"]), output_limit=tokens)


@reaches(capped=0.3, budget=0.05, needs_budget=0.03, off=0.1)
@hypothesis.settings(max_examples=300)
@given(wanted, abilities)
def test_the_nearest_settings_are_ones_that_the_model_takes(settings, able):
    got = nearest(settings, able, ThinkingOptions())
    assert nearest(got, able, ThinkingOptions()) == got
    assert got.effort in (None, *able.efforts)
    assert got.thinking is not {"never": True, "always": False}.get(able.thinking, "either")
    if reached("capped", settings.max_tokens):
        assert got.max_tokens == min(settings.max_tokens, able.output_limit or 10**9)
    if reached("budget", got.thinking_budget):
        assert 1024 <= got.thinking_budget < (got.max_tokens or 10**9)
    if reached("needs_budget", able.budget == "required" and got.thinking):
        assert got.thinking_budget
    if reached("off", got.thinking is False):
        assert (got.effort, got.thinking_budget) == (None, None)


def test_options_correct_what_we_know():
    options = ThinkingOptions(efforts=["medium", "max"], always_thinks=True)
    got = nearest(api.Settings(thinking=False), Abilities(), options)
    assert (got.thinking, got.effort) == (True, "medium")
