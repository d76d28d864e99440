"""Renders the templates of a config in Jinja's sandbox, with limits on time and memory.

Jinja's sandbox keeps a template from running Python code, but not from asking for `"a" * 10**12`
or looping for hours. So every step that builds a value is metered, and a step that could build a
huge one is refused before it runs.
"""

import math
import re
import time
from collections.abc import Callable, Iterator, Mapping, MappingView, Set
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache, wraps
from itertools import islice
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

MAX_TEMPLATE = 100_000  # characters
_SECONDS = 2  # of CPU, for one template
_SIZE = 5_000_000  # characters and items that one template may build in all
_ITEMS = 100_000  # in one list
_BITS = 1000  # in one number
# These would make a prompt differ from run to run, or can take a very long time in one step.
_LEFT_OUT = ("random", "lipsum", "pprint", "striptags", "urlize", "wordwrap", "xmlattr")
_BUILDERS = (nodes.Concat, nodes.List, nodes.Tuple, nodes.Dict, nodes.Getitem, nodes.TemplateData)


@dataclass
class _Meter:
    deadline: float
    room: int = _SIZE


_METER: ContextVar[_Meter] = ContextVar("meter")


def render(source: str, view: Mapping[str, Any]) -> str:
    with metering():
        return compiled(source).render(view)


@lru_cache(maxsize=256)
def compiled(source: str) -> jinja2.Template:
    if len(source) > MAX_TEMPLATE:
        raise SecurityError(f"a template may have at most {MAX_TEMPLATE:,} characters")
    tree = environment().parse(source)
    for node in tree.find_all((nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)):
        raise jinja2.TemplateSyntaxError("a template cannot load another", node.lineno)
    with metering():  # since Jinja works out constant expressions as it compiles
        tree = _MeterSteps().visit(tree).set_environment(environment())
        return environment().from_string(tree)


@cache
def environment() -> jinja2.Environment:
    sandbox = _Sandbox(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
        finalize=_printable,
    )
    kept = {name: one for name, one in sandbox.filters.items() if name not in _LEFT_OUT}
    sandbox.filters = {name: _metered_filter(name, one) for name, one in kept.items()}
    sandbox.filters |= {"_built": _built, "_looped": _looped}
    sandbox.globals = {
        name: one for name, one in sandbox.globals.items() if name in ("range", "dict")
    }
    sandbox.globals["namespace"] = jinja2.utils.Namespace
    return sandbox


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("+", "*", "**", "%"))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        numbers = isinstance(left, int | float) and isinstance(right, int | float)
        if operator == "**" and numbers and abs(left) > 1:
            _require(right * math.log2(abs(left)) <= _BITS)
        elif operator in "*%" and not numbers:
            _require_room(left, right, formats=operator == "%")
        return _built(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(function, Macro | type):
            given = [value for name, value in kwargs.items() if not name.endswith("_vars")]
            _require_room(getattr(function, "__self__", ""), *args, *given)
        return _built(super().call(context, function, *args, **kwargs))

    def wrap_str_format(self, value: Any) -> None:
        """Refuse `"...".format`, whose widths can be nested beyond any simple check."""
        if super().wrap_str_format(value):
            raise SecurityError('for .format(), use the filter: "%2d"|format(n)')


class _MeterSteps(NodeTransformer):
    """Puts a filter around each loop's items, and around the values that Jinja builds inline."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = _filtered(node.iter, "_looped")
        if isinstance(node, nodes.Concat):  # each part is charged before they are joined
            node.nodes = [_filtered(part, "_built") for part in node.nodes]
        if isinstance(node, _BUILDERS) and getattr(node, "ctx", "load") == "load":
            return _filtered(node, "_built")
        return node


def _filtered(node: Any, name: str) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


@contextmanager
def metering() -> Iterator[None]:
    token = _METER.set(_Meter(time.thread_time() + _SECONDS))
    try:
        yield
    finally:
        _METER.reset(token)


def _metered_filter(name: str, apply: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(apply)
    def metered(*args: Any, **kwargs: Any) -> Any:
        _require_room(*args, *kwargs.values(), formats=name == "format")
        return _built(apply(*args, **kwargs))

    return metered


def _printable(value: Any) -> Any:
    if callable(value) and not isinstance(value, jinja2.Undefined):
        # Its text would hold a memory address, so that a case could never be resumed.
        raise SecurityError("a function cannot be shown; call it, with ()")
    return _built(value)


def _looped(items: Any) -> Iterator[Any]:
    for item in items:
        _built(None)
        yield item


def _built(value: Any) -> Any:
    """Charge a new value to the meter, and give it back."""
    meter = _METER.get()
    if isinstance(value, Iterator) and not isinstance(value, jinja2.runtime.LoopContext):
        value = [_built(item) for item in islice(value, _ITEMS + 1)]
    meter.room -= _size(value)
    _require(meter.room >= 0)
    if time.thread_time() > meter.deadline:
        raise SecurityError(f"it takes more than {_SECONDS} seconds to fill in")
    return value


def _require_room(*arguments: Any, formats: bool = False) -> None:
    """Refuse a step whose two largest arguments multiply to too much, as in `text * count`."""
    sizes = [abs(one) if isinstance(one, int) else _size(one) for one in arguments]
    if formats:
        # A format's widths are written in it, or with `*` among its values.
        widths = re.findall(r"%[^a-zA-Z%]*+", str(arguments[0]))
        _require(not re.search(r"\*|\d{4}", " ".join(widths)) and "%(" not in "".join(widths))
        sizes = [len(widths), 1000]
    _require(len(sizes) < 2 or math.prod(sorted(max(1, size) for size in sizes)[-2:]) <= _SIZE)


def _size(value: Any) -> int:
    if isinstance(value, str | bytes):
        return len(value) + 1
    if isinstance(value, int):
        _require(value.bit_length() <= _BITS)
        return 1 + value.bit_length() // 3
    if isinstance(value, jinja2.utils.Namespace):
        value = object.__getattribute__(value, "_Namespace__attrs")
    if isinstance(value, Mapping):
        value = value.items()
    if not isinstance(value, list | tuple | range | Set | MappingView):
        return 1
    _require(len(value) <= _ITEMS)
    total = 1
    for item in value:  # type: ignore[union-attr]
        total += _size(item)
        _require(total <= _SIZE)
    return total


def _require(small_enough: bool) -> None:
    if not small_enough:
        raise SecurityError("it builds too much text, or too large a list or number")
