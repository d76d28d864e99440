"""All that we use of pytest's internals, which a new version of pytest may change."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TextIO, TypeVar

import pytest
from _pytest.mark.expression import Expression as Expression
from _pytest.runner import call_and_report as call_and_report

File = TypeVar("File")
Stack = dict[Any, Any]  # the nodes that are set up, with their finalizers

_HOOKS = ("protocol", "setup", "call", "teardown", "makereport", "logreport")
# These need nothing from a case that did not fail but its one report.
_INDIFFERENT = (
    *("_pytest.", "puzzlebench.", "_hypothesis_", "huggingface_hub."),
    *("xdist.", "__channelexec__"),  # the second is xdist's module on a worker
)


def mark(name: str, arguments: Mapping[str, Any]) -> pytest.Mark:
    """Make a mark, several times faster than `pytest.mark` does."""
    return pytest.Mark(name, (), arguments, _ispytest=True)


def is_watched(config: pytest.Config) -> bool:
    """Tell whether JUnit, a conftest.py, a plugin or an option takes part in each item's phases."""
    hooks = (getattr(config.hook, f"pytest_runtest_{name}") for name in _HOOKS)
    modules = {one.function.__module__ for hook in hooks for one in hook.get_hookimpls()}
    if "_pytest.junitxml" in modules or config.getoption("setuponly", False):
        return True
    return not all(module.startswith(_INDIFFERENT) for module in modules)


@contextmanager
def setup_stack(session: pytest.Session, stack: Stack) -> Iterator[None]:
    """Use this stack in place of the session's, which has room for only one item."""
    state = session._setupstate
    others, state.stack = state.stack, stack
    try:
        yield
    finally:
        state.stack = others


def tear_down_for(item: pytest.Item) -> None:
    """Tear down all that is set up and that this item does not need."""
    item.session._setupstate.teardown_exact(item)


@contextmanager
def capturing(config: pytest.Config) -> Iterator[None]:
    """Capture output outside any item's phases."""
    capture = config.pluginmanager.get_plugin("capturemanager")
    if capture:
        capture.resume_global_capture()
    try:
        yield
    finally:
        if capture:
            capture.suspend_global_capture()


def captured(config: pytest.Config) -> list[tuple[str, str]]:
    """Take the output captured so far, as the sections of a report."""
    capture = config.pluginmanager.get_plugin("capturemanager")
    streams = (
        zip(("stdout", "stderr"), capture.read_global_capture(), strict=True) if capture else ()
    )
    return [(f"Captured {name} call", text) for name, text in streams if text]


def wrap_terminal(config: pytest.Config, wrap: Callable[[TextIO], File]) -> File:
    """Put `wrap(file)` in place of the file to which pytest writes."""
    writer: Any = config.get_terminal_writer()
    writer._file = wrapped = wrap(writer._file)
    return wrapped
