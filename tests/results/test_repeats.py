from itertools import combinations
from statistics import fmean

import pytest

from puzzlebench.stats.intervals import majority_vote, pass_all_k, pass_at_k
from tests.results.store import COLUMNS, column


def test_the_estimators_equal_a_count_over_every_choice_of_k_tries():
    for repeats in range(1, 8):
        for wins in range(repeats + 1):
            for k in range(1, repeats + 1):
                draws = list(combinations([True] * wins + [False] * (repeats - wins), k))
                assert pass_at_k(repeats, wins, k) == pytest.approx(fmean(map(any, draws)))
                assert pass_all_k(repeats, wins, k) == pytest.approx(fmean(map(all, draws)))


@pytest.mark.parametrize(
    ("answers", "value"), [("RRx", 1), ("Rxx", 0), ("RRxyz", 1), ("RRxxy", 0.5), ("", 0)]
)
def test_the_commonest_answer_decides_and_a_tie_is_shared(answers, value):
    assert majority_vote([(answer, answer == "R") for answer in answers]) == value


def answer(store, row, position, letters, turns=1):
    """R is the right answer, and a dash is no answer. Every try states another confidence."""
    for repeat, letter in enumerate(letters, 1):
        given = None if letter == "-" else {"grid": letter, "confidence": repeat}
        played = [{"answer": given, "fallback": False, "metrics": {}}] * turns
        metrics = {"solved": letter == "R", "turns": turns}
        store.episode(row, "easy", position, metrics, repeat=repeat, turns=played)


def figures(store):
    return store.load().games[0].tiers[0].entries[0].figures


def test_repeats_add_columns_with_intervals_over_levels(store):
    store.game([*COLUMNS, column("confidence", role="confidence")])
    row = store.row("a")
    for position, letters in enumerate(["RRR", "xxR", "--R", "xyz", "RR"]):
        answer(store, row, position, letters)
    found = {name: (f.value, f.n) for name, f in figures(store).items() if f.column.tiers}
    assert found == {
        "pass_at_2": (pytest.approx((1 + 2 / 3 + 2 / 3 + 0 + 1) / 5), 5),
        "pass_at_3": (0.75, 4),
        "pass_all_2": (0.4, 5),
        "pass_all_3": (0.25, 4),
        "majority_of_3": (0.5, 4),
    }
    assert figures(store)["pass_at_3"].interval_text == "29% to 97%"


def test_a_game_of_many_turns_has_no_vote_and_a_plugins_column_keeps_its_name(store):
    store.game([*COLUMNS, column("pass_at_2", metric="turns")])
    answer(store, store.row("a"), 0, "Rx", turns=3)
    assert figures(store)["pass_at_2"].value == 3
    assert [name for name, f in figures(store).items() if f.column.tiers] == ["pass_all_2"]


def test_without_repeats_there_are_no_such_columns(store):
    store.game()
    answer(store, store.row("a"), 0, "R")
    assert not any(figure.column.tiers for figure in figures(store).values())
