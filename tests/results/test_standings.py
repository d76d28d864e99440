import pytest

from tests.results.store import COLUMNS, HORIZON, SCORE, column

LADDER = [round(4 * 32 ** (k / 29)) for k in range(30)]


def board(store):
    return [
        (s.rank, s.row.model, s.overall.text if s.overall else s.missing_text)
        for s in store.load().games[0].standings
    ]


def test_a_row_that_played_only_the_easy_tier_is_not_ranked_above_the_others(store):
    store.game()
    for model, hard in (("a", [1, 0]), ("b", [0, 0]), ("c", [0, 1])):
        row = store.row(model)
        store.play(row, "easy", [1, 1])
        store.play(row, "hard", hard)
    store.play(store.row("dabbler"), "easy", [1, 1])
    assert board(store) == [
        (1, "a", "75%"),
        (1, "c", "75%"),
        (3, "b", "50%"),
        (None, "dabbler", "needs hard: 2"),
    ]
    assert "(easy: 2, hard: 2)" in store.load().games[0].basis


def test_a_deeper_row_is_ranked_on_the_common_levels_alone(store):
    store.game()
    store.play(store.row("deep"), "easy", [1, 0] + [1] * 8)
    store.play(store.row("shallow"), "easy", [1, 1])
    assert board(store) == [(1, "shallow", "100%"), (2, "deep", "50%")]


def test_a_row_under_other_rules_is_not_ranked(store):
    store.game()
    store.play(store.row("a"), "easy", [1, 0])
    store.play(store.row("b"), "easy", [0, 0])
    store.play(store.row("lenient", rules={"turns": 99}), "easy", [1, 1])
    assert board(store)[2] == (None, "lenient", "other rules")


def test_tiers_with_different_rank_columns_are_not_pooled(store):
    pieces = column("pieces", role="rank", better="higher", tiers=["easy"])
    store.game([pieces, column("error", role="rank", better="lower", tiers=["hard"])])
    row = store.row("a")
    store.play(row, "easy", [{"pieces": 10}, {"pieces": 20}])
    store.play(row, "hard", [{"pieces": 1, "error": 3}])
    assert board(store) == [(1, "a", "15.0")]


def test_a_game_with_no_rank_column_still_has_tables(store):
    store.game([column("turns")])
    store.play(store.row("a"), "easy", [{}])
    assert board(store) == [(None, "a", "")]


def test_a_score_weighs_tiers_equally_and_waits_for_the_first_levels_of_each(store):
    store.game([*COLUMNS, SCORE])
    ranked, gap = store.row("ranked"), store.row("gap")
    store.play(ranked, "easy", [1] * 6)
    store.play(ranked, "hard", [1, 0])
    store.play(ranked, "mine", [0] * 3)
    store.play(gap, "easy", [1] * 4, first=1)
    assert board(store) == [(1, "ranked", "75.0"), (None, "gap", "needs easy: 1, hard: 2")]
    first, second = (standing.figures["score"] for standing in store.load().games[0].standings)
    assert (first.n, first.interval_text) == (8, "51.2 to 98.8")
    assert (second.text, second.value, second.interval) == ("not ranked", None, None)


def test_ranked_rows_that_cannot_be_told_apart(store):
    store.game([*COLUMNS, SCORE])
    for model, solved in (("best", 4), ("close", 3), ("far", 0)):
        row = store.row(model)
        for tier in ("easy", "hard"):
            store.play(row, tier, [k < solved for k in range(4)])
    [game] = store.load().games
    assert [s.row.model for s in game.indistinguishable(game.standings[0])] == ["close"]


@pytest.mark.parametrize(
    ("solves", "text", "interval"),
    [
        (lambda length: length < 20, "20.1", "14.5 to 27.8"),
        (lambda length: True, "> 128", "128.0 or more"),
        (lambda length: False, "< 4", "4.0 or less"),
        (lambda length: length > 20, "unclear", "any length"),
    ],
)
def test_the_horizon_is_a_number_or_a_bound(store, solves, text, interval):
    store.game([*COLUMNS, HORIZON])
    row = store.row("a")
    store.play(row, "ladder", [{"solved": solves(x), "optimal": x} for x in LADDER])
    store.play(row, "ladder", [{"solved": True, "optimal": None}], first=30)
    store.play(row, "easy", [{"solved": False, "optimal": 500}])
    figure = store.load().games[0].standings[0].figures["horizon"]
    assert (figure.text, figure.interval_text, figure.n) == (text, interval, 30)
    assert (figure.value is None) == (text != "20.1")
