import numpy as np
import pytest

from pcqa import PointCloud
from pcqa.degrade.fields import sample_rotation
from pcqa.geometry import morton
from pcqa.geometry.normalisation import VOXEL_PIXELS, normalise_cloud
from pcqa.models.default import local_statistics, pyramid
from pcqa.models.default.colour_detail import compute_detail_histograms
from tests.geometry.distributions import sample_box


@pytest.fixture(scope="module")
def strip():
    """A flat strip of voxels: grey, with a darker stripe from x = 500 to 505."""
    x, y = np.mgrid[:1001, :200].reshape(2, -1)
    grey = np.where((x >= 500) & (x < 505), 60, 160).astype(np.uint8)
    return normalise_cloud(PointCloud(np.column_stack([x, y, 0 * x]), np.repeat(grey[:, None], 3, axis=1)))


def test_rotated_cloud_keeps_its_points_and_colours_in_morton_order(strip):
    rotation = sample_rotation(np.random.default_rng(0))
    cloud = pyramid.rotate_cloud(strip, rotation)
    assert (cloud.xyz > cloud.origin).all() and (np.diff(cloud.codes) >= 0).all()
    assert np.array_equal(cloud.codes, morton.encode_points(cloud.xyz, cloud.origin, VOXEL_PIXELS))
    x, y, _ = np.rint((cloud.xyz @ rotation.T) * strip.pixel + strip.centre).T
    assert len(np.unique(x * 200 + y)) == 1001 * 200
    assert np.array_equal(cloud.rgb[:, 0] == 60, (x >= 500) & (x < 505))


def test_only_anchors_near_an_edge_move_onto_it(strip):
    levels = pyramid.build_pyramid(strip)
    rows = pyramid.select_anchors(levels, 4000)
    moved = pyramid.find_strongest_edges(levels, rows)
    before, after = (np.abs(strip.xyz[indices, 0] * strip.pixel - 2) for indices in (rows, moved))
    assert np.array_equal(moved[before > 35], rows[before > 35])
    assert (moved != rows).sum() > 50 and after[moved != rows].max() < 7


def test_detail_histograms_count_every_voxel_of_a_region(strip):
    levels = pyramid.build_pyramid(strip)
    codes = strip.codes[pyramid.select_anchors(levels, 300)]
    fractions = compute_detail_histograms(levels, codes).reshape(300, 9, 2, 8) ** 2
    voxels = levels[2]  # the second level of the wide region
    for code, actual in zip(codes, fractions[:, 4], strict=True):
        children, luma, _ = voxels.detail[voxels.codes >> 15 == code >> 24].T
        position = np.minimum(np.log2(16 * luma + 1) / 2, 7)
        expected = (np.maximum(1 - np.abs(position[:, None] - np.arange(8)), 0) * (children > 1)[:, None]).mean(0)
        np.testing.assert_allclose(actual[0], expected, atol=1e-3)
    assert fractions[:, 4, 0, 6:].max() > 0.005


def test_statistics_are_finite_where_neighbours_lie_far_apart():
    rng = np.random.default_rng(0)
    cloud = normalise_cloud(PointCloud(rng.random((300, 3)), rng.random((300, 3))))
    levels = pyramid.build_pyramid(cloud)
    actual = local_statistics.describe_anchors(cloud, levels, pyramid.select_anchors(levels, 300))
    assert all(np.isfinite(values).all() for values in actual)


def test_pyramid_neighbourhoods_equal_brute_force():
    cloud = normalise_cloud(sample_box((1, 0.3, 0.1), 60_000))
    levels = pyramid.build_pyramid(cloud)
    centres = cloud.xyz[pyramid.select_anchors(levels, 40)]
    neighbourhoods, counts = pyramid.gather_neighbourhoods(levels, cloud.origin, centres)
    for index, (level, radius) in enumerate(zip(levels, pyramid.RADII, strict=True)):
        for centre, offsets, count in zip(centres, neighbourhoods[:, index, :3], counts[:, index], strict=True):
            distances = np.sort(np.linalg.norm(level.xyz - centre, axis=1))
            assert 0 <= min((distances < radius).sum(), pyramid.MAX_NEIGHBOURS) - count <= 1
            np.testing.assert_allclose(
                np.sort(np.linalg.norm(offsets[:, :count], axis=0)), distances[:count], atol=1e-3
            )
