"""The tables. A change here needs a migration in `migrations/versions`.

Times are seconds since 1970, and money is US dollars.
"""

from typing import Any

from sqlalchemy import JSON, BigInteger, Double, Index, MetaData, Table, false
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

# The newest migration.
FORMAT_VERSION = "0003"

# Metadata of our own, so that a plugin's SQLModel tables never land in this database.
metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)


class Record(SQLModel, registry=registry(metadata=metadata)):
    pass


def table(record: type[Record]) -> Table:
    """Return the record's table, for statements that skip the ORM's cost."""
    return metadata.tables[str(record.__tablename__)]


class GameRecord(Record, table=True):
    """What tables need to know of a game, so that they outlive its plugin."""

    __tablename__ = "games"

    name: str = Field(primary_key=True)
    description: str
    win: str | None
    tiers: list[str] = Field(sa_type=JSON)  # the built-in ones, in order
    tier_descriptions: dict[str, str] | None = Field(default=None, sa_type=JSON)
    anchors: dict[str, str] = Field(sa_type=JSON)  # name: description
    columns: list[dict[str, Any]] = Field(sa_type=JSON)  # the fields of each api.Column


class RowRecord(Record, table=True):
    """One way of playing one game. Results under different keys never merge."""

    __tablename__ = "result_rows"

    key: str = Field(primary_key=True)
    game: str
    game_version: int
    rules: dict[str, Any] = Field(sa_type=JSON)  # the tier options that are not at their default
    model: str
    condition: str
    kind: str  # an api.Billing, or "anchor"
    provider: str
    model_id: str
    weights: str | None
    settings: dict[str, Any] = Field(sa_type=JSON)  # the api.Settings that ran, less the Nones
    notes: list[str] = Field(sa_type=JSON)  # how those differ from the preset: "thinking low"
    prompt: dict[str, str] = Field(sa_type=JSON)  # the fields of the api.Prompt
    # A model's Provider.identity and `raw`; for an anchor, the tier options changed for it.
    options: dict[str, Any] = Field(sa_type=JSON)
    created: float = Field(sa_type=Double)
    hidden: bool = Field(default=False, sa_column_kwargs={"server_default": false()})
    # A checkpoint's place on a learning curve. Neither is in the key.
    step: int | None = Field(default=None, sa_type=BigInteger)
    series: str | None = None


class LevelRecord(Record, table=True):
    """A level. Its key is a hash of its content, since two levels can have the same name."""

    __tablename__ = "levels"

    key: str = Field(primary_key=True)
    game: str
    tier: str
    position: int  # from 0
    name: str  # "micro-000"
    title: str
    data: Any = Field(sa_type=JSON)


class RunRecord(Record, table=True):
    """One invocation: of pytest, or of the library's `run`."""

    __tablename__ = "runs"

    key: str = Field(primary_key=True)
    started: float = Field(sa_type=Double)
    versions: dict[str, Any] = Field(sa_type=JSON)  # of Python, packages, servers and programs
    to_play: int = 0
    max_cost: float | None = Field(default=None, sa_type=Double)
    # What it selected of each row and tier, recorded cases included: row, tier and cases (a count).
    planned: list[dict[str, Any]] | None = Field(default=None, sa_type=JSON)


class WorkerRecord(Record, table=True):
    """A live process of a run. Its heartbeat keeps its claim on an episode."""

    __tablename__ = "workers"

    key: str = Field(primary_key=True)
    run_key: str = Field(foreign_key="runs.key")
    name: str
    host: str
    pid: int
    process_started: float = Field(sa_type=Double)
    heartbeat: float = Field(sa_type=Double)
    activity: dict[str, Any] = Field(sa_type=JSON)


class EpisodeRecord(Record, table=True):
    """A case's recorded play. Only one with the status `done` is scored."""

    __tablename__ = "episodes"

    key: str = Field(primary_key=True)
    row_key: str = Field(foreign_key="result_rows.key", index=True)
    level_key: str = Field(foreign_key="levels.key")
    repeat: int  # from 1
    status: str  # running, aborted or done
    outcome: str | None = None  # the game's, once done
    problem: str | None = None  # why it was aborted
    metrics: dict[str, Any] = Field(sa_type=JSON)  # empty until done
    # For each turn played: answer, fallback, metrics and reader (absent if it is the first).
    # Written when done or aborted.
    turns: list[dict[str, Any]] = Field(sa_type=JSON)
    run_key: str = Field(foreign_key="runs.key", index=True)  # the last to claim it
    worker_key: str | None = None
    epoch: int = 1  # rises with each claim, so that a worker which lost its claim cannot write
    updated: float = Field(sa_type=Double)  # when it was last claimed, ended or rescored


