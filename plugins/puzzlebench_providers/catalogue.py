"""The abilities of known models, by id. They are written down, not looked up, because they decide
a row's key. To add a model, add a line: the first pattern that matches wins."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from puzzlebench_providers.abilities import THREE_EFFORTS, Abilities

_FOUR_EFFORTS = (*THREE_EFFORTS, "xhigh")
_FIVE_EFFORTS = (*_FOUR_EFFORTS, "max")


@dataclass(frozen=True, kw_only=True)
class Claude(Abilities):
    off: Literal["disabled", "between_tools"] = "disabled"  # the `thinking.type` that stops it
    thinks_by_default: bool = False


_HAIKU_4 = Claude(budget="required", temperature="never", output_limit=64_000)
_OPUS_4 = Claude(efforts=_FIVE_EFFORTS, temperature="never", output_limit=128_000)
_HAIKU_5 = replace(_OPUS_4, thinks_by_default=True)
_SONNET_5 = replace(_HAIKU_5, off="between_tools")
_OPUS_5 = replace(_HAIKU_5, thinking="always")
_CLAUDE = {
    "(haiku|sonnet)-4-5": _HAIKU_4,
    "opus-4-5": replace(_HAIKU_4, efforts=THREE_EFFORTS),
    "(sonnet|opus)-4-6": replace(_OPUS_4, budget="optional", efforts=(*THREE_EFFORTS, "max")),
    "opus-4-[78]": _OPUS_4,
    "haiku-5-5|(sonnet|opus)-5": _HAIKU_5,
    "sonnet-5-5": _SONNET_5,
    "opus-5-5|(fable|mythos)-5(-[12])?": _OPUS_5,
}
NEWEST_CLAUDE = _OPUS_5
_NEWEST_OF_LINE = {"haiku": _HAIKU_5, "sonnet": _SONNET_5, "": NEWEST_CLAUDE}
# Only at the start of a name: open models distilled from Claude have it further in.
_CLAUDE_ID = "(?:^|/|anthropic.)claude-(?:{})"

GPT_OSS = Abilities(thinking="always", efforts=THREE_EFFORTS)
_GPT = Abilities(efforts=_FIVE_EFFORTS, temperature="without thinking", output_limit=128_000)
_ALWAYS = replace(_GPT, thinking="always")
_OPENAI = {
    r"gpt-4\.1": Abilities(thinking="never", output_limit=32_768),
    r"gpt-4o|gpt-5-chat": Abilities(thinking="never", output_limit=16_384),
    r"gpt-[34]": Abilities(thinking="never", output_limit=4096),
    r"o[134](-|$)": replace(_ALWAYS, efforts=THREE_EFFORTS, output_limit=100_000),
    r"gpt-5-pro": replace(_ALWAYS, efforts=("high",)),
    r"gpt-5\.\d-pro": replace(_ALWAYS, efforts=("medium", "high", "xhigh")),
    r"gpt-5(\.[12])?-codex": replace(_ALWAYS, efforts=THREE_EFFORTS),
    r"gpt-5(-|$)": replace(_ALWAYS, efforts=("minimal", *THREE_EFFORTS)),
    r"gpt-5\.1": replace(_GPT, efforts=THREE_EFFORTS),
    r"gpt-5\.": replace(_GPT, efforts=_FOUR_EFFORTS),
    r"gpt-6-(sol|luna)|gpt-6\.1-terra": _GPT,
    r"gpt-\d": _ALWAYS,
}

_Entry = TypeVar("_Entry")


def listed_claude(model_id: str) -> Claude | None:
    # A date may follow the version, but not another part of a version.
    return _first(_CLAUDE, _CLAUDE_ID + r"(?!-?\d{{1,2}}\b)", model_id.replace(".", "-"))


def claude(model_id: str) -> Claude | None:
    """Return a Claude model's abilities, taking an unlisted one for the newest of its line."""
    return listed_claude(model_id) or _first(_NEWEST_OF_LINE, _CLAUDE_ID, model_id)


def claude_line(model_id: str) -> str | None:
    """Return the line, such as `sonnet`, of an id or an alias."""
    found = re.search(r"\b(haiku|sonnet|opus|fable|mythos)\b", model_id)
    return found[1] if found else None


def openai(model_id: str) -> Abilities | None:
    """Return the abilities of a model that only OpenAI serves, or None for any other."""
    return _first(_OPENAI, "(?:^|/)(?:{})", model_id)


def maker_and_id(model_id: str) -> tuple[str, str] | None:
    """Name the maker of a closed model, which only it sells, and the id that it has there."""
    name = model_id.rpartition("/")[2]
    if openai(model_id):
        return "openai", name
    return ("anthropic", name.replace(".", "-")) if name.startswith("claude-") else None


def any_vendor(model_id: str) -> Abilities | None:
    return GPT_OSS if "gpt-oss" in model_id.lower() else openai(model_id) or claude(model_id)


def _first(table: Mapping[str, _Entry], frame: str, model_id: str) -> _Entry | None:
    found = (entry for key, entry in table.items() if re.search(frame.format(key), model_id, re.I))
    return next(found, None)
