"""Sokoban through the real commands."""

import json

import pytest


@pytest.mark.slow
def test_a_users_levels_are_played_scored_and_exported(bench):
    bench.write("mine.xsb", "; Room\n7#\n#5-#\n#@$-.-#\n#5-#\n7#\n\n; Open\n####\n#@$.\n####\n")
    bench.write(
        "my.suite.toml",
        'game = "sokoban"\n[tiers.mine]\nfile = "mine.xsb"\n[tiers.micro]\nlevels = 1\n',
    )
    replies = json.dumps(['{"moves": "DD"}', "no", "no", '{"moves": "RU"}'])
    bench.config(f'[models.script]\nprovider = "mock"\nreplies = {replies}\n')
    run = bench.pytest("my.suite.toml")
    assert "mine.xsb, level 2 ('Open'), line 10: the wall round the player is open" in run.output
    assert "PUZZLEBENCH_BOXOBAN_DIR" in run.output

    [episode] = [row for row in bench.export() if row["model"] == "script"]
    expected = {"level": "mine-000", "outcome": "deadlocked", "optimal": 2, "fatal_move": 3}
    assert episode.items() >= (expected | {"calls": 4, "fallback_turns": 0}).items()
    turns = [row for row in bench.export("turns") if row["model"] == "script"]
    assert [(row["played"], row["distance_after"], row["status_after"]) for row in turns] == [
        ("D", 3, "solvable"),
        ("RU", None, "unsolvable"),
    ]


def test_generated_files_are_solved_at_their_lengths(bench):
    bench.cli("generate", "sokoban", "fresh-short", "--levels", 3, "--set", "x", "--out", ".").ok()
    lines = bench.cli("solve", "fresh-short.xsb", "--json").ok().stdout.splitlines()
    assert [json.loads(line)["optimal"] for line in lines] == [21, 14, 27]
