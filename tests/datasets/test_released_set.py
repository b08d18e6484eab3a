"""A format-1 derived set keeps its labels, clouds and scores.

`released_set` was written by commit 9641415 from one thin generated cylinder, with its manifest pruned to five
recipes. `expected.json` holds that commit's values. Never regenerate either with later code.
"""

import json
import math
import pickle
import shutil
from pathlib import Path

import pytest

import pcqa
from pcqa.datasets import load_ratings
from pcqa.datasets.sample import RatedSample

RELEASED_SET = Path(__file__).parent / "released_set"
EXPECTED = json.loads((RELEASED_SET / "expected.json").read_text())


@pytest.fixture
def directory(tmp_path):
    """A copy, since loading a cloud writes any codec output that it does not find."""
    return shutil.copytree(RELEASED_SET, tmp_path / "set")


@pytest.fixture
def samples(directory):
    return list(zip(load_ratings(directory), EXPECTED, strict=True))


def test_released_set_keeps_its_labels_and_digests(samples):
    for sample, expected in samples:
        labels = sample.compute_labels()
        assert (sample.path, sample.compute_digest()) == (expected["path"], expected["digest"])
        assert (None if math.isnan(sample.mos) else sample.mos) == expected["mos"]
        assert (list(labels.losses), labels.defect) == (expected["losses"], expected["defect"])


def test_released_set_keeps_its_clouds(samples):
    for sample, expected in samples:
        cloud = sample.load_cloud()
        assert len(cloud) == expected["point_count"]
        assert cloud.xyz.mean(axis=0) == pytest.approx(expected["mean_xyz"])
        assert cloud.xyz.std(axis=0) == pytest.approx(expected["std_xyz"])
        assert (None if cloud.rgb is None else cloud.rgb.mean(axis=0)) == pytest.approx(expected["mean_rgb"])


def test_released_set_keeps_its_default_scores(samples):
    for sample, expected in samples:
        assert pcqa.score(sample.load_cloud(), "default.v1").score == pytest.approx(expected["score"], abs=0.01)


def test_released_codec_output_is_reused(samples, directory):
    [path] = directory.glob("coded/*")
    modification_time = path.stat().st_mtime_ns
    for sample, _ in samples:
        sample.load_cloud()
    assert {path: path.stat().st_mtime_ns for path in directory.glob("coded/*")} == {path: modification_time}


def test_samples_are_picklable_and_hashable(directory):
    for sample in load_ratings(directory)[0], RatedSample("a.ply", 3.5, "cup"):
        assert pickle.loads(pickle.dumps(sample)) in {sample}
