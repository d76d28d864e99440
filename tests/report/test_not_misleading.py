"""Places where a page could give a reader the wrong idea, checked in a browser."""

import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from puzzlebench.play.scoring import usage_columns
from puzzlebench.report import links
from puzzlebench.report.folder import FILES, digest
from puzzlebench.store import schema
from puzzlebench.study.config_tables import ReportKeys
from tests.report.browsing import expect
from tests.report.games import HOSTILE
from tests.results.store import COLUMNS, SOLVED, column

pytestmark = pytest.mark.slow


def row_of(table, model):
    return table.locator("tbody tr").filter(has=table.page.get_by_text(model, exact=True))


def test_the_front_page_answers_on_a_laptops_first_screen(store, build, reader):
    for game in ("maze", "quiz"):
        store.game([SOLVED, *usage_columns()], name=game)
    for game, model, kind, solved in (
        ("maze", "stand-in", "mock", 10),
        ("maze", "strong", "paid", 9),
        ("maze", "weak", "local", 1),
        ("quiz", "strong", "local", 6),
        ("quiz", "weak", "local", 5),
    ):
        results = [
            {"solved": k < solved, "cost": 0.25 if kind == "paid" else None} for k in range(10)
        ]
        store.play(store.row(model, game=game, kind=kind), "easy", results, game=game)
    heading = ReportKeys(title=HOSTILE, introduction=f"One.\n\n{HOSTILE}")
    report = build(heading=heading)
    reader.page.set_viewport_size({"width": 1366, "height": 650})
    page = reader.open(report)

    maze, quiz = page.locator("#answers p").all()
    expect(maze).to_contain_text("strong/standard is best, with 90% (solved, on 10 levels).")
    expect(maze).to_contain_text(
        "over weak/standard (10%, p = 0.008) is beyond noise. It cost $0.25"
    )
    expect(quiz).to_contain_text("within noise: it cannot be told from weak/standard (50%")
    for part in (quiz, page.locator(".totals"), page.locator("figure")):
        expect(part).to_be_in_viewport(ratio=1)
    expect(page.locator("h1")).to_have_text(HOSTILE)
    assert page.locator("#introduction p").all_text_contents()[:2] == ["One.", HOSTILE]

    assert page.locator(".results").first.locator("td.place").all_inner_texts() == ["1", "2", ""]
    reader.open(report, "maze", "easy")
    assert page.locator("td.place").all_inner_texts() == ["1", "2", "m1"]


def test_the_finding_follows_the_order_chosen_and_survives_going_back(store, build, reader):
    store.game([*COLUMNS, column("turns")])
    for model, solved in (("best", 10), ("equal", 10), ("worst", 3)):
        store.play(store.row(model), "easy", [k < solved for k in range(10)])
    page = reader.open(build(), "maze", "easy")
    assert page.locator("td.place").all_inner_texts() == ["1a", "1b", "3"]
    finding = page.locator(".finding")
    page.get_by_label("Second row").select_option("3")
    expect(finding).to_contain_text("best/standard is better, over the 10 levels that both played.")
    expect(finding).to_contain_text("+70 points")
    page.get_by_label("First row").select_option("3")
    page.get_by_label("Second row").select_option("1a")
    page.get_by_placeholder("Filter rows").fill("worst")
    turns = page.get_by_role("button", name="Turns")
    expect(turns).to_be_hidden()
    page.get_by_label("Show all columns").check()
    page.get_by_role("link", name="Levels and replays").click()

    page.locator(".grid td a").first.click()
    expect(page.locator(".panel")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("First row")).to_have_value("3")
    expect(finding).to_contain_text("30% for row 3 and 100% for row 1a, a difference of -70 points")
    expect(page.locator("#table output")).to_have_text("1 of 3 rows")
    expect(turns).to_be_visible()


def test_the_leaderboards_test_is_about_the_score(store, build, reader):
    store.game([*COLUMNS, column("score", kind="score", metric="solved")], tiers=["easy", "hard"])
    narrow, broad = store.row("narrow"), store.row("broad")
    store.play(narrow, "easy", [1] * 20)
    store.play(narrow, "hard", [0] * 3)
    store.play(broad, "easy", [1] * 2 + [0] * 18)
    store.play(broad, "hard", [1] * 3)
    table = reader.open(build()).locator(".results")
    assert reader.column(table, "Score") == ["55.0", "50.0"]
    assert table.locator("td.tied").all_text_contents() == ["2", "1"]


