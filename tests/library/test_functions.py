"""A Python function as a model."""

import asyncio
import json
from functools import partial

import pytest

import puzzlebench
from puzzlebench.api import Reply, Usage, UserError

SCRIPT = """
ANSWER = {answer!r}
SAMPLING = {{"temperature": {temperature}}}
calls, log, loaded = 0, [], None


class Network:
    def generate(self, temperature):
        return {method}


def helper():
    global loaded
    loaded = Network()
    log.append("called")
    return {helper}


def model(messages):
    global calls
    calls += 1
    {comment}
    return helper() and loaded.generate(**SAMPLING) and ANSWER
"""


@pytest.fixture
def run(tmp_path):
    chosen = {"tier": "5x5", "levels": 1, "config": {}, "progress": False}
    return partial(puzzlebench.run, **chosen, db=tmp_path / "results.db")


def scripted(**edits):
    names = {"__name__": "script"}
    usual = {"answer": "a", "helper": "1", "comment": "", "temperature": 0, "method": "1"}
    exec(SCRIPT.format(**usual | edits), names)
    return names


class Checkpoint:
    def __init__(self, path="step-1"):
        self.path, self.calls = path, 0

    def generate(self, messages):
        self.calls += 1
        return "a"


def make(step):
    def model(messages):
        return str(step)

    return model


@pytest.mark.parametrize("function", [Checkpoint().generate, make(1), lambda messages: "a"])
def test_a_function_whose_name_other_models_share_must_be_given_one(run, function):
    with pytest.raises(UserError, match=r'give it as \{"NAME": function\}'):
        run(function)
    assert len(run({"named": function}).episodes(model="named")) == 1


def test_a_name_stays_with_the_function_that_was_made_for_it(run):
    run({"m": make(1)})
    run({"m": make(1)}, levels=2)
    with pytest.raises(UserError, match="another function's"):
        run({"m": make(2)})


def test_a_function_that_is_given_another_object_is_another_model(run):
    def measure(checkpoint, levels):
        def model(messages):
            return checkpoint.generate(messages)

        return run(model, levels=levels)

    first = Checkpoint()
    measure(Checkpoint(), 1)
    measure(first, 2)
    measure(first, 3)
    with pytest.raises(UserError, match="another function's"):
        measure(Checkpoint("step-2"), 3)


@pytest.mark.parametrize(
    "edit",
    [
        {"answer": "b"},
        {"helper": "2"},
        {"comment": "messages.pop()"},
        {"temperature": 1},
        {"method": "2"},
    ],
)
def test_an_edited_function_stops_before_it_adds_to_the_row(run, edit):
    run(scripted()["model"])
    edited = scripted(**edit)
    with pytest.raises(UserError, match=r"Give it a new name.*same_model"):
        run(edited["model"], levels=2)
    assert edited["calls"] == 0

    results = run({"model": {"function": edited["model"], "same_model": True}}, levels=2)
    assert len(results.summary(model="model")) == 1
    assert edited["calls"] == 2  # one new level, and its retry


def test_a_comment_or_a_counter_is_no_change(run):
    first = scripted()
    run(first["model"])
    run(first["model"], levels=2)
    assert len(run(scripted(comment="# a note")["model"], levels=3).episodes(model="model")) == 3


def test_thinking_is_kept_apart_and_a_cap_that_cannot_be_seen_is_not_reported(run):
    grid = json.dumps({"grid": ["#####"] * 5})

    def model(messages):
        return f"<think>Row one is full.</think>\n{grid}"

    results = run(model)
    [call], [line] = results.calls(model="model"), results.summary(model="model")
    assert (call["thinking"], call["text"], line["cap_rate"]) == ("Row one is full.", grid, None)


def test_a_second_argument_has_the_settings_and_a_reply_has_the_counts(run):
    given = []

    async def model(messages, context):
        await asyncio.sleep(0)
        given.append(context)
        usage = Usage(input_tokens=9, output_tokens=context.settings.max_tokens)
        return Reply(text="Let me", stop_reason="cap", usage=usage)

    [line] = run(model, condition="direct").summary(model="model")
    assert (line["cap_rate"], line["tokens_per_call"]) == (1, 4096)
    assert {context.case for context in given} == {"5x5-000[model/direct]"}
    assert given[0].seed != given[1].seed


def test_an_optional_second_argument_is_left_alone(run):
    def model(messages, answer="mine"):
        return answer

    assert {call["text"] for call in run(model).calls(model="model")} == {"mine"}
