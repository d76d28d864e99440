"""Commands that start a run and watch it."""

from puzzlebench.cli.commands.options import Db, open_database
from puzzlebench.cli.output import say


def run() -> None:
    """Play every installed suite. Takes any pytest argument, such as -k "micro and mock" -n 2."""
    raise AssertionError("`main` passes this command straight to pytest")


def status(db: Db = None) -> None:
    """Show the progress of running cases."""
    from puzzlebench.engine.progress import progress_lines

    for line in progress_lines(open_database(db)) or ["No run is in progress."]:
        say(line)
