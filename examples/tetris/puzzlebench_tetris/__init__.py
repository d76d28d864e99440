"""Tetris for puzzlebench: many turns, no optimal solver, and nothing to win."""

from puzzlebench import api
from puzzlebench_tetris.game import PIECES, State, Tetris
from puzzlebench_tetris.well import WIDTH, heights

PROMPT = api.Prompt(
    name="standard",
    user="""
This is a Tetris well, 10 wide and 20 high. # is a block. Columns count from 0 at the left.

{{ rows | join('\n') }}

{% if asks_heights %}
A column's height is the row of its highest block, counting the bottom row as 1; 0 if it is empty.
Answer with one JSON object, {"heights": [...]}, holding the ten heights from left to right.
{% else %}
Place this piece. It drops straight down, full rows are cleared, and the game ends when a piece
sticks out at the top. Survive as long as you can.{{ " The next piece is %s." % next if next }}
{% for shape in rotations %}

Rotation {{ loop.index0 }} (columns 0 to {{ 10 - shape[0] | length }}):
{{ shape | join('\n') }}
{% endfor %}

Answer with one JSON object, {"rotation": R, "column": C}, where C is the piece's leftmost column.
{% endif %}
""",
)


class TetrisScorer(api.Scorer):
    name = "tetris"
    game = "tetris"
    columns = (
        api.Column(
            name="pieces",
            label="Pieces",
            description=f"Pieces survived, of {PIECES}.",
            tiers=("survival",),
            better="higher",
            role="rank",
            brief=True,
        ),
        api.Column(
            name="lines",
            label="Lines",
            description="Lines cleared.",
            tiers=("survival",),
            better="higher",
            role="partial",
            brief=True,
        ),
        api.Column(
            name="height_error",
            label="Height error",
            description="The mean error of the stated column heights, in rows.",
            tiers=("heights",),
            better="lower",
            role="rank",
            digits=2,
            brief=True,
        ),
    )

    def metrics(self, episode: api.Episode[State]) -> api.Metrics:
        end = episode.end
        if end.stated is None:
            return {"pieces": end.placed, "lines": end.lines}
        pairs = zip(end.stated, heights(end.rows), strict=True)
        return {"height_error": sum(abs(stated - true) for stated, true in pairs) / WIDTH}


@api.hookimpl
def puzzlebench_games() -> list[Tetris]:
    return [Tetris()]


@api.hookimpl
def puzzlebench_conditions() -> list[api.Condition]:
    settings = api.Settings(thinking=False, max_tokens=400, temperature=api.PRESET_TEMPERATURE)
    standard = api.Condition(game="tetris", name="standard", prompt=PROMPT, settings=settings)
    return [standard, *api.thinking_conditions("tetris", PROMPT)]


@api.hookimpl
def puzzlebench_scorers() -> list[TetrisScorer]:
    return [TetrisScorer()]
