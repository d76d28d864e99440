"""The variations of Sokoban and Nonograms, and those that a config makes of them."""

import re
from io import BytesIO
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import puzzlebench
from puzzlebench.api import Call, Level, Reply, UserError
from puzzlebench.cli.showing import show_case
from puzzlebench.library.selection import chosen_config
from puzzlebench.play.loop import Opening, Play, Response
from puzzlebench.play.reading import split_try_mark
from puzzlebench.study.canonical import digest
from puzzlebench.testing import check_game
from puzzlebench_sokoban.options import SokobanOptions
from tests.play.helpers import WALK_FILE
from tests.support.parts import load_registry
from tests.support.reach import reached, reaches

REGISTRY = load_registry()
SOKOBAN = REGISTRY.games["sokoban"]
NAMES = ("renamed", "turned", "history", "few-shot", "image", "try-first")
ROWS = ["#######", "#  *  #", "#@$ . #", "#  $. #", "#     #", "#######"]


def prompt(name, game="sokoban"):
    return REGISTRY.conditions[game][name].prompt


def start(name, rows=ROWS):
    return Play(Opening.of(SOKOBAN, "own", Level({"rows": rows}), SokobanOptions()), prompt(name))


def say(play, text):
    play.respond(Response([Call(Reply(text=text), 0)]))
    return play.question.messages[-1].text if play.question else None


def test_their_wording_is_fixed_since_it_is_part_of_each_key():
    keys = {name: digest(prompt(name)) for name in NAMES}
    assert keys | {"nonogram": digest(prompt("image", "nonogram"))} == {
        "renamed": "9c4649201a85d3a558380d7e",
        "turned": "d8410ba488daa484206b211e",
        "history": "5916f814fdbb6938bb4895f8",
        "few-shot": "03525c9f80de50e59e2e704c",
        "image": "9fa4da8183c7fbe72072247f",
        "try-first": "028e7693e71682b152c666cf",
        "nonogram": "14527a3a14e470acda437143",
    }


def test_renamed_shows_the_same_puzzle_and_no_word_or_symbol_of_sokoban():
    renamed, standard = start("renamed"), start("standard")
    for play in (renamed, standard):
        say(play, '{"moves": "R' + "L" * 20 + '"}')
        say(play, "unreadable")
    texts = ["\n".join(m.text for m in play.question.messages) for play in (renamed, standard)]
    assert not re.search(r"(?i)sokoban|box|push|target|wall|player|floor|[#@$*]", texts[0])
    assert "Map:\n~~~~~~~\n~::8::~\n~A:ox:~\n~::ox:~\n~:::::~\n~~~~~~~\n" in texts[0]
    squares = [re.findall(r"\(\d, \d\)|Move \d+|cut to", text) for text in texts]
    assert squares[0] == squares[1]
    assert len(squares[0]) == 9


def test_turned_uses_all_seven_other_orientations_and_keeps_the_optimum():
    level = Level({"rows": ROWS, "budget": [3, 40]})
    turned = [SOKOBAN.turned(level, Random(seed)) for seed in range(40)]
    boards = {tuple(one.data["rows"]): one for one in turned}
    assert len(boards) == 7
    assert tuple(ROWS) not in boards
    states = [SOKOBAN.start(one, SokobanOptions()) for one in (level, *boards.values())]
    assert {(state.distance, state.rules.max_turns) for state in states} == {(5, 3)}
    # Which of them a level gets is part of every stored `turned` episode.
    assert start("turned").opening.level.data["rows"][1:3] == ["#  *  #", "# . $@#"]


def test_each_worked_example_is_an_optimal_solution_of_a_level_too_small_for_any_tier():
    examples = prompt("few-shot").extras.examples
    assert len(examples) == 3
    for example in examples:
        state = SOKOBAN.start(Level(example.level), SokobanOptions())
        plan = SOKOBAN.read(state, example.reply)
        assert SOKOBAN.outcome(SOKOBAN.play(state, plan)) == "solved"
        assert len(plan) == state.distance
        assert len(example.level["rows"]) < 10


def test_an_example_is_left_out_on_its_own_level():
    example = prompt("few-shot").extras.examples[0]
    replies = [m.text for m in start("few-shot", example.level["rows"]).question.messages[2::2]]
    assert len(replies) == 2
    assert example.reply not in replies


def test_the_image_of_sokoban_has_each_piece_on_its_square():
    message = start("image").question.messages[-1]
    assert "#" not in message.text
    image = Image.open(BytesIO(message.images[0]))
    looks = {}
    for row, cells in enumerate(ROWS):
        for column, cell in enumerate(cells):
            x, y = 8 + 48 * column, 8 + 48 * row
            looks.setdefault(cell, set()).add(image.crop((x, y, x + 48, y + 48)).tobytes())
    assert {len(found) for found in looks.values()} == {1}
    assert len(set.union(*looks.values())) == len(looks) == 6


def test_the_image_of_a_nonogram_shows_its_clues_and_nothing_of_its_solution():
    game = REGISTRY.games["nonogram"]

    def question(*solution):
        opening = Opening.of(game, "own", Level({"solution": solution}), game.options())
        return Play(opening, prompt("image", "nonogram")).question.messages

    assert question("#.", ".#") == question(".#", "#.")
    (one,), (other,) = question("#.", ".#"), question("##", ".#")
    assert one.text == other.text
    assert one.images != other.images


