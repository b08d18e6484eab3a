import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from pcqa import PcqaError
from pcqa.degrade.smoothing import smooth_values


@pytest.mark.parametrize("sigma", [1.2, 3, 7])
def test_smooth_values_approximates_a_gaussian_filter(plane, sigma):
    values = 100.0 * (np.linalg.norm(plane.xyz - [64, 64, 0], axis=1) < 30)
    smoothed = smooth_values(plane.xyz, np.column_stack([values] * 3), sigma)[:, 0]
    errors = smoothed - gaussian_filter(values.reshape(128, 128), sigma).ravel()
    assert np.abs(errors).max() < 12 and np.abs(errors).mean() < 1


def test_smooth_values_rejects_an_extent_that_overflows_its_keys():
    xyz = np.array([[0, 0, 0], [1e9, 1e9, 1e9]])
    with pytest.raises(PcqaError, match="distant outliers"):
        smooth_values(xyz, xyz, 1)
