"""`puzzlebench grade`: replies that were made elsewhere."""

import json
from pathlib import Path

import pytest

import puzzlebench
from tests.support.commands import cli

HALL = "#" * 27 + "\n#@$" + " " * 22 + ".#\n" + "#" * 27 + "\n"  # 23 moves: more than one plan
BEND = "#####\n#@  #\n# $ #\n#  .#\n#####\n"
SOLUTION = "R" * 23


@pytest.fixture
def grade(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PUZZLEBENCH_DB", raising=False)
    Path("mine.xsb").write_text(f"{HALL}\n{BEND}")
    Path("mine.suite.toml").write_text('game = "sokoban"\n[tiers.mine]\nfile = "mine.xsb"\n')

    def run(*lines, suites=("mine.suite.toml",), start=b"", end=b"\n"):
        raw = [one if isinstance(one, bytes) else json.dumps(one).encode() for one in lines]
        Path("replies.jsonl").write_bytes(start + end.join(raw))
        return cli(None, "grade", "replies.jsonl", *suites)

    return run


def line(moves, level="mine-000", model="m", tier="mine"):
    return {"model": model, "tier": tier, "level": level, "reply": json.dumps({"moves": moves})}


def episodes(*fields):
    records = puzzlebench.load().episodes(condition="imported")
    return sorted(tuple(one[name] for name in fields) for one in records)


def test_a_reply_is_the_only_turn_with_no_retry_and_no_fallback(grade):
    silent = line("") | {"model": "silent", "reply": "I would rather not.\0\ud800"}
    graded = grade(line(SOLUTION), line("RR", model="short"), silent, line("DR", "mine-001"))
    assert "short/imported on sokoban mine: 1 stopped short" in graded.ok().stdout
    assert episodes("model", "level", "outcome", "moves", "calls", "fallback_turns") == [
        ("m", "mine-000", "solved", 23, 1, 0),
        ("m", "mine-001", "stopped_short", 2, 1, 0),
        ("short", "mine-000", "stopped_short", 2, 1, 0),
        ("silent", "mine-000", "no_answer", 0, 1, 0),
    ]
    assert set(episodes("seconds", "output_tokens", "cost")) == {(None, None, None)}
    assert "solver/anchor: 2 episodes" in cli(None, "rows").ok().stdout
    assert "8 episodes replayed, 0 changed" in cli(None, "rescore").ok().stdout
    assert "outcome: solved" in cli(None, "show", "mine-000[m/imported]").ok().stdout
    assert "A 100%, B 0%" in cli(None, "compare", "m", "short").ok().stdout
    cli(None, "report").ok()
    assert "m/imported" in Path("reports/index.html").read_text()


def test_grading_again_adds_nothing_in_any_order_and_further_replies_are_repeats(grade):
    lines = [line("R"), line(SOLUTION), line("R")]
    assert "Stored as repeats, since their models had answered the level: 2" in grade(*lines).stdout
    before = cli(None, "export", "calls").stdout, cli(None, "manifest").stdout
    again = grade(*lines[::-1], b"", b" ", start=b"\xef\xbb\xbf", end=b"\r\n")
    assert again.ok().stdout == "Graded 0 lines. Already in the database: 3.\n"
    assert (cli(None, "export", "calls").stdout, cli(None, "manifest").stdout) == before
    grade(*lines, line("RRR")).ok()
    assert episodes("repeat", "moves") == [(1, 1), (2, 23), (3, 1), (4, 3)]


def test_a_reply_is_graded_once_in_either_database(grade, ours):
    url = ours.database.location
    grade(line("R"), line("R"), suites=["mine.suite.toml", "--db", url]).ok()
    again = grade(line("R"), line("R"), line("R"), suites=["mine.suite.toml", "--db", url])
    assert "Graded 1 line. Already in the database: 2." in again.ok().stdout


def test_a_bad_line_is_named_and_the_rest_are_graded(grade):
    bad = {
        "is not JSON": b'{"model": "m", ',
        "is not UTF-8": b'{"model": "\xff"}',
        "is not an object": [],
        "has no 'reply'": {"model": "m", "tier": "mine", "level": "mine-000"},
        "'reply' must be a string": line("R") | {"reply": None},
        "must be printable": line("R", model="a\x1b[2J"),
        "no tier 'mien'": line("R", tier="mien"),
        "go by mine-000 to mine-001": line("R", "mine-002"),
        "too large": b"[" * 100_000,
    }
    graded = grade(*bad.values(), line(SOLUTION))
    assert graded.code == 1
    for number, (words, said) in enumerate(zip(bad, graded.stderr.splitlines(), strict=True), 1):
        assert f"replies.jsonl, line {number}: " in said
        assert words in said
    assert episodes("outcome") == [("solved",)]


def test_a_file_that_cannot_be_graded_leaves_no_database(grade):
    assert "has no line to grade" in grade(b"").stderr
    assert "not UTF-8" in grade(json.dumps(line("R")).encode("utf-16")).stderr
    assert "No such file" in cli(None, "grade", "absent.jsonl").stderr
    assert not Path("puzzlebench.db").exists()


def test_a_level_is_found_by_the_stem_of_its_file_or_in_an_installed_tier(grade):
    cli(None, "generate", "nonogram", "5x5", "--levels=2", "--out=grids").ok()
    Path("g.suite.toml").write_text('game = "nonogram"\n[tiers.own]\nfile = "grids"\n')
    solution = json.loads(cli(None, "solve", "grids/5x5-001.non", "--json").stdout)["solution"]
    reply = {"model": "m", "level": "5x5-001", "reply": "\n".join(solution)}
    grade(reply | {"tier": "own"}, suites=["g.suite.toml"]).ok()
    grade(reply | {"tier": "5x5"}, suites=[]).ok()
    assert episodes("level", "outcome") == [("5x5-001", "solved"), ("own-001", "solved")]
