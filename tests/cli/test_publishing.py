"""Filters and columns in exports, LaTeX, and the manifest."""

import json
import re

import pytest

from puzzlebench.store import schema
from tests.results.store import COLUMNS, SCORE
from tests.support.commands import cli, exported, refused

SECRET = "some-secret"
CLEAR_SCREEN = "\x1b[2J\x9b2J\rgone\x07\u202e"
EVERY_EXPORT = [
    *(
        ("export", what, f"--format={format}")
        for what in ("episodes", "turns", "calls", "summary")
        for format in ("csv", "jsonl")
    ),
    *(
        ("export", "summary", f"--format={format}", *columns)
        for format in ("markdown", "latex")
        for columns in ((), ("--columns=model,notes,solved",))
    ),
    ("manifest",),
    ("rows",),
]


@pytest.fixture
def played(store):
    store.game([*COLUMNS, SCORE])
    rows = [store.row("big", kind="paid"), store.row("fake", kind="mock"), store.anchor()]
    for row, results in zip(rows, ([1, 0], [1, 1], [1, 1]), strict=True):
        for tier in ("easy", "hard"):
            for episode in store.play(row, tier, results):
                if row == rows[0]:
                    store.call(episode, served_model=f"big-{tier}", fingerprint="fp")
    return store


def summary(store, format, *options):
    return cli(store, "export", "summary", "--format", format, *options).ok().stdout.splitlines()


def test_no_output_holds_a_control_character_or_the_name_of_a_private_set(store):
    store.game()
    rules, turns = {"set": SECRET}, [{"answer": CLEAR_SCREEN, "fallback": False, "metrics": {}}]
    for name in (f"a{CLEAR_SCREEN}", "b"):
        row = store.row(name, rules=rules, notes=[CLEAR_SCREEN], key=f"row-{name[0]}")
        store.call(store.episode(row, "easy", 0, turns=turns), text=CLEAR_SCREEN)
        store.episode(row, "easy", 1, status="aborted", problem=CLEAR_SCREEN)
    for command in (*EVERY_EXPORT, ("compare", "row-a", "b"), ("compare", "row-a", "b", "--json")):
        output = cli(store, *command).ok().stdout
        assert "private-" in output, command
        assert SECRET not in output, command
        assert output.replace("\n", "").isprintable(), command
    assert exported(store, "calls")[0]["text"] == CLEAR_SCREEN


def test_calls_and_turns_say_who_served_and_read_them(store):
    store.game()
    turn = {"answer": "R", "fallback": False, "metrics": {}}
    episode = store.episode(store.row("a"), "easy", 0, turns=[turn, turn | {"reader": "2.1"}])
    store.call(episode, served_model="a-0613", fingerprint="fp_1", refusal="cyber", batch_key="b")
    store.call(episode)
    found = exported(store, "calls", "--columns=served_model,fingerprint,refusal,batched")
    assert [json.dumps(list(call.values())) for call in found] == [
        '["a-0613", "fp_1", "cyber", true]',
        "[null, null, null, false]",
    ]
    assert [turn["reader"] for turn in exported(store, "turns")] == ["1.1", "2.1"]


def test_a_plugin_s_turn_metric_keeps_the_name_reader(store):
    store.game()
    turn = {"answer": "R", "fallback": False, "metrics": {"reader": "mine"}}
    store.episode(store.row("a"), "easy", 0, turns=[turn])
    [found] = exported(store, "turns")
    assert (found["reader"], found["reply_reader"]) == ("mine", "1.1")


def test_the_calls_of_a_run_leave_out_those_of_the_run_that_it_resumed(store):
    store.game()
    episode = store.episode(store.row("a"), "easy", 0)
    store.call(episode, text="first")
    store.add(schema.RunRecord, key="second-run", started=1, versions={})
    call = {"turn": 2, "attempt": 1, "started": 9, "seconds": 1, "price": {}, "sent": {}}
    keys = {"key": "c", "episode_key": episode, "run_key": "second-run"}
    store.add(schema.CallRecord, messages=[], text="second", **call, **keys)
    assert [call["text"] for call in exported(store, "calls", "--run=last")] == ["second"]


def test_columns_are_picked_and_ordered_in_every_format(played):
    options = ("--columns", "solved, model", "--columns=levels", "--tier=easy", "--model=big")
    assert summary(played, "csv", *options) == ['"solved","model","levels"', '0.5,"big",2']
    assert summary(played, "jsonl", *options) == ['{"solved": 0.5, "model": "big", "levels": 2}']
    assert summary(played, "markdown", *options)[4:7] == [
        "| Solved | Model | Levels |",
        "|--:|:--|--:|",
        "| 50% [9% to 91%] | big [1] | 2 |",
    ]
    assert summary(played, "latex", *options)[4:10] == [
        r"\begin{tabular}{rlr}",
        r"\toprule",
        r"Solved & Model & Levels \\",
        r"\midrule",
        r"50\% [9\% to 91\%] & big\textsuperscript{1} & 2 \\",
        r"\bottomrule",
    ]


