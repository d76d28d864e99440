"""Nonograms by SAT: a check that shares nothing with the C solver, and its peer in benchmarks.

This is the order encoding: a variable says "this block starts at this cell or later". It needs
about three short clauses for each place of each block, and nothing for pairs of places.
"""

from itertools import pairwise

from pysat.solvers import Cadical195


def encode(rows, columns):
    """Clauses over the cells, which are the variables from 1, row after row."""
    width, cells = len(columns), range(1, len(rows) * len(columns) + 1)
    true = len(cells) + 1
    clauses, used = [[true]], true
    lines = [(clue, cells[row * width : (row + 1) * width]) for row, clue in enumerate(rows)]
    lines += [(clue, cells[column::width]) for column, clue in enumerate(columns)]
    for clue, line in lines:
        slack = len(line) - sum(clue) - len(clue) + 1
        # shifts[j][t]: block j lies t or more cells past its earliest place
        firsts = [used + 1 + slack * block for block in range(len(clue))]
        shifts = [[true, *range(first, first + slack), -true] for first in firsts]
        used += slack * len(clue)
        clauses += _line_clauses(clue, line, shifts, slack, true)
    return clauses


def _line_clauses(clue, line, shifts, slack, true):
    clauses = []
    for shift in shifts:
        clauses += [[-more, less] for less, more in pairwise(shift[1:-1])]
    for shift, following in pairwise(shifts):
        clauses += [[-shift[t], following[t]] for t in range(1, slack + 1)]
    earliest, previous = 0, [true] + [-true] * (slack + 1)
    for size, shift in zip(clue, shifts, strict=True):
        # A cell is empty between the end of one block and the start of the next...
        clauses += [
            [previous[t + 1], -shift[t], -line[earliest - 1 + t]]
            for t in range(earliest == 0, slack + 1)
        ]
        # ...and filled between a block's start and its end.
        clauses += [
            [shift[min(t, slack) + 1], -shift[max(t - size + 1, 0)], line[earliest + t]]
            for t in range(size + slack)
        ]
        earliest, previous = earliest + size + 1, shift
    after = range(earliest == 0, slack)
    return clauses + [[previous[t + 1], -line[earliest - 1 + t]] for t in after]


def solutions(clauses, height, width):
    """Up to two grids: solve, forbid that grid, and solve again."""
    found = []
    with Cadical195(bootstrap_with=clauses) as solver:
        while len(found) < 2 and solver.solve():
            cells = solver.get_model()[: height * width]
            text = "".join("#" if cell > 0 else "." for cell in cells)
            found.append([text[start : start + width] for start in range(0, len(text), width)])
            solver.add_clause([-cell for cell in cells])
    return found


def solve(rows, columns):
    return solutions(encode(rows, columns), len(rows), len(columns))
