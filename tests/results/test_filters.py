import pytest

from puzzlebench.api import UserError
from puzzlebench.store import schema


@pytest.fixture
def study(store):
    store.game()
    store.add(schema.RunRecord, key="abcdef0123456789", started=5, versions={})
    store.add(schema.RunRecord, key="idle", started=9, versions={})
    first, solver = store.row("a", kind="paid"), store.anchor()
    for tier in ("easy", "hard"):
        store.call(store.episode(first, tier, 0), cost=1)
        store.episode(solver, tier, 0)
    store.episode(store.row("b", "think"), "easy", 0, run_key="abcdef0123456789")
    store.episode(store.row("trial", hidden=True), "easy", 0)
    return store


def shown(results):
    return {
        table.name: [entry.row.model for entry in (*table.entries, *table.anchors)]
        for game in results.games
        for table in game.tiers
    }


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, {"easy": ["a", "b", "solver"], "hard": ["a", "solver"]}),
        ({"models": ["b"]}, {"easy": ["b", "solver"]}),
        ({"conditions": ["standard"], "tiers": ["hard"]}, {"hard": ["a", "solver"]}),
        ({"runs": ["abcd"], "games": ["maze"]}, {"easy": ["b", "solver"]}),
        ({"runs": ["last"]}, {"easy": ["b", "solver"]}),
        ({"models": ["trial"], "hidden": True}, {"easy": ["trial", "solver"]}),
    ],
)
def test_filters_keep_the_matching_rows_and_their_anchors(study, filters, expected):
    assert shown(study.load(**filters)) == expected


def test_spending_follows_the_filters(study):
    assert study.load().spending.paid.usd == 2
    assert study.load(tiers=["easy"]).spending.paid.usd == 1


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"models": ["a", "typo"]}, 'model "typo"; choose from: a, b, solver, trial'),
        ({"tiers": ["Easy"]}, 'tier "Easy"; choose from: easy, hard'),
        ({"runs": ["a"]}, 'run "a"; choose from: last, abcdef01, run'),
        ({"models": ["b"], "tiers": ["hard"]}, "no results match model b; tier hard; leave out"),
        ({"models": ["trial"]}, "until you unhide it"),
    ],
)
def test_a_filter_that_matches_nothing_says_so(study, filters, message):
    with pytest.raises(UserError, match=message):
        study.load(**filters)


def test_a_mock_is_ranked_only_among_mocks_unless_asked(store):
    def ranks(**filters):
        [game] = store.load(**filters).games
        assert [e.row for e in game.tiers[0].entries] == [s.row for s in game.standings]
        return [(standing.row.model, standing.rank) for standing in game.standings]

    store.game()
    store.play(store.row("mock", kind="mock"), "easy", [1, 1])
    assert ranks() == [("mock", 1)]
    store.play(store.row("real"), "easy", [1, 0])
    assert ranks() == [("real", 1), ("mock", None)]
    assert ranks(rank_mocks=True) == [("mock", 1), ("real", 2)]
