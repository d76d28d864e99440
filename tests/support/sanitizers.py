"""A game's C under ASan and UBSan, behind the `driver.c` that lies with its tests."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
STRICT = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
SANITIZE = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def sanitized_driver(game, folder):
    """Gives a function from jobs, each a sequence of words, to the lines that answer them."""
    program, sources = folder / "driver", ROOT / "csrc" / game
    files = [*ROOT.glob(f"tests/**/{game}/driver.c"), *sources.glob("*.c")]
    compiler = os.environ.get("CC", "cc")
    subprocess.run(
        [compiler, *STRICT, *SANITIZE, f"-I{sources}", *files, "-o", program], check=True
    )

    def run(jobs):
        text = "\n".join(" ".join(map(str, job)) for job in jobs)
        done = subprocess.run([program], input=text, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    return run
