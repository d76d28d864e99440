"""The options that narrow the results."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from puzzlebench.results.filters import Filters

_PANEL = "Filters (each may be repeated)"
Names = list[str] | None


def _only(noun: str, metavar: str = "NAME", more: str = "") -> Any:
    text = f"Only this {noun}{more}."
    return typer.Option(f"--{noun}", metavar=metavar, help=text, rich_help_panel=_PANEL)


ByModel = Annotated[Names, _only("model")]
ByCondition = Annotated[Names, _only("condition")]
ByGame = Annotated[Names, _only("game")]
ByTier = Annotated[Names, _only("tier")]
ByRun = Annotated[Names, _only("run", "KEY", ": the start of its key, or `last`")]
Hidden = Annotated[bool, typer.Option("--hidden", help="Include hidden rows.")]
RankMocks = Annotated[bool, typer.Option("--rank-mocks", help="Rank mock rows beside real models.")]


def filters_of(
    model: Names,
    condition: Names,
    game: Names,
    tier: Names,
    run: Names,
    hidden: bool,
    rank_mocks: bool = False,
) -> "Filters":
    from puzzlebench.results.filters import Filters

    return Filters(
        models=model or (),
        conditions=condition or (),
        games=game or (),
        tiers=tier or (),
        runs=run or (),
        hidden=hidden,
        rank_mocks=rank_mocks,
    )
