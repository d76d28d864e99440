"""Writes docs/commands.md from the command line: python -m tests.cli.command_reference"""

from collections import Counter
from pathlib import Path
from typing import get_type_hints

from typer.main import get_command

from puzzlebench.cli import GROUPS, make_app
from puzzlebench.cli.run import run_help

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
INTRODUCTION = """\
# Commands

<!-- Generated: python -m tests.cli.command_reference -->

`puzzlebench COMMAND --help` explains a command, and `puzzlebench --version` prints the version. A
mistake, such as an unknown row, gives one line on standard error and the exit status 1. A command
line that cannot be parsed gives the status 2.
"""


def reference():
    commands = get_command(make_app()).commands
    uses = Counter(
        row for command in commands.values() if command.name != "run" for row in _rows(command)
    )
    usual = {row[0]: row for row, _ in reversed(uses.most_common())}  # by spelling
    shared = [
        row
        for row, count in uses.items()
        if count > 2 and row[0].startswith("-") and usual[row[0]] == row
    ]
    parts = [INTRODUCTION]
    for heading, (_, names) in GROUPS.items():
        parts += [f"## {heading}\n", *(_section(commands[name], shared) for name in names)]
    return "\n".join([*parts, "## Shared options\n", _list(shared)])


def _section(command, shared):
    if command.name == "run":
        return f"### `puzzlebench run`\n\n```text\n{run_help()}```\n"
    arguments = [_spelling(one) for one in command.params if one.param_type_name == "argument"]
    heading = f"### `{' '.join(['puzzlebench', command.name, *arguments])}`\n"
    rows = _rows(command)
    named = ", ".join(f"`{row[0].split()[0]}`" for row in rows if row in shared)
    summary = command.help + (f" Takes {named}." if named else "") + "\n"
    own = _list(row for row in rows if row not in shared)
    return "\n".join(filter(None, [heading, summary, own]))


def _rows(command):
    kinds = get_type_hints(command.callback)
    return [(_spelling(one), _meaning(one, kinds[one.name])) for one in command.params]


def _list(rows):
    return "".join(f"- `{spelling}`: {meaning}\n" for spelling, meaning in rows)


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
