"""Stops a model that refuses call after call, and warns if the served model changes."""

from collections import Counter
from collections.abc import Callable

from puzzlebench.api import ModelUnavailable
from puzzlebench.store.episodes import CallFields

MOST_REFUSALS = 10  # in a row


class ModelWatch:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._stopped: dict[str, str] = {}  # why, by model
        self._refusals: Counter[str] = Counter()  # by row, since a refusal may be of one prompt
        self._served: dict[tuple[str, str | None, str], str] = {}  # by model, endpoint and field
        self._warned: set[tuple[str, str]] = set()

    def is_stopped(self, model: str) -> bool:
        return model in self._stopped

    def check(self, model: str) -> None:
        """Raise if the model must make no further call."""
        if model in self._stopped:
            raise ModelUnavailable(self._stopped[model], billable=False)

    def stop(self, model: str, why: str) -> None:
        self._stopped.setdefault(model, why)

    def answered(self, model: str, row_key: str, call: CallFields) -> None:
        self._refusals[row_key] = (self._refusals[row_key] + 1) * (call["stop_reason"] == "refusal")
        if self._refusals[row_key] >= MOST_REFUSALS:
            category = f" ({call['refusal']})" if call["refusal"] else ""
            self.stop(
                model,
                f"it refused {MOST_REFUSALS} calls in a row{category}. Those are stored and "
                "scored; try another condition, or run again to go on",
            )
        for field, name in (("served_model", "served model"), ("fingerprint", "fingerprint")):
            if now := call[field]:
                first = self._served.setdefault((model, call["endpoint"], field), now)
                if now != first and (model, field) not in self._warned:
                    self._warned.add((model, field))
                    self._say(
                        f"{model}: the {name} changed from {first} to {now}, "
                        "so this row may mix two models"
                    )
