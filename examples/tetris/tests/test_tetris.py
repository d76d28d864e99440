from puzzlebench_tetris.well import EMPTY, ROTATIONS, drop, heights

from puzzlebench.testing import check_game


def test_contract():
    check_game("tetris", levels=1)


def test_a_piece_rests_on_the_stack_and_full_rows_go():
    well = (*EMPTY[2:], "#.........", "#######.##")
    assert drop(well, "T", 0, 6) == ((*EMPTY[1:], "#.....###."), 1)
    assert heights(drop(well, "I", 0, 0)[0]) == [3, 3, 3, 3, 1, 1, 1, 0, 1, 1]
    assert drop(("#.........",) * 20, "O", 0, 0) is None
    assert [len(shapes) for shapes in ROTATIONS.values()] == [2, 1, 4, 2, 2, 4, 4]
