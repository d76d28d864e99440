"""Estimates the size of a model's KV cache, in the way that Ollama does."""

from collections.abc import Callable

from puzzlebench_providers.events import Event, table

_BYTES_A_NUMBER = 2  # at the default cache type, f16


def bytes_a_token(info: Event, show_verbose: Callable[[], Event]) -> int:
    """The memory that each token of context takes, or 0 if `model_info` does not tell."""

    def size(name: str) -> float:
        value = info.get(f"{info.get('general.architecture')}.{name}")
        if isinstance(value, list):  # one for each layer
            return float(sum(value) / len(value)) if value else 0
        return value if isinstance(value, int) else 0

    # Lists by layer come back empty unless asked for, along with the whole vocabulary.
    if any(".head_count" in name and not value for name, value in info.items()):
        info = table(show_verbose().get("model_info"))
    heads = size("attention.head_count")
    key = size("attention.key_length") or size("embedding_length") // (heads or 1)
    value = size("attention.value_length") or key
    kv_heads = size("attention.head_count_kv") or heads
    return round(_BYTES_A_NUMBER * size("block_count") * kv_heads * (key + value))
