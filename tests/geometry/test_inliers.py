import numpy as np
import pytest

from pcqa.geometry.inliers import compute_inlier_bounds
from tests.geometry.distributions import sample_box


@pytest.mark.parametrize("point_count", [12, 300, 30_000])
@pytest.mark.parametrize("repeat_count", [0, 1, 1000, 100_000])
@pytest.mark.parametrize("offset", [(3, 0, 50), (5e5, 5e6, 100)])
def test_inlier_bounds_exclude_a_far_point_however_often_it_repeats(point_count, repeat_count, offset):
    xyz = sample_box((3, 2, 1)).xyz[:point_count] + offset
    bounds = compute_inlier_bounds(np.vstack([np.zeros((repeat_count, 3)), xyz]))
    np.testing.assert_array_equal(bounds, [xyz.min(axis=0), xyz.max(axis=0)])


def test_inlier_bounds_keep_the_surface_around_a_repeated_point():
    xyz = sample_box((3, 2, 1)).xyz[:1000]
    bounds = compute_inlier_bounds(np.vstack([xyz, xyz[:1].repeat(99_000, axis=0)]))
    np.testing.assert_array_equal(bounds, [xyz.min(axis=0), xyz.max(axis=0)])


@pytest.mark.parametrize("xyz", [np.ones((1, 3)), np.ones((99, 3)), np.eye(3), np.eye(3) * [1e308, -1e308, 1]])
def test_inlier_bounds_of_a_degenerate_cloud_are_its_bounding_box(xyz):
    np.testing.assert_array_equal(compute_inlier_bounds(xyz), [xyz.min(axis=0), xyz.max(axis=0)])


def test_inlier_bounds_exclude_a_far_cluster_of_near_repeats_and_keep_a_distant_half():
    xyz = sample_box((3, 2, 1)).xyz
    cluster = np.random.default_rng(0).normal(100, 1e-3, xyz.shape)
    np.testing.assert_array_equal(compute_inlier_bounds(np.vstack([xyz, cluster])), [xyz.min(axis=0), xyz.max(axis=0)])
    halves = np.vstack([xyz, xyz + 100])
    np.testing.assert_array_equal(compute_inlier_bounds(halves), [halves.min(axis=0), halves.max(axis=0)])
