"""The one table of a run's options: `--NAME` for `puzzlebench run`, and `--bench-NAME` for pytest.

Every pytest run on the machine imports this, so it imports only the standard library.
"""

# ruff: noqa: RUF009 (the helpers below return fields)

import argparse
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

PREFIX = "--bench-"
_MOST = 100_000


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MOST:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {_MOST}")
    return int(text)


def _amount(text: str) -> float:
    try:
        amount = float(text.removeprefix("$"))
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 2.50")
    return amount


def _gpus(text: str) -> list[int]:
    numbers = text.replace(",", " ").split()
    if not numbers or not all(number.isdecimal() for number in numbers):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of GPU numbers such as 0,1")
    return sorted(set(map(int, numbers)))


def _value(metavar: str, help: str, type: Any = str, default: Any = None) -> Any:
    return field(default=default, metadata={"metavar": metavar, "help": help, "type": type})


def _names(metavar: str, help: str) -> Any:
    help += "; may be repeated"
    return field(default=(), metadata={"metavar": metavar, "help": help, "action": "append"})


def _switch(help: str) -> Any:
    return field(default=False, metadata={"help": help, "action": "store_true"})


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """What the command line asks of a run. Each field's metadata is its arguments to argparse."""

    preset: str | None = _value("NAME", "a fixed benchmark, such as quick")
    model: Sequence[str] = _names("PROVIDER/ID", "this model, not the config's")
    game: Sequence[str] = _names("NAME", "only this game")
    tier: Sequence[str] = _names("NAME", "only this tier")
    condition: Sequence[str] = _names("NAME", "this condition, not each model's")
    levels: int | None = _value("N", "N levels of each tier", _count)
    repeats: int = _value("N", "each case N times", _count, default=1)

    base_url: str | None = _value("URL", "the server of the models named here")
    local: bool = _switch("that server is your own, and costs nothing")
    concurrency: int | None = _value("N", "each model's most calls at once", _count)
    estimate: bool = _switch("estimate the calls, cost and time, and play nothing")
    max_cost: float | None = _value("USD", "the most it may spend on paid models", _amount)
    gpus: Sequence[int] = _value("0,1", "run a model on each of these GPUs", _gpus, default=())

    config: Path | None = _value("FILE", "default: puzzlebench.toml", Path)
    db: str | None = _value("PATH|URL", "default: $PUZZLEBENCH_DB, or puzzlebench.db")
    report: Path = _value("DIR", "where to write the HTML; default: reports", Path, Path("reports"))
    no_report: bool = _switch("do not write the HTML report")
    progress: float = _value("SECONDS", "between progress lines in a log; default: 60", _amount, 60)

    installed: bool = _switch("play every installed suite")
    suites_only: bool = _switch(argparse.SUPPRESS)  # as `puzzlebench run`: leave the tests alone

    def flag(self, name: str) -> str:
        """Spell an option as the user of this run writes it."""
        return ("--" if self.suites_only else PREFIX) + name.replace("_", "-")


# By the name after `--` or `--bench-`.
ARGUMENTS = {one.name.replace("_", "-"): one.metadata for one in fields(RunOptions)}
