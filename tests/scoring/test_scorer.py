import math

import numpy as np
import pytest

import pcqa
from pcqa.scoring.defaults import select_default_metric

XYZ = np.indices((4, 4, 4)).reshape(3, -1).T * 10.0


@pytest.mark.parametrize(("name", "peak"), [("kitti", 59.70), ("Ford", 30000)])
def test_named_peak(name, peak):
    result = pcqa.score(XYZ + np.array([1, 0, 0]), "d1-psnr", XYZ, peak=name)
    assert result.score == pytest.approx(10 * math.log10(3 * peak**2))


def test_unknown_peak_name_lists_the_names():
    with pytest.raises(pcqa.UsageError, match="kitti or ford"):
        pcqa.score(XYZ, "d1-psnr", XYZ, peak="waymo")


def test_result_has_the_warnings_of_both_readers():
    distorted, reference = pcqa.PointCloud(XYZ), pcqa.PointCloud(XYZ)
    distorted.warnings, reference.warnings = ["first"], ["second"]
    assert pcqa.score(distorted, "d1-mse", reference).warnings == ["first", "reference: second"]


@pytest.mark.parametrize(
    ("metric", "reference", "expected"), [(None, None, "default"), (None, XYZ, "fusion"), ("default", XYZ, "default")]
)
def test_reference_selects_the_metric_unless_one_is_named(metric, reference, expected):
    assert [spec.name for spec in pcqa.Scorer(metric, reference).metrics] == [expected]


def test_feature_file_selects_pcm_rr():
    assert select_default_metric("original.JSON") == "pcm-rr"
