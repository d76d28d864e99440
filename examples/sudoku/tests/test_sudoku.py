from puzzlebench_sudoku.grids import make_puzzle, solutions

from puzzlebench.testing import check_game


def test_contract():
    check_game("sudoku")


def test_a_puzzle_has_one_solution():
    puzzle = make_puzzle("any seed", 48)
    assert puzzle.count(".") == 48
    assert len(list(solutions(puzzle))) == 1
