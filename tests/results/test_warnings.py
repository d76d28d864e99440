"""What is said beside a row's figures, and what is kept back."""

import pytest

from puzzlebench.results import Flag
from puzzlebench.results.privacy import alias, concealed_title
from puzzlebench.store import schema
from tests.results.store import COLUMNS, SCORE, column


def standing(store, model, **filters):
    return next(s for s in store.load(**filters).games[0].standings if s.row.model == model)


def plan(store, key, *parts, started=1):
    planned = [{"row": row, "tier": tier, "cases": cases} for row, tier, cases in parts]
    store.add(schema.RunRecord, key=key, started=started, versions={}, planned=planned)


def test_a_row_is_in_progress_only_while_a_run_has_selected_more_for_it(store):
    store.game([*COLUMNS, SCORE])
    limited, stopped, waiting = (store.row(name) for name in ("limited", "stopped", "waiting"))
    for row in (limited, stopped):
        store.play(row, "easy", [1, 1])
    store.episode(stopped, "hard", 0, status="aborted")
    plan(store, "one", (limited, "easy", 30), (stopped, "hard", 1), (waiting, "easy", 2))
    plan(store, "two", (limited, "easy", 2), (stopped, "hard", 6), started=2)
    plan(store, "three", ("a dropped row", "easy", 2))

    done = standing(store, "limited")
    assert (done.status, done.shortfall, done.flags) == ("not ranked", "played fewer tiers", [])
    assert standing(store, "stopped").status == "in progress"
    assert standing(store, "stopped").flags == [Flag.UNFINISHED]
    assert [(each.row.model, each.tier, each.text) for each in store.load().backlog] == [
        ("stopped", "hard", "1 aborted, 5 not begun"),
        ("waiting", "easy", "2 not begun"),
    ]
    assert store.load(models=["limited"]).backlog == []


def test_a_smaller_selection_gives_up_the_cases_that_come_after_all_that_finished(store):
    store.game([*COLUMNS, SCORE])
    cut_short, with_a_gap, retried = (store.row(name) for name in ("cut", "gap", "retried"))
    for row in (cut_short, with_a_gap, retried):
        store.play(row, "easy", [1, 1])
        store.episode(row, "easy", 2, status="running", updated=9 if row is retried else 3)
        plan(store, f"{row}-30", (row, "easy", 30))
        plan(store, f"{row}-2", (row, "easy", 2), started=5)
    store.episode(with_a_gap, "easy", 3)
    assert [(each.row.model, each.text) for each in store.load().backlog] == [
        ("gap", "1 running or interrupted"),
        ("retried", "1 running or interrupted"),
    ]


@pytest.mark.parametrize(
    ("served", "flags"),
    [
        ([("m-1", "fp1"), ("m-1", None), (None, None)], []),
        ([("m-1", "fp1"), ("m-2", "fp2")], [Flag.MODEL_CHANGED]),
        ([("m-1", "fp1"), ("m-1", "fp2")], [Flag.FINGERPRINT_CHANGED]),
    ],
)
def test_a_change_behind_an_alias_is_flagged(store, served, flags):
    store.game()
    episode = store.episode(store.row("a"), "easy", 0)
    for model, fingerprint in served:
        store.call(episode, served_model=model, fingerprint=fingerprint)
    assert standing(store, "a").flags == flags


def test_refusals_are_counted_by_category(store):
    store.game()
    episode = store.episode(store.row("a"), "easy", 0)
    for stop, category in (
        ("refusal", None),
        ("refusal", "bio"),
        ("refusal", "bio: The vendor's explanation, which differs each time."),
        ("refusal", "An explanation alone: it may quote the prompt."),
        ("refusal", "hate, violence"),
        ("done", None),
    ):
        store.call(episode, stop_reason=stop, refusal=category)
    assert standing(store, "a").row.refusals == {"bio": 2, "none given": 2, "hate, violence": 1}


def test_a_row_mixes_readers_within_an_episode_or_across_tiers(store):
    store.game()
    for model, easy, hard in (
        ("new", "2.1", "2.1"),
        ("old", None, "2.1"),
        ("half", "1.1 2.1", "2.1"),
    ):
        row = store.row(model)
        store.episode(row, "easy", 0, {"solved": True, "readers": easy})
        store.episode(row, "hard", 0, {"solved": True, "readers": hard})
    mixed = [Flag.MIXED_READERS in standing(store, m).flags for m in ("new", "old", "half")]
    assert mixed == [False, True, True]
    assert not standing(store, "old").entries["easy"].flags


def test_a_batched_episode_is_left_out_of_the_times(store):
    times = [column("mean", metric="seconds"), column("seconds", kind="total", unit="seconds")]
    store.game(times)
    store.play(store.row("a"), "easy", [{"seconds": 4}, {"seconds": None}])
    figures = standing(store, "a").entries["easy"].figures
    assert (figures["mean"].value, figures["mean"].n, figures["seconds"].text) == (4, 1, "≥ 4.0 s")


def test_the_test_of_a_score_weighs_tiers_as_the_score_does(store):
    tiers = ["easy", "b", "c", "d", "e", "f"]
    store.game([*COLUMNS, column("score", kind="score", metric="solved")], tiers=tiers)
    narrow, broad = store.row("narrow"), store.row("broad")
    for tier in tiers:
        store.play(narrow, tier, [1] * 40 if tier == "easy" else [0] * 6)
        store.play(broad, tier, [0] * 40 if tier == "easy" else [1, 0] * 3)
    [game] = store.load().games
    comparison = game.compare(*game.standings)
    assert (comparison.difference.a_text, comparison.difference.b_text) == ("41.7%", "16.7%")
    assert comparison.winner.model == "broad"


def test_a_lead_that_the_shared_levels_contradict_is_not_called_proven(store):
    store.game([*COLUMNS, column("score", kind="score", metric="solved")], tiers=["easy"])
    store.play(store.row("deep"), "easy", [0] * 10 + [1] * 40)
    store.play(store.row("shallow"), "easy", [1] * 7 + [0] * 3)
    [game] = store.load().games
    assert game.compare(*game.standings).winner.model == "shallow"
    assert game.indistinguishable(game.standings[0]) == [game.standings[1]]


@pytest.mark.parametrize(
    ("title", "names", "shown"),
    [
        ("set some-secret", ["some-secret", "some"], "set {}"),
        ("5x5 puzzle 3 of set 3", ["3"], "5x5 puzzle 3 of set {}"),
        ("maze_a.b+c/7", ["a.b+c"], "maze_{}/7"),
        ("Microban 12", ["ban"], "Microban 12"),
    ],
)
def test_a_title_never_names_a_private_set(title, names, shown):
    assert concealed_title(title, names) == shown.format(alias(names[0]))


@pytest.mark.slow
def test_a_level_that_two_suites_select_leaves_nothing_unfinished(bench):
    for name in "ab":
        bench.write(f"{name}.suite.toml", 'game = "nonogram"\n[tiers.5x5]\nlevels = 2\n')
    bench.config('[models.m]\nprovider = "mock"\n')
    bench.pytest("a.suite.toml", "b.suite.toml").ok()
    [line] = [line for line in bench.export("summary") if line["model"] == "m"]
    assert (line["levels"], line["flags"]) == (2, "mock")
