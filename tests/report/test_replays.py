"""The replay page, in a browser."""

import math
import re
import shutil
from base64 import b64decode
from contextlib import closing
from io import BytesIO

import pytest
from PIL import Image

import puzzlebench
from puzzlebench import api
from puzzlebench.report import build_report
from puzzlebench.report.episodes import PART_SIZE
from puzzlebench.results import Filters
from puzzlebench.study.plugins import Registry, load_registry
from tests.report.browsing import expect
from tests.report.conftest import LEVEL
from tests.report.games import HOSTILE, Stack
from tests.support.parts import Database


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


@pytest.mark.slow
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
@pytest.mark.slow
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


class Scripted(api.Provider):
    """Gives its model's replies in order, keeps what it was sent, and is refused when they end."""

    name, billing = "scripted", "local"
    request_features = ("history", "images")

    def __init__(self, replies):
        self.replies, self.sent = replies, {}

    def call(self, request):
        sent = self.sent.setdefault(request.model.id, [])
        sent.append(request.messages)
        if len(sent) > len(self.replies[request.model.id]):
            raise api.Rejected("no more")
        return api.Reply(text=self.replies[request.model.id][len(sent) - 1])

    @api.hookimpl
    def puzzlebench_providers(self):
        return [self]


@pytest.fixture(scope="module")
def conversations(tmp_path_factory):
    """A report of episodes with pictures, tries and history, and the messages that were sent."""
    folder = tmp_path_factory.mktemp("conversations")
    (folder / "own.xsb").write_text(LEVEL)
    tries = ['{"moves": "U", "try": true}', '{"moves": "R", "try": true}']
    moves = [f'{{"moves": "{letter}"}}' for letter in "UDRR"]
    provider = Scripted({"trying": tries, "talking": [moves[0], "hm", *moves[1:]], "turned": []})
    prompts = {
        "trying": {"extends": "try-first", "image": True},
        "talking": {"extends": "history"},
        "turned": {"extends": "standard", "turned": 0},
    }
    config = {
        "prompts": {f"p-{name}": {"game": "sokoban", **own} for name, own in prompts.items()},
        "models": {name: {"provider": "scripted", "conditions": [f"p-{name}"]} for name in prompts},
    }
    suite = {"game": "sokoban", "tiers": {"own": {"file": str(folder / "own.xsb")}}}
    puzzlebench.run(
        config=config, suite=suite, db=folder / "db", plugins=[provider], progress=False
    )
    with closing(Database(folder / "db")) as database:
        return build_report(database, load_registry(), folder / "report").parent, provider.sent


PIXELS = """(canvas) => canvas.toDataURL().split(",")[1]"""


def test_an_aborted_turn_shows_its_tries_and_the_pictures_that_were_sent(conversations, reader):
    report, sent = conversations
    page = reader.replay(report, "sokoban", "own", "trying")
    first, second, third = page.locator(".call > .note").all_inner_texts()
    assert first.startswith("only tried")
    assert second.startswith("attempt 2, after a try · only tried")
    assert third.startswith("A failed call")
    for call, messages in zip(page.locator(".call").all()[:2], sent["trying"], strict=False):
        expected = Image.open(BytesIO(messages[-1].images[0])).convert("RGB")
        canvas = call.locator("canvas")
        expect(canvas).to_have_attribute("width", str(expected.width))
        shown = Image.open(BytesIO(b64decode(canvas.evaluate(PIXELS)))).convert("RGB")
        assert shown.tobytes() == expected.tobytes()


def test_a_conversation_shows_every_message_that_was_sent(conversations, reader):
    report, sent = conversations
    page, messages = reader.replay(report, "sokoban", "own", "talking"), sent["talking"][-1]
    page.keyboard.press("End")
    summary = page.locator("[data-section=Prompt] > summary")
    size = sum(len(message.text) for message in messages)
    expect(summary).to_have_text(f"Prompt 10 messages, {size:,} characters")
    summary.click()
    page.get_by_text("9 earlier messages").click()
    expect(section(page, "Prompt")).to_have_count(2)
    shown = "\n\n".join(section(page, "Prompt").all_text_contents())
    assert shown == "\n\n".join(f"[{message.role}]\n{message.text}" for message in messages)


