"""What a call costs: the user's price, or else the list price."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from puzzlebench.api import Message, Settings, Usage
from puzzlebench.study.config import ModelConfig
from puzzlebench.study.config_keys import PriceKeys, nested_items

MILLION = 1_000_000
NO_PRICE = (
    "no price is known; give it price = { input = ..., output = ... } in USD a million tokens, "
    "or local = true"
)
# A chat template's own tokens, at most.
_TOKENS_A_MESSAGE = 100


@dataclass(frozen=True)
class Charge:
    cost: float
    price: Mapping[str, Any]


def charge(entry: ModelConfig, usage: Usage) -> Charge | None:
    """None for a local model, an unknown price or unreported usage."""
    if entry.kind == "local" or usage.input_tokens is None or usage.output_tokens is None:
        return None
    if entry.price is not None:
        return _at_own_price(entry.price, usage)
    reference = entry.provider.price_reference(entry.model)
    return None if reference is None else _at_list_price(*reference, usage)


def has_price(entry: ModelConfig) -> bool:
    return charge(entry, Usage(input_tokens=1, output_tokens=1)) is not None


def worst_case(entry: ModelConfig, messages: Sequence[Message], settings: Settings) -> float:
    """The most that a call can cost. No token is shorter than a byte."""
    prompt = sum(len(message.text.encode()) + _TOKENS_A_MESSAGE for message in messages)
    raw = nested_items(entry.keys.raw)
    raw_caps = [value for key, value in raw if "tokens" in key.lower() and type(value) is int]
    output = max([settings.max_tokens or 0, *raw_caps])
    charges = (
        charge(entry, Usage(input_tokens=prompt, cache_write_tokens=written, output_tokens=output))
        for written in (0, prompt)
    )
    return max(one.cost for one in charges if one is not None)


def _at_own_price(price: PriceKeys, usage: Usage) -> Charge:
    cached, written = usage.cached_tokens or 0, usage.cache_write_tokens or 0
    total = (
        max(0, (usage.input_tokens or 0) - cached - written) * price.input
        + cached * (price.input if price.cached is None else price.cached)
        + written * (price.input if price.cache_write is None else price.cache_write)
        + (usage.output_tokens or 0) * price.output
    )
    return Charge(total / MILLION, {"source": "config", **price.model_dump(exclude_none=True)})


def _at_list_price(provider_id: str, model_id: str, usage: Usage) -> Charge | None:
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        output_tokens=usage.output_tokens,
    )
    try:
        result = genai_prices.calc_price(counts, model_id, provider_id=provider_id)
    except (LookupError, ValueError):  # not listed, or counts that contradict each other
        return None
    price = {
        "source": f"genai-prices {genai_prices.__version__}",
        "model": f"{result.provider.id}/{result.model.id}",
        "rates": str(result.model_price),
        "input_cost": float(result.input_price),
        "output_cost": float(result.output_price),
    }
    # A listing with no rates is an unknown price, not a free model.
    return Charge(float(result.total_price), price) if price["rates"] else None
