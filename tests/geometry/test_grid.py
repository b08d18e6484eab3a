import numpy as np
import pytest

from pcqa.geometry.grid import find_lattice_indices, sort_lexically
from tests.geometry.distributions import DISTRIBUTIONS


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_sort_lexically_equals_lexsort(distribution):
    points = DISTRIBUTIONS[distribution](np.random.default_rng(0), 500)
    assert np.array_equal(points[sort_lexically(list(points.T))], points[np.lexsort(points.T[::-1])])


def test_find_lattice_indices_detects_a_lattice_in_any_unit():
    indices = np.vstack([[0, 0, 0], np.random.default_rng(0).integers(0, 1000, (5000, 3))])
    assert np.array_equal(find_lattice_indices((indices * 0.0037 - 2).astype(np.float32).astype(float), 1500), indices)
    assert find_lattice_indices(indices.astype(float), 500) is None
    assert find_lattice_indices(np.array([[0, 0, 0], [1, 1, 1], [2.5, 2, 2.0]]), 1500) is None
