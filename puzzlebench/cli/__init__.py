"""The `puzzlebench` command."""

import atexit
import gc
import os
import sys

from puzzlebench.cli.run import run


def main() -> None:
    # Straight to pytest: every word is its own, and a run should not wait for typer to load.
    if sys.argv[1:2] == ["run"]:
        sys.exit(run(sys.argv[2:]))

    # Libraries and results stay loaded to the end, so looking for garbage finds little.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from puzzlebench.api import UserError
    from puzzlebench.cli.commands import app
    from puzzlebench.cli.output import complain

    try:
        app(prog_name="puzzlebench")
    except UserError as error:
        complain(error)
        sys.exit(1)
    except OSError as error:  # such as a full disk under `export > file`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        complain(error)
        sys.exit(1)
