import math

import numpy as np
import pytest

import pcqa

PLANE = np.mgrid[:21, :21, :1].reshape(3, -1).T.astype(float)


@pytest.mark.parametrize("threshold", [0.03, 0.1])
def test_score_and_map_match_brute_force(threshold):
    rng = np.random.default_rng(0)
    reference, distorted = rng.random((300, 3)), rng.random((170, 3))
    is_close = np.linalg.norm(reference[:, None] - distorted, axis=2) < threshold
    precision, recall = is_close.any(axis=0).mean(), is_close.any(axis=1).mean()
    result = pcqa.score(distorted, "f-score", reference, threshold=threshold, map=True)
    assert (result.details["precision"], result.details["recall"]) == (precision, recall)
    assert result.score == pytest.approx(2 / (1 / precision + 1 / recall))
    assert np.array_equal(result.map, is_close.any(axis=0))


@pytest.mark.parametrize(("threshold", "expected"), [(1, 0), (1.001, 1)])
def test_point_at_the_threshold_is_not_matched(threshold, expected):
    assert pcqa.score(PLANE + np.array([0, 0, 1]), "f-score", PLANE, threshold=threshold).score == expected


@pytest.mark.parametrize("unit", [1e-6, 1, 1000])
def test_default_threshold_is_one_percent_of_the_inliers_longest_side(unit):
    reference = np.concatenate([PLANE, [[0, 0, 1e5]]])
    distorted = reference.copy()
    distorted[:, 2] += np.resize([0.19, 0.21], len(reference))
    result = pcqa.score(distorted * unit, "f-score", reference * unit)
    assert (result.details["threshold"], result.score) == pytest.approx((0.2 * unit, 0.5))


def test_repeating_a_matched_point_does_not_raise_the_score():
    distorted = np.concatenate([PLANE[:1].repeat(5000, axis=0), PLANE[1:] + np.array([0, 0, 5])])
    assert pcqa.score(distorted, "f-score", PLANE).score == pytest.approx(1 / len(PLANE))


def test_single_point_reference_requires_a_threshold():
    result = pcqa.score(PLANE, "f-score", PLANE[:1])
    assert math.isnan(result.score)
    assert "set threshold" in result.details["reason"]
