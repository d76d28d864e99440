"""All that the page is sent before a level ends: the list of levels, and the turn to play.

Nothing here may come from a game's `frames`, `progress` or `reference`, from a scorer or from a
level's title, since any of them can hold a solution or a distance.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from puzzlebench.api import Anchor, Column, Controls, Game, Metrics, UserError
from puzzlebench.person.player import Attempt, Player, Puzzle
from puzzlebench.play.scripted import hand_controls
from puzzlebench.report.episodes import look_data, steps, turn_data
from puzzlebench.results.figures import format_value, in_words
from puzzlebench.results.load import load_rows
from puzzlebench.results.privacy import concealed_rules, concealed_title, set_names
from puzzlebench.store.schema import EPISODES, LevelRecord, RowRecord
from puzzlebench.study.identity import Fields, anchor_row

Screen = dict[str, Any]


def tier_list(player: Player) -> Screen:
    tiers = [
        {
            "id": tier_id,
            "game": tier.game.name,
            "name": tier.name,
            "description": dict(tier.game.tier_descriptions).get(tier.name, ""),
            "rules": concealed_rules(tier.rules),
        }
        for tier_id, tier in player.tiers.items()
    ]
    return {"name": player.name, "tiers": tiers}


def level_list(player: Player, tier_id: str) -> Screen:
    tier = player.tier(tier_id)
    return {"size": player.size(tier), "outcomes": player.outcomes(tier), "win": tier.game.win}


def heading(player: Player, attempt: Attempt) -> Screen:
    puzzle = attempt.puzzle
    return {
        "name": puzzle.record["name"],
        "key": puzzle.seed(player.row(puzzle.tier)),
        "is_stored": attempt.stored is not None,
        "has_next": puzzle.position + 1 < player.size(puzzle.tier),
    }


def turn_to_play(player: Player, attempt: Attempt) -> Screen:
    game, question = attempt.puzzle.tier.game, attempt.play.question
    assert question is not None
    picture, controls = game.picture(question.state), hand_controls(game, question.state)
    screen = {
        "turn": question.turn,
        "controls": {"kind": _kind(controls), **asdict(controls)},
        "rows": picture and ["".join(row) for row in picture.rows],
        "look": picture and look_data(picture),
    }
    if _kind(controls) == Controls.__name__:
        standard = player.registry.conditions[game.name].get("standard")
        if standard is None:
            raise UserError(f"{game.name} has no `standard` condition, whose prompt a person reads")
        screen["prompt"] = [one.text for one in standard.prompt.messages(game.view(question.state))]
    elif picture is None:
        raise UserError(f"{game.name}: its controls need a picture, and its `picture` gives none")
    return screen


def _kind(controls: Controls) -> str:
    """The name of the API's class, which a game may have subclassed."""
    return next(c.__name__ for c in type(controls).__mro__ if c.__module__ == Controls.__module__)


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
