"""The Boxoban tiers (Guez et al. 2018, Apache-2.0), from a clone or the user's cache."""

import hashlib
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from puzzlebench.api import Level, Levels, LevelsUnavailable, read_text

FOLDER_VARIABLE = "PUZZLEBENCH_BOXOBAN_DIR"
URL_VARIABLE = "PUZZLEBENCH_BOXOBAN_URL"
REPOSITORY = "google-deepmind/boxoban-levels"
COMMIT = "78011d8c86ad423bfb2e1005012393b4c3c24409"
TIMEOUT_SECONDS = 5
_REMEDY = f"set {FOLDER_VARIABLE} to a clone of github.com/{REPOSITORY}"

# The first 50 levels of at most 30 optimal moves, taken from number 13 and wrapping round.
_MICRO: tuple[int, ...] = (13, 14, 17, 19, 23, 24, 28, 29, 31, 33, 35, 38, 39, 40, 44, 46, 47)
_MICRO += (49, 56, 61, 63, 64, 68, 69, 72, 74, 77, 79, 80, 81, 83, 85, 87, 88)
_MICRO += (89, 92, 95, 99, 100, 101, 104, 107, 108, 111, 2, 4, 8, 9, 10, 12)


@dataclass(frozen=True)
class Tier:
    file: str
    sha256: str
    numbers: tuple[int, ...] | range
    turns: int
    moves: int


TIERS = {
    "micro": Tier(
        "unfiltered/train/000.txt",
        "674dda499261deface252c90077ae67181b5c7704c235baf0dd0bd2d16bf072e",
        _MICRO,
        turns=20,
        moves=200,
    ),
    "medium": Tier(
        "medium/train/000.txt",
        "b44e6dac95d03c0f29158252eafe7b1d97a3f3b447743a23617efa66e735167b",
        range(1000),
        turns=25,
        moves=300,
    ),
    "hard": Tier(
        "hard/000.txt",
        "c320e8b1f5a26be7a85dff18147a7decae3c5e765c38ff56e30ebf8551d331f4",
        range(1000),
        turns=25,
        moves=300,
    ),
}


def levels(name: str) -> Levels:
    tier = TIERS[name]

    def load(index: int) -> Level:
        number = tier.numbers[index]
        rows = list(_boards(_find(tier), tier.sha256)[number])
        data = {"rows": rows, "budget": [tier.turns, tier.moves]}
        return Level(data, f"Boxoban {tier.file} #{number}")

    return Levels(load, available=len(tier.numbers))


def problem(name: str) -> str | None:
    tier = TIERS[name]
    if not os.environ.get(FOLDER_VARIABLE) and not (_cache() / tier.file).exists():
        return f"not downloaded yet; the first run fetches it, or {_REMEDY}"
    try:
        _boards(_folder() / tier.file, tier.sha256)
    except LevelsUnavailable as error:
        return str(error)
    return None


def _cache() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("puzzlebench") / "boxoban"


def _folder() -> Path:
    clone = os.environ.get(FOLDER_VARIABLE)
    return Path(clone).expanduser() if clone else _cache()


def _find(tier: Tier) -> Path:
    path = _folder() / tier.file
    if not os.environ.get(FOLDER_VARIABLE) and not path.exists():
        _download(tier, path)
    return path


# Why each base URL failed. Offline, only the first case of a process waits to find out.
_failures: dict[str, str] = {}


def _download(tier: Tier, path: Path) -> None:
    base = (
        os.environ.get(URL_VARIABLE) or f"https://raw.githubusercontent.com/{REPOSITORY}/{COMMIT}"
    )
    if base not in _failures:
        import pooch

        pooch.get_logger().setLevel("WARNING")
        # The variable that models' servers are checked by, which requests does not read.
        authorities = os.environ.get("SSL_CERT_FILE") or True
        try:
            path.parent.mkdir(parents=True, exist_ok=True)  # pooch's own races with other workers
            pooch.retrieve(
                f"{base.rstrip('/')}/{tier.file}",
                known_hash=tier.sha256,
                fname=path.name,
                path=path.parent,
                downloader=pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, verify=authorities),
            )
            return
        except OSError as error:
            _failures[base] = _cause(error)
        except ValueError:
            _failures[base] = "wrong checksum"
    raise LevelsUnavailable(f"could not download Boxoban ({_failures[base]}); {_REMEDY}")


def _cause(error: OSError) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in str(error) or "CA certificate" in str(error):
        return "the server's certificate is not trusted; name its authority's in SSL_CERT_FILE"
    if "SOCKS support" in str(error):
        return "a SOCKS proxy needs `pip install pysocks`"
    response = getattr(error, "response", None)
    return type(error).__name__ if response is None else f"HTTP {response.status_code}"


@cache
def _boards(path: Path, sha256: str) -> list[list[str]]:
    """Read a file's boards. Its checksum is of the text, as git may change line ends."""
    if not path.is_file():
        raise LevelsUnavailable(f"{path} is missing; {_REMEDY}")
    text = read_text(path)
    if hashlib.sha256(text.encode()).hexdigest() != sha256:
        raise LevelsUnavailable(f"{path} has the wrong checksum; delete it, or {_REMEDY}")
    return [block.split("\n")[1:] for block in text.strip().split("\n\n")]
