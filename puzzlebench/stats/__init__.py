"""Statistics as pure functions. Each takes one value a level: the level is always the unit.

numpy and scipy are imported at first use, since a leaderboard ends every run.
"""
