import csv
import json
import tracemalloc
from io import BytesIO, StringIO, TextIOWrapper

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from markdown_it import MarkdownIt

import puzzlebench
from puzzlebench.api import UserError
from puzzlebench.results import Filters
from puzzlebench.stats.intervals import rate_interval
from puzzlebench.tables.export import write_export
from tests.results.store import COLUMNS, HORIZON, SCORE

TURNS = [
    {"answer": "RRX", "fallback": False, "metrics": {"played": "RR", "distance_after": 3}},
    {"answer": {"grid": ["#."]}, "fallback": True, "metrics": {}},
]


def exported(store, what, format):
    out = StringIO()
    write_export(store.database, what, format, out)
    return out.getvalue()


def records(store, what):
    return [json.loads(line) for line in exported(store, what, "jsonl").splitlines()]


def pick(found, *names):
    return [tuple(record[name] for name in names) for record in found]


@pytest.fixture
def played(store):
    store.game([*COLUMNS, SCORE, HORIZON])
    row = store.row("a", kind="paid", notes=["uncapped"])
    metrics = {"solved": True, "optimal": 14, "turns": 2, "kind": "corner"}
    done = store.episode(row, "easy", 0, metrics, turns=TURNS)
    aborted = store.episode(row, "easy", 1, status="aborted", problem="HTTP 500", turns=TURNS[:1])
    store.episode(row, "easy", 2, status="running")
    store.call(done, turn=2, cost=0.25, text="second", thinking="hm")
    store.call(done, turn=1, cost=0.5, messages=[{"role": "user", "text": "Go."}], sent={"n": 1})
    store.call(aborted, cost=0.125)
    store.call(aborted, turn=2, failure="HTTP 500")
    mock = store.row("m", kind="mock")
    store.play(mock, "ladder", [{"solved": True, "optimal": length} for length in (4, 16)])
    return store


def test_episodes_have_their_metrics_and_aborted_ones_their_cost_and_turns(played):
    found = records(played, "episodes")
    assert pick(found, "level", "outcome", "turns", "cost", "optimal", "problem") == [
        ("easy-000", "solved", 2, 0.75, 14, None),
        ("easy-001", "aborted", 1, 0.125, None, "HTTP 500"),
        ("easy-002", "running", None, None, None, None),
        ("ladder-000", "solved", 0, None, 4, None),
        ("ladder-001", "solved", 0, None, 16, None),
    ]
    assert pick(found, "game", "tier", "model", "condition", "repeat")[0] == (
        ("maze", "easy", "a", "standard", 1)
    )
    assert pick(found, "kind", "notes", "metric_kind")[::3] == [
        ("paid", "uncapped", "corner"),
        ("mock", None, None),
    ]
    assert pick(found, "failed_calls", "unpriced_calls")[1] == (1, 1)


def test_turns(played):
    assert pick(
        records(played, "turns"), "level", "turn", "played", "fallback", "distance_after"
    ) == [
        ("easy-000", 1, "RR", False, 3),
        ("easy-000", 2, {"grid": ["#."]}, True, None),
        ("easy-001", 1, "RR", False, 3),
    ]


def test_calls_are_in_order_with_their_texts_and_failures(played):
    found = records(played, "calls")
    assert pick(found, "level", "turn", "text", "thinking", "cost", "failure") == [
        ("easy-000", 1, "", "", 0.5, None),
        ("easy-000", 2, "second", "hm", 0.25, None),
        ("easy-001", 1, "", "", 0.125, None),
        ("easy-001", 2, "", "", None, "HTTP 500"),
    ]
    assert pick(found, "messages", "sent")[0] == ([{"role": "user", "text": "Go."}], {"n": 1})


def test_the_summary_has_numbers_with_intervals_and_bounds(played):
    easy, ladder = records(played, "summary")
    assert pick([easy], "levels", "aborted", "flags", "solved", "solved_high", "score") == [
        (1, 1, "unfinished", 1, 1, None)
    ]
    assert easy["solved_low"] == rate_interval([1, 0, 0]).low  # the two unfinished may be lost
    assert pick([ladder], "flags", "horizon", "horizon_high", "horizon_bound") == [
        ("mock", None, None, "> 16")
    ]


