"""An id with `*` gives a model for each checkpoint."""

import pytest

from puzzlebench.study.config import make_config
from puzzlebench.study.plugins import load_registry

FOLDERS = "run1/checkpoint-1000 run1/checkpoint-90 run1/checkpoint-best run2/checkpoint-5/v2"


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in FOLDERS.split():
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "run1/checkpoint-7.log").touch()

    def models(tables, *only):
        found = make_config({"models": tables}, load_registry(), only).models.values()
        return [(one.name, one.model.id, one.keys.series, one.keys.step) for one in found]

    return models


def test_a_pattern_gives_each_folder_with_its_step_and_series(models):
    assert models({}, "hf/run1/checkpoint-*") == [
        ("run1/checkpoint-best", "run1/checkpoint-best", None, None),
        ("run1/checkpoint-90", "run1/checkpoint-90", "run1/checkpoint-*", 90),
        ("run1/checkpoint-1000", "run1/checkpoint-1000", "run1/checkpoint-*", 1000),
    ]


def test_each_training_run_is_a_series_and_a_fixed_number_is_no_step(models):
    assert {one[2] for one in models({}, "hf/*/checkpoint-*")} == {
        None,
        "run1/checkpoint-*",
        "run2/checkpoint-*",
    }
    assert models({}, "hf/run2/*/v2") == [
        ("run2/checkpoint-5/v2", "run2/checkpoint-5/v2", "run2/checkpoint-*/v2", 5)
    ]


def test_a_model_of_the_config_names_its_checkpoints_and_selects_them_all(models):
    tables = {"grpo": {"provider": "hf", "id": "run1/checkpoint-*0", "series": "GRPO"}}
    names = [one[0] for one in models(tables)]
    assert names == ["grpo/checkpoint-90", "grpo/checkpoint-1000"]
    assert models(tables, "grpo") == models(tables)
    assert models(tables, "grpo/checkpoint-90") == [
        ("grpo/checkpoint-90", "run1/checkpoint-90", "GRPO", 90)
    ]


def test_a_pattern_that_matches_nothing_breaks_no_other_model(models):
    tables = {"later": {"provider": "hf", "id": "run3/*"}}
    assert models(tables) == [("later", "run3/*", None, None)]
