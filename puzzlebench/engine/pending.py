"""Collects the batches that a database has out, whichever run submitted them.

A batch's record is committed before it is submitted, with all that is needed to collect it. A
worker follows the batches that its cases wait for, and every run ends by looking at all the others.
Both ask through `Pending`, which holds the rule: a request is sent again only once the vendor
cannot have it.
"""

import hashlib
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from puzzlebench.api import (
    Batch,
    BatchGone,
    CallFailed,
    ModelFacts,
    ModelUnavailable,
    Outage,
    Reply,
    Request,
    Settings,
    SubmitsBatches,
    UserError,
    Waiting,
)
from puzzlebench.engine.calls import Recorder
from puzzlebench.engine.dispatch import RowSoFar
from puzzlebench.engine.limits import RowWatch
from puzzlebench.store.batches import BatchFields, close_batch, read_batch, unattended_batches
from puzzlebench.store.database import Database, StoreFailed
from puzzlebench.store.episodes import CallFields
from puzzlebench.store.rows import answered_calls
from puzzlebench.study.config import Config
from puzzlebench.study.config_tables import PriceKeys
from puzzlebench.study.identity import Fields
from puzzlebench.study.models import ModelConfig, ModelReader
from puzzlebench.study.redaction import without_password
from puzzlebench.study.text import counted

# How long the vendor must deny having a batch. It may still be taking in one that it was just sent.
DOUBT_SECONDS, _DOUBT_SECONDS_A_LINE = 30.0, 0.03
_KEPT_SECONDS = 31 * 24 * 3600  # no vendor keeps results for longer

Say = Callable[[str], None]
Address = Mapping[str, str | None]  # a model's `base_url` and `api_key_env`
Ending = tuple[list[CallFields], dict[str, Exception]]  # a record for each line, and the failures


class Pending:
    """A stored batch, as it is asked after. Its methods block."""

    def __init__(
        self,
        stored: BatchFields,
        recorder: Recorder,
        requests: Sequence[Request],
        say: Say,
        *,
        has_address: bool = True,
    ) -> None:
        configured, token = recorder.configured, stored["key"]
        assert isinstance(configured.provider, SubmitsBatches)
        self.stored, self.provider, self._recorder = stored, configured.provider, recorder
        self.vendor_id: str | None = stored["vendor_id"]
        self.missing_since: float | None = None
        lines = {f"{token}-{number}": request for number, request in enumerate(requests)}
        self.batch = Batch(token, configured.model, lines, stored["submitted"], self.tell)
        self._say, self._has_address = say, has_address
        self.title = f"a batch of {counted(len(lines), 'request')}"

    def tell(self, lines: str) -> None:
        for line in self._recorder.redactor.message(lines).splitlines():
            self._say(f"{self.batch.model.name}: {line}")

    def look(self) -> Ending | None:
        """Ask the vendor once. Return None while the batch may yet end.

        Raises an Outage or Waiting if it is worth asking again, and else ModelUnavailable.
        """
        asked, batch = time.monotonic(), self.batch
        missing_since, self.missing_since = self.missing_since or asked, None
        try:
            if not self._has_address:
                raise ModelUnavailable("put the model back in the config, with its API key")
            self.vendor_id = self.vendor_id or self.provider.find_batch(batch)
            if self.vendor_id is not None:
                results = self.provider.collect_batch(batch, self.vendor_id)
                left_out = Outage("the batch's results left this request out")
                return None if results is None else self.ending(dict(results), left_out)
            lost = Outage("the batch never reached the vendor", billable=False)
        except BatchGone as gone:
            lost = Outage(str(gone))
        except CallFailed as failure:
            if _has_expired(self.stored):
                lost = Outage(f"the vendor no longer has the batch's results ({failure})")
            elif isinstance(failure, Outage):
                raise
            else:
                said = self._recorder.redactor.message(failure)
                raise ModelUnavailable(f"{self.title} cannot be collected: {said}") from None
        if not _has_expired(self.stored):
            self._require_same_account()
            if asked - missing_since < DOUBT_SECONDS + _DOUBT_SECONDS_A_LINE * len(batch.requests):
                self.missing_since = missing_since
                return None
        return self.ending({}, lost)

    def ending(self, results: Mapping[str, Reply | CallFailed], otherwise: CallFailed) -> Ending:
        """Make a record of each line's result, or of `otherwise` for a line that has none."""
        calls, failures = [], {}
        requests = self.batch.requests.items()
        for line, (name, request) in zip(self.stored["lines"], requests, strict=True):
            # Lines of format 0002 also say what was reserved for them.
            known = {key: line[key] for key in line if key not in ("reserved", "seed")}
            known["batch_key"] = self.batch.token
            call, result = self._recorder.record(known, request, results.get(name, otherwise), 0)
            calls.append(call)
            if isinstance(result, Exception):
                failures[call["key"]] = result
        return calls, failures

    def _require_same_account(self) -> None:
        """Raise unless the vendor's denial counts: another account never sees the batch."""
        configured, details = self._recorder.configured, self.stored["details"]
        if details is None:  # a database of format 0002 did not record the account
            is_same = self.vendor_id is None
        else:
            is_same = details["account"] == _account(self.batch.token, configured)
        if not is_same:
            day = time.strftime("%Y-%m-%d", time.localtime(self.batch.submitted + _KEPT_SECONDS))
            raise ModelUnavailable(
                f"the vendor does not show {self.title}; run once with the API key and base_url "
                f"that submitted it. After {day} it is given up"
            )


