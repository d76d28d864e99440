"""The commands and their options, in a file for each group that `--help` shows.

A command imports what it needs when it runs, so that `--help` is quick.
"""

from collections.abc import Callable
from typing import Annotated

import typer

from puzzlebench.cli.commands import curating, levels, results, running, setup

_GROUPS: dict[str, list[Callable[..., None]]] = {
    "Set up": [setup.init, setup.list_, setup.doctor, setup.probe],
    "Run": [running.run, running.status, running.show, running.play],
    "Read and publish results": [
        results.report,
        results.compare,
        results.diagnose,
        results.export,
        results.manifest,
    ],
    "Curate the database": [
        curating.rows,
        curating.hide,
        curating.unhide,
        curating.drop,
        curating.merge,
        curating.rescore,
        curating.reopen,
    ],
    "Work with puzzle files": [levels.solve, levels.generate],
}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they show locals, which can hold a key
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group, commands in _GROUPS.items():
    for command in commands:
        app.command(command.__name__.rstrip("_"), rich_help_panel=group)(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"puzzlebench {version('puzzlebench')}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Measure whether language models can plan."""
