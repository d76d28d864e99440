"""`rescore`, `reopen` and `show`, on what one real run recorded."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from puzzlebench.store.schema import CALLS
from tests.curate.live import live_run
from tests.results.store import Store
from tests.support import countdown
from tests.support.bench import Bench
from tests.support.commands import cli, everything, exported, refused
from tests.support.parts import Database

CONFIG = r"""
[models."org/fake"]
provider = "mock"
replies = [
    '{"step": 1}', '{"step": "2"}', "\u001b[2J {\"step\": 1}",
    '{"step": 1}', '{"step": "2"}', '{"step": 1}',
]
price = { input = 1, output = 5 }
conditions = ["standard", "terse"]

[prompts.terse]
game = "countdown"
user = "{{ left }}?"
"""
RUN = ("count.suite.toml", "-k", "fake")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("recorded"))
    bench.write("conftest.py", Path(countdown.__file__).read_text())
    bench.write("count.suite.toml", 'game = "countdown"\n[tiers.easy]\n')
    bench.config(CONFIG)
    bench.pytest(*RUN).ok()
    return bench.folder


@pytest.fixture
def project(recorded, bench, monkeypatch):
    shutil.copytree(recorded, bench.folder, dirs_exist_ok=True)
    monkeypatch.chdir(bench.folder)
    with closing(Database(bench.db)) as database:
        yield Store(database)


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def read_quoted_numbers():
    edit("conftest.py", "return step if", "return int(step) if step == '2' else step if")
    edit("conftest.py", "retries = 1", "retries = 1\n    reader_version = 2")


def test_rescore_applies_a_corrected_price_once_and_halves_it_for_a_batch(project):
    assert "repriced" not in cli(project, "rescore").ok().stdout
    with project.database.write() as connection:
        connection.execute(sa.update(CALLS).where(CALLS.c.turn == 1).values(batch_key="batch"))
        tokens = {"input_tokens": 1_000_000, "output_tokens": 100_000, "cost": 1.5}
        connection.execute(sa.update(CALLS).values(tokens))
    edit("puzzlebench.toml", "input = 1, output = 5", "input = 3, output = 10")

    output = cli(project, "rescore").ok().stdout
    assert "org/fake/terse (countdown): 10 calls repriced, from $15.00 to $36.00 of mock" in output
    calls = exported(project, "calls")
    assert {(c["batched"], c["cost"], c["price"]["input"]) for c in calls} == {
        (True, 2, 3),
        (False, 4, 3),
    }
    assert [row["cost"] for row in exported(project, "summary", "--model=org/fake")] == [36, 36]
    assert "repriced" not in cli(project, "rescore").ok().stdout


def test_a_price_is_left_alone_for_another_model_id_a_live_run_or_a_broken_config(project):
    calls = everything(project)["calls"]
    edit("puzzlebench.toml", "input = 1,", "input = 3,")
    with live_run(project, exported(project, "calls", "--condition=terse")[0]["row"]):
        edit("puzzlebench.toml", "[prompts", 'id = "other"\n[prompts')
        assert "price" not in cli(project, "rescore").ok().stdout
        edit("puzzlebench.toml", 'id = "other"', "id =")
        assert "no price is corrected: puzzlebench.toml" in cli(project, "rescore").ok().stderr
        assert everything(project)["calls"] == calls
        edit("puzzlebench.toml", "id =", "")
        assert "terse (countdown): its price is left as stored" in cli(project, "rescore").stdout
    assert {call["price"]["input"] for call in exported(project, "calls", "--condition=terse")} == {
        1
    }


@pytest.mark.slow
def test_a_better_reader_changes_nothing_until_reopen_and_then_repeats_no_call(project, bench):
    assert "would read 0 stored replies differently" in cli(project, "rescore").ok().stdout
    before = exported(project, "turns")
    read_quoted_numbers()
    lines = cli(project, "rescore").ok().stdout.splitlines()
    assert lines[1] == "today's reader would read 6 stored replies differently"
    assert lines[2].startswith("  3 in countdown org/fake/standard, row ")
    assert exported(project, "turns") == before

    advice = lines[-1].partition(": puzzlebench ")[2].split()
    assert "nothing was reopened" in refused(project, *advice, answer="n\n")
    asked = cli(project, *advice, answer="y\n").ok().stdout
    assert "Reopen 4 episodes" in asked
    assert "set aside 12 later calls?" in asked
    bench.pytest(*RUN).ok()

    turns = exported(project, "turns", "--condition=terse")
    assert [(turn["level"][-1], turn["answer"], turn["reader"][-2:]) for turn in turns] == [
        *[("0", 1, ".2"), ("0", 2, ".2")],
        *[("1", 1, ".2"), ("1", 2, ".2"), ("1", 1, ".2")],
    ]
    new = exported(project, "calls", "--condition=terse", "--run=last")
    assert [(call["level"], call["turn"]) for call in new] == [("easy-001", 3)]
    assert len(exported(project, "calls", "--condition=terse")) == 10 + 1
    assert "would read 0 stored replies differently" in cli(project, "rescore").ok().stdout


def test_rescore_never_runs_the_code_in_a_stored_prompt(project):
    template = "{{ cycler.__init__.__globals__.os.mkdir('ran') }}"
    with project.database.write() as connection:
        rows = sa.table("result_rows", sa.column("prompt", sa.JSON), sa.column("condition"))
        prompt = {"name": "terse", "user": template}
        connection.execute(sa.update(rows).where(rows.c.condition == "terse").values(prompt=prompt))
    assert "FAILED easy-000[org/fake/terse]" in cli(project, "rescore").stdout
    assert not Path("ran").exists()


def test_show_prints_the_messages_that_the_run_sent(project):
    sent = exported(project, "calls", "--condition=standard")[-6]
    assert (sent["level"], sent["turn"]) == ("easy-001", 1)
    for arguments in (
        ["easy-001"],
        ["count.suite.toml::easy-1[standard]"],
        ["easy-001[org/fake/standard/repeat-2]"],
        ["easy-001[org/fake/standard]", "--prompt"],
    ):
        lines = cli(project, "show", *arguments).ok().stdout.splitlines()
        assert lines[1:] == ["--- user ---", sent["messages"][0]["text"]]


def test_show_prints_a_recorded_case_until_its_prompt_is_edited(project):
    transcript = cli(project, "show", "easy-000[org/fake/terse]").ok().stdout
    assert transcript.splitlines()[:9] == [
        "easy-000[org/fake/terse]: countdown, as org/fake/terse played it (mock)",
        "=== turn 1 ===",
        *["--- user ---", "3?", "--- reply ---", '{"step": 1}', "--- answer ---", "1"],
        "=== turn 2 ===",
    ]
    assert '\\u001b[2J {"step": 1}' in transcript
    assert transcript.endswith("outcome: solved\n")

    edit("puzzlebench.toml", "{{ left }}?", "{{ left }} to go")
    *messages, hint = cli(project, "show", "easy-000[org/fake/terse]").ok().stdout.splitlines()
    assert messages[-1] == "3 to go"
    assert cli(project, "show", hint.split()[-1]).ok().stdout == transcript


def test_show_prints_the_calls_of_a_game_that_can_no_longer_replay_them(project):
    edit("conftest.py", "state.left - answer", "state.left - answer / 0")
    transcript = cli(project, "show", "easy-000[org/fake/terse]").ok().stdout
    assert "No board can be drawn" in transcript
    assert transcript.count("--- reply ---") == 4


def test_reopen_records_today_s_reader_where_it_reads_the_same(project):
    edit("conftest.py", "retries = 1", "retries = 1\n    reader_version = 7")
    assert "as it was read before" in cli(project, "reopen", "org/fake/terse").ok().stdout
    episodes = exported(project, "episodes", "--condition=terse")
    assert {(episode["outcome"], episode["readers"][-2:]) for episode in episodes} == {
        ("solved", ".7")
    }
    assert "episodes replayed, 0 changed" in cli(project, "rescore").ok().stdout


def test_show_names_each_mistake(project):
    edit("puzzlebench.toml", "{{ left }}?", "{{ lefd }}")
    for case, cause in {
        "easy": "is not a case",
        "eesy-000": "easy",
        "easy-000[ters]": "terse",
        "easy-000[org/faek/standard]": "no such model",
        "easy-000[terse]": "'lefd' is undefined",
        "absent.suite.toml::easy-000": "absent.suite.toml",
        "0123abcd": "no episode",
    }.items():
        assert cause in refused(project, "show", case)
