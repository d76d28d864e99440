"""Trains on the benchmark's games: `Env` for Gymnasium, and data and a `reward` for TRL.

These are a public interface, like the plugin API. See docs/library.md.
"""

from typing import TYPE_CHECKING

from puzzlebench.rl.datasets import dataset, demonstrations, preferences
from puzzlebench.rl.rewards import reward

if TYPE_CHECKING:
    from puzzlebench.rl.environment import Env

__all__ = ["Env", "dataset", "demonstrations", "preferences", "reward"]


def __getattr__(name: str) -> object:
    """Import `Env` on first use, since only it needs Gymnasium."""
    if name != "Env":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        from puzzlebench.rl.environment import Env
    except ModuleNotFoundError as missing:
        if missing.name != "gymnasium":
            raise
        raise ModuleNotFoundError("Env needs Gymnasium: install puzzlebench's `rl` extra") from None
    return Env
