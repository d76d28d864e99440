"""A plan that also covers the models which could not be played now."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from puzzlebench.api import CallFailed, Endpoint, ModelFacts, Settings, StartsServers
from puzzlebench.engine.access import Access, candidate_endpoints, check_access
from puzzlebench.engine.plan import Plan
from puzzlebench.study.cases import Contestant
from puzzlebench.study.identity import ROW_IDENTITY, Fields
from puzzlebench.study.models import ModelConfig

_FROM_THE_SERVER = ("weights", "settings")


@dataclass
class DryPlan(Plan):
    """Needs no cap, price, API key or server. `started` are servers that a run would start."""

    known_rows: Sequence[Fields] = ()  # the database's, newest first
    unreached: dict[str, str] = field(default_factory=dict)  # by model: why

    def _require_payable(self, entry: ModelConfig) -> None:
        pass

    def _check_access(self, entry: ModelConfig) -> Access:
        started = self.started if isinstance(entry.provider, StartsServers) else ()
        endpoints: Sequence[Endpoint] = candidate_endpoints(entry, self.config, started)
        if started and not entry.model.base_url:
            self.unreached[entry.name] = "an estimate does not start the servers of --bench-gpus"
        else:
            try:
                return check_access(entry, self.config)
            except CallFailed as failure:
                self.unreached[entry.name] = self.redactor.message(failure)
        return Access(ModelFacts(details=defaultdict(lambda: None)), endpoints)

    def _settings(self, contestant: Contestant, facts: ModelFacts) -> tuple[Settings, list[str]]:
        if contestant.model.name not in self.unreached:
            return super()._settings(contestant, facts)
        asked = contestant.condition.settings
        with suppress(Exception):  # the provider may need what only its server can tell
            settings, notes = super()._settings(contestant, facts)
            return replace(settings, thinking=asked.thinking or settings.thinking), notes
        caps = filter(None, (asked.max_tokens, contestant.model.keys.output_limit))
        return replace(asked, max_tokens=min(caps, default=None)), []

    def _add_row(self, row: Fields) -> str:
        if row["model"] in self.unreached and row["prompt"]:
            row = next((old for old in self.known_rows if self._may_be(row, old)), row)
        return super()._add_row(row)

    def _may_be(self, row: Fields, stored: Fields) -> bool:
        """Whether a stored row is this one, as far as can be told without the server."""
        fixed = self.config.conditions.written(row["condition"])
        fixed["max_tokens"] = row["settings"].get("max_tokens")
        return all(stored["settings"].get(name) == value for name, value in fixed.items()) and all(
            row[name] == stored[name] for name in ROW_IDENTITY if name not in _FROM_THE_SERVER
        )
