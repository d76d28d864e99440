"""The metrics of an answer, and the columns made of them."""

from puzzlebench.api import Column, Episode, Metrics, Scorer
from puzzlebench_nonogram.generator import RECIPES
from puzzlebench_nonogram.levels import DEFAULT_LEVELS
from puzzlebench_nonogram.rules import State

SURE = 90


class NonogramScorer(Scorer):
    name = "nonogram"
    game = "nonogram"
    columns = (
        Column(
            name="score",
            label="Score",
            description="The mean of the six tiers' solve rates, each weighing the same. A row is "
            f"ranked once the first {DEFAULT_LEVELS} levels of every tier are answered.",
            kind="score",
            metric="solved",
            tiers=tuple(RECIPES),
            min_levels=DEFAULT_LEVELS,
            better="higher",
            brief=True,
        ),
        Column(
            name="lines_right",
            label="Lines right",
            description="Rows and columns whose clue the answer satisfies. A line with a ? does "
            "not, and a level with no grid has none.",
            kind="rate",
            per="lines",
            better="higher",
            role="partial",
            brief=True,
        ),
        Column(
            name="wrong",
            label="Wrong",
            description="Levels whose answer has a wrong cell.",
            kind="rate",
            better="lower",
        ),
        Column(
            name="unknown",
            label="Unknown",
            description="Levels whose answer has no wrong cell, but leaves some as ?.",
            kind="rate",
        ),
        Column(
            name="no_grid",
            label="No grid",
            description="Levels with no readable grid of the right size, even after the retry.",
            kind="rate",
            better="lower",
            brief=True,
        ),
        Column(
            name="wrong_cells",
            label="Wrong cells",
            description="Cells stated wrongly, in a readable answer.",
            better="lower",
            lowest=0,
        ),
        Column(
            name="unknown_cells",
            label="Unknown cells",
            description="Cells left as ?, in a readable answer.",
            better="lower",
            lowest=0,
        ),
        Column(
            name="confidence",
            label="Confidence",
            description="The stated chance, from 0 to 100, that the whole grid is right.",
            role="confidence",
            digits=0,
        ),
        Column(
            name="brier",
            label="Brier",
            description="The mean of (confidence / 100 - solved) squared, over answers that state "
            "a confidence. Always saying 50 scores 0.25.",
            better="lower",
            digits=3,
            brief=True,
            lowest=0,
            highest=1,
        ),
        Column(
            name="sure_but_wrong",
            label="Sure but wrong",
            description=f"Unsolved answers with a confidence of {SURE} or more.",
            kind="total",
            better="lower",
            digits=0,
            brief=True,
        ),
        Column(
            name="no_confidence",
            label="No confidence",
            description="Readable answers with no clear confidence from 0 to 100. The Brier score "
            "and the calibration leave them out.",
            kind="total",
            better="lower",
            digits=0,
        ),
        Column(
            name="fractional_confidence",
            label="Fractions",
            description="Those of them that gave a confidence above 0 and up to 1, such as 0.99, "
            "which may be a fraction or a percentage.",
            kind="total",
            better="lower",
            digits=0,
        ),
    )

    def metrics(self, episode: Episode[State]) -> Metrics:
        end, solved = episode.end, episode.outcome == "solved"
        answered, confidence = end.grid is not None, end.confidence
        # The prompt asks for 0 to 100, so 0.99 or 1 may mean almost sure or almost hopeless.
        is_fraction = confidence is not None and 0 < confidence <= 1
        if is_fraction:
            confidence = None
        return {
            **{outcome: episode.outcome == outcome for outcome in ("wrong", "unknown", "no_grid")},
            "lines": end.lines,
            "lines_right": end.lines_right,
            "wrong_cells": end.wrong_cells if answered else None,
            "unknown_cells": end.unknown_cells if answered else None,
            "confidence": confidence,
            "brier": None if confidence is None else (confidence / 100 - solved) ** 2,
            "sure_but_wrong": not solved and confidence is not None and confidence >= SURE,
            "no_confidence": answered and confidence is None,
            "fractional_confidence": is_fraction,
        }
