"""A score or a model's input moves only with the metric's version."""

import csv
import json

import numpy as np
import pytest

import pcqa
from pcqa.scoring.registry import METRICS
from tests.scoring.pinning import PINNED_PATH, compute_pinned_values, get_version


@pytest.mark.parametrize("name", [*METRICS, "default.v1", "default.v2"])
def test_values_match_the_pinned_version(name):
    version, versions = get_version(name), json.loads(PINNED_PATH.read_text()).get(name.partition(".")[0], {})
    assert version in versions, f"version {version} is new: run python -m tests.scoring.pinning"
    actual = compute_pinned_values(name)
    assert actual.keys() == versions[version].keys()
    # Networks and their inputs are float32, and the order of their sums depends on the processor.
    rtol, atol = (1e-7, 1e-12) if version.isdecimal() else (2e-4, 2e-5)
    for key, expected in versions[version].items():
        np.testing.assert_allclose(actual[key], np.array(expected.split(), float), rtol, atol, err_msg=key)


def test_released_files_give_the_released_scores(shared):
    with (shared / "released" / "scores.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    assert len(rows) == 13
    for row in rows:
        stored, cloud = shared / "released" / row["stored_file"], shared / "golden" / row["cloud"]
        result = pcqa.score(cloud, "pcm-rr", stored) if stored.suffix == ".json" else pcqa.score(cloud, stored)
        assert result.score == pytest.approx(float(row["score"]), rel=5e-5), row
