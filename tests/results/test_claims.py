"""No difference is claimed that chance or missing cases could explain, and no figure misleads."""

import json
import re
from html import unescape
from types import SimpleNamespace

import pytest

import puzzlebench
from puzzlebench.play.scoring import usage_columns
from puzzlebench.play.scripted import FUNCTION
from puzzlebench.report import build_report
from puzzlebench.report.outcomes import kind_tables
from puzzlebench.results import Flag
from puzzlebench.store import schema
from puzzlebench.study.plugins import Registry
from puzzlebench.study.presets import Preset
from puzzlebench.tables.citation import citation_lines
from tests.results import simulation
from tests.results.store import COLUMNS, HORIZON, SCORE, SOLVED, column
from tests.support.commands import cli, exported
from tests.tables.test_terminal import comparison, leaderboard, words


def play(store, row, tier, results):
    """Play levels in order: 1 is a win, 0 a loss, and None an aborted case."""
    with store.together():
        for position, result in enumerate(results):
            status = "aborted" if result is None else "done"
            store.episode(row, tier, position, result or 0, status=status)


def wins(count, out_of):
    return [1] * count + [0] * (out_of - count)


def plan(store, row, tier, cases):
    planned = [{"row": row, "tier": tier, "cases": cases}]
    store.add(schema.RunRecord, key=f"plan-{row}", started=1, versions={}, planned=planned)


@pytest.fixture
def headline(store, tmp_path):
    def text():
        page = build_report(store.database, Registry(), tmp_path / "report").read_text()
        answers = re.search(r'<div id="answers">(.*?)</div>', page, re.S)[1]
        return words(unescape(re.sub(r"<span class=.flag.*?</span>|<[^>]+>", "", answers)))

    return text


@pytest.fixture
def library(store):
    return puzzlebench.load(store.database.location)


def test_losses_that_abort_make_no_row_look_better(store, headline, library):
    store.game()
    play(store, store.row("m"), "easy", [1, 0] * 20)
    play(store, store.row("m", "history"), "easy", [1, 1, None, None] * 10)
    said = comparison(store, "m/history", "m/standard")
    assert "20 cases of m/history did not finish" in said
    assert "Run the same selection again" in said
    [test] = library.compare("m/history", "m/standard")
    assert (test["difference"], test["better"], test["a_unfinished"]) == (0.5, None, 20)
    assert test["difference_low"] < 0 < 0.05 < test["p"]
    assert "not distinguishable from the first row" in leaderboard(store)
    assert "beyond noise" not in headline()
    assert "m/history [unfinished] (50% to 100%, 20 cases unfinished) could still" in headline()
    history = library.summary(condition="history")[0]
    assert history["solved_low"] < 0.5 < history["solved"] == 1


def test_a_lead_that_no_ending_could_overturn_is_claimed(store, headline):
    store.game()
    play(store, store.row("strong"), "easy", [1] * 19 + [None])
    play(store, store.row("weak"), "easy", wins(2, 20))
    assert "however the unfinished 1 case of strong/standard may end" in comparison(
        store, "strong", "weak"
    )
    assert "strong/standard is best, with 95% to 100%" in headline()


def test_an_unfinished_repeat_counts_for_its_share_of_the_level(store, library):
    store.game()
    a, b = store.row("a"), store.row("b")
    for level in range(8):
        for repeat, status in enumerate(("done", "done", "done", "aborted"), 1):
            store.episode(a, "easy", level, 1, repeat=repeat, status=status)
            store.episode(b, "easy", level, 0, repeat=repeat)
    assert library.compare("a", "b")[0]["better"] == "a"


def test_an_unfinished_level_of_a_mean_with_no_limits_could_be_anything(store, library):
    store.game([column("pieces", role="rank", better="higher")])
    play(store, store.row("a"), "easy", [*({"pieces": 50 + k} for k in range(20)), None])
    play(store, store.row("b"), "easy", [{"pieces": 1}] * 21)
    [test] = library.compare("a", "b")
    assert (test["better"], test["difference_low"]) == (None, None)


