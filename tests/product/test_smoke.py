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


def test_the_mock_scores_exactly_under_two_workers(bench):
    bench.config(MOCKS)
    selection = ("-k", "mock and (fresh-short or 5x5)", "--bench-levels=4")
    run = bench.pytest(PUZZLES, *selection, "-n2", report=True).ok()
    assert "24 cases: 24 to play, 0 recorded" in run.stdout
    assert f"report: {bench.folder}/reports/index.html" in run.stdout

    scores = {}
    for episode in sorted(bench.export(), key=lambda episode: episode["level"]):
        score = (episode["outcome"], episode["turns"], episode["fallback_turns"])
        scores.setdefault((episode["tier"], episode["model"]), []).append(score)
    assert scores == EXPECTED


EXPECTED = {}


def test_offline_boxoban_skips_with_one_line_that_names_the_setting(bench):
    run = bench.pytest(PUZZLES, "-k", "micro and mock", "--bench-model", "mock/a")
    assert run.code == 5
    [line] = [line for line in run.stdout.splitlines() if line.startswith("10 cases skipped")]
    assert "PUZZLEBENCH_BOXOBAN_DIR" in line
