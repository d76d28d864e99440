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
_AT_LIST_PRICE = ("auto", "default", "standard", "standard_only", "flex")


def leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each plain value inside nested tables and lists, with the names that lead to it."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from leaves(item, (*path, str(name)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item, path)
    else:
        yield path, value


def most_output(raw: Mapping[str, Any], cap: int) -> float:
    """The most output tokens that a request can be billed for. Infinite if `raw` lifts the cap."""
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
    """The numbers in `raw` that may replace the condition's output cap."""
    for path, value in leaves(raw):
        if _OUTPUT_CAP.fullmatch(_squeezed(path[-1])) and _positive(value):
            yield _positive(value)


def text_bytes(raw: Mapping[str, Any]) -> int:
    """The size of the text in `raw`, which may be billed as input (a system prompt, or tools)."""
    texts = (".".join(path) + value for path, value in leaves(raw) if isinstance(value, str))
    return sum(len(text.encode()) for text in texts)


def cost_problem(raw: Mapping[str, Any], model_id: str, *, own_price: bool) -> str | None:
    """Why the cost of a paid call with this `raw` has no known bound, or None if it has one."""
    for path, value in leaves(raw):
        written = f"{'.'.join(path)} = {value!r}"
        if _lifts_cap(path, value):
            return f"{written} leaves the cost of a call with no bound; give a positive number"
        other_model = path in (("model",), ("extra_body", "model")) and value != model_id
        dearer = path[-1] in ("service_tier", "speed") and value not in _AT_LIST_PRICE
        if (other_model or dearer) and not own_price:
            return f"with {written} the list price does not apply; give the model a price"
    return None


def _lifts_cap(path: tuple[str, ...], value: object) -> bool:
    # A thinking budget of 0 or -1 is spent inside the output cap.
    if re.search("think|reason", ".".join(path), re.IGNORECASE):
        return False
    return bool(_OUTPUT_CAP.fullmatch(_squeezed(path[-1]))) and not 1 <= _positive(value) < math.inf


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _positive(value: Any) -> float:
    """The value as a positive number, or else 0."""
    try:
        number = 0 if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        return 0
    except OverflowError:
        return math.inf if value > 0 else 0
    return number if number > 0 else 0
