"""The `files` provider, through the library."""

import json
import os
import time
from functools import partial
from pathlib import Path

import pytest

import puzzlebench
from tests.support import countdown


@pytest.fixture
def play(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    where = {"config": {}, "db": tmp_path / "files.db", "plugins": [countdown]}
    return partial(puzzlebench.run, "files/org/tiny", game="countdown", tier="easy", **where)


def waiting():
    """Return the one requests file that has no results yet, and its lines."""
    (file,) = [
        one for one in Path("batches").glob("*.requests.jsonl") if not results_of(one).exists()
    ]
    return file, [json.loads(line) for line in file.read_text().splitlines()]


def results_of(file):
    return Path(str(file).replace(".requests.", ".results."))


def answer(request, text='{"step": 3}'):
    """Return a line as `vllm run-batch` writes it."""
    body = {
        "object": "chat.completion",
        "model": request["body"]["model"],
        "choices": [
            {"index": 0, "message": {"content": text, "reasoning": None}, "finish_reason": "stop"}
        ],
        "usage": {"prompt_tokens": 30, "completion_tokens": 7},
    }
    response = {"status_code": 200, "request_id": "vllm-batch-1", "body": body}
    line = {"id": "vllm-1", "custom_id": request["custom_id"], "response": response, "error": None}
    return json.dumps(line) + "\n"


def outcomes(results):
    return [episode["outcome"] for episode in results.episodes(model="org/tiny")]


def test_rounds_are_written_and_taken_in_until_the_levels_end(play, capsys):
    results = play()
    file, requests = waiting()
    assert (
        f"vllm run-batch --model org/tiny -i {file} -o {results_of(file)}"
        in capsys.readouterr().err
    )
    assert (requests[0]["method"], requests[0]["url"]) == ("POST", "/v1/chat/completions")
    body = requests[0]["body"]
    assert (body["model"], body["max_tokens"], body["temperature"]) == ("org/tiny", 100, 0.2)
    assert body["chat_template_kwargs"]["enable_thinking"] is False
    assert not {"stream", "stream_options"} & set(body)
    assert "aborted" not in outcomes(results)
    assert not results.calls(model="org/tiny")

    play()
    assert waiting() == (file, requests)

    results_of(file).write_text("".join(map(answer, reversed(requests))))
    play()
    file, (last,) = waiting()
    assert "turn 2: 1 left" in last["body"]["messages"][-1]["content"]
    results_of(file).write_text(answer(last))
    results = play()
    assert outcomes(results) == ["solved", "solved"]
    assert [call["output_tokens"] for call in results.calls(model="org/tiny")] == [7] * 3


@pytest.mark.slow
def test_a_missing_line_is_asked_again_and_a_bad_one_is_named(play, capsys):
    play(levels=1, repeats=4)
    file, (one, two, three, four) = waiting()
    failed = {
        "custom_id": four["custom_id"],
        "response": {"status_code": 500},
        "error": "no memory",
    }
    lines = [
        "\ufeff" + answer(one),
        "\n",
        answer(one, '{"step": 1}'),
        answer(two)[:60] + "\n",
        answer(three | {"custom_id": "request-1"}),
        json.dumps(failed) + "\n",
        json.dumps(three) + "\n",
    ]
    results_of(file).write_text("".join(lines), encoding="utf-8", newline="\r\n")
    capsys.readouterr()
    assert outcomes(play(levels=1, repeats=4)).count("solved") == 1
    said = capsys.readouterr().err
    for fault in ("3: doubled", "4: broken", "5: foreign", "6: no reply", "7: broken"):
        assert f"{results_of(file)}, line {fault}" in said
    assert len(waiting()[1]) == 3


def test_results_with_no_reply_to_the_round_change_nothing(play, capsys):
    play(levels=1)
    file, (request,) = waiting()
    results_of(file).write_text(answer(request | {"custom_id": "other"}))
    play(levels=1)
    assert "line 1: foreign" in capsys.readouterr().err
    assert list(Path("batches").glob("*.requests.jsonl")) == [file]


def test_results_may_be_split_over_files_of_any_name_and_taken_in_from_elsewhere(play, monkeypatch):
    play(levels=1, repeats=2)
    for number, request in enumerate(waiting()[1]):
        Path(f"batches/shard-{number}.results.jsonl").write_text(answer(request))
    monkeypatch.chdir("batches")
    assert outcomes(play(levels=1, repeats=2)) == ["solved"] * 2


def test_results_count_even_if_the_requests_were_copied_back_after_them(play):
    play(levels=1)
    file, (request,) = waiting()
    Path("batches/all.results.jsonl").write_text(answer(request))
    os.utime(file, (time.time() + 5,) * 2)
    assert outcomes(play(levels=1)) == ["solved"]


@pytest.mark.parametrize("selected", [True, False])
@pytest.mark.slow
def test_a_round_that_another_model_answered_does_not_join_the_row(play, capsys, selected):
    play()
    file, requests = waiting()
    results_of(file).write_text("".join(map(answer, requests)))
    play()
    file, (last,) = waiting()
    results_of(file).write_text(answer(last).replace("org/tiny", "org/large"))
    if selected:
        play()
    else:
        puzzlebench.run("mock/a", **play.keywords)
    assert "now answers as org/large" in capsys.readouterr().err
    calls = puzzlebench.load(play.keywords["db"]).calls(model="org/tiny")
    assert {call["served_model"] for call in calls if not call["failure"]} == {"org/tiny"}


@pytest.mark.slow
def test_a_deleted_requests_file_is_written_again(play):
    play(levels=1)
    file, (request,) = waiting()
    file.unlink()
    play(levels=1)
    assert [line["body"] for line in waiting()[1]] == [request["body"]]


@pytest.mark.slow
def test_the_command_waits_without_failing(bench):
    bench.write("conftest.py", Path(countdown.__file__).read_text())
    bench.write("suites/count.suite.toml", 'game = "countdown"\n[tiers.easy]\n')
    output = bench.pytest("suites", "--bench-model=files/tiny").ok().output
    assert output.count("vllm run-batch") == 1
    assert "aborted" not in output
    assert bench.query("SELECT count(*) FROM episodes WHERE status = 'aborted'") == [(0,)]
