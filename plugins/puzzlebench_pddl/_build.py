"""The cffi builder that setup.py compiles."""

import re
from pathlib import Path

from cffi import FFI

SOURCES = Path("csrc/pddl")

builder = FFI()
builder.cdef(re.sub(r"(?m)^#.*", "", (SOURCES / "pddl.h").read_text()))
builder.set_source(
    "puzzlebench_pddl._native",
    '#include "pddl.h"',
    sources=sorted(map(str, SOURCES.glob("*.c"))),
    depends=sorted(map(str, SOURCES.glob("*.h"))),
    include_dirs=[str(SOURCES)],
    extra_compile_args=["-std=c11", "-O3"],
)
