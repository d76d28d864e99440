"""A game of five methods: its distances, its reader, and all that it gets from them."""

import json
import math
import runpy
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

import puzzlebench
from puzzlebench import api
from puzzlebench.api.state_space import Graph
from puzzlebench.testing import check_game
from tests.support.examples import EXAMPLES

HANOI = SimpleNamespace(**runpy.run_path(str(EXAMPLES / "hanoi/conftest.py")))
GAME, OPTIONS = HANOI.Hanoi(), api.SearchOptions()


class Cliff(api.SearchGame):
    """A walk along a line, whose start is random and whose moves are no text. Below 0 is lost."""

    name = "cliff"
    rules = "Reach {{ 12 }}."

    def first_position(self, rng):
        return rng.randrange(4)

    def legal_moves(self, position):
        return {("step", 1), ("step", -1)} if 0 <= position < 12 else set()

    def after(self, position, move):
        return position + move[1]

    def is_won(self, position):
        return position == 12

    def show(self, position):
        return f"You are at {position}."


def start(game, position):
    data = {"seed": None, "way": [], "shown": game.show(position)}
    game.first_position = lambda rng: position
    return game.start(api.Level(data), OPTIONS)


@given(st.integers(), st.sampled_from([5, 20, 60, 1000]))
def test_a_distance_is_exact_or_unknown_and_known_if_the_space_fits(seed, limit):
    rng, size = Random(seed), 60
    edges = {one: rng.sample(range(size), rng.randrange(4)) for one in range(size)}
    won = rng.sample(range(size), 2)
    matrix = np.array([[other in edges[one] for other in range(size)] for one in range(size)])
    truth = shortest_path(matrix.astype(float), unweighted=True)[:, won].min(axis=1)

    space = Graph(0, lambda one: {str(x): x for x in edges[one]}, won.__contains__, limit).space
    for position in range(size):
        distance, moves = space.distance(position), space.solution(position)
        assert distance in ((truth[position],) if limit == 1000 else (truth[position], None))
        if distance not in (None, math.inf):
            assert len(moves) == distance
            assert int([position, *moves][-1]) in won


@given(st.integers())
def test_a_root_has_the_same_routes_whatever_was_searched_before(seed):
    rng = Random(seed)
    edges = {one: {str(x): x for x in rng.sample(range(40), rng.randrange(4))} for one in range(40)}

    def routes(graph, root):
        found = graph.routes_from(root)
        return {far: list(map(found.way_to, group)) for far, group in found.by_distance.items()}

    graphs = [Graph(root, edges.get, {1, 2}.__contains__, 1000) for root in range(10)]
    for root in filter(graphs[0].serves, range(10)):
        assert routes(graphs[0], root) == routes(graphs[root], root)


@given(st.integers(), st.sampled_from([10, 1000]))
def test_routes_come_in_the_order_of_a_plain_walk_on_which_levels_depend(seed, limit):
    rng = Random(seed)
    edges = {one: {str(x): x for x in rng.sample(range(40), rng.randrange(5))} for one in range(40)}
    graph = Graph(0, edges.get, {1, 2}.__contains__, limit)
    ways, queue = {0: []}, [0]
    for here in queue:
        for name, there in edges[here].items():
            if there not in ways:
                ways[there] = [*ways[here], name]
                queue.append(there)

    routes = graph.routes_from(0)
    for far, group in routes.by_distance.items():
        wanted = [(one, ways[one]) for one in queue if graph.space.distance(one) == far]
        found = list(map(routes.way_to, group))
        assert found == (wanted if routes.is_complete else [one for one in wanted if one in found])


def test_the_ladder_spreads_over_the_lengths_and_never_changes():
    levels = GAME.levels("rungs", OPTIONS)
    distances = [GAME.distance_to_win(GAME.start(levels.load(k), OPTIONS)) for k in range(30)]
    assert (len(set(distances)), min(distances), max(distances)) == (30, 1, 63)
    assert max(distances[:4]) > 3 * min(distances[:4])
    assert levels.load(0).data["shown"].endswith("A: [4, 2]\nB: []\nC: [6, 5, 3, 1]")
    other = GAME.levels("rungs", api.SearchOptions(set="other"))
    assert sum(other.load(k) == levels.load(k) for k in range(30)) < 15


