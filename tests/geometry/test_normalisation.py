import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pcqa import PcqaError, PointCloud
from pcqa.geometry.normalisation import normalise_cloud
from tests.geometry.distributions import sample_box


@pytest.mark.parametrize("sides", [(1, 1, 1), (4, 2, 1), (7, 7, 0)])
def test_normalise_cloud_scales_a_rotated_box_by_its_longest_side(sides):
    cloud = sample_box(sides)
    for rotation in Rotation.random(4, rng=1):
        assert normalise_cloud(PointCloud(rotation.apply(cloud.xyz))).pixel * 1000 == pytest.approx(
            max(sides), rel=0.03
        )


def test_normalise_cloud_is_invariant_to_unit_offset_order_duplicates_and_distant_outliers():
    cloud, rng = sample_box((3, 2, 1)), np.random.default_rng(1)
    rows = rng.permutation(np.concatenate([np.arange(len(cloud))] * 2))
    outliers = 60 * Rotation.random(12, rng=2).apply([1, 0, 0])
    xyz = np.vstack([cloud.xyz[rows], outliers]) * 0.3048 + [5e5, 5e6, 100]
    changed = normalise_cloud(PointCloud(xyz, np.vstack([cloud.rgb[rows], cloud.rgb[:12]])))
    original = normalise_cloud(cloud)
    np.testing.assert_allclose(changed.xyz, original.xyz, atol=1e-3)
    np.testing.assert_array_equal(changed.rgb, original.rgb)


def test_normalise_cloud_ignores_nearby_outliers_in_the_scale():
    cloud = sample_box((1, 1, 1), 100_000)
    outliers = np.random.default_rng(0).uniform(-0.4, 1.4, (1000, 3))
    assert normalise_cloud(PointCloud(np.vstack([cloud.xyz, outliers]))).pixel == pytest.approx(1e-3, rel=0.06)


def test_normalise_cloud_drops_a_uniform_colour():
    assert normalise_cloud(PointCloud(sample_box((1, 1, 1)).xyz, np.full((30_000, 3), 77))).rgb is None


@pytest.mark.parametrize(
    ("xyz", "message"), [(np.ones((99, 3)), "bounding-box side is 0"), (np.eye(3).repeat(40, 0), "3 distinct points")]
)
def test_normalise_cloud_reports_why_a_cloud_is_degenerate(xyz, message):
    with pytest.raises(PcqaError, match=message):
        normalise_cloud(PointCloud(xyz))


@pytest.mark.parametrize("repeat_count", [1000, 100_000])
@pytest.mark.parametrize("offset", [(3, 0, 50), (5e5, 5e6, 100)])
def test_normalise_cloud_drops_and_counts_a_repeated_far_point(repeat_count, offset):
    xyz = sample_box((3, 2, 1)).xyz + offset
    expected, actual = (normalise_cloud(PointCloud(np.vstack([xyz, np.zeros((n, 3))]))) for n in (0, repeat_count))
    np.testing.assert_array_equal(actual.xyz, expected.xyz)
    assert (expected.repeat_count, expected.outlier_count) == (0, 0)
    assert (actual.repeat_count, actual.outlier_count) == (repeat_count - 1, 1)


def test_normalise_cloud_gives_a_repeated_nearby_point_no_weight_in_the_scale():
    xyz = sample_box((1, 1, 1)).xyz
    once, repeated = (normalise_cloud(PointCloud(np.vstack([xyz, np.full((n, 3), 1.4)]))) for n in (1, 30_000))
    assert repeated.pixel == once.pixel == pytest.approx(1e-3, rel=0.06)
