import json
from random import Random

import pytest

from puzzlebench.api import Episode, Label, Turn
from puzzlebench_nonogram.conditions import CONDITIONS, STANDARD
from puzzlebench_nonogram.game import Nonogram
from puzzlebench_nonogram.levels import NonogramOptions
from puzzlebench_nonogram.reader import write_reply
from puzzlebench_nonogram.rules import level_of
from puzzlebench_nonogram.scorer import NonogramScorer
from tests.plugins.nonogram.samples import SOLUTION

GAME, OPTIONS = Nonogram(), NonogramOptions()
LEVEL = level_of(SOLUTION)
START = GAME.start(LEVEL, OPTIONS)


def episode_of(reply, level=LEVEL):
    start = GAME.start(level, OPTIONS)
    answer = GAME.read(start, reply)
    end = start if answer is None else GAME.play(start, answer)
    turns = [Turn(number=1, before=start, answer=answer, after=end)]
    outcome = GAME.outcome(end) or GAME.unreadable
    return Episode(
        tier="t", level=level, options=OPTIONS, start=start, turns=turns, outcome=outcome
    )


@pytest.mark.parametrize(
    ("grid", "outcome", "lines_right", "wrong_cells", "unknown_cells"),
    [
        (SOLUTION, "solved", 7, 0, 0),
        (["##.#", "....", ".###"], "wrong", 5, 2, 0),  # row 3 is wrong, yet meets its clue
        (["##.#", "?...", "###."], "unknown", 5, 0, 1),  # a ? is never taken for empty
        (["##.#", "?...", "####"], "wrong", 3, 1, 1),
        (["????"] * 3, "unknown", 0, 0, 12),
        (["##.#"], "no_grid", 0, None, None),
    ],
)
def test_judging_a_grid(grid, outcome, lines_right, wrong_cells, unknown_cells):
    episode = episode_of(write_reply(grid, 50))
    metrics = NonogramScorer().metrics(episode)
    assert episode.outcome == outcome
    assert (metrics["lines_right"], metrics["lines"]) == (lines_right, 7)
    assert (metrics["wrong_cells"], metrics["unknown_cells"]) == (wrong_cells, unknown_cells)
    for name in "wrong", "unknown", "no_grid":
        assert metrics[name] is (name == outcome)


@pytest.mark.parametrize(
    ("grid", "confidence", "brier", "sure_but_wrong", "no_confidence"),
    [
        (SOLUTION, 90, 0.01, False, False),
        (SOLUTION, 0, 1, False, False),
        (["...."] * 3, 50, 0.25, False, False),
        (["...."] * 3, 89.9, 0.808201, False, False),
        (["...."] * 3, 90, 0.81, True, False),
        (["????"] * 3, 100, 1, True, False),
        (["...."] * 3, None, None, False, True),
        ([], 100, None, False, False),
    ],
)
def test_judging_a_confidence(grid, confidence, brier, sure_but_wrong, no_confidence):
    metrics = NonogramScorer().metrics(episode_of(write_reply(grid, confidence)))
    assert metrics["brier"] == pytest.approx(brier)
    assert (metrics["sure_but_wrong"], metrics["no_confidence"]) == (sure_but_wrong, no_confidence)


def test_the_prompt_gives_each_clue_once_and_no_grid():
    [first] = STANDARD.messages(GAME.view(START))
    assert "Row 1: 2 1\nRow 2: 0\nRow 3: 3\n\n" in first.text
    assert "Column 1: 1 1\nColumn 2: 1 1\nColumn 3: 1\nColumn 4: 1\n\n" in first.text
    assert first.text.count("2 1") == 1
    assert "3 strings of 4 characters" in first.text
    [retry] = STANDARD.messages(GAME.view(START), retry=True)
    assert retry.text.startswith(first.text + "\n\nYour last reply held no readable grid")
    assert GAME.read(START, retry.text) is None, "a model that echoes the prompt has not answered"


def test_conditions():
    presets = {c.name: (c.settings.thinking, c.settings.max_tokens // 1024) for c in CONDITIONS}
    thinking = {f"think-{cap}k": (True, cap) for cap in (2, 8, 24, 32, 64)}
    expected = {"standard": (None, 64), "direct": (False, 4), "think-high": (True, 32)}
    assert presets == expected | thinking | dict.fromkeys(["image", "native"], (None, 64))


@pytest.mark.parametrize("tier", GAME.tiers)
def test_anchors(tier):
    levels = GAME.levels(tier, OPTIONS)
    assert (levels.default, levels.available) == (6, 100)
    level = levels.load(99)
    start, ends = GAME.start(level, OPTIONS), {}
    for anchor in GAME.anchors():
        end = episode_of(anchor.reply(start, Random(0)), level).end
        ends[anchor.name] = end.outcome, end.confidence
    by_lines = ("unknown", 0) if tier == "beyond" else ("solved", 100)
    assert ends == {"solver": ("solved", 100), "line-logic": by_lines, "random": ("wrong", 0)}


def test_the_opening_picture_shows_the_clues_alone():
    [frame] = GAME.frames(START, START)
    assert len(set("".join(frame.picture.rows))) == 1
    assert frame.picture.row_labels == [Label("2 1"), Label("0"), Label("3")]


def test_the_picture_of_an_answer_marks_cells_and_lines():
    [frame] = GAME.frames(START, episode_of(write_reply(["##.#", "?...", ".###"], 70)).end)
    picture = frame.picture
    assert [picture.tiles[cell].meaning for cell in picture.rows[1][:2] + picture.rows[2]] == [
        *("not worked out", "empty"),
        *("wrongly empty", "filled", "filled", "wrongly filled"),
    ]
    assert [label.met for label in picture.row_labels] == [True, False, True]
    assert [label.met for label in picture.column_labels] == [False, True, True, False]
    assert "Lines right: 4 of 7. Wrong cells: 2. Unknown cells: 1. Confidence: 70." in frame.caption


@pytest.mark.parametrize(("confidence", "brier"), [(0.99, None), (1, None), (0, 1), (90, 0.01)])
def test_a_confidence_that_may_be_a_fraction_is_counted_and_not_scored(confidence, brier):
    level = GAME.levels("5x5", OPTIONS).load(0)
    reply = json.dumps({"grid": level.data["solution"], "confidence": confidence})
    metrics = NonogramScorer().metrics(episode_of(reply, level))
    assert metrics["brier"] == pytest.approx(brier)
    assert metrics["fractional_confidence"] == (metrics["confidence"] is None) == (brier is None)
