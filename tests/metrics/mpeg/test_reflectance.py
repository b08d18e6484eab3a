import math

import numpy as np
import pytest

import pcqa
from pcqa import PointCloud
from tests.metrics.mpeg import generated_clouds

NAMES = ["reflectance-mse", "reflectance-psnr"]
LINE = np.arange(12.0).reshape(4, 3)


@pytest.mark.parametrize("kind", generated_clouds.KINDS)
def test_scores_match_pc_error(tmp_path, kind):
    reference, distorted = generated_clouds.write_pair(tmp_path, kind)
    values = generated_clouds.read_default_values(kind)
    mse, psnr = pcqa.Scorer(NAMES, reference)(distorted)
    actual = mse.details["reference_to_distorted"], mse.details["distorted_to_reference"]
    assert actual == pytest.approx((values["r,1"], values["r,2"]), rel=1e-8)
    assert psnr.score == pytest.approx(10 * math.log10(65535**2 / max(values["r,1"], values["r,2"])))


def test_float64_grid_is_rounded_as_pc_error_does(tmp_path):
    reference, distorted = map(pcqa.read, generated_clouds.write_pair(tmp_path, "three-quarter scale"))
    distorted.xyz = np.round(distorted.xyz * 0.75) / 0.75
    values = generated_clouds.read_default_values("three-quarter scale")
    assert pcqa.score(distorted, NAMES[0], reference).score == pytest.approx(max(values["r,1"], values["r,2"]))


def test_float_reflectance_and_its_map_match_brute_force():
    rng = np.random.default_rng(0)
    a, b = (PointCloud(rng.random((count, 3)), reflectance=rng.random(count) * 200) for count in (300, 200))
    distances = np.linalg.norm(a.xyz[:, None] - b.xyz, axis=2)
    forward = (a.reflectance - b.reflectance[distances.argmin(axis=1)].astype(float)) ** 2
    backward = (b.reflectance - a.reflectance[distances.argmin(axis=0)].astype(float)) ** 2
    result = pcqa.score(b, NAMES[0], a, map=True)
    assert result.score == pytest.approx(max(forward.mean(), backward.mean()))
    assert result.map == pytest.approx(backward / 255**2)


def test_float_reflectance_of_duplicate_points_is_averaged_exactly():
    reference = PointCloud(LINE.repeat(2, axis=0), reflectance=[0, 1] * 4)
    assert pcqa.score(PointCloud(LINE, reflectance=[0.55] * 4), NAMES[0], reference).score == pytest.approx(0.0025)


@pytest.mark.parametrize(
    ("low", "high", "peak"),
    [(0, 0.99, 1), (0, 1.1, 1), (0, 99, 255), (0, 255, 255), (0, 256, 65535), (-20, 1, 255), (0, 1e6, 1e6)],
)
def test_peak_follows_the_range_of_the_reference(low, high, peak):
    values = np.linspace(low, high, 4)
    result = pcqa.score(PointCloud(LINE, reflectance=values + 0.25), NAMES[1], PointCloud(LINE, reflectance=values))
    assert result.details["reflectance_peak"] == peak
    assert result.score == pytest.approx(20 * math.log10(peak / 0.25))
    assert result.details["pc_error_psnr"] == pytest.approx(20 * math.log10(65535 / 0.25))


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (None, "the distorted cloud has no reflectance"),
        ([0, np.nan, np.inf, 1], "has 2 reflectance values that are not finite"),
        ([25, 51, 76, 102], "convert both to one scale"),
    ],
)
def test_unusable_reflectance_is_undefined(values, reason):
    scorer = pcqa.Scorer(NAMES, PointCloud(LINE, reflectance=[0.1, 0.2, 0.3, 0.4]))
    for result in scorer(PointCloud(LINE, reflectance=values)):
        assert math.isnan(result.score)
        assert reason in result.details["reason"]


def test_erased_reflectance_is_scored():
    reference = PointCloud(LINE, reflectance=[100] * 4)
    assert pcqa.score(PointCloud(LINE, reflectance=[0] * 4), NAMES[0], reference).score == 100**2
