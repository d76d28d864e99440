import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from puzzlebench.api import without_thinking
from puzzlebench_nonogram.reader import read_reply, write_reply
from tests.plugins.nonogram.strategies import grids
from tests.support.damage import damaged
from tests.support.reach import reached, reaches

LINES = Path(__file__).with_name("replies-3x3.jsonl").read_text().splitlines()
SAMPLES = list(map(json.loads, LINES))
GRID = ["#.#", "###", ".#."]
PLAIN = "#.#\n###\n.#.\n"
DRAFT = "###\n###\n...\n"
OBJECT = '{"grid": ["#.#", "###", ".#."], "confidence": 80}'


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["case"])
def test_sample_replies(sample):
    reading = read_reply(without_thinking(sample["reply"]), 3, 3)
    assert (reading or (None, None)) == (sample["grid"], sample["confidence"])


@pytest.mark.parametrize(
    ("reply", "confidence"),
    [
        ("{'Grid': ['#.#', '###', '.#.',], 'Confidence': 80%}", 80),
        ('{"confidence": 80, "grid": [[1, 0, 1], [1, 1, 1], [0, 1, 0]]}', 80),
        ('{"answer": {"grid": ["101", "111", "010"], "confidence": "8/10"}}', 80),
        ('{"grid": "#.#/###/.#.", "confidence": null}', None),
        ('{"grid": "#.# ### .#.", "confidence": true}', None),
        ('{"grid": "\n#.#\n###\n.#.\n", "confidence": 80}', 80),
        ('{"confidence": 80, "grid": "\n#.#\n###\n.#.\n"}', 80),
        ('{"grid": ["#.#", "###", ".#."], "confidence": -5}', None),
        ('{"grid": ["#.#", "###", ".#."], "confidence": 1e999}', None),
        ('{"grid": ["#.#", "###", ".#."], "confidence": "high"}', None),
        ('{"grid": ["#.#", "###", ".#."]}\nMy confidence is 80%.', 80),
        (f"{DRAFT}Confidence: 5\n{OBJECT}", 80),
        (f"{OBJECT}\nDrawn:\n{PLAIN}", 80),
        (f"{OBJECT}\nThe two rows that I guessed:\n#.#\n###", 80),
        (f"{OBJECT}\nRow 1: #.#\nRow 2: ###\nColumn 1: ##.", 80),
        (f"{write_reply(['###'] * 3, 99)}\nNo, that is wrong:\n{PLAIN}", None),
        (f"{DRAFT}Confidence: 5\nBetter:\n{PLAIN}", None),
        (f"Confidence (0-100): 80\n\n{PLAIN}\n...\n### Notes", 80),
        (PLAIN.replace("\n", "\r\n") + "confidence = 80 out of 100", 80),
        (f"{PLAIN}Confidence: 150", None),
        (f"{PLAIN}Confidence: -5", None),
        (f"{PLAIN}Confidence:\n1. Every row is met.", None),
        (f"{PLAIN}**Confidence**\n80", 80),
        ("Row 1: # . #  (1 1) ✓\nRow 2: # # #  (3) ✓\n**Row 3:** `. # .`", None),
        ("   1 2 3\n1  # . #\n2  # # #\n3  . # .", None),
        ("1. #.#\n2. ###\n3. .#.", None),
        (
            "| | 1 | 2 | 3 |\n|-|-|-|-|\n| 1 | # | . | # |\n| 2 | # | # | # |\n| 3 | . | # | . |",
            None,
        ),
        ("■□■\n■■■\n□■□", None),
        ('["#.#", "###", ".#."]\nConfidence: 80', 80),
        ('Final grid:\n[\n  "#.#",\n  "###",\n  ".#."\n]', None),
        ('"grid": ["#.#", "###", ".#."],\n"confidence": 80', 80),
    ],
)
def test_forms_that_models_write(reply, confidence):
    assert read_reply(reply, 3, 3) == (GRID, confidence)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        '{"grid": ["<row 1>", "<row 2>", ...], "confidence": <number>}',
        '{"grid": ["X.X", "XXX", ".X."]}',
        '{"grid": [101, 111, 10]}',
        '{"grid": {"1": "#.#"}}',
        '{"grid": [[["#"], ".", "#"], "###", ".#."]}',
        f"{PLAIN}...",
        f'{PLAIN}Final: {{"grid": ["#.#", "###", ".#',
        f'{PLAIN}Final: {{"grid": ["#.#", "###"]}}',
        f"{DRAFT}Corrected:\n#.#\n##\n.#.",
        f"{DRAFT}Corrected:\n#.#\n###",
        "Column 1: ##.\nColumn 2: .##\nColumn 3: ##.",
        "1 1 1\n1 1 1\n1 1 1",
    ],
)
def test_nothing_is_guessed_or_mended(reply):
    assert read_reply(reply, 3, 3) is None


@reaches(oblong=0.3)
@given(
    grids(st.sampled_from([5, 1, 2, 3, 12]), st.sampled_from([7, 1, 2, 5, 12])), st.integers(0, 100)
)
def test_any_grid_is_read_back(grid, confidence):
    reached("oblong", 1 < len(grid) != len(grid[0]) > 1)
    for reply in write_reply(grid, confidence), "\n".join([*grid, f"Confidence: {confidence}"]):
        assert read_reply(reply, len(grid), len(grid[0])) == (grid, confidence)


PIECES = ['{"grid":', '"confidence":', "[", "]", "}", ",", '"#.#"', "#.#\n", "\n", "90", "/", "0"]


SOUND = [OBJECT, f"{PLAIN}Confidence: 80", f"{DRAFT}\nCorrected:\n{OBJECT}"]


@reaches(readable=0.2, unreadable=0.2, confident=0.2)
@given(damaged(st.sampled_from(SOUND), [*PIECES, *"#.? \\'|:(é²\x00"], most_edits=2))
def test_a_damaged_reply_gives_a_whole_answer_or_none(reply):
    reading = read_reply(reply, 3, 3)
    reached("unreadable", reading is None)
    if reached("readable", reading):
        reached("confident", reading.confidence is not None)
        assert list(map(len, reading.grid)) == [3, 3, 3]
        assert reading.confidence is None or 0 <= reading.confidence <= 100


@pytest.mark.parametrize("loop", ["#", " ", "#.#\n", "1", "(1,", "confidence ", '{"grid": [', "["])
def test_a_looping_model_is_read_to_the_end(loop):
    assert read_reply(f"{loop * 20_000}\n\n{PLAIN}Confidence: 80", 3, 3) == (GRID, 80)
