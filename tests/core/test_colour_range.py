import numpy as np
import pytest

from pcqa import PcqaError, PointCloud
from pcqa.core.cloud import compute_colour_step

LEVELS = np.random.default_rng(0).integers(0, 256, (1000, 3))
XYZ = np.zeros((1000, 3))


@pytest.mark.parametrize("outlier_count", [0, 1, 10])
@pytest.mark.parametrize(
    ("step", "dtype", "outlier"),
    [
        (1 / 255, "f4", 2.3),
        (1 / 255, "f8", 1e30),
        (1 / 255, "f2", 255),
        (1, "f4", 256.5),
        (1, "u2", 300),
        (1, "u2", 65535),
        (1, "i8", 2**40),
        (1023 / 255, "u2", 1100),
        (4, "f4", 65532),
        (4095 / 255, "u2", 65535),
        (16, "i2", 32752),
        (257, "u4", 2**32 - 1),
    ],
)
def test_outliers_do_not_set_the_range(step, dtype, outlier, outlier_count):
    stored = (LEVELS * step if dtype[0] == "f" else np.rint(LEVELS * step)).astype(dtype)
    stored[:outlier_count], expected = outlier, LEVELS.copy()
    expected[:outlier_count] = 255
    cloud = PointCloud(XYZ, stored)
    np.testing.assert_array_equal(cloud.rgb, expected)
    assert len(cloud.warnings) == (1 < step < 256)


@pytest.mark.parametrize(("step", "dtype"), [(1 / 255, "f4"), (1, "f4"), (1, "i2")])
def test_unclipped_noise_is_clipped(step, dtype):
    noisy = LEVELS + np.random.default_rng(1).normal(0, 40, LEVELS.shape)
    assert np.abs(PointCloud(XYZ, (noisy * step).astype(dtype)).rgb - noisy.clip(0, 255)).max() < 1


@pytest.mark.parametrize("step", [256, 257])
def test_dark_widened_colour_is_not_12_bit(step):
    np.testing.assert_array_equal(PointCloud(XYZ, LEVELS // 20 * step).rgb, LEVELS // 20)


@pytest.mark.parametrize(
    "stored",
    [LEVELS + 30, LEVELS / 40, LEVELS / 127.5 - 1, LEVELS * 100_001, np.where(LEVELS > 240, 65535, LEVELS)],
    ids=["overshoot or dark 10-bit", "radiance", "signed", "32-bit", "many outliers"],
)
def test_ambiguous_range_is_rejected(stored):
    with pytest.raises(PcqaError, match="colour range is ambiguous"):
        PointCloud(XYZ, stored)


def test_step_is_independent_of_blocks():
    stored = np.sort(LEVELS * 4 + 1, axis=None)
    assert compute_colour_step(np.array_split(stored, 9)) == compute_colour_step([stored]) == 1023 / 255
