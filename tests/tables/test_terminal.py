import subprocess
import sys
from io import StringIO

import pytest
from rich.console import Console

from puzzlebench.api import UserError
from puzzlebench.results.compare import compare_rows
from puzzlebench.results.filters import Filters
from puzzlebench.tables.terminal import print_comparison, print_leaderboard
from tests.results.store import COLUMNS, HORIZON, SCORE, column

HOSTILE = "[bold red]x[/]\x1b[2J:smile:"


def printed(function, *arguments, **options):
    console = Console(file=StringIO(), width=80)
    function(*arguments, console=console, **options)
    return console.file.getvalue()


def leaderboard(store, selection=None):
    return printed(print_leaderboard, store.database, selection=selection)


def comparison(store, a, b, **options):
    filters = Filters(**{f"{noun}s": [name] for noun, name in options.items()})
    return printed(print_comparison, compare_rows(store.database, a, b, filters))


def words(text):
    return " ".join(text.split())


def test_the_leaderboard_has_fallback_and_cap_rates_beside_the_solve_rate(store):
    store.game()
    results = [{"solved": True, "cap_hits": 1}, {"solved": False, "fallback_turns": 1}]
    store.play(store.row("a"), "easy", results)
    assert words(leaderboard(store)) == (
        "maze: easy n Solved 95% interval Fallback Cap a/standard 2 50% 9% to 91% 50.0% 50.0%"
    )


def test_a_selection_shows_its_rows_and_tiers_with_their_anchors(store):
    store.game()
    chosen, other, anchor = store.row("chosen"), store.row("other"), store.anchor()
    for row, levels in ((chosen, 2), (other, 3), (anchor, 5)):
        for tier in ("easy", "hard"):
            store.play(row, tier, [1] * levels)
    store.episode(chosen, "easy", 2, status="aborted")
    store.episode(chosen, "hard", 2, status="aborted")
    text = words(leaderboard(store, [(chosen, "easy")]))
    assert "chosen/standard [1] 2 100%" in text
    assert "solver/anchor 3 100%" in text
    assert "and so not scored: 1." in text
    assert "hard" not in text
    assert "other/" not in text
    assert "solver/anchor 3 100%" in words(leaderboard(store, [(anchor, "easy")]))
    assert leaderboard(store, []) == "No finished episodes yet.\n"


def test_the_score_takes_in_tiers_that_were_not_selected(store):
    store.game([*COLUMNS, SCORE, HORIZON])
    done, started = store.row("done"), store.row("started")
    for row, tier in ((done, "easy"), (done, "hard"), (done, "ladder"), (started, "easy")):
        store.play(row, tier, [{"solved": tier != "hard", "optimal": x} for x in (4, 9)])
    text = words(leaderboard(store, [(done, "easy"), (started, "easy")]))
    assert "done/standard 4 50.0 " in text
    assert "started/standard [2] not ranked" in text
    assert "[2] needs hard: 2" in text
    assert "Horizon" not in text
    assert "done/standard 2 > 9" in words(leaderboard(store, [(done, "ladder")]))


def test_a_tier_is_shortened_only_if_the_overall_table_sums_it_up(store):
    store.game()
    for row in (store.row("a"), store.anchor()):
        for tier in ("easy", "hard"):
            store.play(row, tier, [1, 1])
    assert leaderboard(store).count("\nanchors: solver 100%\n") == 2
    store.play(store.row("late"), "mine", [1])
    store.play(store.row("b"), "easy", [1, 1])
    assert leaderboard(store).count("\nanchors: solver 100%\n") == 1


def test_long_names_and_many_columns_fit_80_columns_and_lose_no_figure(store):
    extras = [column(f"extra{k}", metric="turns", brief=True) for k in range(9)]
    store.game([*COLUMNS, *extras])
    store.play(store.row("a"), "easy", [1])
    store.play(store.row("hf.co/someone/A-Very-Long-Name-Of-A-Model-GGUF:Q4_K_M"), "hard", [0])
    text = leaderboard(store)
    assert max(len(line) for line in text.splitlines() if "Ranked by" not in line) <= 80
    assert all(extra.label in text for extra in extras)
    assert "…" not in text
    assert "a/standard 1 100% 17% to 100% 0.0% 0.0% 1.0 1.0" in words(text)
    assert "1 0% 0% to 83% 0.0% 0.0%" in words(text)


