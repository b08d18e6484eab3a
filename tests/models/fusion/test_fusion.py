"""The promises that the shipped `fusion` makes."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

import pcqa
from benchmarks.distortions import DEVELOPMENT_LADDERS, HELD_OUT_LADDERS
from pcqa import PcqaError, PointCloud
from pcqa.degrade.steps import degrade
from tests.scoring.pinning import generate_reference


@pytest.fixture(scope="module")
def reference():
    """A short textured tube as dense as a 10-bit cloud, with a second piece that gives it the full extent."""
    tube = generate_reference()
    return tube[(tube.xyz[:, 1] < 50) | (tube.xyz[:, 1] > 985)]


@pytest.fixture(scope="module")
def score(reference):
    scorer = pcqa.Scorer("fusion", reference)
    return lambda cloud: scorer(cloud)[0].score


def test_identical_cloud_has_the_top_score_with_and_without_colour(reference):
    result, colourless = (pcqa.score(c, "fusion", reference=c) for c in (reference, PointCloud(reference.xyz)))
    assert 88 < result.score < 94
    assert result.score == pytest.approx(result.details["max_score"]) == pytest.approx(colourless.score)
    assert result.interval[0] < result.score < result.interval[1] <= 100
    assert not result.warnings


@pytest.mark.parametrize("step", ["colour-noise=8", "octree=0.75,34", "geometry-noise=1"])
def test_score_is_invariant_to_unit_offset_order_and_duplicates(reference, score, step):
    def transform_cloud(cloud):
        rows = np.random.default_rng(len(cloud)).permutation(3 * len(cloud) // 2) % len(cloud)
        return PointCloud(cloud.xyz[rows] * 0.003048 + [5e5, 5e6, 30], cloud.rgb[rows])

    distorted = degrade(reference, [step])
    actual = pcqa.score(transform_cloud(distorted), "fusion", reference=transform_cloud(reference)).score
    assert actual == pytest.approx(score(distorted), abs=0.5)


def test_repeated_far_point_does_not_set_the_scale(reference, score):
    def add_invalid_returns(cloud):
        padding = np.zeros((3 * len(cloud), 3), np.uint8)
        return PointCloud(np.vstack([cloud.xyz + 5e6, padding]), np.vstack([cloud.rgb, padding]))

    distorted = degrade(reference, ["geometry-noise=2"])
    actual = pcqa.score(add_invalid_returns(distorted), "fusion", reference=add_invalid_returns(reference)).score
    assert actual == pytest.approx(score(distorted), abs=0.5)


@pytest.mark.parametrize(
    ("template", "levels"),
    [
        ("geometry-noise={}", (0.3, 1, 4)),
        ("geometry-noise={} no-colour", (0.3, 1, 4)),
        ("colour-noise={}", (4, 16, 48)),
        ("speckle={},80", (0.05, 0.3, 0.9)),
        ("keep={}", (0.7, 0.3, 0.1)),
        ("octree={},34", (0.875, 0.5, 0.25)),
        ("holes={},20", (0.05, 0.2, 0.5)),
        ("holes={},20 no-colour", (0.05, 0.2, 0.5)),
        ("outliers={}", (0.002, 0.02, 0.1)),
    ],
)
def test_growing_distortion_lowers_the_score(reference, score, template, levels):
    scores = [score(reference), *(score(degrade(reference, template.format(x).split())) for x in levels)]
    assert all(better > worse for better, worse in pairwise(scores)), scores
    assert scores[-1] <= scores[0] - 25


@pytest.mark.parametrize("name", ["blur", "banding", "tint", "hue rotation", "colour shuffle", "terracing"])
def test_severe_unrated_distortion_loses_25(reference, score, name):
    distort_cloud, levels = (DEVELOPMENT_LADDERS | HELD_OUT_LADDERS)[name]
    assert score(distort_cloud(reference, levels[-1])) <= score(reference) - 25


@pytest.mark.parametrize("name", ["blur", "desaturation", "colour shuffle"])
def test_severe_distortion_of_pale_colours_loses_25(reference, name):
    pale = PointCloud(reference.xyz, 105 + reference.rgb // 6)
    distort_cloud, levels = (DEVELOPMENT_LADDERS | HELD_OUT_LADDERS)[name]
    result = pcqa.score(distort_cloud(pale, levels[-1]), "fusion", reference=pale)
    assert result.score <= result.details["max_score"] - 25


@pytest.mark.parametrize("step", ["jitter=0.05", "keep=0.9", "pad=3", "colour-noise=1"])
def test_invisible_filter_gains_little_on_a_decoded_cloud(reference, score, step):
    decoded = degrade(reference, ["raht=43"])
    assert score(degrade(decoded, [step])) < score(decoded) + 5


def test_missing_part_is_measured_and_warned_about(reference):
    is_kept = reference.xyz[:, 1] < 500
    result = pcqa.score(reference[is_kept], "fusion", reference=reference)
    assert result.details["missing_fraction"] == pytest.approx(1 - is_kept.mean())
    assert result.score < 50 and "missing" in result.warnings[0]


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_cloud_in_another_unit_than_its_reference_scores_low_with_a_warning(reference, scale):
    result = pcqa.score(PointCloud(reference.xyz * scale, reference.rgb), "fusion", reference=reference)
    assert result.score < 5 and "units" in result.warnings[0]


def test_colourless_cloud_is_scored_on_geometry_with_a_warning(reference, score):
    noisy = degrade(reference, ["geometry-noise=1"]).xyz
    one_sided, both = (pcqa.score(noisy, "fusion", reference=r) for r in (reference, PointCloud(reference.xyz)))
    assert one_sided.score == both.score < score(reference) - 10
    assert "no colour" in both.warnings[0]


def test_map_marks_the_distorted_points_in_input_order(reference):
    rng = np.random.default_rng(0)
    cloud = reference[rng.permutation(len(reference))]
    is_noisy = cloud.xyz[:, 1] > 500
    xyz = cloud.xyz + is_noisy[:, None] * rng.normal(0, 3, cloud.xyz.shape)
    distorted = PointCloud(np.vstack([xyz, [90, 500, 90]]), np.vstack([cloud.rgb, [0, 0, 0]]))
    quality = pcqa.score(distorted, "fusion", reference=reference, map=True).map
    assert np.median(quality[:-1][~is_noisy]) > 88
    assert quality[:-1][is_noisy].max() < 60
    assert quality[-1] == 0


def test_single_point_scores_near_zero_but_cannot_be_a_reference(reference, score):
    assert score(reference[:1]) < 5
    with pytest.raises(PcqaError, match="extent is 0"):
        pcqa.score(reference, "fusion", reference=reference[:1])
    with pytest.raises(PcqaError, match="5 distinct points"):
        pcqa.score(reference, "fusion", reference=reference[:5])


def test_scoring_imports_no_heavy_library(reference, score):
    score(reference)  # compiles the kernels
    code = """
import sys, numpy, pcqa
cloud = pcqa.PointCloud(*numpy.random.default_rng(0).integers(255, size=(2, 200, 3)))
pcqa.score(cloud, "fusion", reference=cloud)
print(*{"torch", "onnxruntime", "scipy", "numba"} & sys.modules.keys())
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
