"""`puzzlebench play`."""

import os
import sys
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from puzzlebench.cli.commands.options import open_database
from puzzlebench.cli.output import say
from puzzlebench.person.player import Player, checked_name, offered_tiers
from puzzlebench.person.server import listen, serve
from puzzlebench.store.database import RUN_PATIENCE_SECONDS, Database, database_location
from puzzlebench.study.config import Config


def play_in_browser(
    config: Config,
    suites: Sequence[Path],
    *,
    name: str | None,
    db: str | None,
    levels: int | None,
    port: int,
    browser: bool,
) -> None:
    name = None if name is None else checked_name(name)
    tiers = offered_tiers(config, suites)
    with listen(port) as listener:
        database = _database(db, create=name is not None)
        player = Player(config, tiers, name=name, database=database, levels=levels)

        def announce(address: str) -> None:
            if name and database:
                say(f"Playing as {name}. First attempts are stored in {database.name}.")
            else:
                say("This is practice, and nothing is stored. Give --name NAME to be ranked.")
            say(f"Open {address}")
            say("Press Ctrl-C to stop.")
            if browser and _has_display():
                threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

        with suppress(KeyboardInterrupt):
            serve(listener, player, config.redactor(database_location(db)), announce)


def _database(db: str | None, *, create: bool) -> Database | None:
    """Practice needs none, and does not leave one behind."""
    location = database_location(db)
    if not (create or db or "://" in location or Path(location).exists()):
        return None
    database = open_database(location, create)
    database.patience = RUN_PATIENCE_SECONDS
    return database


def _has_display() -> bool:
    """With no display, `webbrowser` would start a text browser in the user's terminal."""
    variables = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform == "darwin" or any(map(os.environ.get, variables))
