"""The default levels of each tier, made once for all the tests."""

from functools import cache

from puzzlebench_sokoban.skills.game import Skills, SkillsOptions

GAME, OPTIONS = Skills(), SkillsOptions()


@cache
def states(tier):
    levels = GAME.levels(tier, OPTIONS)
    return [GAME.start(levels.load(k), OPTIONS) for k in range(levels.default)]


def questions(tier):
    return [state.question for state in states(tier)]
