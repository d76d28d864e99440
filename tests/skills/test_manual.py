"""The example in the manual's page on diagnosis gives the output that the page shows."""

import shlex

import pytest

from tests.curating.test_manual import blocks


@pytest.mark.slow
def test_the_example_gives_the_diagnosis_shown(bench):
    [config], [run], [example] = (
        blocks("diagnosis.md", kind) for kind in ("toml", "sh", "console")
    )
    bench.config(config)
    bench.cli(*shlex.split(run)[1:], "--bench-no-report").ok()
    command, _, shown = example.partition("\n")
    assert bench.cli(*shlex.split(command)[2:]).ok().stdout.split() == shown.split()
