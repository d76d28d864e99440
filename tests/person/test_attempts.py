"""What is stored of a person's play, and what the page is sent."""

import json
import sqlite3
from contextlib import closing

import pytest

from puzzlebench.curate.merge import merge_databases
from puzzlebench.curate.rescore import rescore_episodes
from puzzlebench.results import Flag, load_results
from puzzlebench_sokoban.scorer import SokobanScorer
from tests.support.parts import Database


def stored(bench):
    rows = bench.query(
        "SELECT model, status, outcome, turns FROM episodes "
        "JOIN result_rows ON row_key = result_rows.key WHERE kind = 'person' ORDER BY model"
    )
    return [(*own, [turn["answer"] for turn in json.loads(turns)]) for *own, turns in rows]


def results(visitor):
    with visitor.player.database.read() as connection:
        return load_results(connection)


def test_only_the_first_attempt_is_stored_and_a_restart_resumes_it(visit, bench):
    ada = visit()
    ada.open("sokoban/own")
    assert stored(bench) == [("Ada", "running", None, [])]
    seen = ada.walk("right")
    assert "Finish your first attempt" in ada.post("practise").text

    ada = visit()
    assert ada.open("sokoban/own") == seen
    ada.walk("down", "right", "up")
    assert not ada.ask("practise")["is_stored"]
    assert ada.walk("right", "right")["review"]["lines"][0]["outcome"] == "solved"
    for visitor in (ada, visit()):
        assert visitor.open("sokoban/own")["review"]["lines"][0]["outcome"] == "deadlocked"
    assert stored(bench) == [("Ada", "done", "deadlocked", ["R", "D", "R", "U"])]


def test_play_with_no_name_stores_nothing_and_still_sees_others(visit, bench):
    ada, nobody = visit(), visit(None)
    ada.open("sokoban/own")
    ada.walk("right", "right")
    nobody.open("sokoban/own")
    lines = nobody.walk("up", "down", "right", "right")["review"]["lines"]
    assert [(line["label"].partition(" ")[0], line["figures"][1]) for line in lines] == [
        ("You", "2"),
        ("Optimum", "1"),
        ("Ada/by-hand", "1"),
    ]
    assert len(stored(bench)) == 1


def test_a_review_does_not_credit_a_win_in_which_no_reply_was_read(visit, bench):
    ada, nobody = visit(), visit(None)
    ada.open("sokoban/own")
    ada.walk("right", "right")
    with closing(sqlite3.connect(bench.db)) as connection, connection:
        unread = "json_set(metrics, '$.calls', 2, '$.unreadable_calls', 2)"
        connection.execute(f"UPDATE episodes SET metrics = {unread}")
    nobody.open("sokoban/own")
    other = nobody.walk("right", "right")["review"]["lines"][-1]
    assert (other["outcome"], other["won"]) == ("won by fallback", False)


@pytest.mark.parametrize("same_server", [True, False])
def test_a_move_from_a_window_that_is_behind_is_not_made(visit, bench, same_server):
    ahead = visit()
    behind = ahead if same_server else visit()
    start = behind.open("sokoban/own")
    ahead.open("sokoban/own")
    now = ahead.walk("up")
    behind.screen = start
    assert "another window" in behind.walk("right").pop("problem")
    assert behind.screen == now
    assert stored(bench) == [("Ada", "running", None, ["U"])]


