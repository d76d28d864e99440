from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.sokoban_solver import read_boxoban
from puzzlebench_sokoban import solver
from puzzlebench_sokoban._native import ffi, lib
from puzzlebench_sokoban.board import Board
from puzzlebench_sokoban.collection import split
from puzzlebench_sokoban.drawing import tidy
from puzzlebench_sokoban.fresh import generate
from puzzlebench_sokoban.solver import MOVE_NODES, START_NODES, UNKNOWN, UNSOLVABLE, Solver, search
from tests.sokoban import plain
from tests.sokoban.playing import hall, level
from tests.support.reach import reached, reaches

# Floors of 8 reach the table's edges, and one of 9 or 10 is too wide for it.
SHAPES = [(4, 4), (3, 5), (4, 5), (2, 8), (8, 2), (1, 8), (2, 10), (9, 2)]


def lengths(path):
    return dict(map(int, line.split()) for line in path.read_text().splitlines())


def check(rows, solution, expected):
    assert solution.distance == (UNSOLVABLE if expected is None else expected)
    if expected is not None:
        assert len(solution.moves) == expected
        assert plain.solves(rows, solution.moves)


@reaches(needs_moves=0.3, unsolvable=0.1)
@settings(max_examples=250)
@given(plain.levels(SHAPES, 3), st.text("UDLR", max_size=12))
def test_both_solvers_equal_plain_search_at_the_start_and_after_random_play(rows, moves):
    board = Board.from_rows(rows)
    ours, later = Solver(board, MOVE_NODES), board.start
    for letter in moves:
        later = board.move(later, letter) or later
    for position in (board.start, later):
        drawn = board.draw(position)
        expected = plain.shortest(drawn)
        reached("needs_moves", expected)
        reached("unsolvable", expected is None)
        check(drawn, ours.solve(position), expected)
        check(drawn, search(board, position, MOVE_NODES), expected)
        assert ours.distance(position) == ours.solve(position).distance
        assert expected is None or ours.deadlock(position) is None


@reaches(crowded=0.15)
@settings(max_examples=60)
@given(plain.levels([(4, 5), (5, 5), (3, 8)], 7))
def test_table_equals_a_star_on_crowded_boards(rows):
    board = Board.from_rows(rows)
    distance = search(board, board.start, 10**7).distance
    reached("crowded", distance > 0 and len(plain.cells(rows, "$*")) >= 4)
    assert Solver(board, 1).best.distance == distance


@pytest.mark.parametrize("seed", range(10))
def test_table_equals_a_star_along_random_play_in_full_rooms(seed):
    board, rng = Board.from_rows(generate(seed, 40)), Random(seed)
    table, position = Solver(board, 1), board.start
    for _ in range(25):
        position = board.move(position, rng.choice(board.legal_moves(position)))
        assert table.distance(position) == search(board, position, MOVE_NODES).distance


@pytest.mark.parametrize("name", ["unfiltered/train", "medium/train", "hard"])
def test_every_boxoban_length_by_table_and_by_a_star(boxoban, name):
    levels = read_boxoban(boxoban / name / "000.txt")
    expected = lengths(boxoban / name / "000.optimal")
    assert len(levels) == len(expected) == 1000
    for index, rows in enumerate(levels):
        board = Board.from_rows(rows)
        check(rows, Solver(board, 1).best, expected[index])
        check(rows, search(board, board.start, START_NODES), expected[index])


def test_150_of_microban_within_the_default_budget(shared_data):
    """The other five each take a minute or more to use the budget up, so they are only read."""
    entries = split((shared_data / "sokoban" / "Microban.xsb").read_text())
    levels = [tidy(entry.lines, entry.numbers) for entry in entries]
    beyond_plain_search = {104: 75, 110: 166, 122: 296, 138: 335, 149: 135}
    expected = lengths(shared_data / "sokoban" / "Microban.optimal") | beyond_plain_search
    assert (len(levels), len(expected)) == (155, 150)
    assert entries[154].title == "155 'The Dungeon'"
    for index, moves in expected.items():
        check(levels[index], Solver(Board.from_rows(levels[index]), MOVE_NODES).best, moves)


@pytest.mark.parametrize(
    ("drawing", "kind"),
    [
        ("######|#$   #|# @. #|#    #|######", "corner"),
        ("######|# $  #|# @. #|#    #|######", "dead_square"),
        ("#######|# $$..#|# @   #|#######", "frozen"),
        ("#######|#     #|# **  #|# *$ .#|# @   #|#######", "frozen"),
        ("#######|#     #|# **  #|# **  #|# @$. #|#######", None),
        ("#######|# $ @.#|#######", None),
    ],
)
def test_kinds_of_deadlock(drawing, kind):
    board = Board.from_rows(drawing.split("|"))
    assert Solver(board, 1).deadlock(board.start) == kind


def test_a_spent_budget_is_unknown_and_never_unsolvable():
    board = Board.from_rows(generate(1, 60))
    found = [search(board, board.start, 2**power).distance for power in range(18)]
    assert found == sorted(found)
    assert set(found) == {UNKNOWN, 60}


def test_the_memory_budget_stops_a_search(monkeypatch):
    monkeypatch.setattr(solver, "MAX_BYTES", 1000)
    board = Board.from_rows(generate(1, 60))
    assert search.__wrapped__(board, board.start, 10**7) == (UNKNOWN, None)


def test_the_largest_board():
    board = Board.from_rows(hall(50, 3).data["rows"])
    assert Solver(board, 1).best.distance == 3 + 4 + 4


def test_hundreds_of_boxes():
    rows = ["#" * 50, *[f"#{'* ' * 24}#", f"#{' ' * 48}#"] * 23, f"#{'@$ .':48}#", "#" * 50]
    assert Solver(Board.from_rows(rows), 1).best == (2, "RR")


def test_a_small_board_with_too_many_layouts_goes_to_a_star():
    drawing = "|".join(["#" * 10, "#@$ .    #", *["#        #", "#  *  *  #"] * 3, "#        #"])
    board = Board.from_rows(level(drawing + "|" + "#" * 10).data["rows"])
    native = ffi.gc(lib.sok_board_new(board.cells.encode(), 10, 10), lib.sok_board_free)
    assert lib.sok_table_new(native, ffi.new("sok_table **")) == UNKNOWN
    assert Solver(board, 1).best == (2, "RR")


@pytest.mark.parametrize("drawing", ["####|#@$.|####", "#####|#@$ #|#####", "#####|#@ .#|#####"])
def test_a_board_that_would_be_unsafe_in_c_is_refused(drawing):
    with pytest.raises(ValueError, match="cannot take"):
        Solver(Board.from_rows(drawing.split("|")), 1)