@pytest.mark.parametrize(
    ("reply", "plan"),
    [
        ('{"moves": ["A-B", "A-C"]}', ["A-B", "A-C"]),
        ('{"moves": "A-B, A-C"}', ["A-B", "A-C"]),
        ('{"moves": "a-b a-c"}', ["A-B", "A-C"]),
        ('{"moves": [["A", "B"], ["A", "C"]]}', ["A-B", "A-C"]),
        ("Moves:\n1. Move A to B\n2. A -> C", ["A-B", "A-C"]),
        ('{"moves": ["A-B", "A-B", "A-D"]}', ["A-B", "A-B", "A-D"]),
        ('{"moves": ["the small disc goes right"]}', None),
        ('{"moves": []}', None),
        ('If I play {"moves": ["A-B"]}, I am stuck.', None),
        ("I give up", None),
    ],
)
def test_a_plan_is_read(reply, plan):
    assert GAME.read(start(HANOI.Hanoi(), "AAAAAA"), reply) == plan


def test_each_move_is_graded_and_a_try_gives_no_dead_end_away():
    game = Cliff()
    before = start(game, 1)
    up, down = "('step', 1)", "('step', -1)"
    after = game.play(before, [up, down, down, down, up])
    frames = game.frames(before, after)
    assert [(frame.value, frame.mark) for frame in frames] == [
        (10, None), (11, "wasted move"), (12, "wasted move"), (None, "fatal move"),
    ]  # fmt: skip
    assert (frames[0].text, game.outcome(after)) == ("You are at 2.", "dead_end")
    assert game.simulate(before, [down, down, up]).illegal == up
    assert game.read(before, json.dumps({"moves": ["step 1", "Step -1"]})) == [up, down]


@pytest.mark.parametrize(
    ("moves", "reply", "plan"),
    [
        ([(0, 1), (2, 2)], "Moves: (0, 1), (2,2)", ["(0, 1)", "(2, 2)"]),
        ([(0, 1), (2, 2)], "Moves: (0, 1)", ["(0, 1)"]),
        ([(0, 1), (2, 2)], '{"moves": [[0, 1], [5, 2]]}', ["(0, 1)", "[5, 2]"]),
        ("UDLR", '{"moves": "UUL"}', ["U", "U", "L"]),
        ("UDLR", "DONE", None),
        (["+1", "*2"], '{"moves": ["-1"]}', None),
    ],
)
def test_a_plan_is_read_whatever_the_moves_look_like(moves, reply, plan):
    game = Cliff()
    game.legal_moves, game.after = lambda position: moves, lambda position, move: 12
    assert game.read(start(game, 0), reply) == plan


def test_a_random_start_that_cannot_be_won_is_drawn_again():
    game = Cliff()
    game.first_position = lambda rng: rng.choice([-1, -1, 3])
    levels = game.levels("rungs", OPTIONS)
    assert all(game.reference(game.start(levels.load(k), OPTIONS)) for k in range(10))


@pytest.mark.parametrize(("position", "words"), [(-1, "no win can be"), ([0], "must be hashable")])
def test_a_start_that_gives_no_levels_is_explained(position, words):
    game = Cliff()
    game.first_position = lambda rng: position
    with pytest.raises(api.UserError, match=words):
        game.levels("rungs", OPTIONS).load(0)


def test_a_level_past_the_bound_is_played_but_not_graded():
    game = Cliff()
    game.search_limit = 3
    before = start(game, 1)
    assert (game.distance_to_win(before), game.reference(before)) == (None, None)
    assert game.outcome(game.play(before, ["('step', 1)"] * 11)) == "solved"


def test_a_game_that_has_changed_under_its_stored_level_says_so():
    level, game = GAME.levels("rungs", OPTIONS).load(0), HANOI.Hanoi()
    game.first_position = lambda rng: "BBBBBB"
    with pytest.raises(api.UserError, match="raise its version"):
        game.start(level, OPTIONS)


def test_it_gets_conditions_anchors_and_a_horizon(tmp_path):
    mock = {"provider": "mock", "skill": 0.9, "reach": 0.4}
    plugin = SimpleNamespace(puzzlebench_games=api.hookimpl(lambda: [Cliff()]))
    conditions = ["standard", "native", "history", "try-first"]
    results = puzzlebench.run(
        {"m": mock},
        game="cliff",
        condition=conditions,
        levels=6,
        plugins=[plugin],
        config={},
        db=tmp_path / "results.db",
    )
    lines = {(one["model"], one["condition"]): one for one in results.summary()}
    assert set(lines) == {
        ("solver", "anchor"),
        ("random", "anchor"),
        *(("m", c) for c in conditions),
    }
    assert lines["solver", "anchor"]["optimal_share"] == 1
    assert "horizon" in lines["m", "standard"]
    assert "Reach {{ 12 }}." in json.dumps(results.calls(condition="native")[0]["messages"])


@pytest.mark.slow
def test_the_example_keeps_the_contract(monkeypatch):
    monkeypatch.chdir(EXAMPLES / "hanoi")
    check_game("hanoi")
