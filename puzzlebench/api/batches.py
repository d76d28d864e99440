"""Calls through a vendor's batch API: submitted together, and collected hours later."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from puzzlebench.api.failures import CallFailed, ModelUnavailable, Throttled
from puzzlebench.api.provider import Model, Reply, Request


@dataclass(frozen=True)
class Batch:
    """Requests to one model. The engine commits all of this before it submits the batch."""

    token: str  # 24 hexadecimal digits, unique to this batch
    model: Model
    requests: Mapping[str, Request]  # by line id: the token, a hyphen and a number
    submitted: float  # just before the submission, in seconds since 1970
    say: Callable[[str], None] = field(default=print, compare=False)  # shows the user a line


class BatchGone(ModelUnavailable):
    """The vendor answers, but does not know the batch or no longer has its results.

    If that lasts, and the key is the one that submitted the batch, its requests are sent again.
    """


class BatchTooLarge(Throttled):
    """The vendor's queue has no room for the batch. Its requests go in smaller ones, in turn."""


class Waiting(Exception):
    """Only the user can get the batch answered, and the message says how. It is no failure: the
    batch's cases are left for a later run."""


@runtime_checkable
class SubmitsBatches(Protocol):
    """Optional for a provider: `batch = true`. Each method may be called on any thread."""

    def batch_problem(self, model: Model) -> str | None:
        """Why this model cannot be played in batches, with the remedy; or None if it can."""

    def submit_batch(self, batch: Batch) -> str:
        """Submit exactly once, and return the vendor's id for the batch.

        A batch has at most 10,000 requests and 50 MB of messages. Raise a CallFailed with
        `billable=False` only if the vendor surely did not take it.
        """

    def find_batch(self, batch: Batch) -> str | None:
        """Return the vendor's id for a batch whose submission was cut off, or None if it has none.

        Raise an Outage while the vendor cannot tell: a None that lasts leads to a new submission.
        """

    def collect_batch(
        self, batch: Batch, vendor_id: str
    ) -> Iterable[tuple[str, Reply | CallFailed]] | None:
        """Return each line's id and result, or None while the batch is still running.

        A later run may ask, whose requests have their settings but no messages.
        """
