"""Short ways to play a level."""

from random import Random

from puzzlebench.api import Episode, Level, Turn
from puzzlebench_sokoban.game import Sokoban
from puzzlebench_sokoban.options import SokobanOptions
from puzzlebench_sokoban.scorer import SokobanScorer

GAME, SCORER = Sokoban(), SokobanScorer()


def level(drawing):
    return Level({"rows": drawing.split("|")})


def load(tier, index, **options):
    return GAME.levels(tier, SokobanOptions(**options)).load(index)


def start(level, **options):
    return GAME.start(level, SokobanOptions(**options))


def episode(level, *plans, **options):
    return _run(level, lambda _, turn: plans[turn] if turn < len(plans) else None, options)


def anchored(level, name, seed=0, **options):
    [anchor], rng = [one for one in GAME.anchors() if one.name == name], Random(seed)
    options |= anchor.options
    return _run(level, lambda state, _: GAME.read(state, anchor.reply(state, rng)), options)


def _run(level, answer, options):
    state = first = start(level, **options)
    turns = []
    while not GAME.outcome(state) and (plan := answer(state, len(turns))):
        after = GAME.play(state, plan)
        turns.append(Turn(number=len(turns) + 1, before=state, answer=plan, after=after))
        state = after
    outcome = GAME.outcome(state)
    return Episode(tier="t", level=level, options=None, start=first, turns=turns, outcome=outcome)


def hall(side, boxes):
    """An open floor, with a row of boxes to push one square down. Too large for a table."""
    rows = ["@", "", " " + "$ " * boxes, " " + ". " * boxes] + [""] * (side - 6)
    return level("|".join(["#" * side, *(f"#{row:{side - 2}}#" for row in rows), "#" * side]))
