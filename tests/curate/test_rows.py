"""`rows`, `hide`, `unhide` and `drop`."""

import pytest
import sqlalchemy as sa

from puzzlebench.store import schema
from tests.curate.live import live_run
from tests.support.commands import cli, everything, exported, refused


@pytest.fixture
def keys(ours):
    keys = {
        "real": ours.row("qwen", kind="paid"),
        "trial": ours.row("qwen", "trial", kind="paid"),
        "solver": ours.anchor(),
    }
    for name, key in keys.items():
        for episode in ours.play(key, "easy", [1, 0, 1][: 3 if name == "trial" else 2]):
            if name != "solver":
                ours.call(episode, cost=0.25)
    return keys


def conditions(store, what, *options):
    return {record["condition"] for record in exported(store, what, *options)} - {"anchor"}


def test_a_hidden_row_leaves_every_export_and_comes_back_whole(ours, keys):
    before = everything(ours)
    assert "qwen/trial: now hidden" in cli(ours, "hide", "qwen/trial").ok().stdout
    assert "already hidden" in cli(ours, "hide", keys["trial"][:8].upper()).ok().stdout
    for what in ("episodes", "calls", "summary"):
        assert conditions(ours, what) == {"standard"}
        assert conditions(ours, what, "--hidden") == {"standard", "trial"}
    for command in (["manifest"], ["export", "summary", "--format=latex"]):
        assert "trial" not in cli(ours, *command).ok().stdout
    assert "qwen/trial: 3 episodes, 3 calls, $0.75 (hidden)" in cli(ours, "rows").stdout
    assert "is hidden" in refused(ours, "compare", "qwen/standard", "qwen/trial")
    cli(ours, "unhide", "qwen").ok()
    assert everything(ours) == before


def test_a_name_that_fits_no_row_or_several_changes_nothing(ours, keys):
    assert "choose from: qwen/standard, qwen/trial" in refused(ours, "hide", "qwen/trial", "gwen")
    assert f"{keys['trial'][:8]} is qwen/trial" in refused(ours, "drop", "qwen", "--yes")
    assert "choose from: maze" in refused(ours, "hide", "qwen/trial", "--game=chess")
    assert cli(ours, "hide", "qwen", "--all").ok().stdout.count("now hidden") == 2


def test_drop_says_what_it_would_delete_and_deletes_only_that_on_a_yes(ours, keys):
    plans = [{"row": key, "tier": "easy", "cases": 2} for key in (keys["real"], keys["trial"])]
    ours.add(schema.RunRecord, key="earlier", started=0, versions={}, planned=plans)
    kept = exported(ours, "calls", "--condition=standard")
    for answer in ("n\n", "\n", ""):
        assert "nothing was deleted" in refused(ours, "drop", "qwen/trial", answer=answer)

    asked = cli(ours, "drop", "qwen/trial", answer="y\n").ok().stdout
    assert "Delete 1 row with 3 calls ($0.75 paid)?" in asked
    left = everything(ours)
    assert [len(left[name]) for name in ("result_rows", "episodes", "levels")] == [2, 4, 2]
    assert left["runs"][0].planned == plans[:1]
    assert exported(ours, "calls", "--hidden") == kept


def test_drop_refuses_a_row_that_a_run_or_a_batch_is_using(ours, keys):
    with live_run(ours, keys["trial"]):
        for name in ("qwen/trial", "solver"):
            assert "a run is playing it" in refused(ours, "drop", name, "--yes")
        cli(ours, "drop", "qwen/standard", "--yes").ok()
    ours.add(
        schema.BatchRecord, key="b", run_key="run", row_key=keys["trial"], submitted=0, lines=[]
    )
    assert "it has a batch" in refused(ours, "drop", "qwen/trial", "--yes")


def test_drop_deletes_nothing_that_arrived_while_it_asked(ours, keys, monkeypatch):
    def play_on(_):
        ours.episode(keys["trial"], "easy", 7)
        return True

    monkeypatch.setattr("typer.confirm", play_on)
    assert "changed while you were asked" in cli(ours, "drop", "qwen/trial").stderr
    assert len(exported(ours, "episodes", "--condition=trial")) == 4


def test_a_drop_that_fails_halfway_deletes_nothing(ours, keys):
    with ours.database.write() as connection:
        connection.execute(sa.text("CREATE TABLE pins (k TEXT REFERENCES result_rows (key))"))
        connection.execute(sa.text("INSERT INTO pins VALUES (:key)"), {"key": keys["trial"]})
    assert "foreign key" in refused(ours, "drop", "qwen/trial", "--yes").lower()
