"""Commands that change what the database holds."""

import typer

from puzzlebench.cli.commands.options import Db, open_database
from puzzlebench.cli.output import registry_with_complaints, say


def rescore(db: Db = None) -> None:
    """Replay every stored episode with no model call, and recompute its metrics."""
    from puzzlebench.engine.rescore import rescore as rescore_all

    tally = rescore_all(open_database(db), registry_with_complaints())
    for line in tally.lines():
        say(line)
    raise typer.Exit(1 if tally.failures else 0)
