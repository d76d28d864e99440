"""A stronger solver changes what is measured, and never how an episode goes."""

import shutil
from pathlib import Path

import pytest

from puzzlebench_sokoban import solver
from puzzlebench_sokoban.searches import Searches
from tests.plugins.sokoban.playing import SCORER, anchored, episode, level, start

# Too wide for the table. R loses, as the player can then never get behind the box.
DOOR = level("#############|#       #####|#.   @$     #|#       #####|#############")
PACING = ["UD"] * 30


@pytest.fixture(autouse=True)
def no_solver_left_over():
    yield
    solver.solver_for.cache_clear()
    solver._in_use.clear()


def test_a_loss_that_the_referee_cannot_prove_is_measured_but_ends_nothing():
    played = episode(DOOR, "RLU", "D", search_nodes=1, max_turns=2)
    assert (played.end.history, played.outcome) == ("RLUD", "deadlocked")
    assert SCORER.metrics(played).items() >= {"fatal_move": 1, "fatal_kind": "search"}.items()


def test_the_level_ends_on_the_push_at_which_the_referee_sees_the_loss():
    assert episode(DOOR, "RLU", "D").end.history == "R"
    assert episode(DOOR, "RRRRRLL", search_nodes=1).end.history == "RRRR"


@pytest.mark.parametrize(("nodes", "turns", "moves"), [(1, 25, 300), (1000, 20, 200)])
def test_the_budget_follows_the_optimum_only_if_the_referee_finds_it(
    monkeypatch, nodes, turns, moves
):
    monkeypatch.setattr(solver, "START_NODES", 1)
    monkeypatch.setattr(
        Searches, "from_scratch", lambda self, position, _: self.with_table(position, 1000)
    )
    assert start(DOOR, search_nodes=nodes).distance == 9
    assert episode(DOOR, *PACING, search_nodes=nodes).end.turns == turns
    assert len(episode(DOOR, "UD" * 200, search_nodes=nodes, max_plan=400).end.history) == moves


def test_the_referee_is_not_asked_about_a_budget_that_decides_nothing(monkeypatch):
    monkeypatch.delattr(Searches, "by_a_star")
    assert episode(DOOR, *PACING[:19]).outcome is None
    assert episode(DOOR, *PACING, max_turns=22).outcome == "out_of_budget"
    lane, left_gap, right_gap = f"#{'':48}#", "# " + "#" * 48, "#" * 48 + " #"
    winding = [f"#{'@':48}#", *[right_gap, lane, left_gap, lane] * 3, right_gap, f"#{'.$':48}#"]
    long = anchored(level("|".join(["#" * 50, *winding, "#" * 50])), "solver")
    assert (long.outcome, len(long.end.history) > 300) == ("solved", True)


@pytest.mark.slow
def test_an_older_database_played_past_unknown_resumes_and_rescores(bench):
    shutil.copytree(Path(__file__).with_name("played-past-unknown"), bench.folder, dirs_exist_ok=1)
    (bench.folder / "results.sqlite").rename(bench.db)
    unknown = """SELECT count(*) FROM episodes WHERE turns LIKE '%"status_after":"unknown"%'"""
    assert bench.query(unknown) == [(3,)]
    bench.pytest("door.suite.toml").ok()
    assert "4 episodes replayed" in bench.cli("rescore").ok().output
    assert bench.query("SELECT count(*) FROM calls WHERE failure IS NULL") == [(10,)]
    fields = ("model", "outcome", "turns", "moves", "fatal_move")
    found = {tuple(row[field] for field in fields) for row in bench.export()}
    assert found >= {("whole", "deadlocked", 5, 9, 1), ("half", "deadlocked", 5, 9, 1)}
