"""The replay page, in a browser."""

import shutil

import pytest

from puzzlebench.report import build_report
from puzzlebench.report.episodes import PART_SIZE
from puzzlebench.store.database import Database
from puzzlebench.study.plugins import Registry
from tests.report.browsing import expect
from tests.report.games import HOSTILE, Stack


def section(page, title):
    return page.locator(f"[data-section='{title}'] pre")


def test_stepping_by_keyboard_and_jumping_to_the_marked_moves(played, reader):
    page = reader.replay(played.report, "sokoban", "own", HOSTILE)
    caption, value = page.locator(".caption"), page.locator(".trace strong")
    expect(value).to_have_text("2")
    expect(section(page, "Reply")).to_have_text([HOSTILE, '{"moves": "DD"}'])
    expect(section(page, "Prompt").first).to_contain_text("#@$ . #")
    start = page.locator(".board").inner_html()

    page.keyboard.press("ArrowRight")
    expect(value).to_have_text("3")
    assert page.locator(".board").inner_html() != start
    page.get_by_role("button", name="fatal move").click()
    expect(caption).to_contain_text("fatal move")
    expect(page.locator(".transcript h3")).to_have_text("Turn 2 of 2")
    page.get_by_role("button", name="illegal move").click()
    expect(caption).to_contain_text("is illegal")
    assert page.locator(".line .mark").count() == 2

    for key, step in (("Home", 0), ("]", 2), ("]", 4), ("[", 2), ("ArrowLeft", 1), ("End", 4)):
        page.keyboard.press(key)
        expect(page.locator("#position")).to_have_text(f"Step {step} of 4")


def test_playing_runs_to_the_end_and_the_address_leads_back_there(played, reader):
    page = reader.replay(played.report, "sokoban", "own", "perfect")
    page.keyboard.press("Space")
    page.wait_for_url("**step=2")
    expect(page.locator("#play")).to_have_text("Play")
    page.reload()
    expect(page.locator("#position")).to_have_text("Step 2 of 2")
    expect(page.locator(".trace strong")).to_have_text("0")


def test_up_to_four_side_by_side(played, reader):
    page = reader.replay(played.report, "sokoban", "own", "perfect")
    for count in (2, 3, 4):
        page.locator("#add").select_option(index=1)
        expect(page.locator(".panel")).to_have_count(count)
    expect(page.locator("#add")).to_be_disabled()
    assert len({panel.bounding_box()["y"] for panel in page.locator(".board").all()}) == 1
    page.keyboard.press("End")
    expect(page.locator(".caption .flag")).to_have_text(["end"] * 4)
    page.get_by_role("button", name="Remove perfect/standard").click()
    expect(page.locator(".panel")).to_have_count(3)

    reader.open(played.report, "sokoban", "own").locator(".grid thead a").click()
    expect(page.locator(".panel .board svg")).to_have_count(4)


def test_a_one_answer_game_opens_on_the_answer_with_its_lines_marked(played, reader):
    page = reader.replay(played.report, "nonogram", "5x5", "perfect")
    assert page.locator(".board text.met", has_text="✓").count() == 10
    page = reader.replay(played.report, "nonogram", "5x5", "doubtful")
    assert page.locator(".board text.unmet", has_text="✗").count() == 10
    assert page.locator(".board .ink text").all_text_contents() == ["?"] * 23


def test_markup_in_a_title_name_reply_or_picture_shows_as_text(played, reader):
    page = reader.replay(played.report, "stack", "endless", HOSTILE)
    for shown in ("#title", ".panel h2", ".caption", "#legend", ".transcript"):
        expect(page.locator(shown)).to_contain_text(HOSTILE)
    assert page.locator("img, b").count() == 0


def test_an_episode_of_250_turns(played, reader):
    page = reader.replay(played.report, "stack", "endless", "perfect")
    page.keyboard.press("End")
    expect(page.locator(".transcript h3")).to_have_text("Turn 250 of 250")


