import numpy as np
import pytest

from pcqa.geometry import morton


@pytest.mark.parametrize("max_key", [2**10, 2**62])
def test_sort_codes_equals_a_stable_argsort(max_key):
    keys = np.random.default_rng(0).integers(max_key, size=5000)
    original = keys.copy()
    np.testing.assert_array_equal(morton.sort_codes(keys), np.argsort(original, kind="stable"))
    np.testing.assert_array_equal(keys, np.sort(original))