def _has_expired(stored: BatchFields) -> bool:
    return bool(time.time() > stored["submitted"] + _KEPT_SECONDS)


def _account(token: str, configured: ModelConfig) -> str:
    """Hash the address and the API key with which a model is reached, salted with a token."""
    model = configured.model
    variables = [model.api_key_env] if model.api_key_env else configured.provider.key_variables
    keys = [os.environ.get(name, "").strip() for name in variables]
    address = without_password(configured.provider.address(model) or "")
    return hashlib.sha256(ascii([token, address, keys]).encode()).hexdigest()


def batch_details(token: str, recorder: Recorder, request: Request) -> dict[str, Any]:
    """Return what a later run needs to collect a batch, beyond what the batch's row holds."""
    configured, model = recorder.configured, recorder.configured.model
    return {
        "account": _account(token, configured),
        "address": {
            "base_url": model.base_url and without_password(model.base_url),
            "api_key_env": model.api_key_env,
        },
        "kind": configured.kind,
        "price": configured.price and configured.price.model_dump(),
        "facts": recorder.redactor.data(asdict(request.facts)),
        "asked": request.asked and asdict(request.asked),
    }


def restore(
    stored: BatchFields, row: Fields, config: Config, say: Say, watch: RowWatch | None
) -> Pending:
    """Take up a batch as it was submitted, whatever the config says now.

    Its replies are vetted by its row's `watch`, like any others.
    Raises ModelUnavailable if its provider is no longer installed.
    """
    details = stored["details"] or {}
    configured = _as_submitted(row, details, config)
    address = _address_of(configured, stored, config)
    configured = _moved(configured, address) if address else configured
    request = Request(
        model=configured.model,
        facts=ModelFacts(**details.get("facts", {})),
        messages=(),  # collecting needs only the settings
        settings=Settings(**row["settings"]),
        asked=Settings(**details["asked"]) if details.get("asked") else None,
    )
    redactor = replace(config, models={**config.models, "": configured}).redactor()
    extras = row["prompt"].get("extras", {})
    converses = bool(extras.get("history") or extras.get("tries"))
    recorder = Recorder(configured, redactor, converses, watch)
    requests = [replace(request, seed=line["seed"]) for line in stored["lines"]]
    return Pending(stored, recorder, requests, say, has_address=address is not None)


