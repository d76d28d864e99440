"""The C solver, against a plain search in Python that knows only the schemas."""

import math
from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from puzzlebench.api import UserError
from puzzlebench_pddl import generator, rules
from puzzlebench_pddl.native import Grounded
from puzzlebench_pddl.replies import parse_step
from puzzlebench_pddl.solver import Solver
from puzzlebench_pddl.task import Literal
from tests.plugins.pddl.tasks import is_valid, plain_distances, random_pddl, task


def generated(tier, index):
    return rules.task_of(generator.levels(tier, "v1").load(index))


def walk(grounded, rng, steps):
    states = [grounded.task.start]
    while len(states) <= steps and (legal := grounded.legal_steps(states[-1])):
        states.append(grounded.task.after(states[-1], rng.choice(legal)))
    return states


def test_random_tasks_get_the_distances_of_a_plain_search():
    seen = Counter()
    for seed in range(100):
        made, rng = task(*random_pddl(seed)), Random(seed)
        distances, following = plain_distances(made)
        if seed % 4:  # a goal drawn at random is seldom far away
            far = list(following)[-1]
            goal = [Literal(atom, atom in far) for atom in sorted(far ^ made.start)]
            made = replace(made, goal=goal)
            distances, following = plain_distances(made)
        grounded = Grounded(made)
        space = grounded.explore(10_000)
        assert {state: space.distance(state) for state in distances} == distances, seed
        states = [made.start]
        while len(states) < 8 and following[states[-1]]:
            states.append(rng.choice(following[states[-1]]))
        wanted = [distances[state] for state in states]
        assert grounded.distances(states, [None] * len(states), 10_000) == wanted, seed
        for found in (grounded.solve(states[-1], 10_000), space.solve(states[-1])):
            assert found.distance == wanted[-1], seed
            assert found.plan is None or len(found.plan) == wanted[-1], seed
            assert (found.plan is not None and is_valid(made, states[-1], found.plan)) == (
                wanted[-1] < math.inf
            )
        seen.update(wanted)
        seen["fatal"] += wanted[0] < math.inf == wanted[-1]
    assert min(seen[kind] for kind in (0, 1, 2, 3, 4, math.inf, "fatal")) >= 5


@pytest.mark.parametrize("tier", ["stacking", "freight"])
def test_a_search_agrees_with_the_whole_space_or_says_nothing(tier):
    settled = Counter()
    for index in (0, 4, 12):
        grounded = Grounded(generated(tier, index))
        space = grounded.explore(100_000)
        for seed in range(10):
            states = walk(grounded, Random(seed), 12)
            wanted = [space.distance(state) for state in states]
            for budget in (0, 20, 100_000):
                known = [wanted[0] if seed % 2 else None] + [None] * (len(states) - 1)
                found = grounded.distances(states, known, budget)
                assert all(one in (None, right) for one, right in zip(found, wanted, strict=True))
                settled[budget] += sum(one is not None for one in found)
    assert settled[0] < settled[20] < settled[100_000] == 3 * 10 * 13


def test_the_states_of_a_shortest_plan_need_no_search():
    grounded = Grounded(generated("stacking", 3))
    distance, plan = grounded.solve(grounded.task.start, 100_000)
    states = [grounded.task.start]
    for step in plan:
        states.append(grounded.task.after(states[-1], step))
    found = grounded.distances(states, [distance] + [None] * len(plan), 0)
    assert found == list(range(distance, -1, -1))


def test_the_stairs_have_their_lengths_and_no_plan_is_shorter():
    searched = 0
    for index, length in enumerate(generator.RUNGS):
        level = generator.levels("stairs", "v1").load(index)
        made = rules.task_of(level)
        plan = [parse_step(step) for step in level.data["shortest"].split("\n")]
        assert (len(plan), is_valid(made, made.start, plan)) == (length, True)
        if length <= 24:
            assert Grounded(made).solve(made.start, 100_000).distance == length
            searched += 1
    assert (searched, len(set(generator.RUNGS)), max(generator.RUNGS)) == (11, 24, 96)


def test_a_long_search_is_kept_on_disk_and_a_damaged_file_costs_only_the_search(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("puzzlebench_pddl.solver._WORTH_KEEPING_SECONDS", -1)
    made = generated("stacking", 0)
    best = Solver(made).best
    [kept] = (tmp_path / "puzzlebench" / "pddl").iterdir()
    with monkeypatch.context() as patch:
        patch.delattr(Grounded, "explore")
        assert Solver(made).best == best
    kept.write_bytes(kept.read_bytes()[:9] + b"\xff")
    assert Solver(made).best == best


@pytest.mark.parametrize(
    "action",
    [
        ":effect (p ?a ?b ?c ?d ?e ?f)",
        # No instance is legal, so only the limit on work can end this one.
        pytest.param(":precondition (not (= ?f ?f))", marks=pytest.mark.slow),
    ],
)
def test_a_grounding_that_would_explode_is_refused(action):
    variables = "?a ?b ?c ?d ?e ?f"
    domain = f"""(define (domain d) (:predicates (p {variables}))
                   (:action a :parameters ({variables}) {action}))"""
    objects = " ".join(f"o{number}" for number in range(100))
    problem = f"(define (problem p) (:objects {objects}) (:goal (p o1 o2 o3 o4 o5 o6)))"
    with pytest.raises(UserError, match="too large to ground: the limits are 200,000 actions"):
        Grounded(task(domain, problem))
