"""What an `hf` model can be asked for, and on which device it runs."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from puzzlebench import api
from puzzlebench_providers import wire
from puzzlebench_providers.abilities import THREE_EFFORTS, Abilities, ThinkingOptions, nearest
from puzzlebench_providers.hf.checkpoint import Checkpoint

if TYPE_CHECKING:
    from puzzlebench_providers.hf.generation import Device

_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "repetition_penalty")
_ANY_DEVICE = "auto"
_CALLS_AT_ONCE = 16  # on each device
_LONGEST_REPLY = 32768  # tokens, where no cap is set


class HuggingFaceOptions(ThinkingOptions):
    revision: str | None = None  # a branch, tag or commit on the Hub
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    chat_template: str | None = None  # Jinja, in place of the tokenizer's


class HuggingFace(api.Provider):
    name = "hf"
    billing = "local"
    options = HuggingFaceOptions
    key_variables = ("HF_TOKEN",)
    thread_safe = True
    request_features = ("history", "top_p", "top_k")
    starter = """
# A model of the Hugging Face Hub or a folder, with no server. It needs puzzlebench[hf].
# [models.smol]
# provider = "hf"
# id = "HuggingFaceTB/SmolLM2-135M-Instruct"
"""

    def __init__(self) -> None:
        self._devices: dict[str, Device] = {}

    def devices(self, gpus: Sequence[int]) -> Sequence[api.Endpoint]:
        device = partial(api.Endpoint, slots=_CALLS_AT_ONCE)
        chosen = [device(name=f"gpu{n}", url=f"cuda:{n}", gpus=(n,)) for n in gpus]
        return chosen or [device(name="default-device", url=_ANY_DEVICE)]

    def checkpoints(self, pattern: str) -> Sequence[str]:
        found = glob.glob(os.path.expanduser(pattern))  # noqa: PTH207 (it may be absolute)
        return [path for path in found if Path(path).is_dir()]

    def inspect(self, model: api.Model) -> api.ModelFacts:
        versions = _versions()
        _check_raw(model.raw)
        checkpoint = Checkpoint.find(model.id, model.options.revision)
        template = model.options.chat_template or checkpoint.chat_template()
        if not template:
            remedy = "its tokenizer has no chat template; give the model a chat_template (Jinja)"
            raise api.ModelUnavailable(remedy, billable=False)
        defaults = checkpoint.table("generation_config.json")
        sampling = {name: defaults.get(name) for name in _SAMPLING}
        sampling["temperature"] = defaults.get("temperature", 1) if defaults.get("do_sample") else 0
        return api.ModelFacts(
            weights=checkpoint.digest(),
            versions=versions,
            vision=False,
            context=checkpoint.context(),
            details={
                "in_process": True,
                "folder": str(checkpoint.folder),
                "sampling": sampling,
                **_thinking(template),
            },
        )

    def adapt(
        self, model: api.Model, facts: api.ModelFacts, settings: api.Settings
    ) -> api.Settings:
        able = Abilities(thinking=facts.details["thinking"], efforts=facts.details["efforts"])
        cap = settings.max_tokens or _LONGEST_REPLY
        if facts.context and cap >= facts.context:
            cap = facts.context * 3 // 4  # the rest is for the prompt
        return nearest(replace(settings, max_tokens=cap), able, model.options)

    def prepare(self, model: api.Model) -> None:
        name = model.base_url or _ANY_DEVICE
        generation = import_module("puzzlebench_providers.hf.generation")
        if name not in self._devices:
            self._devices.setdefault(name, generation.Device(name))

    def call(self, request: api.Request) -> api.Reply:
        self.prepare(request.model)
        settings, details = request.settings, request.facts.details
        switches: dict[str, Any] = {"reasoning_effort": settings.effort}
        if details["switch"]:
            switches[details["switch"]] = settings.thinking
        asked = {
            "max_new_tokens": settings.max_tokens,
            **wire.sampling(settings),
            "seed": request.seed,
            "chat_template_kwargs": switches,
        }
        sent = wire.body(details["sampling"], wire.body(asked, request.model.raw))
        return self._devices[request.model.base_url or _ANY_DEVICE].answer(request, sent)

    def identity(self, model: api.Model) -> Mapping[str, Any]:
        """Leave out the revision, for which the weights' digest stands."""
        return {name: it for name, it in super().identity(model).items() if name != "revision"}


def _versions() -> dict[str, str]:
    try:
        return {name: version(name) for name in ("transformers", "torch")}
    except PackageNotFoundError:
        remedy = "it needs transformers and torch; install puzzlebench with its extra `hf`"
        raise api.ModelUnavailable(remedy, billable=False) from None


def _check_raw(raw: Mapping[str, Any]) -> None:
    for name, value in raw.items():
        is_number = name in _SAMPLING and isinstance(value, int | float)
        if not (is_number or (name == "chat_template_kwargs" and isinstance(value, Mapping))):
            raise api.ModelUnavailable(
                f"raw.{name} would be ignored; hf takes a table chat_template_kwargs, and a number "
                f"for {', '.join(_SAMPLING)}",
                billable=False,
            )


def _thinking(template: str) -> dict[str, Any]:
    """Tell from its chat template whether a model thinks, and which variable turns that off."""
    if switch := re.search(r"enable_thinking|\b(?:if|and|not) (thinking)\b", template):
        return {"thinking": "optional", "switch": switch[1] or switch[0], "efforts": ()}
    efforts = THREE_EFFORTS if "reasoning_effort" in template else ()
    opens_thinking = "<think>" in template.rpartition("add_generation_prompt")[2]
    kind = "always" if efforts or opens_thinking else "never"
    return {"thinking": kind, "switch": None, "efforts": efforts}
