"""Finds a model's files, and reads what a run needs to know of them without loading torch."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from puzzlebench import api
from puzzlebench_providers import failures

# The other files that decide an answer. A trainer's own state does not.
_SETTINGS = (
    "config.json",
    "generation_config.json",
    "chat_template.*",
    "tokenizer*",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.*",
    "merges.txt",
)
_WEIGHTS = ("model*.safetensors*", "pytorch_model*.bin*")  # in order of preference


@dataclass(frozen=True)
class Checkpoint:
    """A folder as `save_pretrained` writes it."""

    folder: Path

    @classmethod
    def find(cls, model_id: str, revision: str | None) -> "Checkpoint":
        """Return the folder of this name, or else download the Hub's model."""
        if "*" in model_id:
            raise _unavailable(f"no folder matches {model_id}, seen from {Path.cwd()}")
        folder = Path(os.path.expanduser(model_id))
        found = cls(folder.absolute() if folder.is_dir() else _download(model_id, revision))
        if (found.folder / "adapter_config.json").exists():
            raise _unavailable(
                f"{model_id} is an adapter; merge it into its base model (PEFT's "
                "merge_and_unload), and save that"
            )
        if not (found.weights() and found.table("config.json")):
            raise _unavailable(
                f"{model_id} holds no config.json and weights; name a folder that save_pretrained "
                f"wrote, or several with a pattern such as {model_id}/checkpoint-*"
            )
        return found

    def weights(self) -> list[Path]:
        found = (list(self.folder.glob(pattern)) for pattern in _WEIGHTS)
        return next(filter(None, found), [])

    def digest(self) -> str:
        """Hash the weights and all else that decides an answer, wherever the folder lies."""
        settings = [file for pattern in _SETTINGS for file in self.folder.glob(pattern)]
        files = sorted(file for file in {*self.weights(), *settings} if file.is_file())
        try:
            listing = "".join(f"{_file_digest(file)} {file.name}\n" for file in files)
        except OSError as error:
            raise _unavailable(f"cannot read {error.filename}: {error.strerror}") from None
        return hashlib.sha256(listing.encode()).hexdigest()

    def table(self, name: str) -> dict[str, Any]:
        """Read a JSON file, which is taken as empty if it is not there."""
        try:
            return dict(json.loads((self.folder / name).read_bytes()))
        except FileNotFoundError:
            return {}
        except (OSError, TypeError, ValueError) as error:
            raise _unavailable(f"cannot read {self.folder / name}: {error}") from None

    def chat_template(self) -> str | None:
        with suppress(FileNotFoundError):
            return (self.folder / "chat_template.jinja").read_text(encoding="utf-8")
        template = self.table("tokenizer_config.json").get("chat_template")
        if isinstance(template, list):
            return {one["name"]: one["template"] for one in template}.get("default")
        return template

    def context(self) -> int | None:
        config = self.table("config.json")
        config = config.get("text_config") or config
        return config.get("max_position_embeddings") or config.get("n_positions")


def _download(model_id: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    try:
        for weights in _WEIGHTS:
            wanted = [weights, "adapter_config.json", *_SETTINGS]
            folder = Path(snapshot_download(model_id, revision=revision, allow_patterns=wanted))
            if any(folder.glob(weights)):
                break
    except Exception as error:  # the Hub's client raises those of its HTTP library too
        raise _unavailable(
            f"{model_id} is no folder, and could not be fetched from the Hugging Face Hub; check "
            f"the name, and for a gated model HF_TOKEN ({failures.brief(error)})"
        ) from None
    return folder


def _file_digest(file: Path) -> str:
    """Hash a file. The result is cached, since a series of checkpoints can hold terabytes."""
    stat = file.stat()
    version = f"{file.resolve()!a} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
    cache = platformdirs.user_cache_path("puzzlebench") / "digests"
    kept = cache / hashlib.sha256(version.encode()).hexdigest()
    with suppress(OSError):
        if len(digest := kept.read_text(encoding="ascii")) == len(kept.name):
            return digest
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    with suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
        kept.write_text(digest, encoding="ascii")
    return digest


def _unavailable(remedy: str) -> api.ModelUnavailable:
    return api.ModelUnavailable(remedy, billable=False)
