"""The C under ASan and UBSan, where it must also give the answers of the optimised build."""

from random import Random

import pytest

from puzzlebench_sokoban.board import Board
from puzzlebench_sokoban.fresh import generate
from puzzlebench_sokoban.native import UNKNOWN, UNSOLVABLE, Meter, NativeBoard
from tests.plugins.sokoban.plain import random_level
from tests.support.sanitizers import sanitized_driver


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return sanitized_driver("sokoban", tmp_path_factory.mktemp("driver"))


def job(rows, nodes):
    return "s", nodes, len(rows[0]), "".join(rows).replace(" ", "-")


@pytest.mark.slow
def test_solving(driver):
    rng = Random(0)
    shapes = [(1, 3, 1), (4, 4, 3), (4, 4, 14), (8, 3, 4), (3, 8, 5), (8, 8, 2), (10, 10, 6)] * 20
    shapes += [(8, 8, 4), (8, 8, 4), (8, 8, 30), (8, 8, 63), (20, 20, 100)]
    shapes += [(8, 16, 2), (16, 8, 60), (3, 43, 2), (11, 11, 4)] * 2
    cases = [(random_level(rng, *shape), rng.choice([1, 100, 5000])) for shape in shapes]
    crowd = ["#" * 50, f"#{'@':48}#", *[f"#{' $.' * 16}#"] * 46, f"#{'':48}#", "#" * 50]
    cases += [(crowd, 5000), (generate(1, 90), 10**6)]
    seen = set()
    for (rows, nodes), line in zip(cases, driver(job(*case) for case in cases), strict=True):
        board = Board.from_rows(rows)
        native, start, budget = NativeBoard(board), board.start, Meter().allowing(nodes, 1 << 30)
        table, wide = native.table(), native.wide_table(budget)
        two_ended = native.two_ended(start, budget)
        expected = [*native.a_star(start, budget), *two_ended]
        expected += [*native.two_ended(start, budget, wide), wide.distance(start) if wide else -2]
        expected += [*table.solve(start), table.distance(start)] if table else []
        assert line.split(" ")[1:] == ["" if word is None else str(word) for word in expected]
        seen.add((min(two_ended.distance, 1), bool(table)))
    assert seen >= {(kind, table) for kind in (UNKNOWN, UNSOLVABLE, 1) for table in (False, True)}


def test_unsound_boards_are_refused(driver):
    boards = [["###"], ["####", "#@$.", "####"], ["###", "#@#", "###"]]
    boards.append(["#" * 51, f"#{'@$.':49}#", "#" * 51])
    assert driver(job(rows, 9) for rows in boards) == [""] * 4


def test_generating(driver):
    cases = [(seed, length) for seed in (0, 2**64 - 1) for length in (4, 11, 30, 60, 85)]
    expected = ["".join(generate(*case)) for case in cases]
    assert driver(("g", *case) for case in cases) == expected
