import numpy as np
import pytest

from pcqa import PointCloud


@pytest.fixture(scope="session")
def plane():
    """A square of 128 x 128 voxels at z = 0, whose red is 2x, green is 2y and blue is a checkerboard."""
    x, y = np.indices((128, 128)).reshape(2, -1)
    rgb = np.column_stack([2 * x, 2 * y, 100 + 50 * ((x + y) % 2)]).astype(np.uint8)
    return PointCloud(np.column_stack([x, y, 0 * x]), rgb)
