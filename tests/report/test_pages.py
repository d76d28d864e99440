"""Tables and charts, as a browser shows them."""

from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest

from puzzlebench.play.scoring import usage_columns
from puzzlebench.report.folder import FILES
from puzzlebench.store import schema
from tests.report.browsing import expect
from tests.report.games import HOSTILE
from tests.results.store import HORIZON, SOLVED, column


def names(table):
    return table.locator("tbody tr:not([hidden]) .name b").all_text_contents()


def test_a_run_ends_with_the_path_of_a_report_of_all_its_games(played, reader):
    assert f"report: {played.report / 'index.html'}" in played.output
    page = reader.open(played.report)
    assert page.locator("h2 a").all_text_contents() == ["countdown", "nonogram", "sokoban", "stack"]
    expect(page.locator(".banner")).to_contain_text("Mock data")
    assert not [name for name in reader.loaded if name.startswith(("episode", "level"))]
    expect(page.locator(".unranked")).to_contain_text("10x10: 6")
    assert page.locator("#in-progress").count() == 0
    assert sorted(names(page.locator("#matrix"))) == [HOSTILE, "doubtful", "garbled", "perfect"]


def test_a_tier_has_every_metric_and_both_anchors(played, reader):
    table = reader.open(played.report, "sokoban", "own").locator("table.results")
    expect(reader.page.locator(".lede")).to_contain_text("Levels that this study supplied")
    headings = table.locator("thead button").all_text_contents()
    assert headings[2:6] == ["Solved", "n", "Fallback", "Cap hit"]
    assert {"Boxes on target", "One-shot", "Illegal moves", "Tokens a call", "Cost"} < {*headings}
    solved = dict(zip(names(table), reader.column(table, "Solved"), strict=True))
    assert (solved["perfect"], solved[HOSTILE], solved["solver"]) == ("100%", "0%", "100%")
    assert names(table)[-2:] == ["solver", "random"]
    garbled = table.locator("tr", has_text="garbled")
    assert garbled.locator(".flag").all_text_contents() == ["mock", "mostly fallback"]


def test_a_game_with_no_win_ranks_on_its_error_and_sorts_by_number(played, reader):
    page = reader.open(played.report, "stack", "guess")
    table = page.locator("table.results")

    def errors():
        return [float(text) for text in reader.column(table, "Error")[:4]]

    assert errors() == sorted(errors())
    assert errors()[0] == 0 < 10 < errors()[-1]
    expect(page.locator("figure").first).to_contain_text("Lower is better")
    assert page.locator(".grid tbody tr").first.locator("a").all_text_contents() == ["0"] * 7

    for descending in (False, True):
        table.get_by_role("button", name="Error").click()
        assert errors() == sorted(errors(), reverse=descending)
        assert names(table)[4:] == ["solver", "random"]
    table.get_by_role("button", name="Model and condition").click()
    assert names(table)[1:4] == ["doubtful", "garbled", "perfect"]


def test_a_leaderboard_has_each_tiers_own_rank_and_the_brief_columns(played, reader):
    table = reader.open(played.report, "stack").locator("table.results")
    headings = table.locator("thead button").all_text_contents()
    assert headings[2:9] == [
        "Blocks",
        "n",
        "Fallback",
        "Cap hit",
        "Time a level",
        "endless",
        "guess",
    ]
    assert "Tallest" in headings
    row = names(table).index("perfect")
    assert [reader.column(table, name)[row] for name in ("Blocks", "guess")] == ["250.0", "0.0"]


def test_anchors_alone_and_a_game_with_nothing_to_rank_on(store, build, reader):
    store.game([column("turns")])
    store.play(store.anchor(), "easy", [1])
    store.play(store.row("model"), "hard", [1])
    store.play(store.row("other"), "hard", [0])
    report = build()
    assert names(reader.open(report, "maze", "easy").locator("table.results")) == ["solver"]
    table = reader.open(report, "maze", "hard").locator("table.results")
    assert reader.column(table, "Turns") == ["1.0", "1.0"]
    table = reader.open(report).locator("table.results")
    assert reader.column(table, "n") == ["1", "1", "1"]


