"""What the charts show, and that odd data can still be drawn."""

import re
from itertools import combinations
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest

from puzzlebench import report
from puzzlebench.play.scoring import usage_columns
from puzzlebench.report.charts import (
    PALETTE,
    Axis,
    Bar,
    Bars,
    Chart,
    Dot,
    Lines,
    Point,
    Scatter,
    Series,
    batches,
    themed,
)
from puzzlebench.report.plots import bar_charts, budget_sweep, game_charts, trade_off_charts
from puzzlebench.report.svg import Box, draw, place_labels
from puzzlebench.report.tables import leaderboard
from tests.results.store import HORIZON, SOLVED, column


def game_of(store):
    return store.load().games[0]


def by_title(charts):
    return {chart.title.removesuffix(" by thinking budget"): chart.spec for chart in charts}


def places(series):
    return [(point.x, point.y) for point in series.points]


def drawing_of(spec):
    return draw(spec if isinstance(spec, Chart) else Chart("", "", spec), salt="test")


def on_first_tier(charts, store):
    game = game_of(store)
    return charts(game, game.tiers[0])


def words(spec):
    drawing = ElementTree.fromstring(drawing_of(spec))
    return ["".join(text.itertext()) for text in drawing.iterfind(".//{*}text")]


def test_bars_have_intervals_anchors_and_a_pattern_for_cloud(store):
    store.game()
    store.play(store.row("here"), "easy", [1, 1, 1, 0])
    store.play(store.row("there", kind="paid"), "easy", [1, 0, 0, 0])
    store.play(store.row("stand-in", kind="mock"), "easy", [0, 0])
    store.play(store.anchor(), "easy", [1] * 4)
    (chart,) = on_first_tier(bar_charts, store)
    assert [(bar.label, bar.value) for bar in chart.spec.bars] == [
        ("here/standard, n = 4", 0.75),
        ("there/standard, n = 4", 0.25),
        ("stand-in/standard [mock, other levels], n = 2", 0),
    ]
    assert chart.spec.bars[0].interval == pytest.approx((0.289, 0.966), abs=0.001)
    assert {"local", "cloud", "mock", "solver 100%", "75%"} < {*words(chart.spec)}
    alone = " ".join(words(chart))
    for needed in ("Solved: maze, easy", "n = 2 to 4 levels", "Thin lines are 95% intervals"):
        assert needed in alone
    assert "<pattern" in drawing_of(chart.spec)


def test_a_sweep_joins_only_rows_that_differ_in_nothing_but_their_cap(store):
    at_once = column("at_once", kind="rate", better="higher")
    store.game([SOLVED, at_once, *usage_columns()])
    for name, settings, solved in (
        ("think-8k", {"thinking": True, "max_tokens": 8192, "context": 16384}, 1),
        ("think-2k", {"thinking": True, "max_tokens": 2048, "context": 10240}, 0),
        ("think-high", {"thinking": True, "max_tokens": 32768, "effort": "high"}, 1),
        ("standard", {"thinking": False, "max_tokens": 400}, 1),
    ):
        metrics = {"solved": solved, "at_once": 0, "output_tokens": 10, "seconds": 2}
        store.play(store.row("thinker", name, settings=settings), "easy", [metrics])
    charts = by_title(on_first_tier(budget_sweep, store).charts)
    titles = ["Solved", "At_once", "Tokens a call", "Cap hit", "Fallback", "Time a level"]
    assert list(charts) == titles
    assert [places(series) for series in charts["Solved"].series] == [[(0, 0), (1, 1)]]
    assert charts["Solved"].x.ticks == [(0, "2k"), (1, "8k")]
    assert {"2k", "8k", "thinker [no thinking]"} < {*words(charts["Solved"])}


def test_a_row_with_no_cost_is_not_plotted_as_free(store):
    store.game([SOLVED, *usage_columns()])
    for model, cost, solved in (("local", None, 1), ("cheap", 0.01, 0), ("dear", 2, 0)):
        metrics = {"solved": solved, "cost": cost, "output_tokens": 100}
        store.play(store.row(model), "easy", [metrics])
    charts = by_title(on_first_tier(trade_off_charts, store))
    against_cost = charts["Solved against cost"]
    assert [(dot.place, dot.point.x) for dot in against_cost.dots] == [("2a", 0.01), ("2b", 2)]
    assert "2b: dear/standard" in words(against_cost)
    assert "2a, 2b" in words(charts["Solved against tokens"])


