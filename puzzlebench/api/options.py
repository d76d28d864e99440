"""The base of the keys that a plugin adds to a suite or to the config."""

from pydantic import BaseModel, ConfigDict


class Options(BaseModel):
    """Subclass with a typed field for each key. Misspelt keys and bad values are reported for you.

    Values left at their default stay out of a row's key, so a new option never orphans results.
    If you change a default, raise the plugin's `version`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
