from dataclasses import asdict

import pytest
import sqlalchemy as sa

from puzzlebench.report.tables import compared_pairs, tier_figures
from puzzlebench.results import Flag, load_results
from puzzlebench.results.figures import format_percent, format_seconds, format_usd
from puzzlebench.results.privacy import alias
from puzzlebench.stats.intervals import rate_interval
from puzzlebench.store import schema
from tests.results.store import COLUMNS, SOLVED, column


def table(store, **filters):
    return store.load(**filters).games[0].tiers[0]


def flags(store):
    return {entry.row.model: set(entry.flags) for entry in table(store).entries}


def test_rows_are_ordered_by_the_rank_column_with_n_and_an_interval(store):
    store.game()
    store.play(store.row("weak"), "easy", [1, 0, 0, 0])
    store.play(store.row("strong"), "easy", [1, 1, 1, 0])
    strong, weak = table(store).entries
    assert (strong.row.label, weak.row.label, strong.n) == ("strong/standard", "weak/standard", 4)
    solved = strong.figures["solved"]
    assert (solved.value, solved.text, solved.interval_text) == (0.75, "75%", "29% to 97%")


def test_repeats_are_averaged_within_a_level_and_totals_count_them_all(store):
    store.game()
    row = store.row("a")
    for repeat in (1, 2, 3):
        store.episode(row, "easy", 0, {"solved": True, "cost": 0.5}, repeat=repeat)
    store.episode(row, "easy", 1, {"solved": False, "cost": 1})
    [entry] = table(store).entries
    assert (entry.n, len(entry.episodes)) == (2, 4)
    assert entry.figures["solved"].value == 0.5
    assert entry.figures["solved"].interval == rate_interval([1, 0])
    assert entry.figures["cost"].text == "$2.50"


def test_a_ratio_is_a_ratio_of_sums_over_the_levels_that_have_both_parts(store):
    store.game()
    tokens = [(100, 1), (900, 3), (None, 5), (0, 0)]
    store.play(store.row("a"), "easy", [{"output_tokens": t, "calls": c} for t, c in tokens])
    figure = table(store).entries[0].figures["tokens_per_call"]
    assert (figure.text, figure.n, figure.left_out, figure.interval) == ("250", 2, 2, None)


def test_the_interval_of_a_confidence_stops_at_100(store):
    store.game([column("confidence", role="confidence")])
    store.play(store.row("a"), "easy", [{"confidence": stated} for stated in (100, 100, 80)])
    assert table(store).entries[0].figures["confidence"].interval.high == 100


def test_an_unknown_cost_is_never_0_and_a_partial_one_says_so(store):
    store.game()
    store.play(store.row("local"), "easy", [{"cost": None}] * 2)
    store.play(store.row("partly", kind="paid"), "easy", [{"cost": 1.2}, {"cost": None}])
    assert [entry.figures["cost"].text for entry in table(store).entries] == ["n/a", "≥ $1.20"]


def test_a_tier_has_its_own_columns_and_its_own_rank(store):
    error = column("error", role="rank", better="lower", tiers=["hard"])
    future = {**asdict(column("unused")), "field_of_a_later_release": 1}
    store.game([SOLVED, error, future])
    for model, solved, value in (("careful", False, 0.5), ("lucky", True, 2.0)):
        row = store.row(model)
        for tier in ("mine", "hard"):
            store.play(row, tier, [{"solved": solved, "error": value}])
    hard, mine = store.load().games[0].tiers
    assert (hard.rank.name, hard.entries[0].row.model) == ("error", "careful")
    assert ([c.name for c in mine.columns], mine.entries[0].row.model) == (["solved"], "lucky")


def test_unfinished_episodes_are_listed_and_never_scored(store):
    store.game()
    row = store.row("a")
    store.episode(row, "easy", 0)
    store.episode(row, "easy", 1, status="aborted", problem="HTTP 500")
    store.episode(store.row("b"), "hard", 0, status="running")
    results = store.load()
    [[entry]] = [tier.entries for tier in results.games[0].tiers]
    assert (entry.n, entry.figures["solved"].value, entry.flags) == (1, 1, (Flag.UNFINISHED,))
    assert [(e.level.name, e.status, e.problem) for e in results.unfinished] == [
        ("easy-001", "aborted", "HTTP 500"),
        ("hard-000", "running", None),
    ]


def test_anchors_keep_to_the_levels_and_rules_of_the_models(store):
    store.game()
    row = store.row("a")
    store.play(row, "easy", [1, 0])
    store.play(store.anchor(), "easy", [1, 1, 0, 0])
    other = {"rules": {"stop": "late"}}
    store.play(store.anchor(**other), "easy", [1, 1, 1])
    assert [(e.row.label, e.n) for e in table(store).anchors] == [("solver/anchor", 2)]

    store.play(store.row("b", **other), "easy", [0, 0, 0])
    assert {(e.row.label, e.n) for e in table(store).anchors} == {
        ("solver/anchor", 2),
        ("solver/anchor (stop=late)", 3),
    }
    assert [e.row.label for e in table(store, models=["a"]).anchors] == ["solver/anchor"]


