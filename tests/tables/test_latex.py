"""LaTeX tables fit the page, by pdflatex's own measure."""

import re
import shutil
import subprocess

import pytest

from tests.results.store import COLUMNS, column
from tests.support.commands import cli

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs"),
]

NAMES = [
    "qwen3-30b-a3b-thinking-2507",
    "hf.co/Someone/A-Very-Long-Name-Of-A-MODEL-GGUF:Q4_K_M",
    "W" * 40,
    r"[a]_b&c%d#$e^~{\input x}<--",
    "m",
]


@pytest.mark.parametrize("columns", [(), ("--columns=model,condition,notes,solved,a,b,c,d,cost",)])
def test_many_rows_long_names_and_many_columns_fit(store, tmp_path, columns):
    store.game([*COLUMNS, *(column(name, kind="rate", metric="solved") for name in "abcd")])
    for k in range(70):
        row = store.row(f"{NAMES[k % 5]}{k}", "think-32k", kind="mock", notes=[f"seed={k % 9}"])
        store.play(row, "easy", [k % 2, 1, k % 3 == 0])
    tables = cli(store, "export", "summary", "--format=latex", *columns).ok().stdout
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}Text." + "\n"
    (tmp_path / "paper.tex").write_text(document + tables + r"\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert re.findall(r"Overfull.*|Float too large.*", log) == []
    assert "continued" in tables
    assert tables.count("think-") % 70 == 0
