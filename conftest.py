"""Test set-up for this checkout. Benchmarks in `puzzles/` do not need it."""

import pytest

pytest.register_assert_rewrite("tests.support")
