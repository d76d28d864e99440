"""The pytest entry point. Every pytest run on the machine imports it, so it imports only the
standard library and pytest, and loads the rest when an argument names a suite."""

import argparse
import math
from pathlib import Path

import pytest

from puzzlebench.pytest_plugin.arguments import SUITE_ENDING, named_suites
from puzzlebench.pytest_plugin.garbage import lasting_objects


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("puzzlebench").addoption
    add("--bench-config", metavar="FILE", type=Path, help="default: puzzlebench.toml")
    add("--bench-db", metavar="PATH|URL", help="default: $PUZZLEBENCH_DB, or puzzlebench.db")
    add("--bench-report", metavar="DIR", type=Path, help="default: reports")
    add("--bench-no-report", action="store_true", default=None, help="do not write the HTML")
    add(
        "--bench-model",
        metavar="PROVIDER/ID",
        action="append",
        help="play this model in place of the config's; may be repeated",
    )
    add(
        "--bench-condition",
        metavar="NAME",
        action="append",
        help="play this condition in place of each model's own; may be repeated",
    )
    add("--bench-levels", metavar="N", type=_count, help="levels a tier, in place of the suite's")
    add("--bench-repeats", metavar="N", type=_count, help="play each case N times")
    add("--bench-max-cost", metavar="USD", type=_amount, help="the most that this run may spend")
    add(
        "--bench-estimate",
        action="store_true",
        default=None,
        help="estimate the calls, tokens, cost and time, and play nothing",
    )
    add(
        "--bench-gpus", metavar="0,1", type=_gpus, help="start a model server on each of these GPUs"
    )
    add(
        "--bench-progress",
        metavar="SECONDS",
        type=_amount,
        help="time between progress lines where there is no terminal; default: 60, and 0 for none",
    )
    add("--bench-installed", action="store_true", default=None, help="play every installed suite")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "case(game, tier, level, model, condition, repeat): a puzzlebench case"
    )
    if config.option.help:
        return
    if _is_benchmark(config):
        with lasting_objects():
            from puzzlebench.pytest_plugin.start import start

            start(config)
        return
    for name, value in vars(config.known_args_namespace).items():
        if name.startswith("bench_") and value is not None and not _from_addopts(config, name):
            raise pytest.UsageError(
                f"{_flag(name)} needs a suite: name a *{SUITE_ENDING} file or its folder, "
                "or use `puzzlebench run`"
            )


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    if not _is_benchmark(config):
        return None
    from puzzlebench.pytest_plugin.start import automatic_workers

    return automatic_workers(config)


def _is_benchmark(config: pytest.Config) -> bool:
    return bool(config.option.bench_installed) or any(named_suites(config))


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _from_addopts(config: pytest.Config, name: str) -> bool:
    return not any(str(word).startswith(_flag(name)) for word in config.invocation_params.args)


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 100_000:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 100000")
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