def test_the_numbers_of_crowded_dots_neither_overlap_nor_leave_the_plot():
    rng, area = Random(0), Box(160, 105, 320, 210)
    for _ in range(20):
        x, y = rng.choice([(5, 205), (315, 205), (160, 100), (315, 5)])
        dots = [(x + rng.uniform(-5, 5), y + rng.uniform(-5, 5)) for _ in range(8)]
        placed = place_labels([Box(*at, rng.choice([11, 17, 40]), 12) for at in dots], dots, area)
        assert max(a.overlap(b) for a, b in combinations(placed, 2)) < 1
        assert all(box.overlap(area) > box.width * box.height - 1 for box in placed)


def test_equal_dots_share_one_short_label():
    dots = [Dot(k, str(k + 1), "same", "mock", Point(10, k < 19)) for k in range(20)]
    assert {"1\N{EN DASH}19", "20"} < {*words(Scatter(dots, Axis(scale="log"), Axis()))}


def test_curves_across_tiers_horizon_and_calibration(store):
    store.game([SOLVED, HORIZON, column("confidence", role="confidence")])
    row = store.row("model")
    stated = [(1, 95), (0, 100), (0, 10), (1, None)]
    store.play(row, "easy", [{"solved": s, "confidence": c} for s, c in stated])
    store.play(row, "ladder", [{"solved": n < 20, "optimal": n} for n in (4, 8, 16, 32, 64, 128)])
    charts = by_title(game_charts(game_of(store)))
    assert places(charts["Solved by tier"].series[0]) == [(0, 0.5), (1, 0.5)]
    assert places(charts["Calibration"].series[0]) == [(0.1, 0), (0.975, 0.5)]
    curve = charts["Horizon"].series[0].curve
    assert (curve[0][0], curve[-1][0]) == (4, 128)
    assert 20 < next(length for length, rate in curve if rate < 0.5) < 26
    assert {"perfectly calibrated", "model/standard; n = 1, 2"} < {*words(charts["Calibration"])}
    assert any(word.startswith("model/standard: horizon 22.6") for word in words(charts["Horizon"]))


def test_equal_ranks_get_letters_by_which_other_rows_name_them(store):
    store.game()
    for model, solved in zip("abcde", (10, 9, 9, 8, 0), strict=True):
        store.play(store.row(model), "easy", [1] * solved + [0] * (10 - solved))
    lines = leaderboard(game_of(store)).lines
    assert [line.place for line in lines] == ["1", "2a", "2b", "4", "5"]
    assert [lines[k].tied for k in (0, 1, 4)] == ["2a\N{EN DASH}4", "1, 2b, 4", "none"]


@pytest.mark.parametrize("count", [0, 1, 6, 7, 13, 30])
def test_every_line_lands_in_one_chart_of_at_most_six(count):
    found = [batch for _, batch in batches(range(count))]
    assert [item for batch in found for item in batch] == list(range(count))
    assert all(min(count, 3) <= len(batch) <= 6 for batch in found)


ODD = "_$x^2$\0\x1b 模型"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "spec",
    [
        Bars([Bar(ODD, "local", 0, None, "0")], Axis(ODD)),
        Bars([Bar(ODD + "x" * 500, "subscription", -3, (-5, 1), "-3")], Axis()),
        Lines([Series(ODD, [Point(7, 0)], [])], Axis(scale="log"), Axis()),
        Scatter([Dot(0, "1", ODD, "paid", Point(1e-9, 1e9))] * 2, Axis(scale="log"), Axis()),
    ],
)
def test_odd_names_and_figures_are_drawn_as_they_are(spec):
    assert any("_$x^2$" in word and "模型" in word for word in words(spec))
    assert not re.search(r"#[0-9a-f]{6}\b", themed(drawing_of(spec)))


def test_the_palette_is_the_style_sheets():
    sheet = (Path(report.__file__).with_name("static") / "report.css").read_text()
    light, _, dark = sheet.partition("prefers-color-scheme")
    for name, colour in PALETTE.items():
        assert f"--{name}: {colour};" in light
        assert f"--{name}: #" in dark
