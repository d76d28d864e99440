"""The C under ASan and UBSan, where it must also give the answers of the optimised build."""

from random import Random

import pytest

from puzzlebench_nonogram._native import ffi, lib
from puzzlebench_nonogram.generator import RECIPES
from puzzlebench_nonogram.puzzle import Puzzle, clue_of
from puzzlebench_nonogram.solver import settle_line
from tests.plugins.nonogram.strategies import random_grid
from tests.support.sanitizers import sanitized_driver

SIDES = [1, 2, 5, 15, 30, 31, 62, 63, 64, 100]


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return sanitized_driver("nonogram", tmp_path_factory.mktemp("driver"))


def clue_bytes(grid):
    puzzle = Puzzle.of(grid)
    return [size for clue in (*puzzle.rows, *puzzle.columns) for size in (*clue, 0)]


def solved(height, width, budget, clues):
    report, grids = ffi.new("nonogram_report *"), ffi.new("char[]", 30_000)
    status = lib.nonogram_solve(height, width, clues, len(clues), budget, report, grids)
    return f"{status} {report.solutions}"


def test_solving_sound_and_broken_clues(driver):
    rng, cases = Random(0), [(0, 5, 9, []), (101, 1, 9, [0] * 102), (1, 1, 9, [1] * 300)]
    for seed in range(400):
        height, width = rng.choice(SIDES), rng.choice(SIDES)
        clues = clue_bytes(random_grid(height, width, rng.choice([0, 0.3, 0.5, 0.8, 1]), seed))
        at = rng.randrange(len(clues))
        spoilt = [clues[:at], [*clues[:at], rng.choice([0, 1, 2, 255]), *clues[at + 1 :]]]
        cases.append((height, width, rng.choice([0, 300]), rng.choice([clues, clues, *spoilt])))
    cases += [(15, 15, 10**6, clue_bytes(random_grid(15, 15, 0.4, seed))) for seed in range(30)]
    cases.append((100, 100, 0, clue_bytes(["#." * 50, ".#" * 50] * 50)))
    cases.append((63, 63, 10**6, [1, 0] * 126))
    results = driver(("s", *case[:3], len(case[3]), *case[3]) for case in cases)
    assert results == [solved(*case) for case in cases]
    assert {int(result[0]) for result in results} == set(range(lib.NONOGRAM_NO_MEMORY))


def test_settling_lines(driver):
    rng, cases = Random(0), []
    for length in range(1, 103):
        for density in (0, 0.2, 0.5, 0.9, 1):
            [line] = random_grid(1, length, density, length)
            cases.append((clue_of(line), "".join(rng.choice([cell, "?"]) for cell in line)))
        cases += [([1] * (length // 2 + extra), "?" * length) for extra in (0, 1)]
    results = driver(("l", line, len(clue) + 1, *clue, 0) for clue, line in cases)
    assert results == [settle_line(*case) or "-" for case in cases]


def test_generating(driver):
    recipes = [*RECIPES.values(), (62, 192, 0, 99, 0, 0)]
    cases = [(seed, 7, 200, recipe) for seed in (0, 2**64 - 1) for recipe in recipes]
    expected = []
    for seed, family, families, recipe in cases:
        grid = ffi.new("char[]", 4000)
        lib.nonogram_generate(ffi.new("nonogram_recipe *", recipe), seed, family, families, grid)
        expected.append(ffi.string(grid).decode().replace("\n", "/"))
    assert all(expected)
    assert driver(("g", *case[:3], *case[3]) for case in cases) == expected
