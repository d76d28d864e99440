"""Reads a model's `raw` table for what it does to the cost of a call.

`raw` is merged into each request unchecked, so it can replace the output cap that the spending cap
relies on. Servers spell that field in many ways, and take its value as a float or a string too.
"""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

_OUTPUT_CAP = re.compile(r"max.*(tokens?|len|length|tokenstosample|tokencount)|(n|num)predict")
_REPLIES = ("n", "bestof", "candidatecount", "numreturnsequences", "numgenerations")
# Fields that change the price, each with the values that do not raise it.
_STANDARD = ("auto", "default", "standard", "standard_only", "flex")
_AT_LIST_PRICE = {"service_tier": _STANDARD, "speed": _STANDARD, "inference_geo": ("global",)}
# Work that the vendor does beside the reply, and bills by the use.
_BILLED_APART = re.compile(r"search|grounding|^plugins$|code_?(execution|interpreter)", re.I)
_OUR_TOOLS = ("function", "custom")


def leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each plain value inside nested tables and lists, with the names that lead to it."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from leaves(item, (*path, str(name)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item, path)
    else:
        yield path, value


def most_output(raw: Mapping[str, Any], cap: int) -> float:
    """Return the most output tokens that can be billed, or infinity if `raw` lifts the cap."""
    caps: list[float] = [cap]
    replies = [1.0]
    for path, value in leaves(raw):
        name = _squeezed(path[-1])
        if _lifts_cap(path, value):
            return math.inf
        if name in _REPLIES:
            replies.append(_positive(value))
        elif "tokens" in name or _OUTPUT_CAP.fullmatch(name):
            caps.append(_positive(value))
    return max(caps) * max(replies)


def output_caps(raw: Mapping[str, Any]) -> Iterator[float]:
    """Yield the numbers in `raw` that may replace the condition's output cap."""
    for path, value in leaves(raw):
        if _OUTPUT_CAP.fullmatch(_squeezed(path[-1])) and _positive(value):
            yield _positive(value)


def text_bytes(raw: Mapping[str, Any]) -> int:
    """Measure the text in `raw`, which may be billed as input (a system prompt, or tools)."""
    texts = (".".join(path) + value for path, value in leaves(raw) if isinstance(value, str))
    return sum(len(text.encode()) for text in texts)


def cost_problem(raw: Mapping[str, Any], model_id: str, *, own_price: bool) -> str | None:
    """Say why a paid call with this `raw` has no known worst case, or return None."""
    for path, value in leaves(raw):
        written = f"{'.'.join(path)} = {value!r}"
        if _lifts_cap(path, value):
            return f"{written} leaves the cost of a call with no bound; give a positive number"
        other_model = path in (("model",), ("extra_body", "model")) and value != model_id
        dearer = value not in _AT_LIST_PRICE.get(path[-1], (value,))
        if (other_model or dearer) and not own_price:
            return _needs_price(written)
    extras = [] if own_price else list(_billed_apart(raw))
    return _needs_price(extras[0]) if extras else None


def _needs_price(written: str) -> str:
    return f"with {written} the list price does not apply; give the model a price"


def _billed_apart(raw: Mapping[str, Any]) -> Iterator[str]:
    """Name the searches and other tools that the vendor runs. An empty table can turn one on."""
    for name, value in raw.items():
        if _BILLED_APART.search(name) and value not in (False, None, []):
            yield name
        elif name == "type" and value not in _OUR_TOOLS:
            yield f"the tool {value}"
        elif name in ("tools", "extra_body"):
            for table in value if isinstance(value, list | tuple) else [value]:
                yield from _billed_apart(table) if isinstance(table, Mapping) else ()


def _lifts_cap(path: tuple[str, ...], value: object) -> bool:
    # A thinking budget of 0 or -1 is spent inside the output cap.
    if re.search("think|reason", ".".join(path), re.IGNORECASE):
        return False
    return bool(_OUTPUT_CAP.fullmatch(_squeezed(path[-1]))) and not 1 <= _positive(value) < math.inf


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _positive(value: Any) -> float:
    """Return the value as a positive number, or else 0."""
    try:
        number = 0 if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        return 0
    except OverflowError:
        return math.inf if value > 0 else 0
    return number if number > 0 else 0
