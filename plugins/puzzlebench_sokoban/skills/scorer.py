"""The metrics of an answer, and the columns made of them."""

from puzzlebench.api import Column, Episode, Metrics, Scorer
from puzzlebench_sokoban.skills.game import State


def _share(tier: str, name: str, label: str, description: str) -> Column:
    return Column(
        name=name,
        label=label,
        description=f"{description} Levels with no readable answer are left out.",
        kind="rate",
        tiers=(tier,),
        better="higher",
        digits=0,
    )


class SkillsScorer(Scorer):
    name = "skills"
    game = "skills"
    columns = (
        Column(
            name="horizon",
            label="Simulation horizon",
            description="The number of moves at which half the readable answers are right.",
            kind="horizon",
            metric="solved",
            per="moves_to_follow",
            tiers=("simulate",),
            better="higher",
            brief=True,
            answered_only=True,
        ),
        _share("read", "squares_right", "Squares right", "Squares that were named rightly."),
        _share("read", "boxes_right", "Boxes right", "Answers that place every box rightly."),
        _share("judge", "live_right", "Live", "Solvable positions that were called solvable."),
        _share("judge", "corner_right", "Corner", "Dead ends seen, with a box in a corner."),
        _share(
            "judge",
            "dead_square_right",
            "Dead square",
            "Dead ends seen, with a box that can reach no target.",
        ),
        _share("judge", "frozen_right", "Frozen", "Dead ends seen, with boxes blocked for good."),
        _share("judge", "search_right", "Search", "Dead ends seen, that only a search proves."),
        Column(
            name="extra_moves",
            label="Extra moves",
            description="How many moves the chosen push adds to the shortest solution.",
            tiers=("choose",),
            better="lower",
            lowest=0,
        ),
    )

    def metrics(self, episode: Episode[State]) -> Metrics:
        return episode.end.question.metrics(episode.end.given)