def test_flags(store):
    store.game()
    rows = {
        "plain": ({"settings": {"thinking": True}}, {"thinking_calls": 1}),
        "mock": ({"kind": "mock"}, {}),
        "half": ({}, {"turns": 2, "fallback_turns": 1}),
        "walker": ({}, {"turns": 3, "fallback_turns": 2}),
        "idle": ({"settings": {"thinking": True}}, {"calls": 20, "thinking_calls": 1}),
        "busy": ({"settings": {"thinking": False}}, {"calls": 20, "thinking_calls": 1}),
        "free": ({}, {"thinking_calls": 1}),
    }
    for model, (fields, metrics) in rows.items():
        store.play(store.row(model, **fields), "easy", [metrics] * 2)
    store.play(store.row("renamed"), "easy", [1, 1], level_set="edited")
    store.play(store.row("deeper"), "easy", [1, 1, 1])
    assert {model: found for model, found in flags(store).items() if found} == {
        "mock": {Flag.MOCK},
        "walker": {Flag.MOSTLY_FALLBACK},
        "idle": {Flag.NO_THINKING},
        "busy": {Flag.STRAY_THINKING},
        "renamed": {Flag.OTHER_LEVELS},
        "deeper": {Flag.OTHER_LEVELS},
    }


def test_mocks_do_not_decide_which_levels_are_usual(store):
    store.game()
    for model in ("m1", "m2"):
        store.play(store.row(model, kind="mock"), "easy", [1])
    store.play(store.row("real"), "easy", [1, 0])
    assert flags(store)["real"] == set()


@pytest.mark.parametrize(
    ("second", "labels"),
    [
        ({"weights": "sha256:beef0123456789"}, ["weights=unknown", "weights=beef0123"]),
        ({"settings": {"max_tokens": 800}}, ["max_tokens=unset", "max_tokens=800"]),
        ({"prompt": {"name": "standard", "user": "Go!"}}, ["wording 1", "wording 2"]),
        ({"prompt": {"name": "coached", "user": "Go!"}}, ["prompt=standard", "prompt=coached"]),
        ({"rules": {"set": "v2"}}, ["", f"set={alias('v2')}"]),
        ({"game_version": 2}, ["game version=1", "game version=2"]),
        ({"notes": ["uncapped"]}, ["", "uncapped"]),
        ({}, ["row 6b86b273", "row d4735e3a"]),
        ({"condition": "coached", "weights": "beef"}, ["", ""]),
    ],
)
def test_a_label_says_what_differs_from_a_row_of_the_same_name(store, second, labels):
    keys = [store.row("a"), store.row("a", **second)]
    for key in keys:
        store.episode(key, "easy", 0)
    assert [", ".join(store.load().rows[key].details) for key in keys] == labels


def test_rows_that_cannot_be_told_apart(store):
    store.game()
    for model, solved in (("best", 10), ("middle", 5), ("worst", 0)):
        store.play(store.row(model), "easy", [k < solved for k in range(10)])
    store.play(store.row("elsewhere"), "easy", [0], first=10)
    [game] = store.load().games
    [found] = game.tiers
    lines = tier_figures(game, found, compared_pairs(found)).lines
    assert [(line.place, line.row.model, line.tied) for line in lines] == [
        ("1", "best", "2"),
        ("2", "middle", "1, 3a"),
        ("3a", "worst", "2"),
        ("3b", "elsewhere", "not compared"),
    ]


def test_spending_counts_every_call_and_keeps_real_money_apart(store):
    store.game()
    paid = store.row("paid", kind="paid")
    done, aborted = store.episode(paid, "easy", 0), store.episode(paid, "easy", 1, status="aborted")
    store.call(done, cost=1.0)
    store.call(done, cost=0.25, failure="broken stream")
    store.call(aborted, cost=0.5)
    for kind, cost in (("subscription", 4.0), ("mock", 8.0), ("local", None)):
        store.call(store.episode(store.row(kind, kind=kind), "easy", 0), cost=cost)
    spending = store.load().spending
    assert (spending.paid.calls, spending.paid.failed, spending.local.text) == (3, 1, "n/a")
    assert spending.text == "$1.75 paid; $4.00 at list price on subscriptions; $8.00 of mock money"

    store.call(aborted, failure="timeout")
    assert store.load().spending.paid.text == "at least $1.75 (1 call unpriced)"


def test_only_the_latest_probe_of_a_model_on_an_endpoint_shows(store):
    speed = dict.fromkeys(["prompt_tokens_per_second", "load_seconds", "gpu_share"])
    for measured, endpoint in ((2, "gpu0"), (1, "gpu0"), (3, "gpu1")):
        where = {"key": str(measured), "model": "a", "endpoint": endpoint, "measured": measured}
        store.add(schema.ProbeRecord, output_tokens_per_second=10 * measured, **where, **speed)
    assert [probe.output_tokens_per_second for probe in store.load().probes] == [20, 30]


def test_loading_takes_a_fixed_number_of_queries_and_reads_no_long_field(store):
    store.game(COLUMNS)
    for model in "abc":
        for episode in store.play(store.row(model), "easy", [1] * 5):
            store.call(episode, text="long", thinking="longer")
    read, statements = set(), []

    def allow(_action, table_name, field, *_):
        read.add(f"{table_name}.{field}")
        return 0

    with store.database.read() as connection:
        connection.connection.driver_connection.set_authorizer(allow)
        sa.event.listen(connection, "before_execute", lambda *event: statements.append(event))
        load_results(connection)
    assert "episodes.metrics" in read
    long = {"calls.messages", "calls.text", "calls.thinking", "episodes.turns", "levels.data"}
    assert not read & long
    assert len(statements) <= 12


def test_rounding_hides_nothing():
    rates = [format_percent(rate) for rate in (0, 0.004, 0.5, 0.996, 1)]
    assert rates == ["0%", "<1%", "50%", ">99%", "100%"]
    amounts = [format_usd(amount) for amount in (0, 0.000042, 0.0123, 1234.5)]
    assert amounts == ["$0.00", "$0.000042", "$0.012", "$1,234.50"]
    times = [format_seconds(seconds) for seconds in (0.01, 42, 600, 9000)]
    assert times == ["<0.1 s", "42.0 s", "10.0 min", "2.5 h"]
