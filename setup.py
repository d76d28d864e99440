"""What pyproject.toml cannot say: the C extensions, and packages found under three roots."""

from pathlib import Path

from setuptools import find_packages, setup

plugins = find_packages("plugins")

setup(
    packages=[*find_packages(include=["puzzlebench*"]), *plugins, "puzzlebench_suites"],
    package_dir={
        "puzzlebench": "puzzlebench",
        "puzzlebench_suites": "puzzles",
        **{name: f"plugins/{name}" for name in plugins if "." not in name},
    },
    cffi_modules=[f"{path}:builder" for path in sorted(Path("plugins").glob("*/_build.py"))],
)