def test_a_mock_is_labelled_and_a_name_is_only_text(store):
    store.game()
    store.play(store.row(HOSTILE, kind="mock", notes=[HOSTILE]), "easy", [1])
    store.play(store.row("b"), "easy", [1])
    for text in (leaderboard(store), comparison(store, HOSTILE, "b")):
        assert "[bold red]x[/] [2J:smile:" in text
        assert "\x1b" not in text
        assert "mock" in text


def test_a_leaderboard_of_rates_imports_neither_numpy_nor_scipy(store):
    store.game([*COLUMNS, SCORE, HORIZON])
    for model in "ab":
        row = store.row(model)
        for tier in ("easy", "hard"):
            store.play(row, tier, [{"solved": model == "a", "output_tokens": t} for t in (5, 9)])
    script = (
        "import sys, rich.console, puzzlebench.tables.terminal as m;"
        "m.print_leaderboard(m.Database(sys.argv[1]), rich.console.Console());"
        "print({'numpy', 'scipy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, store.database.location]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "maze: overall" in output
    assert output.endswith("set()\n")


def test_a_comparison_keeps_to_shared_levels_and_says_what_it_would_take(store):
    store.game()
    store.play(store.row("org/a:7b"), "easy", [1] * 7 + [0] * 3 + [1] * 20)
    store.play(store.row("b"), "easy", [0] * 3 + [1] * 5 + [0] * 2)
    assert words(comparison(store, "org/a:7b", "b/standard")).endswith(
        "easy: Solved, A 70%, B 50% A - B = +20 points (95% interval -22 to +56), p = 0.625 "
        "Not distinguishable on 10 levels; a difference of this size would take about 86."
    )


def test_tiers_are_compared_apart_and_together(store):
    store.game()
    a, b = store.row("a"), store.row("b", rules={"turns": 5})
    for tier in ("easy", "hard"):
        store.play(a, tier, [0] * 4)
        store.play(b, tier, [1] * 4)
    text = words(comparison(store, "a", b[:6]))
    assert text.count("(95% interval -100 to 0), p = 0.125 Not distinguishable on 4 levels") == 2
    assert text.endswith(
        "p = 0.008 b/standard (turns=5) is better, over the 8 levels that both played."
    )
    assert "different rules" in text
    assert "hard" not in comparison(store, "a", "b", game="maze", tier="easy")


def test_the_lower_figure_wins_where_lower_is_better(store):
    store.game([column("error", role="rank", better="lower")])
    store.play(store.row("a"), "easy", [{"error": k} for k in range(8)])
    store.play(store.row("b"), "easy", [{"error": 2 * k + 1} for k in range(8)])
    assert "a/standard is better, over the 8 levels that both played." in comparison(
        store, "a", "b"
    )


def test_an_anchor_means_the_one_with_its_rivals_rules(store):
    store.game()
    for model, rules, solved in (("a", {}, 1), ("b", {"turns": 5}, 0)):
        store.play(store.row(model, rules=rules), "easy", [0])
        store.play(store.anchor(rules=rules), "easy", [solved])
    assert "A 0%, B 100%" in comparison(store, "a", "solver")
    assert "their means are equal" in comparison(store, "b", "solver")


@pytest.mark.parametrize(
    ("a", "options", "message"),
    [
        ("typo", {}, 'No finished episodes of "typo". Choose from: a/coached, a/standard, b/'),
        ("a", {}, r"fits 2 rows of maze.*[0-9a-f]{8} is a/coached; [0-9a-f]{8} is a/standard"),
        ("b/standard", {}, "are the same row"),
        ("c", {}, "no scored level in common"),
        ("a/coached", {"game": "mase"}, "choose from: maze"),
        ("a/coached", {"tier": "esy"}, "choose from: easy, hard"),
    ],
)
def test_a_comparison_that_cannot_be_made_lists_the_choices(store, a, options, message):
    store.game()
    for row in (store.row("a"), store.row("a", "coached"), store.row("b")):
        store.play(row, "easy", [1])
    store.play(store.row("c"), "hard", [1])
    with pytest.raises(UserError, match=message):
        comparison(store, a, "b", **options)