def test_filtering_keeps_the_matching_rows_and_the_anchors(played, reader):
    page = reader.open(played.report, "sokoban", "own")
    table, box = page.locator("table.results"), page.get_by_placeholder("Filter rows")
    box.fill("MOSTLY standard")
    assert names(table) == ["garbled", "solver", "random"]
    expect(page.locator("#table output")).to_have_text("1 of 4 rows")
    box.fill("")
    assert len(names(table)) == 6


def test_rows_are_compared_on_the_levels_that_both_played(store, build, reader):
    store.game()
    for model, results in (("best", [1] * 10), ("near", [1] * 8 + [0] * 2), ("worst", [0] * 8)):
        store.play(store.row(model), "easy", results)
    store.play(store.row("apart"), "easy", [0], first=50)
    page = reader.open(build(), "maze", "easy")
    assert page.locator("td.tied").all_text_contents() == ["2", "1", "none", "not compared"]
    expect(page.locator("tr", has_text="worst").first).to_contain_text("other levels")
    finding = page.locator(".finding")
    expect(finding).to_contain_text("Not distinguishable on 10 levels; a difference of this size")
    expect(finding).to_contain_text("+20 points")
    page.get_by_label("First row").select_option("3a")
    expect(finding).to_contain_text("near/standard is better, over the 8 levels that both played.")
    expect(finding).to_contain_text("p = 0.008")
    page.get_by_label("First row").select_option("3b")
    expect(finding).to_have_text("These rows have no level in common.")


def test_markup_in_a_name_shows_as_text_on_every_page(played, reader):
    for where in ((), ("stack",), ("stack", "guess")):
        page = reader.open(played.report, *where)
        assert HOSTILE in names(page)
        assert page.locator("img").count() == 0
    assert HOSTILE in "".join(page.locator("#compare option").all_text_contents())
    drawn = "".join(page.locator("figure").first.locator("svg text").all_text_contents())
    assert HOSTILE.replace(" ", "") in drawn.replace(" ", "")
    for chart in (played.report / FILES).glob("*.svg"):
        assert ElementTree.parse(chart).find(".//{*}img") is None


def test_the_overview_accounts_for_what_is_not_in_a_table(store, build, reader):
    store.game()
    paid, late = store.row("dear", kind="paid"), store.row("late")
    store.call(store.play(paid, "easy", [1, 0])[0], cost=1.25)
    aborted = store.episode(paid, "hard", 0, status="aborted", problem=HOSTILE)
    store.call(aborted, cost=0.5, failure="overloaded")
    store.episode(late, "easy", 0, status="running")
    speed = {"prompt_tokens_per_second": None, "load_seconds": 44, "gpu_share": 0.5}
    where = {"key": "p", "model": "late", "endpoint": "gpu0", "measured": 0}
    store.add(schema.ProbeRecord, output_tokens_per_second=41.5, **where, **speed)

    page = reader.open(build())
    assert page.locator(".banner").count() == 0
    expect(page.locator("#cost")).to_contain_text("$1.75 paid")
    expect(page.locator("#in-progress tbody")).to_contain_text("late")
    cells = page.locator("#speed td").all_text_contents()
    assert cells[:5] == ["gpu0", "41.5", "n/a", "44.0 s", "50%"]
    expect(page.locator("#aborted")).to_contain_text(HOSTILE)
    page.get_by_role("link", name="hard-000").click()
    expect(page.locator(".panel")).to_contain_text(f"Not scored: {HOSTILE}")
    expect(page.locator(".panel")).to_contain_text("A failed call, not scored: overloaded")


def test_an_empty_database_says_what_to_do(build, reader):
    page = reader.open(build())
    expect(page.locator(".lede")).to_contain_text("No case is finished yet")
    assert page.locator("table").count() == 0


