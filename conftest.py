"""Test set-up for this checkout. Benchmarks in `puzzles/` do not need it."""

pytest_plugins = ["pytester"]
