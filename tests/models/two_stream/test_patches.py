import numpy as np
import pytest
from scipy.spatial import cKDTree

import pcqa
from pcqa.core.context import CloudContext, MetricContext, Options
from pcqa.models import spec
from pcqa.models.two_stream import patches, preprocessing

EXTENT = np.array([300.0, 200, 100])


def sample_grid(count, seed=0):
    rng = np.random.default_rng(seed)
    xyz = (rng.uniform(-0.5, 0.5, (count, 3)) * EXTENT).astype(np.float32)
    return patches.build_grid(xyz, rng.integers(0, 256, (count, 3), np.uint8), EXTENT)


@pytest.mark.parametrize("count", [40, 700, 30_000])
def test_patches_are_the_nearest_neighbours(count):
    grid = sample_grid(count)
    voxels = patches.select_centroids(grid, 8, 5)
    offsets, colours = patches.extract_patches(grid, voxels, 24)
    tree = cKDTree(grid.xyz)
    for voxel, patch, patch_colours in zip(
        voxels.ravel(), *(a.reshape(-1, 24, 3) for a in (offsets, colours)), strict=True
    ):
        inside = grid.xyz[grid.starts[voxel] : grid.starts[voxel + 1]]
        middle = grid.origin + (grid.voxels[voxel] + 0.5) * patches.VOXEL_SIZE + patches._QUERY_OFFSET
        centroid = inside[np.linalg.norm(inside - middle, axis=1).argmin()]
        nearest = tree.query(centroid + patches._QUERY_OFFSET, 24)[1]
        np.testing.assert_allclose(patch, grid.xyz[nearest] - grid.xyz[nearest[0]])
        np.testing.assert_array_equal(patch_colours, grid.rgb[nearest])


def test_cloud_smaller_than_a_patch_repeats_its_points():
    grid = sample_grid(20)
    offsets, _ = patches.extract_patches(grid, patches.select_centroids(grid, 8, 4), 32)
    assert offsets.shape == (8, 4, 32, 3) and len(np.unique(offsets[3, 2], axis=0)) == 20


def test_each_centroid_is_the_farthest_from_those_before():
    points = np.random.default_rng(0).integers(0, 1000, (200, 3))
    chosen = patches.sample_farthest(points, 30)
    for step in range(1, 30):
        distances = cKDTree(points[chosen[:step]]).query(points)[0]
        assert distances[chosen[step]] == distances.max()


def test_slices_hold_equal_point_counts():
    grid = sample_grid(30_000)
    x = grid.origin[0] + (grid.voxels[patches.select_centroids(grid, 8, 40), 0] + 0.5) * patches.VOXEL_SIZE
    np.testing.assert_allclose(x.mean(axis=1), (np.arange(8) - 3.5) * EXTENT[0] / 8, atol=8)


def test_downsampling_averages_each_cube():
    grid = sample_grid(5000)
    coarse = patches.downsample_grid(grid, 8)
    cube = np.unique((grid.xyz - grid.origin) // 8, axis=0, return_inverse=True)[1]
    values = np.column_stack([grid.xyz, grid.rgb])
    means = np.column_stack([np.bincount(cube, column) / np.bincount(cube) for column in values.T])
    distances, rows = cKDTree(means[:, :3]).query(coarse.xyz)
    assert len(coarse.xyz) == len(means) and distances.max() < 1e-4
    assert np.abs(coarse.rgb - means[rows, 3:]).max() <= 0.5


def test_alignment_flattens_a_plane_and_keeps_distances():
    rng = np.random.default_rng(0)
    plane = rng.normal(size=(5, 32, 2)) @ rng.normal(size=(5, 2, 3))
    aligned = preprocessing.align_patches(plane)
    assert np.abs(aligned[..., 1]).max() < 1e-6
    np.testing.assert_allclose(*(np.linalg.norm(np.diff(x, axis=1), axis=2) for x in (plane, aligned)))


def test_patches_are_invariant_to_unit_offset_and_order():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(60_000, 3))
    xyz = np.unique(np.rint(points / np.linalg.norm(points, axis=1, keepdims=True) * (40, 64, 30)), axis=0)
    rgb, rows = rng.integers(0, 256, xyz.shape, np.uint8), np.tile(rng.permutation(len(xyz)), 2)
    clouds = pcqa.PointCloud(xyz, rgb), pcqa.PointCloud(xyz[rows] * 0.0137 + (5e5, 4e6, 90), rgb[rows])
    first, second = (
        preprocessing.preprocess_cloud(
            MetricContext(CloudContext(cloud), None, Options()), spec.get_preset("two-stream"), None
        )
        for cloud in clouds
    )
    assert (first["rgb"] == second["rgb"]).all(axis=(-1, -2)).mean() > 0.99
    assert np.isclose(first["xyz"], second["xyz"], atol=0.1).all(axis=(-1, -2)).mean() > 0.99
