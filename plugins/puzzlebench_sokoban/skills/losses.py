"""Says what lost a level of Sokoban, from its stored metrics."""

from puzzlebench.api import Metrics

_FATAL_PUSHES = {
    "corner": "fatal push: into a corner",
    "dead_square": "fatal push: onto a dead square",
    "frozen": "fatal push: boxes frozen",
    "search": "fatal push: seen only by search",
}


def cause_of_loss(outcome: str, metrics: Metrics) -> str:
    """A level lost by the random moves that stand in for replies is put down to those replies."""

    def count(metric: str) -> int:
        return int(metrics.get(metric) or 0)

    fallbacks, illegal, half = count("fallback_turns"), count("illegal_moves"), count("turns") / 2
    mostly_capped = 2 * count("cap_hits") >= count("unreadable_calls")
    no_reply = "token cap" if mostly_capped else "unreadable replies"
    if outcome == "deadlocked":
        # Episodes scored before this metric existed can only be judged by most of their turns.
        if metrics.get("fatal_by_fallback", fallbacks > half):
            return no_reply
        return _FATAL_PUSHES.get(str(metrics.get("fatal_kind")), "fatal push")
    if fallbacks + illegal <= half:
        return "out of budget"
    return no_reply if fallbacks >= illegal else "illegal moves"