@pytest.mark.parametrize("columns", [COLUMNS, [*COLUMNS, SCORE]])
def test_the_headline_names_the_unfinished_rows_that_could_overtake(store, headline, columns):
    store.game(columns)
    nearly = [None] * 3 + wins(23, 27)
    for model, results in {"a": wins(24, 30), "b": wins(3, 30), "x": nearly, "y": nearly}.items():
        row = store.row(model)
        for tier in ("easy", "hard"):
            play(store, row, tier, results)
    play(store, store.row("z"), "easy", [None] * 30)
    said = headline()
    assert "a/standard leads so far" in said
    assert all(f"{model}/standard [unfinished]" in said for model in "xyz")
    assert "beyond noise" not in said


def test_a_game_with_no_score_has_the_best_row_on_each_tier(store, headline):
    store.game(tiers=("micro", "medium", "hard"))
    for k in range(8):
        row = store.row(f"small-{k}")
        play(store, row, "micro", wins(30 - 4 * k, 30))
        if k > 3:
            play(store, row, "medium", wins(k, 30))
    play(store, row, "hard", wins(0, 30))
    play(store, store.row("frontier"), "hard", wins(25, 30))
    said = headline()
    assert "micro: small-0/standard comes first, with 100%" in said
    assert "medium: small-7/standard comes first, with 23%" in said
    assert "hard: frontier/standard is best, with 83%" in said
    assert "not ranked" not in leaderboard(store)


def test_a_headline_names_the_rows_that_it_speaks_of(store, headline):
    store.game()
    for model, won in (("best", 12), ("equal", 12), ("worst", 3)):
        play(store, store.row(model), "easy", wins(won, 12))
    assert (
        "cannot be told from equal/standard (100%, p = 1.000). "
        "Its lead over worst/standard (25%, p = 0.004) is beyond noise."
    ) in headline()


def test_a_pair_that_passes_alone_need_not_pass_among_many(store, library):
    store.game()
    for k in range(5):
        play(store, store.row(f"m{k}"), "easy", wins(3 if k else 10, 10))
    assert library.compare("m0", "m1")[0]["better"] == "a"
    [table] = store.load().games[0].tiers
    pair = table.compare(*table.entries[:2])
    assert pair.winner is None
    assert pair.difference.p_text == "p = 0.016, which is too weak among 10 comparisons"
    assert pair.difference.test.interval.low == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("studies", "rows", "options"),
    [(400, 2, {}), (120, 10, {}), (60, 30, {}), (200, 2, {"tiers": 4}), (100, 4, {"aborts": 0.8})],
)
def test_at_most_one_study_of_equal_rows_in_twenty_claims_a_difference(studies, rows, options):
    assert max(simulation.false_claims(studies, rows, 60, **options)) <= 0.05


def test_the_correction_leaves_a_large_lead_to_be_found():
    assert simulation.power(40, rows=10, levels=200, gap=0.3) > 0.9


@pytest.mark.parametrize("levels", [3, 10])
def test_a_bounded_mean_stays_within_its_limits_and_keeps_its_coverage(levels):
    found = simulation.intervals(200, "a Brier score", levels)
    assert all(0 <= low < high <= 1 for low, high in found)
    assert simulation.coverage(1000, "a Brier score", levels) >= (0.91, 1)
    assert all(low >= 1 for low, _ in simulation.intervals(200, "a skewed mean", levels))


@pytest.mark.parametrize("values", [[0, 12, 25], [1, 1, 1, 1, 1, 1, 1, 1, 1, 1.6]])
def test_a_mean_with_unknown_limits_has_no_interval_that_passes_the_values_seen(store, values):
    store.game([column("x")])
    store.play(store.row("a"), "easy", [{"x": value} for value in values])
    assert exported(store, "summary")[0]["x_high"] is None


def test_a_person_or_a_mock_changes_no_other_rows_figures(store, headline):
    def lines(*models):
        table = leaderboard(store).splitlines()
        named = [words(line) for line in table if line.startswith(models)]
        return named, [r for r in exported(store, "summary") if r["model"] in models]

    store.game()
    store.play(store.anchor("random"), "easy", wins(1, 20))
    for model, won in (("mock-a", 10), ("mock-b", 4)):
        play(store, store.row(model, kind="mock"), "easy", wins(won, 10))
    before, said = lines("mock-a", "mock-b", "random"), headline()
    ada = store.row("Ada", kind="person")
    store.episode(ada, "easy", 15, 1)
    assert (lines("mock-a", "mock-b", "random"), headline()) == (before, said)

    for model, won in (("x", 6), ("y", 0)):
        play(store, store.row(model), "easy", wins(won, 6))
    before, said = lines("x", "y", "random"), headline()
    play(store, store.row("mock-c", kind="mock"), "easy", wins(20, 20))
    assert (lines("x", "y", "random"), headline()) == (before, said)
    assert "x/standard is best" in said


