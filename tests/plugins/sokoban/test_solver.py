import mmap
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.sokoban_solver import a_star, read_boxoban, read_microban, two_ended
from puzzlebench_sokoban import table_slot
from puzzlebench_sokoban.board import Board
from puzzlebench_sokoban.fresh import generate
from puzzlebench_sokoban.native import Meter, NativeBoard, Stopped
from puzzlebench_sokoban.pushes import pushes_from
from puzzlebench_sokoban.solver import MOVE_NODES, UNKNOWN, UNSOLVABLE, Solver
from tests.plugins.sokoban import plain
from tests.plugins.sokoban.playing import GAME, hall, level, load, start
from tests.support.reach import reached, reaches

# Floors of 8 reach the table's edges, and one of 9 or 10 is too wide for it.
SHAPES = [(4, 4), (3, 5), (4, 5), (2, 8), (8, 2), (1, 8), (2, 10), (9, 2)]


def budget(nodes=10**7, max_bytes=10**9):
    return Meter().allowing(nodes, max_bytes)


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
def test_every_solver_equals_plain_search_at_the_start_and_after_random_play(rows, moves):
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
        check(drawn, NativeBoard(board).a_star(position, budget()), expected)
        check(drawn, NativeBoard(board).two_ended(position, budget()), expected)
        assert ours.distance(position) == ours.solve(position).distance
        assert expected is None or ours.deadlock(position) is None


@reaches(crowded=0.15)
@settings(max_examples=60)
@given(plain.levels([(4, 5), (5, 5), (3, 8)], 7))
def test_table_equals_a_star_on_crowded_boards(rows):
    board = Board.from_rows(rows)
    distance = a_star(board).distance
    reached("crowded", distance > 0 and len(plain.cells(rows, "$*")) >= 4)
    assert Solver(board, 1).best.distance == distance


def test_two_ended_search_gives_the_very_moves_of_a_star_with_any_table():
    rng, found = Random(0), []
    # Enough boxes for the pruning of pairs, and floors that need the second word.
    shapes = [(4, 5, 4), (5, 5, 5), (3, 9, 4), (4, 4, 7), (6, 6, 3), (9, 10, 2), (8, 16, 2)]
    for shape in shapes * 25:
        board = Board.from_rows(plain.random_level(rng, *shape))
        native, expected = NativeBoard(board), a_star(board)
        table = native.wide_table(budget(rng.choice([1, 300, 3000])))
        assert two_ended(board) == expected
        assert native.two_ended(board.start, budget(), table) == expected
        assert table.distance(board.start) in (expected.distance, UNKNOWN)
        found.append((expected.distance > 5, table.distance(board.start) == UNKNOWN))
    assert all(found.count((long, beyond)) > 5 for long in (0, 1) for beyond in (0, 1))


def test_distances_along_random_play_on_wide_floors_equal_those_of_a_star():
    rng, distances = Random(1), []
    for shape in [(3, 12, 3), (9, 5, 3), (5, 10, 4), (12, 12, 2)] * 3:
        board = Board.from_rows(plain.random_level(rng, *shape))
        solver, position = Solver(board, MOVE_NODES), board.start
        for _ in range(8):
            position = board.move(position, rng.choice("UDLR")) or position
            expected = NativeBoard(board).a_star(position, budget())
            assert solver.solve(position).distance == solver.distance(position) == expected.distance
            distances.append(expected.distance)
    assert sum(distance > 0 for distance in distances) > 30
    assert UNSOLVABLE in distances


def test_table_equals_a_star_along_random_pushes_in_full_rooms():
    live, lost_unseen = set(), set()
    for seed in range(10):
        board, rng = Board.from_rows(generate(seed, 40)), Random(seed)
        table, native, position = Solver(board, 1), NativeBoard(board), board.start
        for _ in range(5):
            onward = []
            for _, _, after in pushes_from(board, position):
                distance = table.distance(after)
                assert distance == native.a_star(after, budget()).distance
                if distance > 0:
                    onward.append(after)
                elif distance == UNSOLVABLE and not table.deadlock(after):
                    lost_unseen.add((seed, after))
            live.update((seed, after) for after in onward)
            position = rng.choice(onward or [position])
    assert len(live) > 50
    assert len(lost_unseen) > 10