@pytest.mark.parametrize("format", ["csv", "jsonl", "markdown", "latex"])
@pytest.mark.parametrize(
    ("option", "remedy"),
    [("--columns=Solved", "did you mean solved?"), ("--model=bog", "choose from: big")],
)
def test_a_mistake_gets_its_remedy_and_no_output(played, format, option, remedy):
    assert remedy in refused(played, "export", "summary", "--format", format, option)
    assert cli(played, "export", "summary", "--format", format, option).stdout == ""


def test_a_score_is_one_table_in_which_a_mock_stays_labelled(played):
    lines = summary(played, "latex", "--columns=model,score")
    names = [line.partition(" &")[0] for line in lines if line.endswith(r"\\")]
    assert names == ["Model", r"big\textsuperscript{1}", r"fake\textsuperscript{2}", "solver"]
    assert lines[-2].endswith(r"; \textsuperscript{2}mock.")


def test_names_stay_text_in_latex(store):
    store.game()
    store.play(store.row(r"[a]_b&c%d#$e^~{\input x}<--", "*"), "easy", [1, 0])
    lines = summary(store, "latex", "--columns=model,condition,levels")
    [line] = [line for line in lines if "input" in line]
    assert line.startswith(
        r"{}[a]\_b\&c\%d\#\$e\textasciicircum{}\textasciitilde{}\{\textbackslash{}input x\}"
        r"\textless{}-{}- & {}* & 2"
    )
    assert not any(re.search(r"(?<!\\)%", line) for line in lines[1:])


def test_the_manifest_has_settings_prompts_level_hashes_and_served_models(played):
    manifest = json.loads(cli(played, "manifest", "--model=big").ok().stdout)
    [row] = manifest["rows"]
    assert (row["prompt"]["user"], row["model_id"], row["settings"]) == ("Go.", "big", {})
    assert row["served_models"] == [
        {"id": f"big-{tier}", "fingerprint": "fp", "calls": 2} for tier in ("easy", "hard")
    ]
    assert manifest["level_lists"][row["tiers"]["hard"]["level_list"]] == [
        {"name": f"hard-00{k}", "hash": f"maze-v1-hard-{k}"} for k in range(2)
    ]
    assert [run["started"] for run in manifest["runs"]] == ["1970-01-01T00:00:00+00:00"]


def test_a_private_sets_manifest_has_no_prompt(store):
    store.game()
    store.play(store.row("a", rules={"set": "secret"}), "easy", [1])
    text = cli(store, "manifest").ok().stdout
    assert json.loads(text)["rows"][0]["prompt"].keys() == {"name", "hash"}
    assert "secret" not in text


def test_a_public_manifest_has_no_prompt_and_no_free_text(store):
    store.game()
    options = {"raw": {"system": "Think hard.", "seed": 7}, "replies": ["RRUD"]}
    store.play(store.row("a", options=options), "easy", [1])
    text = cli(store, "manifest", "--public").ok().stdout
    assert [word for word in ("Go.", "Think hard", "RRUD") if word in text] == []
    assert json.loads(text)["rows"][0]["options"]["raw"]["seed"] == 7


def test_repeats_give_pass_at_k_with_its_interval(store):
    store.game()
    row = store.row("a")
    for repeat, results in enumerate(([1, 0], [0, 0]), 1):
        store.play(row, "easy", results, repeat=repeat)
    [record] = exported(store, "summary")
    assert (record["pass_at_2"], record["pass_all_2"], record["pass_at_2_n"]) == (0.5, 0, 2)
    assert record["pass_at_2_low"] < 0.5 < record["pass_at_2_high"]
    lines = summary(store, "latex", "--columns=pass_at_2,pass_all_2")
    assert r"pass@2 & pass\textasciicircum{}2 \\" in lines


@pytest.mark.slow
def test_the_report_takes_its_title_filters_and_public_form(played, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "puzzlebench.toml").write_text('[report]\ntitle = "Old"\nintroduction = "Why so."')
    cli(played, "report", "--public", "--title=New title", "--model=big").ok()
    files = [
        file for file in (tmp_path / "reports").rglob("*") if file.suffix in (".html", ".json")
    ]
    text = "".join(file.read_text() for file in files)
    words = ("New title", "Why so.", "big/standard", "fake", '"Go."')
    assert [word in text for word in words] == [True, True, True, False, False]
