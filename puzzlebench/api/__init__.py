"""The public API: all that a plugin may import. It keeps working in every later release."""

from puzzlebench.api.batches import Batch, SubmitsBatches
from puzzlebench.api.condition import (
    PRESET_TEMPERATURE,
    Condition,
    Prompt,
    Settings,
    thinking_conditions,
)
from puzzlebench.api.defects import Defects, PlaysWithDefects, RatesDifficulty
from puzzlebench.api.diagnosis import Diagnosis, Skill
from puzzlebench.api.episode import Call, Episode, Turn
from puzzlebench.api.errors import LevelsUnavailable, UserError
from puzzlebench.api.failures import (
    CallFailed,
    ModelUnavailable,
    Outage,
    Rejected,
    Throttled,
    Unreachable,
    http_failure,
)
from puzzlebench.api.files import read_bytes, read_text
from puzzlebench.api.game import (
    Anchor,
    Answer,
    Game,
    Level,
    Levels,
    NeedsData,
    SolvesFiles,
    WritesFiles,
)
from puzzlebench.api.hooks import hookimpl
from puzzlebench.api.live import LiveCall
from puzzlebench.api.long_work import long_work
from puzzlebench.api.messages import AssistantMessage, ImageMessage, Message
from puzzlebench.api.options import Options
from puzzlebench.api.picture import EpisodeText, Frame, Label, Picture, Tile, WritesEpisodes
from puzzlebench.api.provider import (
    Billing,
    Endpoint,
    Model,
    ModelFacts,
    Oracle,
    PoolsServers,
    Probes,
    Provider,
    Reply,
    Request,
    RequestFeature,
    Speed,
    StartsServers,
    StopReason,
    Unloads,
    Usage,
    UsesEndpoints,
)
from puzzlebench.api.replies import (
    CUT,
    first_reader_is_reading,
    last_answer,
    last_object,
    without_thinking,
)
from puzzlebench.api.scorer import Column, Metrics, Scorer

__all__ = [
    "CUT",
    "PRESET_TEMPERATURE",
    "Anchor",
    "Answer",
    "AssistantMessage",
    "Batch",
    "Billing",
    "Call",
    "CallFailed",
    "Column",
    "Condition",
    "Defects",
    "Diagnosis",
    "Endpoint",
    "Episode",
    "EpisodeText",
    "Frame",
    "Game",
    "ImageMessage",
    "Label",
    "Level",
    "Levels",
    "LevelsUnavailable",
    "LiveCall",
    "Message",
    "Metrics",
    "Model",
    "ModelFacts",
    "ModelUnavailable",
    "NeedsData",
    "Options",
    "Oracle",
    "Outage",
    "Picture",
    "PlaysWithDefects",
    "PoolsServers",
    "Probes",
    "Prompt",
    "Provider",
    "RatesDifficulty",
    "Rejected",
    "Reply",
    "Request",
    "RequestFeature",
    "Scorer",
    "Settings",
    "Skill",
    "SolvesFiles",
    "Speed",
    "StartsServers",
    "StopReason",
    "SubmitsBatches",
    "Throttled",
    "Tile",
    "Turn",
    "Unloads",
    "Unreachable",
    "Usage",
    "UserError",
    "UsesEndpoints",
    "WritesEpisodes",
    "WritesFiles",
    "first_reader_is_reading",
    "hookimpl",
    "http_failure",
    "last_answer",
    "last_object",
    "long_work",
    "read_bytes",
    "read_text",
    "thinking_conditions",
    "without_thinking",
]
