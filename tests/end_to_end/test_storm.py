"""A short run of the seeded faults of `benchmarks/faults.py`, whose checks these tests make."""

from dataclasses import replace

import pytest

from benchmarks.faults import Study, calm_episodes, weather

pytestmark = pytest.mark.slow

SHORT = Study(levels=36, at_once=32, faults=30)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return calm_episodes(SHORT, tmp_path_factory.mktemp("storm") / "calm")


def test_calls_on_two_workers_and_postgres_come_to_no_harm(expected, tmp_path, postgres_server):
    storm = weather(replace(SHORT, workers=2), tmp_path / "storm", expected, postgres_server)
    assert storm.happened.total() == SHORT.faults
    assert storm.peak >= SHORT.at_once  # the server also holds the calls of a killed worker


def test_batches_on_sqlite_come_to_no_harm(expected, tmp_path):
    storm = weather(replace(SHORT, provider="openai"), tmp_path / "storm", expected)
    assert storm.happened.total() == SHORT.faults
