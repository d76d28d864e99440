"""What a call costs, at the user's own price or else the list price, and the most it can cost."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from puzzlebench.api import AssistantMessage, ImageMessage, Message, Settings, Usage
from puzzlebench.study import raw
from puzzlebench.study.canonical import png_size
from puzzlebench.study.config_tables import PriceKeys
from puzzlebench.study.models import ModelConfig

MILLION = 1_000_000
NO_PRICE = (
    "no price is known; give it price = { input = ..., output = ... } in USD a million tokens, "
    "or, for a server of your own, local = true (--bench-local)"
)
_BATCH_SHARE = 0.5  # of the usual price
_MOST_TOKENS = 10**15  # a larger count is a fault, and could overflow a float
_LONG_REPLY = 32_768  # tokens
_TOKENS_A_MESSAGE = 100  # a chat template's own tokens, at most
# The dearest known rule bills an image a base amount, and more for each tile of 512 pixels square.
# Vendors shrink an image that has more tiles than this.
_TOKENS_AN_IMAGE, _TOKENS_A_TILE, _TILE_PIXELS, _MOST_TILES = 3000, 6000, 512, 16


@dataclass(frozen=True)
class Charge:
    """A cost in US dollars, with the price that gave it."""

    cost: float
    price: Mapping[str, Any]


def charge(configured: ModelConfig, usage: Usage, *, batch: bool = False) -> Charge | None:
    """Price a call. Return None for a local model, an unknown price, or missing or bad counts."""
    if configured.kind == "local" or usage.input_tokens is None or usage.output_tokens is None:
        return None
    if not all(map(_is_count, vars(usage).values())):
        return None
    priced = _full_price(configured, usage)
    if priced is None or not 0 <= priced.cost < math.inf:
        return None
    return _batch_price(configured, usage, priced) if batch else priced


def has_price(configured: ModelConfig) -> bool:
    return charge(configured, Usage(input_tokens=1, output_tokens=1)) is not None


def is_capped(configured: ModelConfig) -> bool:
    """Tell whether a model's calls count against the cap. A priced mock's do, for rehearsals."""
    return configured.kind in ("paid", "mock") and has_price(configured)


def worst_case(
    configured: ModelConfig, messages: Sequence[Message], settings: Settings, *, batch: bool = False
) -> float:
    """Return the most that a call can cost, which is infinite if nothing bounds it."""
    return most_cost(
        configured, most_input(configured, messages), most_output(configured, settings), batch=batch
    )


def margin(configured: ModelConfig, settings: Settings) -> float:
    """Return what a long reply would cost beyond the output cap, if the server ignored that."""
    if configured.keys.batch:  # the vendors keep to it, and a slow start would take days
        return 0
    return most_cost(configured, 0, max(0, _LONG_REPLY - most_output(configured, settings)))


def most_input(configured: ModelConfig, messages: Sequence[Message]) -> int:
    return sum(map(_most_tokens, messages)) + raw.text_bytes(configured.model.raw)


def most_output(configured: ModelConfig, settings: Settings) -> float:
    return raw.most_output(configured.model.raw, settings.max_tokens or 0)


def most_cost(configured: ModelConfig, prompt: int, output: float, *, batch: bool = False) -> float:
    """Return the most that a call with so many tokens can cost, however it is cached."""
    if output > _MOST_TOKENS:
        return math.inf
    usages = (
        Usage(input_tokens=prompt, output_tokens=math.ceil(output), **cache)
        for cache in ({}, {"cache_write_tokens": prompt}, {"cached_tokens": prompt})
    )
    charges = filter(None, (charge(configured, usage, batch=batch) for usage in usages))
    return max((one.cost for one in charges), default=math.inf)


def _is_count(value: object) -> bool:
    return value is None or (isinstance(value, int | float) and 0 <= value <= _MOST_TOKENS)


def _most_tokens(message: Message) -> int:
    """Bound a message's tokens, given that no token of text is shorter than a byte."""
    text, images = message.text, 0
    if isinstance(message, AssistantMessage):
        text += message.thinking + "".join(json.dumps(dict(block)) for block in message.blocks)
    if isinstance(message, ImageMessage):
        images = sum(_TOKENS_AN_IMAGE + _TOKENS_A_TILE * _tiles(png) for png in message.images)
    return len(text.encode(errors="surrogatepass")) + images + _TOKENS_A_MESSAGE


def _tiles(png: bytes) -> int:
    sides = png_size(png)
    if sides is None:
        return _MOST_TILES
    return min(_MOST_TILES, math.prod(math.ceil(side / _TILE_PIXELS) for side in sides))


def _full_price(configured: ModelConfig, usage: Usage) -> Charge | None:
    if configured.price is not None:
        return _at_own_price(configured.price, usage)
    return _at_list_price(configured, usage)


def _batch_price(configured: ModelConfig, usage: Usage, full: Charge) -> Charge:
    """Price a call at the listed batch rates, which need not halve the cache, or else at half."""
    listed = (
        None if configured.price else _at_list_price(configured, usage, {"processing": "batch"})
    )
    # Where it has no batch rates, genai-prices gives the usual ones.
    if listed and listed.price["rates"] != full.price["rates"]:
        return Charge(listed.cost, {**listed.price, "batch": True})
    parts = {name: part * _BATCH_SHARE for name, part in full.price.items() if "_cost" in name}
    price = {**full.price, **parts, "batch": True, "batch_share": _BATCH_SHARE}
    return Charge(full.cost * _BATCH_SHARE, price)


def _at_own_price(price: PriceKeys, usage: Usage) -> Charge:
    cached, written = usage.cached_tokens or 0, usage.cache_write_tokens or 0
    total = (
        max(0, (usage.input_tokens or 0) - cached - written) * price.input
        + cached * (price.input if price.cached is None else price.cached)
        + written * (price.input if price.cache_write is None else price.cache_write)
        + (usage.output_tokens or 0) * price.output
    )
    return Charge(total / MILLION, {"source": "config", **price.model_dump(exclude_none=True)})


def _at_list_price(
    configured: ModelConfig, usage: Usage, context: Mapping[str, str] | None = None
) -> Charge | None:
    reference = configured.provider.price_reference(configured.model)
    if reference is None:
        return None
    import genai_prices

    provider_id, model_id = reference
    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        output_tokens=usage.output_tokens,
    )
    try:
        result = genai_prices.calc_price(
            counts, model_id, provider_id=provider_id, price_context=context
        )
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
