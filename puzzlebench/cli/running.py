"""Commands beside `run`: `status` and `show`, and the other ways in, `play` and `grade`."""

import os
import sys
import threading
import webbrowser
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from puzzlebench.cli.common import ConfigPath, Db, complain, open_database, read_config, say

if TYPE_CHECKING:
    from puzzlebench.store.database import Database

Suites = Annotated[
    list[Path] | None, typer.Argument(help="Suite files. Default: every game's tiers.")
]


def run() -> None:
    """Stand in for `cli.run`, so that a mistyped command can be told its name."""


def status(db: Db = None) -> None:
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
    from puzzlebench.cli.showing import show_case

    for line in show_case(case, read_config(config), db, prompt_only=prompt, image=image):
        print(line)


def play(
    suites: Suites = None,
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
    from puzzlebench.person.player import Player, checked_name
    from puzzlebench.person.server import listen, serve
    from puzzlebench.store.database import database_location
    from puzzlebench.study.cases import offered_tiers

    study = read_config(config)
    name = None if name is None else checked_name(name)
    tiers = offered_tiers(study, suites or ())
    with listen(port) as listener:
        database = _database(db, create=name is not None)
        player = Player(study, tiers, name=name, database=database, levels=levels)

        def announce(address: str) -> None:
            if name and database:
                say(f"Playing as {name}. First attempts are stored in {database.name}.")
            else:
                say("This is practice, and nothing is stored. Give --name NAME to store it.")
            say(f"Open {address}")
            say("Press Ctrl-C to stop.")
            if not no_browser and _has_display():
                threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

        with suppress(KeyboardInterrupt):
            serve(listener, player, study.redactor(database_location(db)), announce)


def grade(
    file: Annotated[
        Path, typer.Argument(help="JSON Lines, each with a model, tier, level and reply.")
    ],
    suites: Suites = None,
    config: ConfigPath = None,
    db: Db = None,
) -> None:
    from puzzlebench.curate.grade import grade_file
    from puzzlebench.study.cases import offered_tiers

    study = read_config(config)
    tiers = offered_tiers(study, suites or ())
    graded = grade_file(file, tiers, study, partial(open_database, db, create=True), complain)
    for line in graded.lines():
        say(line)
    raise typer.Exit(1 if graded.bad else 0)


def _database(db: str | None, *, create: bool) -> "Database | None":
    """Open the database, unless this is practice, which needs none and leaves none behind."""
    from puzzlebench.store.database import RUN_PATIENCE_SECONDS, database_location, may_exist

    location = database_location(db)
    if not (create or db or may_exist(location)):
        return None
    database = open_database(location, create)
    database.patience = RUN_PATIENCE_SECONDS
    return database


def _has_display() -> bool:
    """Tell whether there is a display; with none, `webbrowser` starts a text browser here."""
    variables = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform == "darwin" or any(map(os.environ.get, variables))
