"""All that the page is sent: the list of levels, the turn to play, and a finished level's review.

Only `review` may use a game's `frames`, `progress` or `reference`, a scorer or a level's title,
since any of them can hold a solution or a distance.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import sqlalchemy as sa

from puzzlebench.api import Anchor, Column, Controls, Game, Metrics, UserError
from puzzlebench.person.player import Attempt, Player, Puzzle
from puzzlebench.play.scripted import hand_controls
from puzzlebench.report.episodes import Replay, look_data
from puzzlebench.results.figures import format_value, in_words
from puzzlebench.results.load import Corrections, load_rows
from puzzlebench.results.privacy import concealed_rules, concealed_title, set_names
from puzzlebench.store.schema import EPISODES, LevelRecord, RowRecord
from puzzlebench.study.identity import Fields, anchor_row

Screen = dict[str, Any]

_SOLVER, _GAVE_UP = "solver", "gave up"
_MOST_COLUMNS = 6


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


def _half_played(player: Player) -> Iterator[Screen]:
    for tier_id, tier in player.tiers.items():
        with suppress(UserError):  # a tier whose data is missing says so when it is chosen
            for position in player.outcomes(tier, only_unfinished=True):
                name = f"{tier.game.name} {tier.level_name(position)}"
                yield {"tier": tier_id, "position": position, "name": name}


def level_list(player: Player, tier_id: str) -> Screen:
    tier = player.tier(tier_id)
    return {
        "size": player.size(tier),
        "outcomes": player.outcomes(tier),
        "win": tier.game.win,
        "half_played": list(_half_played(player)),
    }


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
    """Name the API's class, which a game may have subclassed."""
    return next(c.__name__ for c in type(controls).__mro__ if c.__module__ == Controls.__module__)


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
    gave_up = any(turn.answer is None for turn in attempt.play.turns)
    lines[0] = replace(lines[0], outcome=_GAVE_UP) if gave_up else lines[0]
    lines += _others(player, attempt)
    columns = _columns(puzzle, lines)
    return {
        "title": concealed_title(puzzle.level.title, set_names([tier.rules])),
        "gave_up": gave_up,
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
    level = LevelRecord(**puzzle.record)
    played = Replay(puzzle.tier.game, level, RowRecord(**row), result["turns"])
    return played.data(result["metrics"])


def _others(player: Player, attempt: Attempt) -> Iterator[_Line]:
    """Yield every other finished episode on the level, but for those of anchors and hidden rows."""
    if player.database is None:
        return
    query = sa.select(*EPISODES.c["key", "row_key", "repeat", "outcome", "metrics"]).where(
        EPISODES.c.level_key == attempt.puzzle.record["key"], EPISODES.c.status == "done"
    )
    with player.database.read() as connection:
        rows, episodes = load_rows(connection), connection.execute(query).all()
        corrections = Corrections(connection, rows)
    own = attempt.stored and attempt.stored.key
    for one in sorted(episodes, key=lambda one: (rows[one.row_key].label, one.repeat)):
        row = rows[one.row_key]
        if not (row.is_anchor or row.hidden or one.key == own):
            repeat = f", repeat {one.repeat}" if one.repeat > 1 else ""
            outcome, metrics = corrections.apply(row, one.outcome, one.metrics)
            gave_up = row.is_person and outcome == attempt.puzzle.tier.game.unreadable
            yield _Line(
                row.label + repeat, _GAVE_UP if gave_up else str(outcome), metrics, row.kind
            )


def _columns(puzzle: Puzzle, lines: Sequence[_Line]) -> list[Column]:
    """Choose the scorers' first few columns that give a number for a single level."""
    columns = [
        column
        for scorer in puzzle.scoring.scorers
        for column in scorer.columns
        if column.kind in ("rate", "mean", "total")
        and (not column.tiers or puzzle.tier.name in column.tiers)
        and any(_value(column, line.metrics) is not None for line in lines)
    ][:_MOST_COLUMNS]
    # One level's count is a whole number, though a mean of many is not.
    counts = [c for c in columns if not any((_value(c, one.metrics) or 0) % 1 for one in lines)]
    return [replace(column, digits=0) if column in counts else column for column in columns]


def _value(column: Column, metrics: Metrics) -> float | None:
    """Return a column's number, or None. A yes or a no has none: it would read as 100% or 0%."""
    amount = metrics.get(column.metric or column.name)
    size = metrics.get(column.per) if column.per and column.kind != "total" else 1
    if isinstance(amount, bool | str | None) or isinstance(size, str) or not size:
        return None
    return amount / size
