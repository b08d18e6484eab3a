import numpy as np
import pytest

from pcqa.geometry.neighbours import to_padded_columns
from pcqa.geometry.normals import compute_local_shape
from tests.geometry.distributions import DISTRIBUTIONS


@pytest.mark.parametrize("distribution", ["voxels", "floats", "survey"])
def test_compute_local_shape_agrees_with_lapack(distribution):
    rng = np.random.default_rng(0)
    points, neighbours = DISTRIBUTIONS[distribution](rng, 200), rng.integers(0, 200, (99, 6))
    fractions, normals = compute_local_shape(to_padded_columns(points), neighbours)
    for rows, fraction, normal in zip(neighbours, fractions, normals, strict=True):
        values, vectors = np.linalg.eigh(np.cov((points[rows] - points[rows[0]]).T))
        assert fraction == pytest.approx(values[::-1] / values.sum(), abs=1e-12)
        assert abs(normal @ vectors[:, 0]) == pytest.approx(1)
