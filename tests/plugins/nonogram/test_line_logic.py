from itertools import combinations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from puzzlebench_nonogram.puzzle import clue_of
from puzzlebench_nonogram.solver import settle_line
from tests.support.reach import reached, reaches


def placements(clue, length):
    for slots in combinations(range(length - sum(clue) + 1), len(clue)):
        line = ""
        for block, (slot, size) in enumerate(zip(slots, clue, strict=True)):
            line = line.ljust(slot + sum(clue[:block]), ".") + "#" * size
        yield line.ljust(length, ".")


def brute_force(clue, line):
    known = [(cell, value) for cell, value in enumerate(line) if value != "?"]
    fitting = [p for p in placements(clue, len(line)) if all(p[c] == v for c, v in known)]
    if not fitting or sum(clue) > len(line):
        return None
    return "".join(c[0] if len(set(c)) == 1 else "?" for c in zip(*fitting, strict=True))


@pytest.mark.parametrize("length", range(1, 7))
def test_every_short_line_equals_brute_force(length):
    clues = {tuple(clue_of("".join(cells))) for cells in product("#.", repeat=length + 1)}
    for clue, cells in product(clues, product("#.?", repeat=length)):
        assert settle_line(clue, "".join(cells)) == brute_force(clue, "".join(cells))


@st.composite
def lines(draw, lengths, max_blocks):
    """A placement with some cells hidden, and now and then one cell changed."""
    length = draw(lengths)
    edges = sorted(draw(st.sets(st.integers(0, length), max_size=2 * max_blocks)))
    truth = ["#" if sum(edge <= cell for edge in edges) % 2 else "." for cell in range(length)]
    shown = draw(st.sets(st.integers(0, length - 1)))
    cells = [value if cell in shown else "?" for cell, value in enumerate(truth)]
    if draw(st.booleans()):
        cells[draw(st.integers(0, length - 1))] = draw(st.sampled_from("#."))
    return clue_of("".join(truth)), "".join(cells)


def assert_equals_brute_force(clue, line):
    expected = brute_force(clue, line)
    reached("contradiction", expected is None)
    reached("deduction", clue and expected not in (None, line))
    assert settle_line(clue, line) == expected


@reaches(deduction=0.2, contradiction=0.03, many_blocks=0.15)
@settings(max_examples=300)
@given(lines(st.integers(1, 22), max_blocks=8))
def test_lines_with_many_blocks_equal_brute_force(case):
    reached("many_blocks", len(case[0]) >= 3)
    assert_equals_brute_force(*case)


@reaches(deduction=0.2, contradiction=0.03)
@settings(max_examples=150)
@given(lines(st.sampled_from([29, 30, 31, 32, 33, 61, 62, 63, 64, 65, 99, 100]), max_blocks=2))
def test_lines_around_each_word_size_equal_brute_force(case):
    assert_equals_brute_force(*case)


@pytest.mark.parametrize("length", [1, 15, 16, 17, 30, 31, 32, 62, 63, 64, 100])
def test_the_extreme_clues_of_a_length(length):
    blank = "?" * length
    assert settle_line([], blank) == "." * length
    assert settle_line([length], blank) == "#" * length
    assert settle_line([length + 1], blank) is None
    assert settle_line([1], "#" + blank[1:]) == "#".ljust(length, ".")
    assert settle_line([1], blank[1:] + "#") == "#".rjust(length, ".")
    most = (length + 1) // 2
    assert settle_line([1] * most, blank) == (("#." * most)[:-1] if length % 2 else blank)
