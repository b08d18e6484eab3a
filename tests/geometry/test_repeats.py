import numpy as np

from pcqa.geometry.repeats import find_distinct_rows


def test_distinct_rows_equal_numpy_unique():
    rng = np.random.default_rng(0)
    xyz = rng.integers(0, 20, (40_000, 3)) * rng.choice([-1.0, 1.0], (40_000, 3))  # with both signs of zero
    expected = np.sort(np.unique(xyz, axis=0, return_index=True)[1])
    np.testing.assert_array_equal(find_distinct_rows(xyz), expected)
    assert find_distinct_rows(xyz[expected]) == slice(None)