@pytest.mark.parametrize(
    "filters",
    [
        {"model": "a"},
        {"model": "a", "tier": "easy"},
        {"tier": "ladder"},
        {"condition": "other"},
        {"game": "quiz"},
    ],
    ids=str,
)
def test_a_filter_changes_no_figure_and_no_key(store, library, filters):
    store.game([*COLUMNS, SCORE, HORIZON])
    store.game([SOLVED, column("only_here")], name="quiz")
    a, b, anchor = store.row("a"), store.row("b", "other"), store.anchor()
    for row, levels in ((a, 8), (b, 4), (anchor, 8)):
        for tier in ("easy", "hard", "ladder"):
            results = [{"solved": k < 3, "optimal": 2**k} for k in range(levels)]
            store.play(row, tier, results)
    store.play(a, "hard", [0] * 8, repeat=2)
    store.play(store.row("c", game="quiz"), "easy", [{"solved": True, "only_here": 2}], game="quiz")
    for what in (library.summary, library.episodes):
        whole, part = what(), what(**filters)
        assert 0 < len(part) < len(whole)
        assert all(record in whole and list(record) == list(whole[0]) for record in part)
    assert library.summary(model="a", tier="easy")[0]["score"] is not None


NEVER_READ = {"turns": 4, "fallback_turns": 4, "calls": 8, "unreadable_calls": 8}


def test_a_level_won_with_no_reply_read_is_not_the_models_win(store, library):
    merits = [
        column("at_optimal", kind="rate", better="higher"),
        column("length_ratio", better="lower"),
    ]
    store.game([*COLUMNS, HORIZON, *merits])
    lucky = {"solved": True, "optimal": 2, "at_optimal": True, "length_ratio": 1, **NEVER_READ}
    turns = [{"answer": "R", "fallback": True, "metrics": {}}]
    for episode in store.play(store.row("mute"), "ladder", [lucky] * 3, turns=turns):
        store.call(episode)
    store.play(store.row("slow"), "ladder", [lucky, {**lucky, "unreadable_calls": 7}])
    mute, slow = (library.summary(model=name)[0] for name in ("mute", "slow"))
    assert (mute["solved"], mute["at_optimal"], mute["length_ratio"]) == (0, 0, None)
    assert (mute["horizon"], mute["horizon_bound"]) == (None, None)
    assert (slow["solved"], slow["horizon_n"]) == (0.5, 2)
    assert {(e["outcome"], e["solved"]) for e in library.episodes(model="mute")} == {
        ("won_by_fallback", False)
    }
    assert {r["outcome"] for r in library.turns() + library.calls()} == {"won_by_fallback"}


def test_every_page_says_the_same_of_a_win_with_no_reply_read(store):
    store.game([*COLUMNS, HORIZON])
    lucky = {"solved": True, "optimal": 2, **NEVER_READ}
    store.play(store.row("mute"), "ladder", [lucky] * 3)
    results = store.load()
    [game] = results.games
    [losses] = kind_tables(game.tiers[0], lambda outcome, _: outcome)
    assert losses.kinds == ["no reply was read"]
    ladder = SimpleNamespace(name="ladder", size=lambda: 3)
    cited = citation_lines(results, Preset("p", 1, game.name, {}, {game.name: [ladder]}), "1", 1)
    assert "  planning horizon: none, as no reply was read" in cited
    assert "outcome: won_by_fallback" in cli(store, "show", "ladder-000[mute/standard]").ok().stdout


def test_a_row_that_stopped_at_the_token_cap_is_not_ranked(store, headline):
    store.game()
    play(store, store.row("quick"), "easy", wins(1, 10))
    thinker, chosen = store.row("thinker"), store.row("chosen")
    for row, levels in ((thinker, 5), (chosen, 10)):
        for episode in store.play(row, "easy", [0] * levels):
            store.call(episode, stop_reason="cap")
            store.call(episode, stop_reason="cap", attempt=2)
    plan(store, thinker, "easy", 10)
    standings = store.load().games[0].standings
    assert [(s.row.model, s.rank) for s in standings] == [
        ("quick", 1),
        ("chosen", 2),
        ("thinker", None),
    ]
    assert standings[-1].status == "stopped"
    assert "Choose a condition with a larger cap" in leaderboard(store)
    assert "Stopped and not ranked, for the token cap: thinker/standard." in headline()