def _as_submitted(row: Fields, details: Mapping[str, Any], config: Config) -> ModelConfig:
    """Return the model of a row, with the price that it had. It need not be in the config."""
    options = {name: it for name, it in row["options"].items() if name != "provider_version"}
    configured = config.models.get(row["model"])
    if configured is None or (configured.provider.name, configured.model.id) != (
        row["provider"],
        row["model_id"],
    ):
        table = {**options, "provider": row["provider"], "id": row["model_id"], "batch": True}
        reader = ModelReader(config.registry, {}, config.condition_names())
        try:
            configured = reader.read(row["model"], table, config.place)
        except UserError as problem:
            raise ModelUnavailable(f"its batch cannot be collected: {problem}") from None
    configured = replace(configured, model=replace(configured.model, raw=options.get("raw", {})))
    if not details:
        return configured
    model = replace(configured.model, local=details["kind"] == "local")
    price = details["price"] and PriceKeys(**details["price"])
    return replace(configured, model=model, kind=details["kind"], price=price)


def _address_of(configured: ModelConfig, stored: BatchFields, config: Config) -> Address | None:
    """Find the address and the API key with which to ask after a batch.

    The stored address is used only if the stored hash shows that it was sent this very key before.
    Otherwise a database from a stranger could have the user's key sent anywhere.
    """
    details, name = stored["details"] or {}, configured.name
    models = [one.model for one in config.models.values() if one.provider is configured.provider]
    models.sort(key=lambda one: one.name != name)
    addresses = [{"base_url": one.base_url, "api_key_env": one.api_key_env} for one in models]
    submitted_to = [details["address"]] if details else []
    proven = [
        address
        for address in addresses + submitted_to
        if _account(stored["key"], _moved(configured, address)) == details.get("account")
    ]
    likely = [
        address
        for address, one in zip(addresses, models, strict=True)
        if one.name == name or one.id == configured.model.id
    ]
    default = [address for address in submitted_to if not any(address.values())]
    return next(iter(proven + likely + default), None)


def _moved(configured: ModelConfig, address: Address) -> ModelConfig:
    model = replace(
        configured.model, base_url=address["base_url"], api_key_env=address["api_key_env"]
    )
    return replace(configured, model=model)


def collect_unattended(
    database: Database, config: Config, run_key: str, say: Say, is_interrupted: Callable[[], bool]
) -> None:
    """Store the results of each batch that has ended and has no live run, and name the others."""
    with database.read() as connection:
        keys = unattended_batches(connection, run_key)
    for key in keys:
        with database.read() as connection:
            found = read_batch(connection, key)
        if found is None:  # another run has collected it since
            continue
        stored, row = found
        so_far = RowSoFar()
        for _, served, stop_reason, count in answered_calls(database, [row["key"]]):
            so_far.add(served, stop_reason, count)
        try:
            pending = restore(stored, row, config, say, RowWatch(so_far, say))
        except ModelUnavailable as problem:
            say(f"{row['model']}: {problem}")
        else:
            # A doubt about this run's own batch is left to the next, which its cases will wait for.
            is_patient = stored["run_key"] != run_key
            pending.tell(_collect(database, pending, is_interrupted, is_patient=is_patient))


def _collect(
    database: Database, pending: Pending, is_interrupted: Callable[[], bool], *, is_patient: bool
) -> str:
    """Look at a batch, for as long as the vendor's denial is in doubt. Return what to say of it."""
    still_out = f"{pending.title} is still out; any later run will collect it"
    try:
        while not is_interrupted():
            if ending := pending.look():
                calls, failures = ending
                with database.write(durable=True) as connection:
                    close_batch(connection, pending.stored, calls)
                failed = [call["failure"] for call in calls if call["key"] in failures]
                unanswered = f", of which {len(failed):,} failed ({failed[0]})" if failed else ""
                return f"collected {pending.title} that was submitted earlier{unanswered}"
            if pending.missing_since is None or not is_patient:
                break
            time.sleep(DOUBT_SECONDS / 10)
    except Outage as failure:
        return f"{still_out} ({failure})"
    except (ModelUnavailable, StoreFailed, Waiting) as problem:
        return str(problem)
    except Exception as bug:  # the run's own results must still be shown
        return f"{still_out} (a bug in its provider: {bug!r})"
    return still_out
