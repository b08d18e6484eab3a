import numpy as np
import pytest
from scipy.ndimage import grey_opening

from pcqa.render.closing import close_framebuffer


@pytest.mark.parametrize("radius", [1, 2, 5])
def test_closing_the_surface_equals_scipys_opening_of_the_depth(radius):
    depth = np.minimum(np.random.default_rng(0).integers(0, 5000, (40, 50)), 1000)
    expected = grey_opening(np.pad(depth, 20, constant_values=1000), 2 * radius + 1)[20:-20, 20:-20]
    np.testing.assert_array_equal(close_framebuffer(depth, radius, 1000), expected)
