"""Plans as models write them. These replies are made up."""

import json
from random import Random

import pytest

from puzzlebench.api import CUT
from puzzlebench_pddl.replies import parse_step, read_plan, write_plan
from tests.plugins.pddl.tasks import BEST, task

HOUSE = task()
A, B, C, D, E = BEST
OTHER = "(walk hall cellar)"


@pytest.mark.parametrize(
    "reply",
    [
        f"{A}\n{B}\n{C}",
        f"{A} {B}, {C}.".upper(),
        f"Here is the plan: {A} -> {B} -> {C}",
        f"Plan: {A}\n{B}\n\n{C}",
        f"**Plan:**\n1. `{A}`\n2) **{B}**\n3- {C}\n\nThat leaves me in the hall (not the vault).",
        f"```pddl\n; my plan\n{A} ; first\n{B}\n{C}\n; cost = 3 (unit cost)\n```",
        f"(PLAN)\n{A}\\\n{B}\\\n{C}\n[PLAN END]",
        f"(define (plan mine)\n (:steps {A}\n  {B}\n  {C}))",
        f"0.000: {A} [1]\n1.000: {B} [1]\n2.000: {C} [1]",
        f"Step 1: {A} - to find the key\nStep 2: {B}: now (has brass)\nStep 3: {C} (going back)",
        f"1. Go to the study: {A}\n2. Follow the plan: {B}\n3. Go back: {C}",
        f"<answer>{A}\n{B}\n{C}</answer>",
        f"\\boxed{{{A} {B} {C}}}",
        "walk hall study\ntake brass study\nwalk study hall",
        "1. walk(hall, study)\n2. take(brass, study)\n3. walk(study, hall)",
        f"{A}\n{B[:-1]}\n(walk (study) (hall))",
        f"( {A} {B} {C} )",
        f"({A}\n{B}\n{C})",
        f"{A}\r\n{B}\r\n{C}\r\n",
        json.dumps({"reasoning": f"Not {OTHER}.", "plan": [A, B, C]}, indent=1),
        json.dumps({"plan": f"{A}\n{B}\n{C}"}),
        json.dumps({"Plan": [step.strip("()") for step in (A, B, C)]}),
        json.dumps({"plan": [parse_step(step) for step in (A, B, C)]}),
        json.dumps({"plan": [{"action": s[0], "args": s[1:]} for s in map(parse_step, (A, B, C))]}),
        json.dumps([A, B, C]),
        # In sections:
        f"### Fetch the key\n{A}\n{B}\n\n**Walk hall**\n\nThen go back:\n```\n{C}\n```",
        # Stated twice, corrected, or explained:
        f"1. {A}\n2. {B}\n3. {C}\n\nPutting it together:\n{A}\n{B}\n{C}",
        f"{OTHER}\n\nWait, that is a dead end.\n\n{A}\n{B}\n{C}",
        f"My plan: {OTHER}\nNo, the corrected plan: {A} {B} {C}",
        f"{A}\n{B}\n{C}\n\nWhy:\n- {B} gives me the key\n- {C} brings me back",
        f"{A}\n{B}\n{C}\n\nAfterwards:\n(in hall)\n(has brass)",
        f"{OTHER}\nOn second thoughts:\n" + json.dumps({"plan": [A, B, C]}),
        json.dumps({"plan": [A, B, C]}) + f"\n- {A} finds the key",
        f"```\n{A}\n{B}\n{C}\n```\nThis works because{CUT}",
    ],
)
def test_forms_of_one_plan(reply):
    assert read_plan(HOUSE, reply) == [A, B, C]


@pytest.mark.parametrize(
    "mistake",
    [
        "(tkae brass study)",
        "(grab brass study)",
        "(take brass)",
        "(take gold study)",
        "(has brass)",
    ],
)
def test_a_mistake_is_a_step_and_is_not_skipped(mistake):
    assert read_plan(HOUSE, f"{A}\n{mistake}\n{C}") == [A, mistake, C]
    assert read_plan(HOUSE, json.dumps({"plan": [mistake, C]})) == [mistake, C]
    if mistake != "(has brass)":
        assert read_plan(HOUSE, f"{A}\n\n{mistake}") == [A, mistake]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "No plan exists.",
        f"I would {A} and then {B}, I think.",
        "(in hall)\n(has brass)",
        '{"plan": ["(action object ...)"]}',
        '{"plan": "fetch the key"}',
        f"{A}\n{B}\n(walk stu{CUT}",
        f"{A}\n{B}\nNext I must{CUT}",
        f'{A}\n{B}\nAs JSON: {{"plan": ["{A}", "(ta{CUT}',
        f"{A}\nor\n{OTHER}",
    ],
)
def test_unreadable_replies(reply):
    assert read_plan(HOUSE, reply) is None


@pytest.mark.parametrize("reply", ["()", '{"plan": []}'])
def test_an_empty_plan_is_an_answer(reply):
    assert read_plan(HOUSE, reply) == []


def test_any_plan_is_read_back_however_it_is_listed():
    rng = Random(0)
    for _ in range(200):
        plan = rng.choices([*BEST, OTHER], k=rng.randint(1, 12))
        mark = rng.choice(["{step}", "{n}. {step}", "- `{step}`", "{step} ; step {n}"])
        lines = [mark.format(n=number, step=step) for number, step in enumerate(plan, 1)]
        assert read_plan(HOUSE, rng.choice(["\n", "\n\n"]).join(lines)) == plan
        assert read_plan(HOUSE, write_plan(map(parse_step, plan), "Because.")) == plan