def test_a_turned_board_is_said_to_be_turned(conversations, reader):
    page = reader.replay(conversations[0], "sokoban", "own", "turned")
    expect(page.locator(".panel header")).to_contain_text("turned or mirrored")


def test_a_levels_address_keeps_its_episodes_while_rows_come_and_go(store, build, reader):
    store.game()
    first, second = (store.row(name) for name in ("first", "second"))
    for row in (first, second):
        store.play(row, "easy", [0])
    page = reader.open(build(), "maze", "easy")
    page.locator(".grid thead a").click()
    expect(page.locator(".panel")).to_have_count(2)
    linked = page.url
    page.goto(linked.partition("&")[0])
    page.wait_for_url("**show=*")
    addresses = linked, page.url

    store.play(store.row("better"), "easy", [1])
    build()
    for address in addresses:
        page.goto("about:blank")
        page.goto(address)
        expect(page.locator(".panel h2")).to_have_text(["first/standard", "second/standard"])

    build(filters=Filters(models=["second", "better"]))
    page.reload()
    expect(page.locator(".panel h2")).to_have_text(["second/standard"])
    expect(page.locator("#problem")).to_contain_text("lacks 1 episode")


class Wordy(Stack):
    def frames(self, before, after):
        value = [1, math.inf, math.nan, 2][min(after.turns, 3)]
        return [api.Frame(None, "Dropped", value, text=f"<b>{after.turns}</b> dropped")]


def test_frames_of_text_and_values_that_are_not_finite(played, reader, tmp_path):
    with closing(Database(played.db)) as database:
        filters = Filters(models=["perfect"], tiers=["endless"])
        build_report(database, Registry(games={"stack": Wordy()}), tmp_path, filters=filters)
    page = reader.replay(tmp_path, "stack", "endless", "perfect")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".board pre")).to_have_text("<b>1</b> dropped")
    expect(page.locator(".trace strong")).to_have_text("none")
    assert page.locator(".line .value").get_attribute("d").count("M") == 2


def test_an_episode_with_no_readable_answer_ends_by_saying_so(played, reader):
    page = reader.replay(played.report, "nonogram", "5x5", "garbled")
    expect(page.locator(".caption")).to_contain_text("No answer could be read")


def test_a_long_text_can_fill_the_window(store, build, reader):
    store.game()
    store.call(store.episode(store.row("thinker"), "easy", 0), text="and so on " * 3_000)
    page = reader.replay(build(), "maze", "easy", "thinker")
    page.get_by_role("button", name="Fill the window").click()
    assert page.locator("dialog pre").bounding_box()["height"] > 600
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)


@pytest.mark.slow
def test_a_wrong_skills_answer_is_marked_and_a_chess_game_is_named_for_its_row(tmp_path, reader):
    model = {'Mr "Wrong"': {"provider": "mock", "skill": 0}}
    tiers, path = ["read", "kqk"], tmp_path / "db"
    puzzlebench.run(model, game=["skills", "chess"], tier=tiers, levels=1, db=path, progress=False)
    with closing(Database(path)) as database:
        build_report(database, load_registry(), tmp_path)
    page = reader.replay(tmp_path, "skills", "read", 'Mr "Wrong"')
    assert sorted(page.locator(".board .ink text").all_text_contents()) == list("123456")
    assert page.locator(".board .label.beside").first.text_content() == "0"
    assert page.locator(".board .paint-red").count() > 2
    assert "\nBoxes missed at (" in page.locator(".caption").inner_text()

    page = reader.replay(tmp_path, "chess", "kqk", 'Mr "Wrong"')
    assert (
        page.locator(".episode-text a").get_attribute("download") == "kqk-000_Mr_Wrong_standard.pgn"
    )
    text = page.locator(".episode-text pre").text_content()
    assert ' "Mr _Wrong_/standard"]' in text
    assert re.findall(r"\[(\w+)", text)[-3:] == ["Result", "FEN", "SetUp"]
