"""What the charts show, and that odd data can still be drawn."""

import re
from itertools import combinations
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest

from puzzlebench import report
from puzzlebench.play.scoring import usage_columns
from puzzlebench.report import svg
from puzzlebench.report.charts import (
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
)
from puzzlebench.report.plots import (
    bar_charts,
    budget_sweep,
    game_charts,
    learning_curves,
    trade_off_charts,
)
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
    return draw(spec if isinstance(spec, Chart) else Chart("", "", spec))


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
    assert drawing_of(chart.spec).count('stroke-dasharray="1.2 4"') == 2  # its bar and its key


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


def test_a_warning_at_one_cap_marks_that_point_alone(store):
    store.game()
    for cap, fallbacks in ((2048, 1), (8192, 0), (32768, 0)):
        row = store.row("thinker", f"cap-{cap}", settings={"thinking": True, "max_tokens": cap})
        store.play(row, "easy", [{"solved": 0, "fallback_turns": fallbacks, "thinking_calls": 1}])
    [series] = on_first_tier(budget_sweep, store).charts[0].spec.series
    assert series.label == "thinker [mostly fallback at 2k]"
    assert [point.hollow for point in series.points] == [True, False, False]


def test_learning_curves_join_the_checkpoints_of_one_series_and_condition(store):
    store.game([SOLVED, HORIZON])
    lengths = (4, 8, 16, 32, 64, 128)
    for series, condition, reaches in (
        ("run", "standard", {1000: 999, 200: 20, 0: 0}),
        ("run", "other", {0: 10, 200: 10}),
        ("alone", "standard", {5: 10}),
    ):
        for step, reach in reaches.items():
            row = store.row(f"{series}-{step}", condition, series=series, step=step)
            store.play(row, "ladder", [{"solved": n < reach, "optimal": n} for n in lengths])
    store.play(store.row("no step"), "ladder", [{"solved": 1, "optimal": n} for n in lengths])
    charts = by_title(learning_curves(game_of(store)))
    assert list(charts) == ["Solved by step", "Horizon by step"]
    solved, horizon = ({s.label: s for s in chart.series} for chart in charts.values())
    assert solved.keys() == {"run/standard", "run/other"}
    assert places(solved["run/standard"]) == [(0, 0), (200, 0.5), (1000, 1)]
    points = horizon["run/standard"].points
    assert [(round(point.y), point.hollow) for point in points] == [
        (4, True),
        (23, False),
        (128, True),
    ]
    assert all(point.interval for point in (*points, *solved["run/standard"].points))
    assert {"Step", "1k", "Horizon in moves, log scale"} < {*words(charts["Horizon by step"])}
    assert not re.search("nan|inf", drawing_of(charts["Horizon by step"]))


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


def overlap(a, b):
    across = min(a.x + a.width / 2, b.x + b.width / 2) - max(a.x - a.width / 2, b.x - b.width / 2)
    down = min(a.y + a.height / 2, b.y + b.height / 2) - max(a.y - a.height / 2, b.y - b.height / 2)
    return max(across, 0) * max(down, 0)


def test_the_numbers_of_crowded_dots_neither_overlap_nor_leave_the_plot():
    rng, area = Random(0), Box(160, 105, 320, 210)
    for _ in range(20):
        x, y = rng.choice([(5, 205), (315, 205), (160, 100), (315, 5)])
        dots = [(x + rng.uniform(-5, 5), y + rng.uniform(-5, 5)) for _ in range(8)]
        placed = place_labels([Box(*at, rng.choice([11, 17, 40]), 12) for at in dots], dots, area)
        assert max(overlap(a, b) for a, b in combinations(placed, 2)) < 1
        assert all(overlap(box, area) > box.width * box.height - 1 for box in placed)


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
    assert [lines[k].tied for k in (0, 1, 4)] == ["2a\N{EN DASH}4", "1, 2b, 4", "4"]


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
    assert "_$x^2$模型" in "".join(words(spec)).replace(" ", "")


def test_the_palette_is_the_style_sheets():
    sheet = (Path(report.__file__).with_name("static") / "report.css").read_text()
    light, _, dark = sheet.partition("prefers-color-scheme")
    colours = {name.lower(): c for name, c in vars(svg).items() if re.fullmatch(r"#\w{6}", str(c))}
    assert len(colours) == 11
    for name, colour in colours.items():
        assert f"--{name}: {colour};" in light
        for paint in ("fill", "stroke"):
            assert f'[{paint}="{colour}"] {{ {paint}: var(--{name}); }}' in dark
        assert f"--{name}: #" in dark
