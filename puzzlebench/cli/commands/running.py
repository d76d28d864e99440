"""Commands that start a run and watch it, and the one with which a person plays."""

from pathlib import Path
from typing import Annotated

import typer

from puzzlebench.cli.commands.options import ConfigPath, Db, open_database, read_config
from puzzlebench.cli.output import say


def run() -> None:
    """Play the benchmark, or resume it."""
    raise AssertionError("`main` passes this command straight to pytest")


def status(db: Db = None) -> None:
    """Show the progress of running cases."""
    from puzzlebench.engine.progress import progress_lines

    for line in progress_lines(open_database(db)) or ["No run is in progress."]:
        say(line)


def show(
    case: Annotated[
        str, typer.Argument(help="LEVEL[MODEL/CONDITION], LEVEL[CONDITION], or an episode's key.")
    ],
    prompt: Annotated[
        bool, typer.Option("--prompt", help="Print the first messages, even of a recorded case.")
    ] = False,
    image: Annotated[
        Path | None, typer.Option(help="Save the first question's image to this PNG file.")
    ] = None,
    config: ConfigPath = None,
    db: Db = None,
) -> None:
    """Print a case's messages with no call, or its recorded transcript."""
    from puzzlebench.cli.showing import show_case

    for line in show_case(case, read_config(config), db, prompt_only=prompt, image=image):
        print(line)


def play(
    suites: Annotated[
        list[Path] | None, typer.Argument(help="Suite files. Default: every game's tiers.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="Store first attempts under this name. Default: practice.")
    ] = None,
    levels: Annotated[
        int | None,
        typer.Option(min=1, max=1000, help="Of each tier. Default: as many as the models play."),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8642,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the page's address.")
    ] = False,
    config: ConfigPath = None,
    db: Db = None,
) -> None:
    """Play the models' levels yourself, in a browser."""
    from puzzlebench.cli.playing import play_in_browser

    play_in_browser(
        read_config(config),
        suites or (),
        name=name,
        db=db,
        levels=levels,
        port=port,
        browser=not no_browser,
    )
