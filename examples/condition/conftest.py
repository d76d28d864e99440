"""A prompt condition for Sokoban that shows the board and nothing else."""

from puzzlebench import api

BARE = api.Prompt(
    name="bare",
    user='Solve this Sokoban level. Answer {"moves": "..."} with U, D, L and R.\n\n{{ board }}',
)


@api.hookimpl
def puzzlebench_conditions() -> list[api.Condition]:
    settings = api.Settings(thinking=False, max_tokens=400, temperature=api.PRESET_TEMPERATURE)
    return [api.Condition(game="sokoban", name="bare", prompt=BARE, settings=settings)]
