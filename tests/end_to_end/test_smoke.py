"""The checkout's own suites, as CI and a new user run them."""

from pathlib import Path

PUZZLES = Path(__file__).parents[2] / "puzzles"

MOCKS = """
[models.mock-perfect]
provider = "mock"
outages = 0.3

[models.mock-half]
provider = "mock"
skill = 0.3
garbage = 0.2

[models.mock-mute]
provider = "mock"
garbage = 1
"""

METRICS = {"5x5": ["lines_right"], "fresh-short": ["turns", "moves"]}
WON, DEAD, SPENT = "solved", "deadlocked", "out_of_budget"
EXPECTED = {
    "5x5": {
        "solver": [(WON, 10)] * 4,
        "line-logic": [(WON, 10)] * 4,
        "mock-perfect": [(WON, 10)] * 4,
        "mock-half": [(WON, 10), ("wrong", 3), (WON, 10), (WON, 10)],
        "mock-mute": [("no_grid", 0)] * 4,
        "random": [("wrong", 3), ("wrong", 0), ("wrong", 1), ("wrong", 1)],
    },
    "fresh-short": {
        "solver": [(WON, 1, 21), (WON, 1, 14), (WON, 1, 27), (WON, 1, 20)],
        "mock-perfect": [(WON, 2, 21), (WON, 1, 14), (WON, 2, 27), (WON, 1, 20)],
        "mock-half": [(WON, 4, 23), (WON, 8, 18), (WON, 2, 27), (WON, 3, 22)],
        "mock-mute": [(DEAD, 3, 3), (SPENT, 20, 20), (DEAD, 3, 3), (SPENT, 20, 20)],
        "random": [(DEAD, 11, 11), (DEAD, 56, 56), (DEAD, 11, 11), (DEAD, 22, 22)],
    },
}


def test_the_mock_scores_exactly_under_two_workers(bench):
    bench.config(MOCKS)
    selection = ("-k", "mock and (fresh-short or 5x5)", "--bench-levels=4")
    run = bench.pytest(PUZZLES, *selection, "-n2", report=True).ok()
    assert "24 cases: 24 to play, 0 recorded" in run.stdout
    assert f"report: {bench.folder}/reports/index.html" in run.stdout

    scores = {}
    for episode in sorted(bench.export(), key=lambda episode: episode["level"]):
        tier = episode["tier"]
        score = episode["outcome"], *(episode[metric] for metric in METRICS[tier])
        scores.setdefault(tier, {}).setdefault(episode["model"], []).append(score)
    assert scores == EXPECTED


def test_offline_boxoban_skips_with_one_line_that_names_the_setting(bench):
    run = bench.pytest(PUZZLES, "-k", "micro and mock", "--bench-model", "mock/a")
    assert run.code == 5
    [line] = [line for line in run.stdout.splitlines() if line.startswith("10 cases skipped")]
    assert "PUZZLEBENCH_BOXOBAN_DIR" in line