class CallRecord(Record, table=True):
    """One request. One with a `failure` counts toward spending and nothing else."""

    __tablename__ = "calls"
    __table_args__ = (Index("ix_calls_episode_key", "episode_key"),)

    key: str = Field(primary_key=True)
    episode_key: str = Field(foreign_key="episodes.key")
    run_key: str = Field(foreign_key="runs.key", index=True)
    turn: int  # from 1
    attempt: int  # from 1; rises after an unreadable reply or a try, not after a failure
    started: float = Field(sa_type=Double)
    seconds: float = Field(sa_type=Double)  # less `load_seconds`
    load_seconds: float | None = Field(default=None, sa_type=Double)
    endpoint: str | None = None
    failure: str | None = None
    stop_reason: str | None = None
    input_tokens: int | None = Field(default=None, sa_type=BigInteger)
    cached_tokens: int | None = Field(default=None, sa_type=BigInteger)
    cache_write_tokens: int | None = Field(default=None, sa_type=BigInteger)
    output_tokens: int | None = Field(default=None, sa_type=BigInteger)
    reasoning_tokens: int | None = Field(default=None, sa_type=BigInteger)
    # None if there is no price or no usage; 0 for a priced call that the server turned away.
    cost: float | None = Field(default=None, sa_type=Double)
    price: dict[str, Any] = Field(sa_type=JSON)  # empty if there is none
    sent: dict[str, Any] = Field(sa_type=JSON)
    served_model: str | None = None
    fingerprint: str | None = None
    refusal: str | None = None  # the vendor's category
    batch_key: str | None = None  # set if it went through a batch API; `seconds` is then 0
    # What was read from the episode's previous call, on which this call's prompt depends.
    previous: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    # The long fields come last, so that SQLite reads the others without passing over them.
    messages: list[dict[str, str]] = Field(sa_type=JSON)  # see study.stored_messages
    text: str = ""
    thinking: str = ""
    blocks: list[dict[str, Any]] | None = Field(default=None, sa_type=JSON)  # of the api.Reply


class BatchRecord(Record, table=True):
    """Requests that are with a vendor's batch API. Deleted when their results are stored."""

    __tablename__ = "batches"

    key: str = Field(primary_key=True)  # the api.Batch's token
    run_key: str = Field(foreign_key="runs.key")  # the run whose spending cap allowed it
    row_key: str = Field(foreign_key="result_rows.key")
    vendor_id: str | None = None  # None until the vendor is known to have taken it
    submitted: float = Field(sa_type=Double)
    lines: list[dict[str, Any]] = Field(sa_type=JSON)  # the fields of each call that are known
    details: dict[str, Any] | None = Field(default=None, sa_type=JSON)  # see store.batches


class AccountRecord(Record, table=True):
    """What one run has spent on one row. It outlives the row, since the money stays spent."""

    __tablename__ = "accounts"

    run_key: str = Field(foreign_key="runs.key", primary_key=True)
    row_key: str = Field(primary_key=True)
    kind: str  # "paid", or "mock" for money that is not real
    spent: float = Field(sa_type=Double)  # by the calls that reported their usage
    kept_to_cap: int  # replies that cost no more than their worst case
    overrun: float = Field(sa_type=Double)  # the cost of the dearest call that did cost more


class ReservationRecord(Record, table=True):
    """Money set aside for a call. It is deleted when the call's cost is known, or else stays."""

    __tablename__ = "reservations"

    key: str = Field(primary_key=True)  # the call's
    run_key: str = Field(foreign_key="runs.key")
    row_key: str
    episode_key: str
    kind: str  # as in its account
    worker_key: str | None = None  # None once no worker waits for the call
    batch_key: str | None = None
    worst_case: float = Field(sa_type=Double)
    margin: float = Field(sa_type=Double)  # what it may cost on top, if its output cap is ignored


class ProbeRecord(Record, table=True):
    """A local model's measured speed: the fields of api.Speed."""

    __tablename__ = "probes"

    key: str = Field(primary_key=True)
    model: str
    weights: str | None
    endpoint: str
    measured: float = Field(sa_type=Double)
    output_tokens_per_second: float | None = Field(sa_type=Double)
    prompt_tokens_per_second: float | None = Field(sa_type=Double)
    load_seconds: float | None = Field(sa_type=Double)
    gpu_share: float | None = Field(sa_type=Double)


GAMES = table(GameRecord)
ROWS = table(RowRecord)
LEVELS = table(LevelRecord)
RUNS = table(RunRecord)
WORKERS = table(WorkerRecord)
EPISODES = table(EpisodeRecord)
CALLS = table(CallRecord)
BATCHES = table(BatchRecord)
ACCOUNTS = table(AccountRecord)
RESERVATIONS = table(ReservationRecord)
PROBES = table(ProbeRecord)