def test_repeats_that_a_cache_replayed_give_no_pass_at_k(store):
    store.game()
    for model, varies in (("cached", 0), ("drawn", 1)):
        row = store.row(model)
        for repeat in (1, 2):
            results = [{"solved": k < 2, "output_tokens": 90 + varies * repeat} for k in range(4)]
            store.play(row, "easy", results, repeat=repeat)
    assert [(r["flags"], r["pass_at_2"]) for r in exported(store, "summary")] == [
        (Flag.IDENTICAL_REPEATS.name.lower(), None),
        (None, 0.5),
    ]


def test_a_function_that_returns_only_text_has_no_cap_rate(store):
    store.game([SOLVED, *usage_columns()])
    for model, stop in (("plain", "done"), ("telling", "cap")):
        [episode] = store.play(store.row(model, provider=FUNCTION), "easy", [1])
        store.call(episode, stop_reason=stop)
    assert [r["cap_rate"] for r in exported(store, "summary")] == [None, 0]
    assert [r["cap_hits"] for r in exported(store, "episodes")] == [None, 0]


def test_names_sort_naturally(store):
    store.game()
    for name in ("step-100", "step-9", "step-20"):
        for tier in ("10x10", "5x5"):
            store.episode(store.row(name, tier), tier, 0)
    for what in ("summary", "episodes"):
        found = [(r["tier"], r["model"]) for r in exported(store, what)]
        assert found[:3] == [("5x5", "step-9"), ("5x5", "step-20"), ("5x5", "step-100")]


def gate(store, *options):
    result = cli(store, "compare", "old", "new", "--fail-if-worse", "--json", *options)
    return result.code, json.loads(result.stdout or "{}")


@pytest.mark.parametrize(
    ("old", "new", "options", "status"),
    [
        (wins(40, 40), wins(40, 40), (), 0),
        (wins(10, 10), wins(10, 10), (), 2),
        (wins(10, 10), wins(10, 10), ("--margin=25",), 0),
        (wins(10, 10), wins(10, 10), ("--margin=0",), 2),
        (wins(40, 40), wins(30, 40), (), 1),
        (wins(40, 40), wins(30, 40), ("--margin=50",), 0),
        (wins(40, 40), [1] * 6 + [None] * 34, (), 2),
        (wins(40, 40), [None] * 40, (), 2),
        (wins(60, 60), [1] * 59 + [None], (), 0),
        (wins(40, 40), [0] * 20 + [None] * 20, (), 1),
    ],
)
def test_the_gate_passes_only_on_evidence(store, old, new, options, status):
    store.game()
    play(store, store.row("old"), "easy", old)
    play(store, store.row("new"), "easy", new)
    assert gate(store, *options)[0] == status


def test_a_gate_that_cannot_tell_says_how_many_levels_would(store):
    store.game()
    play(store, store.row("old"), "easy", wins(10, 10))
    play(store, store.row("new"), "easy", wins(5, 10))
    status, found = gate(store)
    assert (status, found["verdict"], found["levels_needed"]) == (2, "too few levels", 17)
    assert "about 17 levels" in cli(store, "compare", "old", "new", "--fail-if-worse").stdout


@pytest.mark.parametrize("left", ["a tier", "a game", "not begun"])
def test_the_gate_does_not_pass_a_row_with_cases_that_no_test_covers(store, left):
    store.game()
    store.game(name="quiz")
    old, new = store.row("old"), store.row("new")
    for row in (old, new):
        play(store, row, "easy", wins(100, 100))
    assert gate(store)[0] == 0
    play(store, old, "hard", wins(2, 2))
    store.episode(store.row("old", game="quiz"), "easy", 0, game="quiz")
    if left == "a tier":
        play(store, new, "hard", [None, None])
    elif left == "a game":
        store.episode(store.row("new", game="quiz"), "easy", 0, game="quiz", status="aborted")
    else:
        plan(store, new, "hard", 2)
    status, found = gate(store)
    assert (status, "new/standard has" in found["sentence"]) == (2, True)


def test_the_gate_seldom_passes_a_fall_as_large_as_its_margin():
    assert simulation.passes(150, levels=100, loses=0.1, gains=0) <= 0.08
    assert simulation.passes(20, levels=400, loses=0.05, gains=0.05) > 0.9
