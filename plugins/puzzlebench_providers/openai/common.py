"""What the two APIs share: an address, a price, a model's abilities and a shape of usage."""

from collections.abc import Sequence
from contextlib import suppress

from puzzlebench import api
from puzzlebench_providers import catalogue
from puzzlebench_providers.abilities import THREE_EFFORTS, Abilities
from puzzlebench_providers.connection import is_this_machine
from puzzlebench_providers.hosted import Server, Vendor, vendor_id
from puzzlebench_providers.stream import Event, count, table

OPENAI = Vendor(
    url="https://api.openai.com/v1", url_variable="OPENAI_BASE_URL", key_variable="OPENAI_API_KEY"
)


class OpenAIProvider(api.Provider):
    key_variables: Sequence[str] = (OPENAI.key_variable,)

    def prepare(self, model: api.Model) -> None:
        with suppress(api.CallFailed):  # the call will report it
            server_of(model).prepare()

    def address(self, model: api.Model) -> str | None:
        return OPENAI.url_for(model)

    def price_reference(self, model: api.Model) -> tuple[str, str] | None:
        url = OPENAI.url_for(model)
        if not is_this_machine(url):
            from genai_prices.data_snapshot import get_snapshot

            with suppress(LookupError):
                return get_snapshot().find_provider(None, None, url).id, vendor_id(model)
        # Behind a gateway, a closed model still has a list price. An open one has many.
        return catalogue.maker_and_id(vendor_id(model))


def server_of(model: api.Model) -> Server:
    return Server("openai", "OpenAI", OPENAI.address(model))


def look_up(model: api.Model, *, needed: bool = False) -> Event:
    """Get the model's entry in the server's list, or else any: many serve more than they list."""
    server = server_of(model)
    if OPENAI.is_direct(model):
        return server.look_up(f"/models/{model.id}", official=True)
    entries = listed_models(server, needed=needed)
    first = next(iter(entries.values()), {})
    if model.id not in entries and first.get("owned_by") == "vllm":  # which lists them all
        remedy = f"no such model; set id to {' or '.join(entries)}"
        raise api.ModelUnavailable(remedy, billable=False)
    return entries.get(model.id, first)


def listed_models(server: Server, *, needed: bool) -> dict[str, Event]:
    """Get the server's list of models, by each id and alias."""
    entries = map(table, server.look_up("/models", needed=needed).get("data") or ())
    return {str(name): it for it in entries for name in (it.get("id"), *(it.get("aliases") or ()))}


def abilities_of(model: api.Model) -> Abilities:
    return catalogue.any_vendor(vendor_id(model)) or Abilities(efforts=THREE_EFFORTS)


def effort_of(settings: api.Settings, able: Abilities) -> str | None:
    """Choose the reasoning effort to send. In OpenAI's APIs, `none` is what turns thinking off."""
    if able.thinking == "never":
        return None
    if settings.thinking is None:
        return settings.effort
    return (settings.effort or "medium") if settings.thinking else "none"


def usage_of(reported: object, sent: str, received: str) -> api.Usage | None:
    """Read the counts. `sent` and `received` are the API's words for input and output."""
    counts = table(reported)
    # Where a server has counted nothing it says 0, yet no prompt is empty.
    prompt, output = count(counts.get(f"{sent}_tokens")), count(counts.get(f"{received}_tokens"))
    if not prompt and not output:
        return None
    if prompt and output is not None:
        # Some servers (Gemini's, xAI's) count reasoning only in the total, and still bill it.
        output = max(output, (count(counts.get("total_tokens")) or 0) - prompt)
    cache, parts = (table(counts.get(f"{side}_tokens_details")) for side in (sent, received))
    return api.Usage(
        input_tokens=prompt or None,
        cached_tokens=count(cache.get("cached_tokens")),
        cache_write_tokens=count(cache.get("cache_write_tokens")),
        output_tokens=output,
        reasoning_tokens=count(parts.get("reasoning_tokens")),
    )
