"""`--bench-gpus`: an `ollama serve` for each GPU, and one over them all."""

import csv
import os
import shlex
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from puzzlebench import api
from puzzlebench_providers import failures
from puzzlebench_providers.connection import QUICK_SECONDS
from puzzlebench_providers.ollama.client import Client
from puzzlebench_providers.program import child, find_program

_START_SECONDS = 120
_MEBIBYTE = 2**20
# Where Linux's service keeps its models: Ollama's installer, distributions' packages, the snap.
SERVICE_FOLDERS = (
    "/usr/share/ollama/.ollama/models",
    "/var/lib/ollama/.ollama/models",
    "/var/lib/ollama",
    "/var/snap/ollama/common/models",
)


@dataclass(frozen=True)
class _Card:
    index: int
    device: str  # as CUDA_VISIBLE_DEVICES names it
    memory: int | None = None


def models_folder() -> Path:
    """OLLAMA_MODELS, or else the usual folder that holds the most models we may read."""
    if given := os.environ.get("OLLAMA_MODELS"):
        return Path(given)
    folders = [*_service_setting(), Path.home() / ".ollama/models", *map(Path, SERVICE_FOLDERS)]
    fullest = max(folders, key=_count_models)
    if not _count_models(fullest):
        raise api.UserError(
            f"--bench-gpus: found no readable Ollama models in {', '.join(map(str, folders))}; "
            "set OLLAMA_MODELS to their folder (the service's may need you in the group `ollama`)"
        )
    return fullest


@contextmanager
def serve(gpus: Sequence[int], folder: Path) -> Iterator[Sequence[api.Endpoint]]:
    program = find_program("ollama")
    if program is None:
        raise api.UserError("--bench-gpus: no `ollama` program on the PATH; install Ollama")
    cards = _cards(gpus)
    groups = {f"gpu{card.index}": [card] for card in cards}
    if len(cards) > 1:
        groups["all-gpus"] = cards
    with ExitStack() as stack:
        endpoints = []
        # One after another: on a new machine each would write the same key file.
        for name, group in groups.items():
            endpoint = _endpoint(name, group)
            log = stack.enter_context(tempfile.TemporaryFile("a+", errors="replace"))
            environment = _environment(endpoint.url, group, folder)
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = stack.enter_context(child([program, "serve"], env=environment, **streams))
            _await_start(endpoint, process, log)
            endpoints.append(endpoint)
        yield endpoints


def _endpoint(name: str, cards: Sequence[_Card]) -> api.Endpoint:
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://127.0.0.1:{free.getsockname()[1]}"
    memory = sum(card.memory or 0 for card in cards) or None
    gpus = tuple(card.index for card in cards)
    return api.Endpoint(name=name, url=url, gpus=gpus, slots=_slots(), memory=memory)


def _slots() -> int:
    asked = os.environ.get("OLLAMA_NUM_PARALLEL", "").strip()
    return max(1, int(asked)) if asked.isdecimal() else 1


def _environment(url: str, cards: Sequence[_Card], folder: Path) -> dict[str, str]:
    return {
        **os.environ,
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",  # the order of nvidia-smi
        "CUDA_VISIBLE_DEVICES": ",".join(card.device for card in cards),
        "OLLAMA_VULKAN": "0",  # else it also finds, through Vulkan, the cards hidden from CUDA
        "OLLAMA_HOST": url.removeprefix("http://"),
        "OLLAMA_MODELS": str(folder),
        "OLLAMA_MAX_LOADED_MODELS": "1",
        "OLLAMA_NUM_PARALLEL": str(_slots()),
        "OLLAMA_NOPRUNE": "1",  # else a starting server deletes another's half-pulled files
        "OLLAMA_NO_CLOUD": "1",
    }


def _await_start(endpoint: api.Endpoint, process: "subprocess.Popen[bytes]", log: IO[str]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(api.CallFailed):
            Client(endpoint.url).version()
            return
        time.sleep(0.1)
    log.seek(0)
    last_line = failures.brief(log.read().strip().rpartition("\n")[2]) or "it printed nothing"
    raise api.UserError(
        f"--bench-gpus: `ollama serve` did not start for {endpoint.name}: {last_line}"
    )


def _cards(gpus: Sequence[int]) -> list[_Card]:
    listing = _output(
        "nvidia-smi --query-gpu=index,uuid,memory.total --format=csv,noheader,nounits"
    )
    present = {
        # Memory reads "[N/A]" on a card that shares the system's.
        int(index): _Card(int(index), uuid, int(size) * _MEBIBYTE if size.isdigit() else None)
        for index, uuid, size in csv.reader(listing.strip().splitlines(), skipinitialspace=True)
    }
    if present and (missing := [gpu for gpu in gpus if gpu not in present]):
        known = ",".join(map(str, present))
        raise api.UserError(f"--bench-gpus: there is no GPU {missing[0]}; this machine has {known}")
    return [present.get(gpu, _Card(gpu, str(gpu))) for gpu in dict.fromkeys(gpus)]


def _service_setting() -> list[Path]:
    settings = shlex.split(_output("systemctl show ollama --property=Environment --value"))
    return [Path(item.partition("=")[2]) for item in settings if item.startswith("OLLAMA_MODELS=")]


def _count_models(folder: Path) -> int:
    with suppress(OSError):
        return sum(1 for _ in folder.glob("manifests/*/*/*/*"))
    return 0


def _output(command: str) -> str:
    """Return what a command prints, or nothing if this machine has no such program, or it fails."""
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(
            command.split(), stderr=subprocess.DEVNULL, text=True, timeout=QUICK_SECONDS
        )
    return ""
