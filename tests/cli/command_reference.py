"""Writes docs/commands.md from the command line: python -m tests.cli.command_reference"""

from pathlib import Path
from typing import get_type_hints

from typer.main import get_command

from puzzlebench.cli import GROUPS, make_app
from puzzlebench.cli.run import run_help

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
INTRODUCTION = """\
# Commands

<!-- Generated: python -m tests.cli.command_reference -->

`puzzlebench --help` lists the commands, `puzzlebench COMMAND --help` explains one, and
`puzzlebench --version` prints the version. A mistake, such as an unknown row, gives one line on
standard error and the exit status 1. A command line that cannot be parsed gives the status 2.
"""


def reference():
    commands = get_command(make_app()).commands
    parts = [INTRODUCTION]
    for heading, (_, names) in GROUPS.items():
        parts += [f"## {heading}\n", *(_section(commands[name]) for name in names)]
    return "\n".join(parts)


def _section(command):
    if command.name == "run":
        return f"### `puzzlebench run`\n\n```text\n{run_help()}```\n"
    arguments = [_spelling(one) for one in command.params if one.param_type_name == "argument"]
    lines = [f"### `{' '.join(['puzzlebench', command.name, *arguments])}`\n", f"{command.help}\n"]
    lines += ["| Argument or option | Meaning |", "|---|---|"]
    for one in command.params:
        cells = (f"`{_spelling(one)}`", _meaning(one, get_type_hints(command.callback)[one.name]))
        lines.append("| {} | {} |".format(*(cell.replace("|", "\\|") for cell in cells)))
    return "\n".join(lines) + "\n"


def _spelling(parameter):
    value = parameter.metavar or parameter.name.upper() + "..." * (parameter.nargs < 0)
    if parameter.param_type_name == "argument":
        return value if parameter.required else f"[{value}]"
    return ", ".join(parameter.opts) + ("" if parameter.is_flag else f" {value}")


def _meaning(parameter, kind):
    choices = getattr(kind, "__members__", ())
    sentences = [
        parameter.help,
        choices and f"One of: {', '.join(choices)}.",
        parameter.default and f"Default: `{parameter.default}`.",
    ]
    return " ".join(filter(None, sentences))


if __name__ == "__main__":
    PAGE.write_text(reference())
