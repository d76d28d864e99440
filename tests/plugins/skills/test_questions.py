"""Checks the questions' answers by other means than made them, and that no shortcut pays."""

import json
from collections import Counter
from hashlib import sha256
from random import Random
from statistics import fmean

import pytest

from puzzlebench.study.conditions import check_prompt
from puzzlebench.study.config import make_config
from puzzlebench.study.suites import make_tier
from puzzlebench.study.validation import Place
from puzzlebench.testing import check_game
from puzzlebench_sokoban import fresh
from puzzlebench_sokoban.board import Board, Position
from puzzlebench_sokoban.native import Meter, NativeBoard
from puzzlebench_sokoban.prompts import STANDARD as SOKOBAN_PROMPT
from puzzlebench_sokoban.pushes import gap_to_targets, pushes_from, walks_from
from puzzlebench_sokoban.skills.game import QUESTIONS, SkillsOptions
from puzzlebench_sokoban.skills.prompts import STANDARD
from puzzlebench_sokoban.solver import MOVE_NODES, UNSOLVABLE, solver_for
from tests.plugins.skills.questions import GAME, questions, states
from tests.plugins.sokoban import plain
from tests.support.parts import load_registry

GOLDEN = {
    "read": "0431ace46e024e7e",
    "simulate": "9b52de159cd6f143",
    "judge": "411bca504bea32fb",
    "choose": "eb0bb2978ee0804d",
}
LEGEND = {
    "#": "wall",
    " ": "floor",
    ".": "target",
    "$": "box",
    "*": "box on a target",
    "@": "player",
    "+": "player on a target",
}


def prompt(state):
    return STANDARD.messages(GAME.view(state))[1].text


def score(tier, answer):
    return fmean(answer(question) == question.answer for question in questions(tier))


def a_star(board, position):
    """The questions were made with the table of distances, which this does not use."""
    return NativeBoard(board).a_star(position, Meter().allowing(5_000_000, 10**9)).distance


@pytest.mark.parametrize("tier", GAME.tiers)
def test_the_default_levels_never_change(tier):
    data = json.dumps([question.data for question in questions(tier)], sort_keys=True)
    assert sha256(data.encode()).hexdigest()[:16] == GOLDEN[tier]


def test_read_asks_about_the_ladders_boards_and_shows_no_lists():
    ladder = fresh.levels("ladder", "v1")
    for k, state in enumerate(states("read")):
        rows, answer = state.question.data["rows"], state.question.answer
        asked = [divmod(cell, 10) for cell in state.question.data["cells"]]
        assert answer["squares"] == [LEGEND[rows[row][column]] for row, column in asked]
        assert {tuple(box) for box in answer["boxes"]} == plain.cells(rows, "$*")
        assert ", ".join(map(str, asked)) in prompt(state)
        assert "Boxes:" not in prompt(state)
        if k in (0, 2, 3):
            assert plain.cells(rows, "#") == plain.cells(ladder.load(k).data["rows"], "#")


def test_a_position_is_written_as_the_standard_prompt_writes_it():
    turn = {"max_plan": 20, "legal_moves": "", "recent_moves": "", "cut": 0, "illegal_move": 0}
    for tier in ("simulate", "judge", "choose"):
        state = states(tier)[2]
        standard = SOKOBAN_PROMPT.messages({**GAME.view(state), **turn})[1].text
        assert prompt(state).startswith(standard.partition("Legal single moves")[0])


def test_simulate_has_the_true_result_of_1_to_64_moves():
    for question in questions("simulate"):
        rows, illegal = question.data["rows"], None
        position = plain.cells(rows, "$*"), *plain.cells(rows, "@+")
        for number, letter in enumerate(question.data["moves"], 1):
            if (position := plain.step(plain.cells(rows, "#"), *position, letter)) is None:
                illegal = number
                break
        assert question.answer["illegal_move"] == illegal
        if illegal is None:
            assert question.answer["boxes"] == sorted(map(list, position[0]))
            assert question.answer["player"] == list(position[1])
    lengths = [len(question.data["moves"]) for question in questions("simulate")]
    assert (min(lengths), max(lengths)) == (1, 64)
    assert 3 <= sum(bool(q.answer["illegal_move"]) for q in questions("simulate")) <= 8


def test_judge_is_half_live_and_each_dead_end_is_one_push_from_a_live_position():
    kinds = Counter(question.data["kind"] for question in questions("judge"))
    assert kinds == {None: 20, "corner": 5, "dead_square": 5, "frozen": 5, "search": 5}
    for question in questions("judge"):
        board, boxes = question.board, question.board.start.boxes
        assert (a_star(board, board.start) != UNSOLVABLE) == question.answer["solvable"]
        solver = solver_for(board, MOVE_NODES)
        if not question.answer["solvable"]:
            assert (solver.deadlock(board.start) or "search") == question.data["kind"]
        before = [
            Position(tuple(sorted({*boxes, cell} - {cell + step})), cell - step)
            for cell in walks_from(board, board.start)
            for step in (-10, 10, -1, 1)
            if cell + step in boxes
            if board.cells[cell - step] != "#" and cell - step not in boxes
        ]
        assert any(solver.distance(position) > 0 for position in before)


