import numpy as np
import pytest

from pcqa import PointCloud
from pcqa.geometry.normalisation import normalise_cloud
from pcqa.models.default.outliers import separate_outliers


def sample_sphere(count, seed=0):
    """Random points on a sphere 1000 across."""
    directions = np.random.default_rng(seed).normal(size=(count, 3))
    return 500 * directions / np.linalg.norm(directions, axis=1, keepdims=True)


def sample_plane(spacing, width=1000, depth=300):
    x, y = np.mgrid[0 : width + 1 : spacing, 0 : depth + 1 : spacing].reshape(2, -1)
    return np.column_stack([x, y, 0 * x]).astype(float)


def separate_points(*parts):
    return separate_outliers(normalise_cloud(PointCloud(np.vstack(parts))))


@pytest.mark.parametrize("count", [300, 10_000, 200_000])
@pytest.mark.parametrize("noise", [0, 8])
def test_sparse_or_noisy_surface_has_no_outliers(count, noise):
    xyz = sample_sphere(count) + np.random.default_rng(1).normal(0, noise, (count, 3))
    separated = separate_points(xyz)
    assert separated.outlier_fraction < 1e-4 and len(separated.surface.xyz) > 0.98 * count


@pytest.mark.parametrize("copies", [1, 8])
@pytest.mark.parametrize("fraction", [0.001, 0.02, 0.2])
def test_outliers_are_separated_even_among_near_copies(fraction, copies):
    rng, xyz = np.random.default_rng(0), sample_plane(2)
    outliers = rng.uniform([0, 0, 40], [1000, 300, 300], (round(fraction * len(xyz)), 3))
    combined = np.vstack([xyz, outliers]).repeat(copies, axis=0)
    separated = separate_points(combined + rng.normal(0, 0.2, combined.shape) * (copies > 1))
    assert separated.outlier_fraction == pytest.approx(fraction, rel=0.1)
    assert (separated.surface.xyz[:, 2] > separated.surface.xyz[:, 2].min() + 20).mean() < 0.1 * fraction
    assert (np.diff(separated.surface.codes) > 0).all()


def test_sparse_far_part_of_a_scan_is_surface():
    near, far = sample_plane(1, width=300), sample_plane(9, width=690) + np.array([310, 0, 0])
    separated = separate_points(near, far)
    assert not len(separated.outliers) and len(separated.surface.xyz) == len(near) + len(far)


def test_many_outliers_do_not_shrink_the_surface():
    xyz = sample_plane(1, depth=500)
    separated = separate_points(xyz, np.random.default_rng(0).uniform(-100, [1100, 600, 100], (len(xyz) // 6, 3)))
    assert separated.surface.pixel > 1.1
    assert separated.surface.pixel / separated.scale == pytest.approx(1, abs=0.03)
