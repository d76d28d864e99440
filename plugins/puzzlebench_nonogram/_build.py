"""How setup.py builds `_native` from csrc/nonogram."""

from pathlib import Path

from cffi import FFI

# Relative to the project's root, since setuptools refuses absolute paths.
SOURCES = Path("csrc/nonogram")

header = (SOURCES / "nonogram.h").read_text(encoding="utf-8")

builder = FFI()
builder.cdef(header.partition("/* BEGIN API */")[2].partition("/* END API */")[0])
builder.set_source(
    "puzzlebench_nonogram._native",
    '#include "nonogram.h"',
    sources=sorted(map(str, SOURCES.glob("*.c"))),
    depends=sorted(map(str, SOURCES.glob("*.h"))),
    include_dirs=[str(SOURCES)],
    extra_compile_args=["-std=c11", "-O3"],
)