@pytest.mark.parametrize("stride", [20, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["unfiltered/train", "medium/train", "hard"])
def test_every_boxoban_length_by_each_solver(boxoban, name, stride):
    levels = read_boxoban(boxoban / name / "000.txt")
    expected = lengths(boxoban / name / "000.optimal")
    assert len(levels) == len(expected) == 1000
    for index, rows in list(enumerate(levels))[::stride]:
        board = Board.from_rows(rows)
        check(rows, Solver(board, 1).best, expected[index])
        check(rows, two_ended(board), expected[index])
        if index % 5 == 0:
            assert a_star(board) == two_ended(board)


def check_microban(boards, expected):
    for index, moves in expected.items():
        board = boards[index]
        check(board.draw(board.start), Solver(board, MOVE_NODES).best, moves)


def test_microban_where_plain_search_knows_the_length(shared_data):
    boards, expected = read_microban(shared_data / "sokoban")
    assert (len(boards), len(expected)) == (155, 145)
    check_microban(boards, expected)


@pytest.mark.slow
def test_the_rest_of_microban_but_one(shared_data):
    by_a_star_too = {104: 75, 110: 166, 122: 296, 138: 335, 149: 135}
    by_two_ends_only = {92: 91, 143: 123, 144: 47, 145: 51}
    check_microban(read_microban(shared_data / "sokoban")[0], by_a_star_too | by_two_ends_only)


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


@pytest.mark.parametrize("search", [NativeBoard.a_star, NativeBoard.two_ended])
def test_a_spent_budget_is_unknown_and_never_unsolvable(search):
    board = Board.from_rows(generate(1, 60))
    native = NativeBoard(board)
    found = [search(native, board.start, budget(2**power)).distance for power in range(18)]
    assert found == sorted(found)
    assert set(found) == {UNKNOWN, 60}
    assert search(native, board.start, budget(max_bytes=1000)) == (UNKNOWN, None)


@pytest.mark.parametrize("search", [NativeBoard.a_star, NativeBoard.two_ended])
def test_a_stopped_search_has_no_answer(search):
    board, meter = Board.from_rows(generate(1, 60)), Meter()
    meter.stop()
    with pytest.raises(Stopped):
        search(NativeBoard(board), board.start, meter.allowing(10**7, 10**9))


def test_many_levels_at_once_keep_only_the_newest_tables(monkeypatch):
    boards = [Board.from_rows(generate(seed, 20)) for seed in range(12)]
    sizes = [NativeBoard(board).table().size for board in boards]
    monkeypatch.setattr(table_slot, "MAX_BYTES", sum(sizes[-3:]))
    solvers, made, make = [Solver(board, 1) for board in boards], [], NativeBoard.table
    monkeypatch.setattr(NativeBoard, "table", lambda native: made.append(1) or make(native))
    assert [one.distance(one.board.start) for one in solvers[::-1]] == [20] * 12
    assert len(made) == 9


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux's /proc")
def test_interleaved_episodes_take_bounded_memory_and_at_most_one_table_a_turn(monkeypatch):
    monkeypatch.setattr(table_slot, "MAX_BYTES", 20_000_000)
    levels, before = [load("fresh-long", index) for index in range(300)], resident_bytes()
    states, made, make = [start(one) for one in levels], [], NativeBoard.table
    monkeypatch.setattr(NativeBoard, "table", lambda native: made.append(1) or make(native))
    for _ in range(2):
        states = [GAME.play(one, GAME.read(one, GAME.reference(one))) for one in states]
    assert all(len(one.history) + one.distance == one.rules.solver.best.distance for one in states)
    assert 0 < len(made) <= 2 * len(states)
    assert resident_bytes() - before < 4 * table_slot.MAX_BYTES


def test_the_largest_board():
    board = Board.from_rows(hall(50, 3).data["rows"])
    assert Solver(board, 1).best.distance == 3 + 4 + 4


def test_hundreds_of_boxes():
    rows = ["#" * 50, *[f"#{'* ' * 24}#", f"#{' ' * 48}#"] * 23, f"#{'@$ .':48}#", "#" * 50]
    assert Solver(Board.from_rows(rows), 1).best == (2, "RR")


def test_a_small_board_with_too_many_layouts_is_searched():
    drawing = "|".join(["#" * 10, "#@$ .    #", *["#        #", "#  *  *  #"] * 3, "#        #"])
    board = Board.from_rows(level(drawing + "|" + "#" * 10).data["rows"])
    assert NativeBoard(board).table() is None
    assert Solver(board, 1).best == (2, "RR")


@pytest.mark.parametrize("drawing", ["####|#@$.|####", "#####|#@$ #|#####", "#####|#@ .#|#####"])
def test_a_board_that_would_be_unsafe_in_c_is_refused(drawing):
    with pytest.raises(ValueError, match="cannot take"):
        Solver(Board.from_rows(drawing.split("|")), 1)