@pytest.mark.parametrize("what", ["episodes", "turns", "calls", "summary"])
def test_both_formats_load_in_pandas_with_the_same_numbers(played, what):
    from_csv = pd.read_csv(StringIO(exported(played, what, "csv")))
    from_jsonl = pd.read_json(StringIO(exported(played, what, "jsonl")), lines=True)
    assert list(from_csv.columns) == list(from_jsonl.columns)
    numbers = from_csv.select_dtypes("number")
    assert {"repeat", "solved_low"} & set(numbers)
    pd.testing.assert_frame_equal(numbers, from_jsonl[numbers.columns], check_dtype=False)


@pytest.mark.parametrize("what", ["episodes", "turns", "calls", "summary"])
def test_an_empty_database_gives_a_header_alone(store, what):
    assert exported(store, what, "jsonl") == ""
    assert pd.read_csv(StringIO(exported(store, what, "csv"))).columns[0] == "game"


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+2", "@SUM(A1)", " \n=1", "\tx", "\uff1d1"])
def test_text_never_becomes_a_formula_but_numbers_stay_numbers(store, text):
    store.game()
    store.episode(store.row(text), "easy", 0, {text: -2.5})
    [record] = csv.DictReader(StringIO(exported(store, "episodes", "csv")))
    assert (record["model"], record[f"'{text}"]) == (f"'{text}", "-2.5")
    assert records(store, "episodes")[0]["model"] == text


def test_awkward_text_stays_in_its_cell(store):
    store.game()
    episode = store.episode(store.row("a"), "easy", 0)
    store.call(episode, text='a;=1,"b"\r\nc\x00d', sent={"half": "\ud83d"})
    text = exported(store, "calls", "csv").encode().decode()
    assert list(pd.read_csv(StringIO(text))["text"]) == ['a;=1,"b"\r\nc\\u0000d']


def test_markdown_is_a_table_in_which_names_stay_text(store):
    store.game()
    name = "=a|b <img src=x> *c* [d](e) `f` \\"
    store.play(store.row(name, kind="mock"), "easy", [1, 0])
    tokens = MarkdownIt().enable("table").parse(exported(store, "summary", "markdown"))
    cells = [tokens[k + 1].children for k, token in enumerate(tokens) if token.type == "td_open"]
    assert [[part.type for part in cell] for cell in cells] == [["text"]] * 9
    texts = [cell[0].content for cell in cells]
    assert texts[:6] == [name, "standard", "2", "50%", "9% to 91%", "0.0% [0.0% to 71.0%]"]
    assert texts[-1] == "mock"


def test_markdown_is_for_the_summary_only(store):
    with pytest.raises(UserError, match="Export turns as csv, jsonl or parquet"):
        exported(store, "turns", "markdown")


def test_calls_are_streamed(store, tmp_path):
    store.game()
    for episode in store.play(store.row("a"), "easy", [1] * 40):
        store.call(episode, thinking="x" * 250_000)
    with (tmp_path / "calls.jsonl").open("w") as out:
        tracemalloc.start()
        write_export(store.database, "calls", "jsonl", out)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < out.tell() / 4


def parquet(store, what, **filters):
    out = TextIOWrapper(BytesIO())
    write_export(store.database, what, "parquet", out, Filters(**filters))
    return pq.read_table(BytesIO(out.buffer.getvalue()))


@pytest.mark.parametrize("what", ["episodes", "turns", "calls", "summary"])
def test_parquet_has_the_same_records_and_the_same_types_under_any_filter(played, what):
    def as_text(value):
        return json.dumps(value) if isinstance(value, list | dict) else value

    table = parquet(played, what)
    expected = [{k: as_text(v) for k, v in record.items()} for record in records(played, what)]
    assert table.to_pylist() == expected
    assert parquet(played, what, models=["m"]).schema == table.schema
    assert "null" not in set(map(str, table.schema.types))
    assert puzzlebench.load(played.database.location).table(what).equals(table)
    assert pl.from_arrow(table).shape == table.to_pandas().shape


def test_parquet_holds_any_value_that_a_metric_can_have(store):
    store.game()
    metrics = [{"number": 1, "mixed": 1, "huge": 2**70}, {"number": 1.5, "mixed": "\ud83d"}]
    store.play(store.row("a"), "easy", metrics)
    assert parquet(store, "episodes").select(["number", "mixed", "huge"]).to_pydict() == {
        "number": [1.0, 1.5],
        "mixed": ["1", "\\ud83d"],
        "huge": [2.0**70, None],
    }


def test_an_empty_database_gives_a_parquet_file_with_its_types(store):
    assert str(parquet(store, "calls").schema.field("cost").type) == "double"
