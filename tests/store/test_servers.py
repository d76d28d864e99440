"""PostgreSQL as sites really run it: behind a pooler, and in other encodings."""

import pytest

import puzzlebench
from puzzlebench.api import UserError

THOUGHT = "→ é 漢 🙂"


def play(db, calls, levels=2):
    def model(messages):
        calls.append(messages)
        return f'{THOUGHT} {{"moves": "UDLRUDLRUDLRUDLRUDLR"}}'

    return puzzlebench.run({"modèle": model}, tier="fresh-short", levels=levels, db=db)


def test_a_database_in_sql_ascii_holds_any_reply(postgres_server):
    results = play(postgres_server.new_database("SQL_ASCII"), [])
    assert all(call["text"].startswith(THOUGHT) for call in results.calls())
    assert {call["model"] for call in results.calls()} == {"modèle"}


def test_a_database_in_latin_1_is_refused_before_any_call(postgres_server):
    calls = []
    with pytest.raises(UserError, match=r"LATIN1.*UTF-8"):
        play(postgres_server.new_database("LATIN1"), calls)
    assert not calls


@pytest.mark.slow
def test_two_workers_play_and_resume_behind_pgbouncer(bench, pgbouncer):
    bench.db = pgbouncer
    bench.config(
        '[models.m]\nprovider = "mock"\nprice = { input = 1, output = 1 }\ntiers = ["fresh-short"]'
    )
    run = ("run", "-k", "fresh-short", "--bench-levels=8", "--bench-max-cost=9")
    bench.cli(*run, "-n2").ok()
    assert "0 to play" in bench.cli(*run, "--bench-no-report").ok().stdout
    assert len(puzzlebench.load(pgbouncer).episodes(model="m")) == 8
