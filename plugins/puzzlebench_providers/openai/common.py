"""What the two APIs share: an address, a price, a model's abilities and a shape of usage."""

from contextlib import suppress
from importlib import import_module

from puzzlebench import api
from puzzlebench_providers import catalogue
from puzzlebench_providers.abilities import THREE_EFFORTS, Abilities
from puzzlebench_providers.hosted import Server, vendor_id
from puzzlebench_providers.keys import Vendor, same_origin
from puzzlebench_providers.transcript import Event

_OPENAI = Vendor(
    url="https://api.openai.com/v1", url_variable="OPENAI_BASE_URL", key_variable="OPENAI_API_KEY"
)


class OpenAIProvider(api.Provider):
    key_variables = (_OPENAI.key_variable,)

    def prepare(self, model: api.Model) -> None:
        import_module("openai")

    def price_reference(self, model: api.Model) -> tuple[str, str] | None:
        from genai_prices.data_snapshot import get_snapshot

        with suppress(LookupError):
            seller = get_snapshot().find_provider(None, None, model.base_url or _OPENAI.url)
            return seller.id, vendor_id(model)
        # Behind a gateway, a closed model still has a list price. An open one has many.
        return ("openai", vendor_id(model)) if catalogue.openai(vendor_id(model)) else None


def server_of(model: api.Model) -> Server:
    return Server("openai", "OpenAI", _OPENAI.address(model))


def look_up(model: api.Model, *, needed: bool = False) -> Event:
    """The model's entry in the server's list, or else any: many serve what they do not list."""
    server = server_of(model)
    if same_origin(server.address.url, _OPENAI.url):
        return server.look_up(f"/models/{model.id}", official=True)
    entries: list[Event] = server.look_up("/models", needed=needed).get("data") or [{}]
    by_id = {str(entry.get("id")): entry for entry in entries}
    if model.id not in by_id and entries[0].get("owned_by") == "vllm":  # which lists them all
        raise api.ModelUnavailable(f"no such model; set id to {' or '.join(by_id)}", billable=False)
    return by_id.get(model.id, entries[0])


def abilities_of(model: api.Model) -> Abilities:
    return catalogue.any_vendor(vendor_id(model)) or Abilities(efforts=THREE_EFFORTS)


def effort_of(settings: api.Settings, able: Abilities) -> str | None:
    """Here effort is the only switch: `none` is off, and any other is on."""
    if able.thinking == "never":
        return None
    if settings.thinking is None:
        return settings.effort
    return (settings.effort or "medium") if settings.thinking else "none"


def usage_of(counts: Event | None, sent: str, received: str) -> api.Usage | None:
    # Where a server has counted nothing it says 0, yet no prompt is empty.
    if not counts or not counts.get(f"{sent}_tokens"):
        return None
    cache = counts.get(f"{sent}_tokens_details") or {}
    return api.Usage(
        input_tokens=counts[f"{sent}_tokens"],
        cached_tokens=cache.get("cached_tokens"),
        cache_write_tokens=cache.get("cache_write_tokens"),
        output_tokens=_output_tokens(counts, sent, received),
        reasoning_tokens=(counts.get(f"{received}_tokens_details") or {}).get("reasoning_tokens"),
    )


def _output_tokens(counts: Event, sent: str, received: str) -> int | None:
    """Some servers (Gemini's, xAI's) count reasoning only in the total, and still bill it."""
    output: int | None = counts.get(f"{received}_tokens")
    rest: int = (counts.get("total_tokens") or 0) - counts[f"{sent}_tokens"]
    return None if output is None else max(output, rest)