def options(question):
    pushes = {(p.box, p.letter): p for p in pushes_from(question.board, question.board.start)}
    return [pushes[tuple(option)] for option in question.data["pushes"]]


def test_choose_has_exactly_one_shortest_push_and_no_fatal_one():
    for question in questions("choose")[::4]:
        board = question.board
        left = [a_star(board, push.after) for push in options(question)]
        totals = [len(push.moves) + n for push, n in zip(options(question), left, strict=True)]
        best = a_star(board, board.start)
        assert min(left) > 0
        assert [k for k, total in enumerate(totals, 1) if total <= best] == [
            question.answer["push"]
        ]


def test_pushes_come_with_the_shortest_walk():
    board = Board.from_rows(["######", "#    #", "#@$ .#", "#    #", "######"])
    assert [push.moves for push in pushes_from(board, board.start)] == [
        "R",
        "URD",
        "DRU",
        "URRDL",
    ]


@pytest.mark.parametrize("tier", GAME.tiers)
def test_guessing_and_the_best_constant_answer_score_the_stated_chance(tier):
    chance, rng = QUESTIONS[tier].skill.chance, Random(0)
    guessed = fmean(score(tier, lambda question: question.guess(rng)) for _ in range(100))
    assert guessed == pytest.approx(chance, abs=0.02)
    ((_, commonest),) = Counter(str(q.answer) for q in questions(tier)).most_common(1)
    assert commonest <= max(chance * len(questions(tier)), 2)
    assert f"{chance:.0%}" in GAME.tier_descriptions[tier]


@pytest.mark.parametrize(
    "cost",
    [
        pytest.param(lambda board, push: 0, id="the first option"),
        pytest.param(lambda board, push: len(push.moves), id="the nearest"),
        pytest.param(lambda board, push: -len(push.moves), id="the farthest"),
        pytest.param(lambda board, push: gap_to_targets(board, push.after), id="toward a target"),
        pytest.param(lambda board, push: -gap_to_targets(board, push.after), id="away from one"),
        pytest.param(lambda board, push: push.box in board.targets, id="a box not yet home"),
        pytest.param(lambda board, push: push.letter, id="one direction"),
    ],
)
def test_no_rule_of_thumb_chooses_much_better_than_chance(cost):
    def pick(question):
        costs = [cost(question.board, push) for push in options(question)]
        return {"push": costs.index(min(costs)) + 1}

    assert score("choose", pick) <= 0.4


def is_cornered(board):
    def wall(cell):
        return board.cells[cell] == "#"

    return any(
        (wall(box - 1) or wall(box + 1)) and (wall(box - 10) or wall(box + 10))
        for box in board.find("$")
    )


def is_by_a_wall(board):
    return any(
        board.cells[box + step] == "#" for box in board.find("$") for step in (-10, 10, -1, 1)
    )


def test_no_rule_of_thumb_judges_nearly_as_well_as_the_solver():
    assert score("judge", lambda q: {"solvable": not is_cornered(q.board)}) == 0.625
    assert score("judge", lambda q: {"solvable": not is_by_a_wall(q.board)}) <= 0.65
    assert score("judge", lambda q: {"solvable": "*" in q.board.cells}) <= 0.65


def test_no_rule_of_thumb_simulates():
    def leaving_the_boxes(question):
        return {
            **question.answer,
            "boxes": [list(divmod(b, 10)) for b in question.board.find("$*")],
        }

    assert score("simulate", leaving_the_boxes) == 0
    assert score("simulate", lambda q: {"illegal_move": len(q.data["moves"])}) <= 0.1


def test_another_set_gives_other_questions_and_keeps_its_name_secret():
    level = GAME.levels("judge", SkillsOptions(set="secret")).load(0)
    assert level.data != questions("judge")[0].data
    assert "secret" not in repr(level)


@pytest.mark.slow
def test_the_game_keeps_the_contract():
    check_game("skills", levels=3)


def test_a_config_can_hold_a_copy_of_the_standard_prompt_for_every_tier():
    keys = {"game": "skills", "user": STANDARD.user}
    config = make_config({"prompts": {"mine": keys}}, load_registry())
    for tier in GAME.tiers:
        check_prompt(make_tier(GAME, tier, {}, Place("tier")), config.condition("skills", "mine"))
