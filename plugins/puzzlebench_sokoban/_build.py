"""The cffi builder that setup.py compiles."""

import re
from pathlib import Path

from cffi import FFI

SOURCES = Path("csrc/sokoban")

builder = FFI()
builder.cdef(re.sub(r"(?m)^#.*", "", (SOURCES / "sokoban.h").read_text()))
builder.set_source(
    "puzzlebench_sokoban._native",
    '#include "sokoban.h"',
    sources=sorted(map(str, SOURCES.glob("*.c"))),
    depends=sorted(map(str, SOURCES.glob("*.h"))),
    include_dirs=[str(SOURCES)],
    # The table is slower with -O3, and with its pairs of words packed into vectors.
    extra_compile_args=["-std=c11", "-O2", "-fno-tree-vectorize"],
)
