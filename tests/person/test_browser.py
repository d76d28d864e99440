"""The real command in a real browser. Scripted play is a test, and never a human baseline."""

import json
import re
import signal

import pytest

from tests.person.conftest import CORRIDOR
from tests.report.browsing import Reader, chromium, expect
from tests.support.bench import wait_until
from tests.support.parts import load_registry

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=alert(1)>'\"; --"
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def new_page(browser):
    """Fails the test on an error in a script, a broken policy or a request to anywhere else."""
    problems, contexts = [], []

    def new_page(**options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.on("console", lambda m: "Failed to load" in m.text or problems.append(m.text))
        page.on("request", lambda r: "//127.0.0.1:" in r.url or problems.append(r.url))
        return page

    yield new_page
    for context in contexts:
        context.close()
    assert problems == []


def start(bench, *arguments, port=0):
    server = bench.start("play", *arguments, "--port", port, "--no-browser", module="puzzlebench")
    wait_until(lambda: "Ctrl-C" in server.logs[0].read_text() or server.process.poll() is not None)
    found = re.search(r"http://127\.0\.0\.1:(\d+)/\S+", server.logs[0].read_text())
    assert found, server.wait().output
    server.address, server.port = found[0], int(found[1])
    return server


def pick(page, address, game, level=0):
    page.goto(address)
    page.get_by_role("link", name=game, exact=True).click()
    expect(page.locator("[aria-current]").first).to_have_text(game)
    page.locator(".levels a").nth(level).click()
    expect(page.locator(".level")).to_be_visible()


def centre(page, row, column):
    """Of a drawn cell, found without the page's own arithmetic."""
    cells = page.locator(".surface svg > g > rect.cell")
    width = {"Pieces": 8, "Arrows": 7, "Painting": 5}[
        page.locator(".level").get_attribute("class")[6:]
    ]
    box = cells.nth(row * width + column).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def square(page, name):
    return centre(page, 8 - int(name[1]), "abcdefgh".index(name[0]))


def drag(page, start, end, button="left"):
    page.mouse.move(*start)
    page.mouse.down(button=button)
    page.mouse.move(*end, steps=3)
    page.mouse.up(button=button)


def swipe(page, start, end):
    touch = page.context.new_cdp_session(page)
    middle = [(a + b) / 2 for a, b in zip(start, end, strict=True)]
    for kind, (x, y) in (("touchStart", start), ("touchMove", middle), ("touchMove", end)):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def follow_by_keyboard(page, text):
    expect(page.get_by_role("link", name=text)).to_be_visible()
    for _ in range(40):
        press(page, "Tab")
        if page.evaluate("document.activeElement.closest('a')?.textContent") == text:
            return press(page, "Enter")
    raise AssertionError(f"Tab never reaches {text}")


def expect_verdict(page, verdict):
    expect(page.locator(".ending")).to_have_text(verdict)


def fits_the_window(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def reference(game_name, tier):
    game = load_registry().games[game_name]
    options = game.options()
    return game.reference(game.start(game.levels(tier, options).load(0), options))


def solution():
    return json.loads(reference("nonogram", "5x5"))["grid"]


def test_a_level_of_each_game_is_played_to_a_row_in_the_report(bench, suites, new_page, browser):
    bench.config('[models.perfect]\nprovider = "mock"\n')
    bench.pytest(suites[0]).ok()
    server, page = start(bench, *suites, "--name", HOSTILE), new_page()

    pick(page, server.address, "sokoban")
    expect(page.locator("#player")).to_have_text(HOSTILE)
    press(page, "ArrowLeft")
    expect(page.locator(".news")).to_contain_text("That way is blocked")
    press(page, "ArrowUp ArrowDown ArrowRight ArrowRight")
    expect_verdict(page, "solved")
    expect(page.locator("tbody th")).to_have_text(["You", "Optimum", "perfect/standard mock"])
    expect(page.locator(".steps li").nth(2)).to_have_text("Move 1, U: distance 3 (2 wasted)")
    press(page, "ArrowLeft")
    expect(page.locator(".steps .current")).to_have_text("Move 3, R: distance 1 (optimal)")

    pick(page, server.address, "chess")
    expect(page.locator(".status")).to_contain_text("Tries left: at least 5")
    for name in ("b6", "f3"):  # picked up, and put down again
        page.mouse.click(*square(page, name))
    expect(page.locator(".picked")).to_have_count(0)
    drag(page, square(page, "b6"), square(page, "b7"))
    expect(page.locator(".news")).to_contain_text("b6b7 is illegal")
    expect(page.locator(".status")).to_contain_text("Tries left: at least 4")
    for name in ("c7", "c8"):
        page.mouse.click(*square(page, name))
    page.get_by_role("button", name="Rook").click()
    expect_verdict(page, "solved")
    expect(page.locator(".steps li").last).to_contain_text("c8=R#")

    pick(page, server.address, "nonogram")
    for row, line in enumerate(solution()):
        drag(page, centre(page, row, 0), centre(page, row, 4), button="right")
        for run in re.finditer("#+", line):
            drag(page, centre(page, row, run.start()), centre(page, row, run.end() - 1))
    expect(page.locator(".surface .hollow")).to_have_count("".join(solution()).count("."))
    page.get_by_role("button", name="Finish").click()
    page.get_by_role("spinbutton").fill("85")
    page.get_by_role("button", name="Answer").click()
    expect_verdict(page, "solved")

    pick(page, server.address, "skills")
    expect(page.locator(".board svg")).to_be_visible()
    page.get_by_label("Your answer").fill("<b>hmm</b>")
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_contain_text('It needs "solvable"')
    page.get_by_label("Your answer").fill(reference("skills", "judge"))
    press(page, "Enter")
    expect_verdict(page, "solved")

    server.signal_group(signal.SIGINT)
    assert "Traceback" not in server.wait().ok().stderr
    stored = {one["game"]: one for one in bench.export() if one["kind"] == "person"}
    assert [(one["model"], one["outcome"]) for one in stored.values()] == [(HOSTILE, "solved")] * 4
    assert stored["nonogram"]["confidence"] == 85
    bench.cli("report").ok()
    reader, report = Reader(browser.new_context(offline=True).new_page()), bench.folder / "reports"
    for game, episode in stored.items():
        line = reader.open(report, game, episode["tier"]).locator("tbody th", has_text=HOSTILE)
        expect(line.first.locator(".flag", has_text="person")).to_have_count(1)
        expect(line.first).to_contain_text(re.compile("sees each result|answers once"))
        replay = reader.replay(report, game, episode["tier"], HOSTILE)
        expect(replay.locator(".board svg")).to_be_visible()
    assert reader.problems == []


def test_every_game_is_played_by_keyboard_alone(bench, suites, new_page):
    server, page = start(bench, *suites), new_page()
    page.goto(server.address)
    follow_by_keyboard(page, "000 play")
    expect(page.locator(".surface")).to_be_focused()
    press(page, "ArrowRight ArrowRight")
    expect_verdict(page, "solved")

    def go_on_to(game):
        follow_by_keyboard(page, "All levels")
        follow_by_keyboard(page, game)
        expect(page.locator("[aria-current]").first).to_have_text(game)
        follow_by_keyboard(page, "000 play")
        expect(page.locator(".surface, textarea")).to_be_focused()

    go_on_to("chess")
    press(page, "ArrowDown ArrowRight ArrowRight Enter")
    expect(page.locator(".spoken")).to_have_text("c7, white pawn, picked up")
    press(page, "ArrowUp Enter Escape")
    expect(page.locator(".surface")).to_be_focused()
    press(page, "ArrowDown Enter ArrowUp Enter Tab Tab Enter")
    expect_verdict(page, "blundered")
    expect(page.locator(".steps li").last).to_contain_text("c8=B")

    go_on_to("nonogram")
    press(page, "Space Shift+ArrowRight")
    expect(page.locator(".spoken")).to_have_text("Row 1, column 2: filled")
    press(page, "u u ArrowLeft")
    for line in solution():
        press(page, " ArrowRight ".join("Space" if cell == "#" else "x" for cell in line))
        press(page, "ArrowLeft " * 4 + "ArrowDown")
    press(page, "Enter 1 0 1 Enter")
    expect(page.get_by_role("dialog")).to_be_visible()
    press(page, "Backspace Enter")
    expect_verdict(page, "solved")
    expect(page.locator(".steps li").last).to_contain_text("Confidence: 10.")

    go_on_to("skills")
    press(page, "Tab Tab Enter Enter")
    expect_verdict(page, "You gave up")
    expect(page.locator("tbody .outcome").first).to_have_text("gave up")
    assert not bench.db.exists()


def test_a_phone_swipes_taps_and_drags(bench, suites, new_page):
    server, page = start(bench, *suites), new_page(**PHONE)
    pick(page, server.address, "sokoban")
    x, y = centre(page, 2, 1)
    swipe(page, (x, y), (x + 100, y + 90))  # too slanting to count
    swipe(page, (x, y), (x + 5, y - 100))
    expect(page.locator(".status")).to_have_text("Moves: 1")
    page.get_by_role("button", name="Move down").tap()
    expect(page.locator(".status")).to_have_text("Moves: 2")
    assert fits_the_window(page)
    for _ in range(2):
        swipe(page, (x, y), (x + 120, y + 10))
    expect_verdict(page, "solved")
    assert fits_the_window(page)

    pick(page, server.address, "chess", level=1)
    swipe(page, square(page, "c3"), square(page, "b3"))
    expect(page.locator(".status")).to_contain_text("You played Kb3, and the defender replied Kb1")
    assert fits_the_window(page)
    for name in ("h2", "h1"):
        page.touchscreen.tap(*square(page, name))
    expect_verdict(page, "solved")

    pick(page, server.address, "nonogram")
    page.get_by_role("button", name="Cross").tap()
    swipe(page, centre(page, 0, 1), centre(page, 3, 1))
    expect(page.locator(".surface .hollow")).to_have_count(4)
    assert fits_the_window(page)
    pick(page, server.address, "skills")
    assert fits_the_window(page)


def test_a_reload_and_a_restart_resume_the_level(bench, suites, new_page):
    server, page = start(bench, *suites, "--name", "Ada"), new_page()
    pick(page, server.address, "nonogram")
    drag(page, centre(page, 0, 0), centre(page, 0, 2), button="right")
    pick(page, server.address, "sokoban")
    press(page, "ArrowRight")
    expect(page.locator(".status")).to_have_text("Moves: 1")
    page.reload()
    expect(page.locator(".status")).to_have_text("Moves: 1")

    taken = bench.cli("play", "--port", server.port)
    assert (taken.code, taken.stdout) == (1, "")
    assert taken.stderr.startswith(f"puzzlebench: port {server.port} is in use; choose another")

    server.signal_group(signal.SIGKILL)
    server.wait()
    press(page, "ArrowRight")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    server = start(bench, *suites, "--name", "Ada", port=server.port)
    press(page, "ArrowRight")
    expect(page.get_by_role("alert")).to_contain_text("Open the address that")

    pick(page, server.address, "nonogram")
    expect(page.locator(".surface .hollow")).to_have_count(3)
    pick(page, server.address, "sokoban")
    expect(page.locator(".status")).to_have_text("Moves: 1")
    press(page, "ArrowDown ArrowRight ArrowUp")
    expect_verdict(page, "deadlocked")
    page.get_by_role("button", name="Practise").click()
    expect(page.locator(".heading")).to_contain_text("practice: not stored")
    press(page, "ArrowRight ArrowRight")
    expect_verdict(page, "solved")
    page.get_by_role("link", name="All levels").click()
    expect(page.locator(".begun a")).to_have_text("nonogram 5x5-000")
    page.get_by_role("link", name="000 deadlocked").click()
    expect_verdict(page, "deadlocked")
    expect(page.locator(".heading")).to_contain_text("first attempt: stored")


def test_two_tabs_share_one_grid_and_its_undo(bench, suites, new_page):
    server, older = start(bench, *suites, "--name", "Ada"), new_page()
    pick(older, server.address, "nonogram")
    newer = older.context.new_page()
    pick(newer, server.address, "nonogram")
    (first, *cells), (wrong, *_) = (
        [(r, c) for r, line in enumerate(solution()) for c, cell in enumerate(line) if cell == kind]
        for kind in "#."
    )
    for cell in (*cells, wrong, wrong, wrong):
        newer.mouse.click(*centre(newer, *cell))
    marks = older.locator(".cells > g:last-child .cell")
    expect(marks).to_have_count(len(cells) + 1)

    older.get_by_role("button", name="Fill").click()
    press(older, "u")
    expect(marks).to_have_count(len(cells))
    press(older, "Control+z")
    expect(marks).to_have_count(len(cells) + 1)
    newer.reload()
    newer.get_by_role("button", name="Undo").click()
    expect(marks).to_have_count(len(cells))

    older.mouse.click(*centre(older, *first))
    older.get_by_role("button", name="Finish").click()
    press(older, "9 Enter")
    expect_verdict(older, "solved")


def test_results_stay_with_their_levels_when_a_file_is_edited(bench, suites, new_page):
    server, page = start(bench, suites[0], "--name", "Ada"), new_page()
    pick(page, server.address, "sokoban")
    press(page, "ArrowRight ArrowRight")
    expect_verdict(page, "solved")
    bench.write("own.xsb", "#####\n#@$.#\n#####\n\n" + CORRIDOR)
    page.goto(start(bench, suites[0], "--name", "Ada").address)
    expect(page.locator(".levels a")).to_have_text(["000 play", "001 solved"])


def test_small_windows_show_all_that_a_move_needs(bench, suites, new_page):
    large = bench.write("large.suite.toml", 'game = "nonogram"\n[tiers.25x25]\nlevels = 1\n')
    server, page = start(bench, suites[0], large), new_page(**PHONE)
    pick(page, server.address, "sokoban")
    for width, height in ((390, 720), (360, 560)):
        page.set_viewport_size({"width": width, "height": height})
        for part in page.locator(".goal, .cells, .pad, #legend, .help").all():
            expect(part).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollHeight") <= height

    pick(page, server.address, "nonogram")
    for width, height in ((360, 560), (1366, 650)):
        page.set_viewport_size({"width": width, "height": height})
        page.locator(".surface").evaluate("board => board.scrollTo(9999, 9999)")
        for side in ("above", "beside"):
            clue = page.locator(f".label.{side}").last
            expect(clue).to_be_in_viewport(ratio=0.9)
            assert clue.evaluate("text => text.getScreenCTM().a * 14") >= 11
        expect(page.get_by_role("button", name="Finish")).to_be_in_viewport(ratio=1)
        assert fits_the_window(page)
