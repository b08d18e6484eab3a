import numpy as np
import pytest

from pcqa import PcqaError, PointCloud


@pytest.mark.parametrize(
    ("stored", "levels"),
    [
        ([0, 1, 1], [0, 1, 1]),
        ([0.0, 0.2, 1.0], [0, 51, 255]),
        ([-0.01, np.nan, 1.03], [0, 0, 255]),
        ([0.0, 17.0, 255.0], [0, 17, 255]),
        ([0, 512, 65280], [0, 2, 255]),
        ([0, 32896, 65535], [0, 128, 255]),
    ],
)
def test_colour_scales(stored, levels):
    assert PointCloud([[0, 0, 0]], [stored]).rgb.tolist() == [levels]


def test_points_that_are_not_finite_leave_with_their_attributes():
    cloud = PointCloud([[np.inf, 0, 0], [1, 2, 3]], [[9999.0] * 3, [1.0] * 3], np.eye(3)[:2], [7, 8])
    assert (cloud.dropped, cloud.rgb.tolist()) == (1, [[255] * 3])
    assert (cloud.normals.tolist(), cloud[:1].reflectance.tolist()) == ([[0, 1, 0]], [8])


def test_shapes_must_agree():
    with pytest.raises(PcqaError, match=r"rgb has shape \(1, 3\); expected \(2, 3\)"):
        PointCloud(np.ones((2, 3)), np.ones((1, 3)))
