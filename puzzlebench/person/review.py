"""What the page is sent after a level: the graded play, the optimum and others' results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from puzzlebench.api import Anchor, Column, Game, Metrics
from puzzlebench.person.attempt import Attempt, Puzzle
from puzzlebench.person.player import Player
from puzzlebench.person.screens import Screen
from puzzlebench.report.episode_data import turn_data
from puzzlebench.report.frames import steps
from puzzlebench.results.figures import format_value, in_words
from puzzlebench.results.load import load_rows
from puzzlebench.results.privacy import concealed_title, set_names
from puzzlebench.store.schema import EPISODES, LevelRecord, RowRecord
from puzzlebench.study.identity import Fields, anchor_row

_SOLVER = "solver"
_MOST_COLUMNS = 6


@dataclass(frozen=True)
class _Line:
    """A line of the table of results."""

    label: str
    outcome: str
    metrics: Metrics
    kind: str = ""


def review(player: Player, attempt: Attempt) -> Screen:
    puzzle, tier = attempt.puzzle, attempt.puzzle.tier
    plays = {"You": (player.row(tier), attempt.result())}
    solver = _solver(tier.game)
    if best := puzzle.played_by(solver):
        plays["Optimum"] = anchor_row(tier, solver), best
    lines = [_Line(label, own["outcome"], own["metrics"]) for label, (_, own) in plays.items()]
    lines += _others(player, attempt)
    columns = _columns(puzzle, lines)
    return {
        "title": concealed_title(puzzle.level.title, set_names([tier.rules])),
        "gave_up": any(turn.answer is None for turn in attempt.play.turns),
        "episodes": [_replay(puzzle, row, result) for row, result in plays.values()],
        "columns": [{"label": one.label, "description": one.description} for one in columns],
        "lines": [
            {
                "label": line.label,
                "kind": line.kind,
                "outcome": in_words(line.outcome),
                "won": line.outcome == tier.game.win,
                "figures": [format_value(one, _value(one, line.metrics)) for one in columns],
            }
            for line in lines
        ],
    }


def _solver(game: Game[Any]) -> Anchor[Any]:
    reference = Anchor[Any](_SOLVER, "", lambda state, _: game.reference(state))
    return next((anchor for anchor in game.anchors() if anchor.name == _SOLVER), reference)


def _replay(puzzle: Puzzle, row: Fields, result: Fields) -> Screen:
    """An episode as the report's panel.js takes it."""
    level, turns = LevelRecord(**puzzle.record), result["turns"]
    return {
        **steps(puzzle.tier.game, level, RowRecord(**row), turns),
        "turns": list(map(turn_data, turns)),
        "metrics": [pair for pair in result["metrics"].items() if pair[1] is not None],
        "parts": {},
        "calls": {},
    }


def _others(player: Player, attempt: Attempt) -> Iterator[_Line]:
    """Every other finished episode on the level, but for those of anchors and hidden rows."""
    if player.database is None:
        return
    query = sa.select(*EPISODES.c["key", "row_key", "repeat", "outcome", "metrics"]).where(
        EPISODES.c.level_key == attempt.puzzle.record["key"], EPISODES.c.status == "done"
    )
    with player.database.read() as connection:
        rows, episodes = load_rows(connection), connection.execute(query).all()
    own = attempt.stored and attempt.stored.key
    for one in sorted(episodes, key=lambda one: (rows[one.row_key].label, one.repeat)):
        row = rows[one.row_key]
        if not (row.is_anchor or row.hidden or one.key == own):
            repeat = f", repeat {one.repeat}" if one.repeat > 1 else ""
            yield _Line(row.label + repeat, one.outcome, one.metrics, row.kind)


def _columns(puzzle: Puzzle, lines: Sequence[_Line]) -> list[Column]:
    """The scorers' first few columns that give a number for a single level."""
    return [
        column
        for scorer in puzzle.scoring.scorers
        for column in scorer.columns
        if column.kind in ("rate", "mean", "total")
        and (not column.tiers or puzzle.tier.name in column.tiers)
        and any(_value(column, line.metrics) is not None for line in lines)
    ][:_MOST_COLUMNS]


def _value(column: Column, metrics: Metrics) -> float | None:
    """None also for a yes or a no, which would read as a rate of 0% or 100%."""
    amount = metrics.get(column.metric or column.name)
    size = metrics.get(column.per) if column.per and column.kind != "total" else 1
    if isinstance(amount, bool | str | None) or isinstance(size, str) or not size:
        return None
    return amount / size