def test_a_move_that_cannot_be_stored_shows_nothing_and_can_be_made_again(visit, bench):
    database = Database(bench.db, patience=0.01)
    ada = visit(database=database)
    ada.open("sokoban/own")
    ada.walk("right")
    with closing(sqlite3.connect(bench.db, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        refused = ada.post("turn", turn=2, reply=ada.screen["controls"]["right"])
    assert (refused.status_code, "is locked" in refused.text) == (422, True)
    ada.walk("right")
    database.close()
    assert stored(bench) == [("Ada", "done", "solved", ["R", "R"])]


def test_a_scorer_that_fails_gives_no_second_try(visit, bench, monkeypatch):
    ada = visit()
    ada.open("sokoban/own")
    ada.walk("right", "down", "right")
    with monkeypatch.context() as patch:
        patch.setattr(SokobanScorer, "metrics", lambda *_: {}["the solution is RR"])
        failed = ada.post("turn", turn=4, reply=ada.screen["controls"]["up"])
    assert (failed.status_code, "RR" in failed.text) == (500, False)
    assert "review" in visit().open("sokoban/own")
    assert stored(bench)[0][1:3] == ("done", "deadlocked")


def test_a_person_has_no_limit_on_turns_but_the_models_limit_on_moves(visit, suites):
    suites[0].write_text(suites[0].read_text() + "max_turns = 2\nmax_moves = 6\n")
    ada = visit()
    ada.open("sokoban/own")
    assert ada.reply('{"moves": "UDRR"}')["controls"]["status"] == "Moves: 1"
    ada.walk(*["down", "up"] * 2)
    review = ada.walk("down")["review"]
    assert review["lines"][0]["outcome"] == "out of budget"
    assert len(review["episodes"][0]["frames"]) == 7


def test_giving_up_is_stored_as_no_answer_and_counts_no_move_twice(visit):
    ada = visit()
    ada.open("sokoban/own")
    ada.walk("right")
    assert ada.reply(None)["review"]["gave_up"]
    [episode] = results(ada).games[0].tiers[0].entries[0].episodes
    assert (episode.outcome, episode.metrics["tried_moves"]) == ("no_answer", 1)
    assert episode.metrics["graded_moves"] == 1


def test_a_strangers_game_is_played_through_its_prompt_and_a_typo_costs_nothing(visit, bench):
    ada = visit()
    screen = ada.open("countdown/easy", 1)
    assert (screen["rows"], screen["prompt"]) == (None, ["From 4, turn 1: 4 left."])
    for typo in ("three", "", "\ud800", '{"step": 9}'):
        assert "No answer could be read" in ada.post("turn", turn=1, reply=typo).text
    assert ada.reply('{"step": 3}')["prompt"] == ["From 4, turn 2: 1 left."]
    ada.reply('{"step": 1}')
    assert stored(bench) == [("Ada", "done", "solved", [3, 1])]


@pytest.mark.parametrize(
    ("one", "other"),
    [("#@$ . #", "#@$  .#"), ("#@$.  #", "#@$ . #")],
)
def test_levels_at_other_distances_differ_only_in_their_picture(visit, bench, one, other):
    def sent(line, title):
        bench.write("own.xsb", f"; {title}\n#######\n#     #\n{line}\n#     #\n#######\n")
        ada = visit()
        screens = [ada.open("sokoban/own"), ada.walk("up"), ada.ask("levels"), ada.ask("tiers")]
        return [screen | {"rows": None, "key": None} for screen in screens]

    assert sent(one, "first") == sent(other, "second")


def test_nothing_but_the_clues_tells_one_grid_from_another(visit):
    ada = visit()
    first, second = (ada.open("nonogram/5x5", position) for position in (0, 1))
    for screen in (first, second):
        del screen["look"]["row_labels"], screen["look"]["column_labels"]
    assert {name for name in first if first[name] != second[name]} == {"name", "key", "has_next"}


def test_chess_is_sent_no_distance_budget_or_title(visit):
    ada = visit()
    ada.open("chess/own", 1)
    screen = ada.reply('{"move": "h2h3"}')
    controls = {name: screen["controls"][name] for name in ("status", "movable", "choices")}
    assert controls == {
        "status": "You played Rh3, and the defender replied Kb1. Black to move. "
        "Tries left: at least 5.",
        "movable": ["c3", "h3"],
        "choices": {},
    }
    assert set(screen["controls"]) == {*controls, "kind", "goal", "warning", "cells", "moves"}
    assert "mate in" not in json.dumps(screen).replace("Checkmate in as few", "")


def test_a_private_set_is_played_under_the_configs_rules_and_never_named(visit):
    ada = visit(config={"tiers": {"nonogram": {"5x5": {"set": "hush-hush"}}}})
    screens = [ada.ask("tiers"), ada.open("nonogram/5x5"), ada.reply(None)]
    assert screens[1]["look"] != visit().open("nonogram/5x5")["look"]
    assert "hush-hush" not in json.dumps(screens)


def test_a_row_is_labelled_has_no_usage_and_rescores_unchanged(visit):
    ada = visit()
    ada.open("sokoban/own")
    ada.walk(*["up", "down"] * 12, "right", "right")  # more turns than a model may take
    [table] = results(ada).games[0].tiers
    [entry] = table.entries
    assert entry.row.label == "Ada/by-hand (one move a turn, sees each result, no turn limit)"
    assert entry.flags == (Flag.PERSON,)
    assert [anchor.row.model for anchor in table.anchors] == ["solver", "random"]
    assert entry.episodes[0].metrics["one_shot"] is None
    assert "seconds" not in entry.episodes[0].metrics
    tally = rescore_episodes(ada.player.database, ada.player.registry)
    assert (tally.replayed, tally.changed, tally.failures) == (3, 0, [])


def test_an_attempt_that_was_merged_unfinished_is_continued_by_the_next_merge(visit, tmp_path):
    ada, shared = visit(), Database(tmp_path / "shared.db", create=True)
    ada.open("sokoban/own")
    for _ in range(2):
        ada.walk("right")
        merged = merge_databases(shared, ada.player.database)
    assert merged.continued == 1
    assert "review" in visit(database=shared).open("sokoban/own")
    shared.close()


@pytest.mark.slow
def test_the_commands_rank_and_compare_a_person_without_moving_the_models(visit, bench):
    bench.write("easy.suite.toml", 'game = "nonogram"\n[tiers.5x5]\nlevels = 2\n')
    bench.config('[models.perfect]\nprovider = "mock"\n')
    bench.pytest("easy.suite.toml").ok()
    with closing(sqlite3.connect(bench.db)) as connection, connection:
        connection.execute("UPDATE result_rows SET kind = 'local' WHERE kind = 'mock'")
    ada = visit()
    ada.open("nonogram/5x5")
    ada.reply(None)
    flags = {e.row.model: e.flags for e in results(ada).games[0].tiers[0].entries}
    assert flags == {"perfect": (), "Ada": (Flag.PERSON, Flag.OTHER_LEVELS)}
    assert "Ada/by-hand" in bench.cli("compare", "Ada", "perfect").ok().stdout
    shown = bench.cli("show", "5x5-000[Ada/by-hand]").ok().stdout
    assert "--- gave up ---\noutcome: no_grid" in shown