def test_charts_follow_the_theme(played, reader):
    page = reader.open(played.report, "sokoban", "own")
    label = page.locator("figure text", has_text="perfect/standard").first
    inks = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        inks.append(label.evaluate("text => getComputedStyle(text).fill"))
        assert inks[-1] == page.evaluate("getComputedStyle(document.body).color")
    assert inks[0] != inks[1]


@pytest.mark.parametrize("where", [(), ("stack",), ("sokoban", "own"), "replay"])
def test_no_page_is_wider_than_a_phone(played, reader, where):
    reader.page.set_viewport_size({"width": 360, "height": 700})
    if where == "replay":
        page = reader.replay(played.report, "stack", "endless", HOSTILE)
    else:
        page = reader.open(played.report, *where)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


OUTSIDE_THE_FRAME = """(charts) => charts.flatMap((chart) => {
    document.body.innerHTML = chart.replace(/font-family="[^"]*"/, 'font-family="DejaVu Sans"');
    const frame = document.querySelector("svg").getBoundingClientRect();
    return [...document.querySelectorAll("text")].filter((text) => {
        const { left, right, top, bottom } = text.getBoundingClientRect();
        return left < frame.left || right > frame.right || top < frame.top || bottom > frame.bottom;
    }).map((text) => text.textContent);
})"""


def test_all_text_of_every_chart_is_inside_its_frame_in_a_wide_font(played, store, build, reader):
    store.game([SOLVED, HORIZON, *usage_columns()], tiers=["ladder", "A LONG TIER'S NAME " * 3])
    for model in ("W" * 90, "meta-llama/Llama-3.3-70B-Instruct-Turbo " * 2, "模型" * 30):
        for cap in (2048, 1_000_000):
            settings = {"thinking": True, "max_tokens": cap}
            row = store.row(f"{model}{cap}", settings=settings, series=model, step=cap * 999)
            other = store.row(model, f"cap-{cap}", settings=settings)
            metrics = [{"solved": n < 9, "optimal": n, "output_tokens": cap * n} for n in (4, 64)]
            store.play(row, "ladder", metrics)
            store.play(other, "A LONG TIER'S NAME " * 3, metrics)
    files = [file for report in (played.report, build()) for file in report.rglob("chart-*.svg")]
    assert len(files) > 25
    reader.page.goto("about:blank")
    assert reader.page.evaluate(OUTSIDE_THE_FRAME, [file.read_text() for file in files]) == []


def test_pages_are_whole_under_a_strict_content_security_policy(played, shared_reader):
    def serve(route):
        file = played.report / urlsplit(route.request.url).path.lstrip("/")
        route.fulfill(path=file, headers={"Content-Security-Policy": "default-src 'self'"})

    page, complaints = shared_reader.page.context.new_page(), []
    page.on("console", lambda message: complaints.append(message.text))
    page.route("**/*", serve)
    page.goto("http://report.test/index.html")  # answered by `serve`, with no connection
    page.get_by_role("link", name="own", exact=True).first.click()
    expect(page.locator("figure rect").first).to_have_css("fill", "rgb(255, 255, 255)")
    page.locator(".grid td a").first.click()
    expect(page.locator(".board svg")).to_be_visible()
    page.close()
    assert complaints == []


def test_the_page_of_a_horizons_tier_shows_the_horizon(store, build, reader):
    store.game([SOLVED, HORIZON])
    lengths = (4, 8, 16, 32, 64, 128)
    store.play(store.row("model"), "ladder", [{"solved": n < 20, "optimal": n} for n in lengths])
    expect(reader.open(build(), "maze", "ladder").locator("#horizon-1 .main")).to_have_text("22.6")


def test_every_aborted_case_can_be_reached_and_names_its_repeat(store, build, reader):
    store.game()
    row = store.row("model")
    for repeat in range(1, 13):
        store.episode(row, "easy", 0, status="aborted", problem="outage", repeat=repeat)
    page = reader.open(build())
    page.get_by_text("and 6 more").click()
    page.get_by_role("link", name="easy-000 (repeat 12)").click()
    expect(page.locator(".panel h2")).to_have_text("model/standard, repeat 12")
