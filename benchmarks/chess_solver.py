"""Builds the chess tables beside a plain retrograde pass in C, and compares every entry.

    python -m benchmarks.chess_solver [ENDING...]

Times are CPU time. The two take turns on each ending, so that a busy machine slows them both.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from pathlib import Path

from puzzlebench_chess._native import ffi, lib
from puzzlebench_chess.tables import ENDINGS, Loaded, build

# Run in a process of its own, since the baseline would raise this one's peak.
MEASURE_MEMORY = """
import resource, sys
from puzzlebench_chess.tables import build
tables = [build(name) for name in sys.argv[1:]]
unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit)
"""


def compile_baseline(folder: str) -> ctypes.CDLL:
    source, library = Path(__file__).with_name("chess_plain.c"), f"{folder}/plain.so"
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "-O3", "-shared", "-fPIC", source, "-o", library], check=True)
    return ctypes.CDLL(library)


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    with redirect_stderr(StringIO()):
        work()
    return time.process_time() - start


def race(name: str, baseline: ctypes.CDLL) -> tuple[float, float, int]:
    """The baseline's time, ours, and the number of positions on which they differ."""
    men = ffi.string(lib.chess_men(ENDINGS[name].number))
    tables = Loaded([name])
    plain, ours = seconds(partial(baseline.plain_solve, men)), seconds(partial(build, name))
    probe, loaded = (
        ctypes.c_void_p(int(ffi.cast("uintptr_t", pointer)))
        for pointer in (ffi.addressof(lib, "chess_probe"), tables.pointer)
    )
    return plain, ours, baseline.plain_differences(men, probe, loaded)


def main() -> int:
    names = [name.upper() for name in sys.argv[1:]] or list(ENDINGS)
    if unknown := set(names) - set(ENDINGS):
        sys.exit(f"no ending {', '.join(unknown)}; choose from {', '.join(ENDINGS)}")
    peak = subprocess.run(
        [sys.executable, "-c", MEASURE_MEMORY, *names], capture_output=True, check=True
    )
    megabytes = int(peak.stdout) / 1e6
    with tempfile.TemporaryDirectory() as folder:
        baseline = compile_baseline(folder)
        results = {name: race(name, baseline) for name in names}
    plain, ours, differences = map(sum, zip(*results.values(), strict=True))
    for name, (its_plain, its_own, wrong) in [
        *results.items(),
        ("all", (plain, ours, differences)),
    ]:
        print(
            f"{name:5} plain {its_plain:6.2f} s, ours {its_own:.3f} s: "
            f"{its_plain / its_own:4.1f} times faster, {wrong} entries differ"
        )
    print(f"peak memory {megabytes:.0f} MB")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
