"""The C under ASan and UBSan, where it must also give the answers of the optimised build."""

import math
from random import Random

import pytest

from puzzlebench_pddl.native import Grounded
from tests.plugins.pddl.tasks import is_valid, random_pddl, task
from tests.plugins.pddl.test_solver import generated, walk
from tests.support.sanitizers import sanitized_driver

pytestmark = pytest.mark.slow

DONE, TOO_LARGE = 0, 1
CODES = {None: -1, math.inf: -2}


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    run = sanitized_driver("pddl", tmp_path_factory.mktemp("driver"))
    return lambda jobs: [list(map(int, line.split())) for line in run(jobs)]


def counted(code):
    return len(code), *code


def test_grounding_and_both_searches(driver):
    tasks = [task(*random_pddl(seed)) for seed in range(200)]
    tasks += [generated(tier, k) for tier in ("stacking", "freight", "stairs") for k in range(6)]
    cases, jobs = [], []
    for made in tasks:
        grounded = Grounded(made)
        states = walk(grounded, Random(0), 6)
        codes = [grounded.state_code(state) for state in states]
        budget = 300 if grounded.actions < 1000 else 3
        cases.append((grounded, states, budget))
        jobs += [
            ("g", *counted(grounded.code)),
            ("e", 5000, *counted(codes[-1])),
            ("s", budget, 1, *counted(codes[-1])),
            ("s", budget, len(states), *counted([number for code in codes for number in code])),
            ("l", *counted(codes[-1])),
        ]
    results, statuses = iter(driver(jobs)), set()
    for grounded, states, budget in cases:
        last, space = states[-1], grounded.explore(5000)
        assert next(results) == [DONE, grounded.actions]
        explored, searched = next(results), next(results)
        assert explored[0] == (DONE if space else TOO_LARGE)
        answers = [(searched, grounded.solve(last, budget))]
        for (status, distance, *plan), wanted in answers + (
            [(explored, space.solve(last))] if space else []
        ):
            assert distance == CODES.get(wanted.distance, wanted.distance)
            assert distance < 0 or is_valid(grounded.task, last, grounded.steps(plan))
            statuses.add(status)
        wanted = grounded.distances(states, [None] * len(states), budget)
        assert next(results)[1 : len(states) + 1] == [CODES.get(one, one) for one in wanted]
        assert sorted(grounded.steps(next(results)[1:])) == grounded.legal_steps(last)
    assert statuses == {DONE, TOO_LARGE}


def test_a_grounding_that_is_given_up_frees_all(driver):
    # p(x) holds of 100 objects, and one action makes q(x, y, z) of any three.
    schema = [3, 3, 0, ~0, 0, ~1, 0, ~2, 0, 1, 1, ~0, ~1, ~2, 0]
    start = [100, *(number for one in range(100) for number in (0, one))]
    assert driver([("g", *counted([2, 1, 3, 1, *schema, *start, 0, 0]))]) == [[TOO_LARGE, 0]]
