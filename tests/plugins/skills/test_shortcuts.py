"""Fits a linear classifier to what can be counted at a glance, and scores it on unseen levels."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import puzzlebench
from puzzlebench_sokoban.pushes import gap_to_targets, pushes_from
from tests.plugins.skills.questions import GAME, OPTIONS

LEVELS, FOLDS = 200, 5
STEPS = (-10, 10, -1, 1)


def questions(tier):
    levels = GAME.levels(tier, OPTIONS)
    return [GAME.start(levels.load(k), OPTIONS).question for k in range(LEVELS)]


def held_out_score(features, right):
    """`features` is by level, option and feature, and `right` has each level's right option."""
    features, right = np.array(features, float), np.array(right)
    features /= features.std((0, 1)) + 1e-9

    def loss(weights, rows):
        scores = features[rows] @ weights
        chosen = scores[np.arange(len(scores)), right[rows]]
        return (logsumexp(scores, axis=1) - chosen).sum() + weights @ weights

    folds, hits = np.arange(LEVELS) // 4 % FOLDS, 0
    for fold in range(FOLDS):
        weights = minimize(loss, np.zeros(features.shape[2]), (folds != fold,)).x
        hits += ((features @ weights).argmax(1) == right)[folds == fold].sum()
    return hits / LEVELS


def walls(board, cell):
    return sum(board.cells[cell + step] == "#" for step in STEPS)


def apart(one, other):
    return abs(one // 10 - other // 10) + abs(one % 10 - other % 10)


def is_stuck_beside_the_player(board):
    boxes, player = board.start
    return any(player + step in boxes and board.cells[player + 2 * step] in "#$*" for step in STEPS)


def of_position(board):
    (boxes, player), loose = board.start, board.find("$")
    pushes = pushes_from(board, board.start)
    return [
        1,
        is_stuck_beside_the_player(board),
        min(apart(player, box) for box in boxes),
        walls(board, player),
        len(loose),
        sum(walls(board, box) for box in loose),
        max(walls(board, box) for box in loose),
        sum(box // 10 in (1, 8) or box % 10 in (1, 8) for box in loose),
        sum(box + step in boxes for box in boxes for step in STEPS),
        gap_to_targets(board, board.start),
        len(pushes),
        len({push.box for push in pushes}),
        board.cells.count("#"),
    ]


def of_pushes(question):
    board, given = question.board, question.data["pushes"]
    pushes = {(push.box, push.letter): push for push in pushes_from(board, board.start)}
    for box, letter in given:
        push, to = pushes[box, letter], box + board.steps[letter]
        yield [
            len(push.moves),
            gap_to_targets(board, push.after),
            sum(apart(to, target) - apart(box, target) for target in board.targets),
            to in board.targets,
            box in board.targets,
            walls(board, to),
            walls(board, box),
            board.cells[to + board.steps[letter]] in "#$*",
            sum(other == box for other, _ in given),
            sum(other == letter for _, other in given),
            len(pushes_from(board, push.after)),
        ]


@pytest.mark.slow
def test_nothing_at_a_glance_judges_better_than_a_coin():
    asked = questions("judge")
    live = [question.answer["solvable"] for question in asked]
    stuck = [is_stuck_beside_the_player(question.board) for question in asked]
    assert np.mean(np.not_equal(stuck, live)) == pytest.approx(0.5, abs=0.07)
    features = [[[0] * len(seen := of_position(one.board)), seen] for one in asked]
    assert held_out_score(features, np.array(live, int)) < 0.6


@pytest.mark.slow
def test_nothing_at_a_glance_chooses_well_enough_to_pass_for_the_skill():
    asked = questions("choose")
    right = [question.answer["push"] - 1 for question in asked]
    score = held_out_score([list(of_pushes(question)) for question in asked], right)
    assert 0.25 < score < 0.5, score  # a diagnosis calls the skill sound from 62.5%


def test_results_on_the_levels_that_had_a_shortcut_stay_apart(tmp_path):
    db = shutil.copy(Path(__file__).parents[2] / "fixtures/judged-0002/results.sqlite", tmp_path)
    puzzlebench.run("mock/m", game="skills", tier="judge", levels=3, db=db, progress=False)
    counts = Counter(one["tier"] for one in puzzlebench.load(db).episodes(model="m"))
    assert counts == {"judge-v1": 2, "judge": 3}
