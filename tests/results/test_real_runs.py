"""The tables, from what real runs of the mock stored."""

from contextlib import closing
from io import StringIO

import pandas as pd
import pytest

from puzzlebench.tables.export import write_export
from tests.support.parts import Database


def frame(bench, what):
    out = StringIO()
    with closing(Database(bench.db)) as database:
        write_export(database, what, "csv", out)
    return pd.read_csv(StringIO(out.getvalue()))


@pytest.mark.slow
def test_a_nonogram_run_gives_the_same_figures_in_the_terminal_and_every_export(bench):
    bench.config("""
        [models.ace]
        provider = "mock"
        skill = 1
        price = { input = 1, output = 5 }

        [models.dud]
        provider = "mock"
        skill = 0
        garbage = 0.5
    """)
    bench.env["COLUMNS"] = "80"
    output = " ".join(bench.cli("run", "-k", "nonogram", "--bench-no-report").ok().stdout.split())
    assert "ace/standard (mock) 36 100.0 89.9 to 100.0 0%" in output
    assert "dud/standard (mock) 36 0.0 0.0 to 10.1 0%" in output
    assert "line-logic/anchor 36 83.3" in output
    assert "Brier" in output

    episodes, calls, summary = (frame(bench, what) for what in ("episodes", "calls", "summary"))
    by_hand = episodes.groupby(["row", "tier"]).agg({"solved": "mean", "cost": "sum"})
    shown = summary.set_index(["row", "tier"]).loc[by_hand.index]
    assert list(shown.solved) == pytest.approx(list(by_hand.solved))
    assert list(shown.cost.fillna(0)) == pytest.approx(list(by_hand.cost))
    assert shown[shown.model == "dud"].cost.isna().all()
    assert calls.cost.sum() == pytest.approx(episodes.cost.sum())
    assert len(calls) == episodes.calls.sum() > 72

    assert (
        "ace/standard is better, over the 36 levels that both played."
        in bench.cli("compare", "ace", "dud").ok().stdout
    )


@pytest.mark.slow
def test_a_ladder_run_gives_a_horizon_and_turns_that_add_up(bench):
    arguments = ["--bench-model", "mock/perfect", "--bench-levels", 4, "--bench-no-report"]
    output = " ".join(bench.cli("run", "-k", "ladder", *arguments).ok().stdout.split())
    turns = frame(bench, "turns").query("kind == 'mock'").groupby("level")
    optimal = turns.distance_before.first()
    assert list(turns.played.sum().str.len()) == list(optimal)
    assert set(turns.distance_after.last()) == {0}
    assert f"/standard (mock) 4 > {optimal.max():g} " in output