@reaches(fatal=0.1, illegal=0.1)
@settings(max_examples=60)
@given(
    st.sampled_from(["", "DRR", "RRLD", "DDRRU", "DRUR", "DDRU"]),
    st.text("UDLR", min_size=1, max_size=6),
)
def test_a_try_follows_the_rules_and_asks_no_solver(opening, rest):
    plan = opening + rest
    state = SOKOBAN.start(Level({"rows": ROWS}), SokobanOptions())
    blind = state._replace(rules=type(state.rules)(**vars(state.rules) | {"solver": None}))
    tried, played = SOKOBAN.simulate(blind, plan), SOKOBAN.play(state, plan)
    reached("illegal", played.illegal)
    if reached("fatal", SOKOBAN.outcome(played) == "deadlocked"):
        assert tried.steps[len(played.steps) - 1].position == played.position
    else:
        assert SOKOBAN.view(tried) == SOKOBAN.view(played)


def test_a_try_runs_on_past_a_fatal_push_and_the_sixth_is_played():
    play = start("try-first")
    shown = [say(play, '{"try": true, "moves": "DRUDLL"}') for _ in range(5)]
    assert "#######\n# $*  #\n#   . #\n#@ $. #\n" in shown[0]
    assert "Move 6 of your last plan (L) was illegal" in shown[0]
    assert "Tries left in this turn: 4." in shown[0]
    assert "You have no tries left" in shown[4]
    assert not play.turns
    assert say(play, '{"try": true, "moves": "DRUDLL"}') is None
    assert (play.episode().outcome, play.state.played) == ("deadlocked", "DRU")


@pytest.mark.parametrize(
    ("text", "is_try"),
    [
        ('{"moves": "U", "try": true}', True),
        ('{"moves": "U", "try": "yes"}', True),
        ('{"moves": "U", "try": 1}', True),
        ('{"moves": "U", "try": 0}', False),
        ('My first try: 1. go up. {"moves": "U"}', False),
        ("{'try': True, 'moves': 'U'}", True),
        ('{"try": "true", "moves": "U"}', True),
        ('**Try:** true\n{"moves": "U"}', True),
        ('{"moves": "U"}', False),
        ('Let me try: U.\n{"moves": "U"}', False),
        ('I sent {"try": true, "moves": "D"}, so now {"try": false, "moves": "U"}', False),
        # In doubt it is a try, which can do no harm.
        ('I sent {"try": true, "moves": "D"}, so now {"moves": "U"}', True),
        ('<think>{"try": true}</think>{"moves": "U"}', False),
        ('{"retry": true, "moves": "U"}', False),
    ],
)
def test_which_replies_are_tries(text, is_try):
    assert split_try_mark(Reply(text=text))[0] is is_try


def test_the_mock_plays_them_all_alone_and_combined_with_thinking(tmp_path):
    config = {
        "prompts": {
            "mix": {"game": "sokoban", "extends": "renamed", "history": True, "turned": 2},
            "twice": {"game": "sokoban", "extends": "try-first", "tries": 2, "image": True},
        },
        "conditions": {"deep": {"prompt": "try-first", "thinking": True, "max_tokens": 999}},
    }
    names = [*NAMES, "mix", "twice", "deep"]
    results = puzzlebench.run(
        {"m": {"provider": "mock", "conditions": names}},
        tier=["fresh-short", "5x5"],
        levels=1,
        config=config,
        db=tmp_path / "a.db",
    )
    found = {(one["game"], one["condition"]): one for one in results.episodes(model="m")}
    assert found.keys() == {("nonogram", "image"), *(("sokoban", name) for name in names)}
    assert {one["outcome"] for one in found.values()} == {"solved"}
    deep = found["sokoban", "deep"]
    assert deep["thinking_calls"] == deep["calls"] == 2 * deep["tries"] == 2 * deep["turns"]
    twice = results.calls(condition="twice")[1]["messages"]
    assert "up to 2 plans" in twice[0]["text"]
    assert twice[-1]["images"] == [[496, 496]]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"tries": 2}, "prompts.p: give both tries and tried"),
        ({"tries": 0}, "prompts.p.tries"),
        ({"tries": 1, "tried": "{{ distance }}"}, "prompts.p.tried, line 1: 'distance' is undef"),
        ({"tries": 1, "tried": "{{ board.__class__ }}"}, "prompts.p.tried"),
        ({"game": "chess", "turned": 0}, "chess cannot turn a level"),
        ({"game": "chess", "image": True}, "chess cannot be shown as an image"),
        ({"game": "nonogram", "tries": 1, "tried": "x"}, "nonogram needs `simulate`"),
    ],
)
def test_a_prompt_that_its_game_cannot_play_is_refused_before_any_call(tmp_path, table, message):
    table = {"game": "sokoban", "extends": "standard"} | table
    tier = {"sokoban": "fresh-short", "chess": "mate-in-1", "nonogram": "5x5"}[table["game"]]
    with pytest.raises(UserError, match=message):
        puzzlebench.run(
            "mock/m",
            tier=tier,
            condition="p",
            config={"prompts": {"p": table}},
            db=tmp_path / "a.db",
        )


@pytest.mark.slow
def test_the_contract_check_covers_turned_levels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = WALK_FILE.read_text()
    (tmp_path / "conftest.py").write_text(source)
    check_game("walk")
    (tmp_path / "conftest.py").write_text(source.replace("CELLS - 1 - cell", "cell * 9"))
    with pytest.raises(AssertionError, match="once turned, the reference ends"):
        check_game("walk")


def test_show_saves_the_image_that_would_be_sent(tmp_path):
    config, file = chosen_config({}, "mock/m", REGISTRY), tmp_path / "board.png"
    lines = list(show_case("5x5-000[image]", config, None, prompt_only=False, image=file))
    assert "--- user, with 1 image ---" in lines
    assert Image.open(file).format == "PNG"
    with pytest.raises(UserError, match="sends no image"):
        list(show_case("5x5-000[standard]", config, None, prompt_only=False, image=file))
