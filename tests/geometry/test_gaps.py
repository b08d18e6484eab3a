import numpy as np
import pytest

from pcqa.geometry.gaps import close_gaps, find_gaps
from tests.geometry.distributions import sample_box


def find_cloud_gaps(xyz):
    return find_gaps(xyz, xyz.min(axis=0), xyz.max(axis=0))


@pytest.mark.parametrize("distance", [100, 1e7])
def test_distant_parts_end_a_tenth_of_their_size_apart(distance):
    part = sample_box((1, 1, 1)).xyz
    xyz = np.vstack([np.add(part, [index * distance, 0, 0]) for index in range(3)])
    gaps = find_cloud_gaps(xyz)
    assert gaps.occupied_side == pytest.approx(3)
    expected = np.vstack([np.add(part, [index * 1.3, 0, 0]) for index in range(3)])
    np.testing.assert_allclose(close_gaps(xyz, gaps), expected, atol=1e-6)


def test_nearby_parts_and_a_coarse_lattice_have_no_gaps():
    part = sample_box((1, 1, 1)).xyz
    assert find_cloud_gaps(np.vstack([part, part + 4])) is None
    assert find_cloud_gaps(np.mgrid[:5, :5, :5].reshape(3, -1).T * 0.1) is None
