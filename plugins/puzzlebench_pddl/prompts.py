"""What a model is shown, and the named conditions. Other wording starts a new row of results."""

from collections.abc import Sequence
from typing import Any

from puzzlebench.api import (
    PRESET_TEMPERATURE,
    Condition,
    Extras,
    Prompt,
    Settings,
    native,
    thinking_conditions,
    variation,
)
from puzzlebench_pddl.rules import State
from puzzlebench_pddl.task import write_domain, write_problem

_RULES = """\
You are given a planning domain and a problem in PDDL. Find a plan that reaches the goal, in as \
few steps as you can.

Rules:
- A step is an action with an object for each of its parameters, written (action object ...).
- A step is legal if its action's precondition holds when it is taken.
{% if has_feedback %}
- Each turn you give a plan. Its steps run in order, and stop at the goal or at the first illegal \
one. Then you see the new state as the problem's :init, and plan again. There is no undo.
{% else %}
- You give one whole plan. It is valid if every step is legal and the goal holds after the last.
{% endif %}

"""
_STEPS = '"plan": ["(action object ...)", "(action object ...)"]'
_FORMAT = f'Answer with one JSON object:\n{{"reasoning": "<a sentence or two>", {_STEPS}}}'
_PLAIN_FORMAT = f"End your reply with this JSON object:\n{{{_STEPS}}}"
_UNREADABLE = "Your last reply could not be read. "
_ILLEGAL = """\
{% if illegal_step %}
Step {{ illegal_number }} of your last plan, {{ illegal_step }}, was illegal: \
{{ illegal_reason }}. The plan stopped before it.
{% endif %}
"""
_POSITION = "Domain:\n{{ domain }}\nProblem:\n{{ problem }}\n" + _ILLEGAL

_TRY_FORMAT = f"""\
Before you play a plan, you may try up to {{{{ tries_left }}}} plans on a validator. A try shows \
you where the plan leads, and changes nothing.

Answer with one JSON object, where "try" is true to try the plan or false to play it:
{{"reasoning": "<a sentence or two>", "try": <true or false>, {_STEPS}}}"""
_TRIED = f"""\
That was a try, so nothing was played.
{_ILLEGAL}\
{{% if unmet_goals %}}
Where it ends, these goals do not hold: {{{{ unmet_goals }}}}
{{% else %}}
Where it ends, the goal holds.
{{% endif %}}
Tries left: {{{{ tries_left }}}}. Your next plan starts from the state before this try."""

STANDARD = Prompt(
    name="standard", system=_RULES + _FORMAT, user=_POSITION, retry=_UNREADABLE + _FORMAT
)


def conditions() -> Sequence[Condition]:
    settings = Settings(thinking=False, max_tokens=3000, temperature=PRESET_TEMPERATURE)
    standard = Condition(game="pddl", name="standard", prompt=STANDARD, settings=settings)
    tries = Extras(tries=5, tried=_TRIED)
    return [
        standard,
        native(standard, system=_RULES + _PLAIN_FORMAT, retry=_UNREADABLE + _PLAIN_FORMAT),
        *thinking_conditions("pddl", STANDARD),
        variation(standard, "renamed", Extras(turned=0)),
        variation(standard, "history", Extras(history=True)),
        variation(standard, "try-first", tries, system=_RULES + _TRY_FORMAT),
    ]


def view(state: State) -> dict[str, Any]:
    task, illegal = state.task, state.illegal
    return {
        "domain": write_domain(task.domain),
        "problem": write_problem(task, state.facts),
        "has_feedback": state.has_feedback,
        "unmet_goals": " ".join(map(str, task.unmet(task.goal, state.facts))),
        "illegal_step": state.plan[state.played] if illegal else None,
        "illegal_number": state.played + 1 if illegal else None,
        "illegal_reason": illegal.reason if illegal else None,
    }
