"""The pages on a laptop, on a phone and by keyboard."""

import pytest

from tests.report.browsing import expect
from tests.report.games import HOSTILE

pytestmark = pytest.mark.slow

LAPTOP, PHONE = {"width": 1366, "height": 650}, {"width": 390, "height": 750}


def side_by_side(reader, report, game, tier):
    page = reader.open(report, game, tier)
    page.locator(".grid thead a").first.click()
    expect(page.locator(".board svg")).to_have_count(4)
    return page


@pytest.mark.parametrize("window", [LAPTOP, PHONE])
def test_the_main_columns_need_no_sideways_scrolling(played, reader, window):
    reader.page.set_viewport_size(window)
    for where in (("nonogram",), ("sokoban", "own")):
        box = reader.open(played.report, *where).locator(".scroll:has(.results)")
        expect(box.get_by_role("button", name="Time a level")).to_be_visible()
        assert box.evaluate("box => box.scrollWidth - box.clientWidth") == 0


def test_a_replay_fits_a_laptop_alone_and_side_by_side(played, reader):
    reader.page.set_viewport_size(LAPTOP)
    page = reader.replay(played.report, "stack", "endless", "garbled")
    for _ in range(2):
        for part in page.locator(".board svg, .caption, .line").all():
            expect(part).to_be_in_viewport(ratio=1)
        side_by_side(reader, played.report, "sokoban", "own")


def test_a_phone_shows_the_controls_with_every_board(played, reader):
    reader.page.set_viewport_size(PHONE)
    page = side_by_side(reader, played.report, "sokoban", "own")
    page.locator(".controls").evaluate("controls => controls.scrollIntoView()")
    for board in page.locator(".board").all():
        expect(board).to_be_in_viewport(ratio=1)
    page.locator(".transcript").last.scroll_into_view_if_needed()
    expect(page.locator("#forward")).to_be_in_viewport(ratio=1)
    assert page.locator("#forward").bounding_box()["width"] >= 44


def test_boards_can_be_enlarged_to_their_full_size(played, reader):
    reader.page.set_viewport_size(PHONE)
    page = side_by_side(reader, played.report, "nonogram", "5x5")
    board = page.locator(".board svg").first
    full = float(board.get_attribute("width"))
    assert board.bounding_box()["width"] < full
    page.get_by_role("button", name="Enlarge").click()
    assert board.bounding_box()["width"] == pytest.approx(full, abs=1)


def test_the_address_follows_play(played, reader):
    page = reader.replay(played.report, "stack", "endless", "perfect")
    page.keyboard.press("Space")
    page.wait_for_url(lambda url: "step=" in url, wait_until="commit")
    expect(page.locator("#play")).to_have_text("Pause")


def test_a_replay_keeps_the_keyboards_focus(played, reader):
    page = reader.replay(played.report, "sokoban", "own", HOSTILE)
    page.locator("summary", has_text="Prompt").first.focus()
    for _ in range(2):
        page.keyboard.press("]")
    expect(page.locator(".transcript h3")).to_have_text("Turn 2 of 2")
    expect(page.locator("summary", has_text="Prompt")).to_be_focused()
    page.locator("[data-section=Reply] pre").click()
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#position")).to_have_text("Step 3 of 4")

    page.locator("#add").focus()
    for key in ("ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    chosen = page.locator("#add option:checked").text_content().rpartition(": ")[0]
    assert page.locator("#add").evaluate("list => list.selectedIndex") == 2
    page.keyboard.press("Enter")
    expect(page.locator(".panel h2")).to_have_text([f"{HOSTILE}/standard", chosen])
    expect(page.locator("#add")).to_be_focused()
    page.get_by_role("button", name=f"Remove {chosen}").press("Enter")
    expect(page.locator(".panel")).to_have_count(1)
    expect(page.locator("#add")).to_be_focused()


def test_the_grid_is_one_tab_stop_and_its_squares_have_names(played, reader):
    page = reader.open(played.report, "nonogram", "5x5")
    page.get_by_role("link", name="5x5-000, side by side").focus()
    for key in ("ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.get_by_role("link", name="perfect/standard on 5x5-001: solved")).to_be_focused()
    page.keyboard.press("Tab")
    assert page.locator(".grid :focus").count() == 0


def test_on_a_phone_long_names_can_be_told_apart_and_a_sorted_table_survives_back(
    store, build, reader
):
    store.game()
    for condition, solved in (("first", 1), ("second", 0)):
        store.play(
            store.row("meta-llama/Llama-3.3-70B-Instruct-Turbo" * 2, condition), "easy", [solved]
        )
    reader.page.set_viewport_size(PHONE)
    page = reader.open(build(), "maze", "easy")
    for name, condition in zip(
        page.locator(".choice small").all(), ("first", "second"), strict=True
    ):
        expect(name).to_be_visible()
        expect(name).to_contain_text(f"/{condition}")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    for button in page.locator(".results thead button:visible").all():
        assert min(button.bounding_box()[side] for side in ("width", "height")) >= 24
    page.get_by_role("button", name="#").click()
    page.locator(".grid td a").first.click()
    expect(page.locator(".panel")).to_be_visible()
    page.go_back()
    expect(page.locator(".results .condition")).to_have_text(["second", "first"])
