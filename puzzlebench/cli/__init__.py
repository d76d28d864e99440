"""The `puzzlebench` command: the table of its commands, and the way in to each.

`--help` and `run` are answered with no other import. Any other command loads the file of its
group, in which it is the function of its name, and imports what it needs when it runs.
"""

import io
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import typer

# By the heading in `--help`: the group's file, and what each of its commands does.
GROUPS = {
    "Set up": (
        "setup",
        {
            "init": "Write a starter config.",
            "list": "Show the games, tiers, conditions, providers, scorers and models.",
            "doctor": "Check each model, endpoint and data file. Makes no paid call.",
            "probe": "Measure and store the speed of local models. Unloads each first.",
        },
    ),
    "Run": (
        "running",
        {
            "run": "Play the benchmark, or resume it.",
            "status": "Show the progress of running cases.",
            "show": "Print a case's messages with no call, or its recorded transcript.",
            "play": "Play the models' levels yourself, in a browser.",
            "grade": "Grade a file of replies that were made elsewhere.",
        },
    ),
    "Read and publish results": (
        "results",
        {
            "report": "Write the HTML report.",
            "compare": "Compare two rows on the levels that both played.",
            "diagnose": "Say which skill a model lacks, and what ends its lost levels.",
            "export": "Write records or tables to standard output.",
            "manifest": "Write, as JSON, what a reader needs to repeat the study.",
        },
    ),
    "Curate the database": (
        "curating",
        {
            "rows": "List the rows, with their keys, calls and cost.",
            "hide": "Keep rows out of tables and exports, deleting nothing.",
            "unhide": "Show hidden rows again.",
            "drop": "Delete rows with their episodes and calls, after asking.",
            "merge": "Take in the results of another database.",
            "rescore": "Recompute metrics and costs from what is stored, with no call.",
            "reopen": "Let the next run play on from replies now read differently.",
        },
    ),
    "Work with puzzle files": (
        "levels",
        {
            "solve": "Solve the puzzles in a file.",
            "generate": "Write the levels of generated tiers in the game's usual format.",
        },
    ),
}
_USAGE = """\
Usage: puzzlebench COMMAND [ARGUMENTS...]

Measure whether language models can plan.
`puzzlebench COMMAND --help` explains a command, and `--version` gives the version.
"""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may lack a letter of a model's name
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(execute(sys.argv[1:]))


def execute(words: list[str]) -> int:
    """Carry out a command line, and return its exit status."""
    first = words[0] if words else None
    if first in (None, "-h", "--help"):
        print(_help(), end="")
        return 0 if first else 2
    if first == "--version":
        from importlib.metadata import version

        print(f"puzzlebench {version('puzzlebench')}")
        return 0
    if first == "run":  # straight to pytest, which takes options that we do not know
        from puzzlebench.cli.run import run

        try:
            return run(words[1:])
        except BrokenPipeError:  # as under `| head`
            _discard_output()
            return 1
    return _execute_with_typer(words)


def make_app(only: str | None = None) -> "typer.Typer":
    """Build the parser of the group that has the command `only`, or else of every group."""
    from importlib import import_module

    import typer

    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,  # plain text, which is quick to print
        pretty_exceptions_enable=False,  # they show locals, which can hold a key
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    own = [group for group in GROUPS.values() if only in group[1]]
    for file, commands in own or GROUPS.values():
        functions = vars(import_module(f"puzzlebench.cli.{file}"))
        for name, summary in commands.items():
            app.command(name, help=summary)(functions.get(f"{name}_") or functions[name])
    return app


def _execute_with_typer(words: list[str]) -> int:
    import atexit
    import gc

    # Libraries and results stay loaded to the end, so looking for garbage finds little.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Our matrices are small, and numpy and scipy would each spin a thread on every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        make_app(words[0])(words, prog_name="puzzlebench")
    except SystemExit as ending:
        return int(ending.code or 0)
    except Exception as error:
        from puzzlebench.api import UserError
        from puzzlebench.cli.common import complain

        if isinstance(error, OSError):  # such as a full disk under `export > file`
            _discard_output()
        elif not isinstance(error, UserError):
            raise
        complain(error)
    return 1


def _discard_output() -> None:
    """Keep Python from failing again when it flushes standard output at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _help() -> str:
    parts = [_USAGE]
    for heading, (_, commands) in GROUPS.items():
        lines = [f"  {name:10}{summary}\n" for name, summary in commands.items()]
        parts.append("".join([f"{heading}:\n", *lines]))
    return "\n".join(parts)
