"""All that the page is sent before a level ends: the list of levels, and the turn to play.

Nothing here may come from a game's `frames`, `progress` or `reference`, from a scorer or from a
level's title, since any of them can hold a solution or a distance.
"""

from dataclasses import asdict
from typing import Any

from puzzlebench.api import Controls, UserError
from puzzlebench.person.attempt import Attempt
from puzzlebench.person.player import Player
from puzzlebench.play.scripted import hand_controls
from puzzlebench.report.frames import look_data
from puzzlebench.results.privacy import concealed_rules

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