def test_cases_with_no_result_are_accounted_for_on_every_page(store, build, reader):
    store.game()
    stopped, limited, solver = store.row("stopped"), store.row("limited"), store.anchor()
    for row in (stopped, limited):
        store.play(row, "easy", [1, 1])
    store.play(solver, "hard", [1] * 3)
    turns = [{"answer": "go", "fallback": False, "metrics": {}}] * 2
    for position, problem in enumerate(["HTTP 400", "HTTP 400", "HTTP 503", "HTTP 400"]):
        last = store.episode(
            stopped, "hard", position, status="aborted", problem=problem, turns=turns
        )
    store.call(last, turn=3, text="unreadable words")
    store.call(last, turn=3, attempt=2, failure="rejected retry")
    planned = [{"row": stopped, "tier": "hard", "cases": 36}]
    store.add(schema.RunRecord, key="later", started=1, versions={}, planned=planned)
    report = build()

    page = reader.open(report)
    expect(row_of(page.locator(".results"), "stopped")).to_contain_text("unfinished")
    expect(page.locator("#in-progress tbody tr")).to_contain_text(["hard: 4 aborted, 32 not begun"])
    expect(page.locator(".totals")).to_contain_text("Cases not begun32")
    causes = [" ".join(text.split()) for text in page.locator("#aborted .prose").all_inner_texts()]
    assert causes == ["hard-000, hard-001, hard-003", "HTTP 400", "hard-002", "HTTP 503"]

    reader.open(report, "maze", "hard")
    expect(page.locator("#backlog")).to_contain_text("stopped/standard has 4 aborted, 32 not begun")
    assert row_of(page.locator(".grid"), "stopped").locator("a").all_text_contents() == ["!"] * 4
    page.locator(".grid thead a").first.click()
    expect(page.locator(".panel h2")).to_have_text(["solver/anchor", "stopped/standard"])

    reader.replay(report, "maze", "hard", "stopped", level=3)
    page.keyboard.press("End")
    for words in ("Turn 3 was never played", "unreadable words", "rejected retry"):
        expect(page.locator(".transcript")).to_contain_text(words)


def test_a_sweep_a_changed_model_refusals_and_each_runs_cost(store, build, reader):
    store.game([SOLVED, *usage_columns()])
    store.add(schema.RunRecord, key="second", started=86400, versions={}, max_cost=5)
    for cap, run in ((2048, "run"), (8192, "second")):
        row = store.row(
            "thinker", f"think-{cap}", kind="paid", settings={"thinking": True, "max_tokens": cap}
        )
        metrics = {"solved": False, "fallback_turns": 1, "fatal_kind": "dead_square"}
        episode = store.episode(row, "easy", 0, metrics)
        store.call(episode, run_key=run, cost=cap / 1024, served_model="m-1")
    store.call(episode, served_model="m-2", stop_reason="refusal", refusal="bio", cost=0)
    report = build()

    page = reader.open(report, "maze", "easy")
    key = " ".join(page.locator("#conditions figure").first.locator("text").all_text_contents())
    assert "thinker [mostly fallback, no thinking] [served model changed at 8k]" in key
    assert page.locator("#sweep td:nth-child(2)").all_text_contents() == ["2k", "8k"]
    assert page.locator("#kinds-1 thead th").all_text_contents()[2:] == ["dead square", "none"]
    assert page.locator("#kinds-1 td").all_text_contents() == ["1", "1", "0"] * 2
    expect(reader.open(report, "maze").locator("#settings")).to_contain_text("served m-2: 1 call")
    reader.open(report)
    expect(page.locator("#refusals")).to_contain_text("bio: 1")
    runs = page.locator("#cost table").first.locator("td").all_text_contents()
    assert runs[1:3] + runs[4:7] == [
        "$2.00 paid",
        "none",
        "1970-01-02 00:00 UTC",
        "$8.00 paid",
        "$5.00",
    ]


def test_a_marks_sign_is_the_same_alone_and_side_by_side(played, reader):
    page = reader.replay(played.report, "sokoban", "own", HOSTILE)
    signs = ["F Go to fatal move", "\N{MULTIPLICATION SIGN} Go to illegal move"]
    expect(page.locator(".marks button")).to_have_text(signs)
    reader.open(played.report, "sokoban", "own").locator(".grid thead a").click()
    expect(page.locator(".panel", has_text=HOSTILE).locator(".marks button")).to_have_text(signs)


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def test_a_republished_report_is_not_read_from_the_browsers_cache(store, build, reader):
    store.game()
    store.episode(store.row("old"), "easy", 0)
    report = build()
    for path in report.rglob("*"):
        os.utime(path, (1e9, 1e9))  # the older a file, the longer a browser keeps it unasked
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietFiles, directory=report))
    threading.Thread(target=server.serve_forever).start()
    page = reader.page.context.browser.new_page()
    try:
        files = f"http://127.0.0.1:{server.server_port}/{FILES}"
        # The form of address that every release has used.
        level = f"{files}/replay.html#level={digest('maze-v1-easy-0')}"
        page.goto(level)
        expect(page.locator(".panel h2")).to_have_text(["old/standard"])
        page.goto(f"{files}/{links.tier_page('maze', 'easy')}")
        episode = store.episode(store.row("new"), "easy", 0)
        build()
        page.goto(f"{level}&show={digest(episode)}")
        expect(page.locator(".panel h2")).to_have_text(["new/standard"])
    finally:
        page.close()
        server.shutdown()
        server.server_close()
