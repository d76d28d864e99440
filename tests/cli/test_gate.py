"""`compare --fail-if-worse` and `--json`."""

import json

import pytest

from tests.results.store import COLUMNS, SCORE, column
from tests.support.commands import cli


@pytest.mark.parametrize(
    ("a", "b", "status", "verdict"),
    [
        ([1] * 6, [0] * 6, 1, "worse"),
        ([0] * 6, [1] * 6, 0, "not worse"),
        ([1] * 6, [0] * 5 + [1], 2, "too few levels"),
        ([1] * 9, [0] * 5, 2, "too few levels"),
    ],
)
def test_the_exit_status_is_the_verdict(store, a, b, status, verdict):
    store.game()
    store.play(store.row("old"), "easy", a)
    store.play(store.row("new"), "easy", b)
    gate = cli(store, "compare", "old", "new", "--fail-if-worse", "--json")
    assert (gate.code, json.loads(gate.stdout)["verdict"]) == (status, verdict)
    assert cli(store, "compare", "old", "new", "--fail-if-worse").code == status
    assert cli(store, "compare", "old", "new").code == 0


def test_no_mistake_reads_as_a_regression(store):
    store.game()
    store.play(store.row("old"), "easy", [1] * 6)
    store.play(store.row("new"), "hard", [0] * 6)
    for arguments, cause in {
        ("old", "new"): "no scored level in common",
        ("old", "knew"): "Choose from",
        ("old", "new", "--db-b=absent.db"): "no database",
    }.items():
        result = cli(store, "compare", *arguments, "--fail-if-worse")
        assert (result.code, cause in result.stderr) == (2, True)


def test_lower_can_be_better(store):
    store.game([column("mistakes", role="rank", better="lower")])
    store.play(store.row("old"), "easy", [{"mistakes": 1}] * 6)
    store.play(store.row("new"), "easy", [{"mistakes": 2}] * 6)
    assert cli(store, "compare", "old", "new", "--fail-if-worse").code == 1
    assert cli(store, "compare", "new", "old", "--fail-if-worse").code == 0


def test_one_row_in_two_databases_is_tested_over_its_tiers_together(new_store):
    before, after = new_store("before.db"), new_store("after.db")
    for store, result in ((before, 1), (after, 0)):
        row = store.row("qwen")
        for tier in ("easy", "hard"):
            store.play(row, tier, [result] * 4)
    arguments = ("compare", "qwen", "qwen", "--db-a", before.database.location, "--fail-if-worse")
    gate = cli(after, *arguments)
    assert (gate.code, "qwen/standard (A) is better" in gate.stdout) == (1, True)
    tests = json.loads(cli(after, *arguments, "--json").stdout)["tests"]
    assert [(t["tier"], t["levels"], t["difference"], t["p"], t["better"]) for t in tests] == [
        ("easy", 4, 1, 2 / 2**4, None),
        ("hard", 4, 1, 2 / 2**4, None),
        ("all these tiers", 8, 1, 2 / 2**8, "a"),
    ]


def test_tiers_count_equally_where_the_score_weighs_them_so(store):
    store.game([*COLUMNS, SCORE])
    for name, easy, hard in (("a", 1, 0), ("b", 0, 1)):
        row = store.row(name)
        store.play(row, "easy", [easy] * 20)
        store.play(row, "hard", [hard] * 2)
    together = json.loads(cli(store, "compare", "a", "b", "--json").stdout)["tests"][-1]
    assert (together["column"], together["difference"]) == ("score", pytest.approx(0))