def test_a_game_with_no_pictures_is_replayed_as_text(played, reader):
    page = reader.replay(played.report, "countdown", "three", "perfect")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#position")).to_have_text("Turn 2 of 3")
    expect(section(page, "Prompt")).to_be_visible()
    expect(section(page, "Prompt")).to_contain_text("The state is 2.")
    assert page.locator(".board svg").count() == 0


class Newer(Stack):
    version = 2


class Broken(Stack):
    def frames(self, before, after):
        raise KeyError("tile")


@pytest.mark.parametrize(
    ("games", "reason"),
    [
        ({}, "the game is not installed"),
        ({"stack": Newer()}, "it was played with version 1 of the game, and 2 is installed"),
        ({"stack": Broken()}, "the game could not draw it (KeyError: 'tile')"),
    ],
)
def test_a_game_that_cannot_draw_an_episode_leaves_it_as_text(
    played, reader, tmp_path, games, reason
):
    shutil.copytree(played.report, tmp_path, dirs_exist_ok=True)
    database = Database(played.db)
    build_report(database, Registry(games=games), tmp_path)
    database.close()
    page = reader.replay(tmp_path, "stack", "guess", "perfect")
    expect(page.locator(".panel header")).to_contain_text(f"Shown as text: {reason}.")
    expect(section(page, "Prompt")).to_contain_text("Say a number.")


def test_long_thinking_is_loaded_only_for_the_turn_on_show(store, build, reader):
    store.game()
    turns = [{"answer": "go", "fallback": False, "metrics": {}}] * 3
    episode = store.episode(store.row("thinker"), "easy", 0, turns=turns)
    for turn, size in ((1, PART_SIZE), (2, PART_SIZE), (3, 1)):
        store.call(episode, turn=turn, text="go", thinking=f"{turn}" + "." * size + "\u2028\0")
    page = reader.replay(build(), "maze", "easy", "thinker")

    def files():
        return len([name for name in reader.loaded if name.startswith("episode")])

    assert files() == 2
    assert len(section(page, "Thinking").text_content()) == PART_SIZE + 3
    for turn in (2, 3):
        page.keyboard.press("ArrowRight")
        expect(page.locator(".transcript h3")).to_have_text(f"Turn {turn} of 3")
        assert section(page, "Thinking").text_content().startswith(f"{turn}.")
    assert files() == 3


@pytest.mark.parametrize("ending", ["#level=../../x", "&show=nonsense"])
def test_a_bad_address_gets_a_message(played, reader, ending):
    page = reader.replay(played.report, "countdown", "three", "perfect")
    page.goto(page.url.partition(ending[0])[0] + ending)
    expect(page.locator("#problem")).to_be_visible()
    expect(page.locator("#viewer")).to_be_hidden()


@pytest.mark.slow
def test_a_replay_tells_a_try_from_an_answer_and_draws_the_turned_board(bench, reader):
    bench.write("own.xsb", "#####\n#@$.#\n#####\n")
    suite = bench.write("own.suite.toml", 'game = "sokoban"\n[tiers.own]\nfile = "own.xsb"\n')
    bench.config("""
        [prompts.all]
        game = "sokoban"
        extends = "try-first"
        turned = 0
        image = true
        [models.careful]
        provider = "mock"
        conditions = ["all"]
    """)
    bench.pytest(suite, report=True).ok()
    page = reader.replay(bench.folder / "reports", "sokoban", "own", "careful")
    first, second = page.locator(".call .note").all_inner_texts()
    assert "only tried" in first
    assert "attempt 2, after a try" in second
    expect(section(page, "Prompt").first).to_contain_text("[user, with 1 image]")
    expect(section(page, "Prompt").first).not_to_contain_text("#@$.#")
    page.keyboard.press("End")
    expect(page.locator(".caption")).to_contain_text("solved")
