import subprocess
import sys

import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import puzzlebench
from puzzlebench.api import UserError
from puzzlebench.library.results import frame_ready
from tests.support.commands import exported
from tests.support.reach import reached, reaches

TURN = {"answer": "RR", "fallback": False, "metrics": {"distance": 3}}


@pytest.fixture
def results(store):
    store.game()
    for name, solved in (("a", 1), ("b", 0)):
        row = store.row(name, key=f"row-{name}")
        for tier in ("easy", "hard"):
            for episode in store.play(row, tier, [solved] * 3, turns=[TURN]):
                store.call(episode, messages=[{"role": "user", "text": "Go."}], sent={"n": 1})
    return puzzlebench.load(store.database.location)


@pytest.mark.parametrize("what", ["episodes", "turns", "calls", "summary"])
def test_the_records_are_those_of_the_export_and_load_as_frames(store, results, what):
    records = getattr(results, what)(model="a", tier=["easy"])
    assert records == exported(store, what, "--model=a", "--tier=easy")
    assert {(record["model"], record["tier"]) for record in records} == {("a", "easy")}
    assert (
        pl.DataFrame(records).shape
        == pd.DataFrame(records).shape
        == (len(records), len(records[0]))
    )


def test_compare_takes_filters_and_another_database(results, new_store):
    together = pl.DataFrame(results.compare("a", "b")).row(-1, named=True)
    assert (together["levels"], together["p"], together["better"]) == (6, 2 / 2**6, "a")
    assert [test["tier"] for test in results.compare("a", "b", tier="hard")] == ["hard"]
    later = new_store("later.db")
    later.play(later.row("a"), "easy", [1, 0, 0])
    [test] = results.compare("a", "a", other=puzzlebench.load(later.database.location))
    assert test["difference"] == pytest.approx(2 / 3)


def test_a_selection_limits_every_method(store, results):
    some = puzzlebench.Results(store.database.location, {("row-a", "easy"), ("row-b", "hard")})
    for records in (some.episodes(), some.calls(), some.summary()):
        assert {(r["model"], r["tier"]) for r in records} == {("a", "easy"), ("b", "hard")}
    assert puzzlebench.Results(store.database.location, set()).episodes() == []


def test_mistakes_are_named(results, tmp_path):
    with pytest.raises(UserError, match="choose from: a, b"):
        results.episodes(model="c")
    with pytest.raises(TypeError, match="no filter is named 'models'"):
        results.episodes(models="a")
    with pytest.raises(ValueError, match="matches nothing"):
        results.episodes(model=[])
    with pytest.raises(UserError, match="no database"):
        puzzlebench.load(tmp_path / "absent.db")


def test_importing_the_package_imports_nothing_else():
    program = "import sys; s = {*sys.modules}; import puzzlebench; print({*sys.modules} - s)"
    assert subprocess.check_output([sys.executable, "-c", program]) == b"{'puzzlebench'}\n"


def test_polars_keeps_values_that_first_appear_after_its_sample():
    early = {"problem": None, "cost": 1, "sent": {}, "answer": "RR"}
    late = {"problem": "HTTP 500", "cost": 1.5, "sent": {"n": 2}, "answer": ["#."]}
    frame = pl.DataFrame(frame_ready([dict(early) for _ in range(150)] + [dict(late)]))
    assert frame.filter(pl.col("cost") > 1).to_dicts() == [late | {"answer": '["#."]'}]


VALUES = st.recursive(
    st.sampled_from([None, True, 2, 2.5, "text"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)


@reaches(mixed=0.3, nested=0.3)
@settings(max_examples=60)
@given(st.lists(VALUES, min_size=2, max_size=3))
@example([None, [2, 2.5]])
def test_polars_takes_any_values_as_if_it_had_read_them_all_first(values):
    reached("mixed", len(set(map(type, values))) > 1)
    reached("nested", any(value and isinstance(value, list | dict) for value in values))
    records = frame_ready([{"value": value} for value in values for _ in range(101)])
    whole = pl.DataFrame(records, infer_schema_length=None)
    assert pl.DataFrame(records).to_dicts() == whole.to_dicts()
