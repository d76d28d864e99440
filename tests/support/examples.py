"""The packages under examples/."""

import shutil
import tomllib
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def put_on_path(bench, game):
    """As pip would, by its entry point. The packaging test uses pip itself."""
    project = tomllib.loads((EXAMPLES / game / "pyproject.toml").read_text())["project"]
    [(name, module)] = project["entry-points"]["puzzlebench"].items()
    bench.write(f"site/{module}-1.dist-info/METADATA", f"Name: {project['name']}\nVersion: 1\n")
    bench.write(
        f"site/{module}-1.dist-info/entry_points.txt", f"[puzzlebench]\n{name} = {module}\n"
    )
    shutil.copytree(EXAMPLES / game / module, bench.folder / "site" / module)
    bench.env["PYTHONPATH"] = str(bench.folder / "site")
